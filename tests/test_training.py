import copy
import json
import shutil
import tempfile
from dataclasses import replace
from types import SimpleNamespace

import datasets
import pytest
import torch
from transformers import Trainer, TrainingArguments

import hf_sentiment
from hf_sentiment import InputError
from hf_sentiment.corpora.splits import split_train_validation
from hf_sentiment.pretrained.deltas import load_delta
from hf_sentiment.training import factory, run, sources, trainer
from hf_sentiment.training.recipe import Recipe
from hf_sentiment.training.word2vec import train_word_vectors
from tests.samples import (
    ROWS,
    SMALL_ENCODER,
    SMALL_HEAD,
    TERM_ROWS,
    assert_close,
    build_term_row,
    write_jsonl,
    write_table,
)


def build_stock_trainer(model, processor, rows, directory, **options):
    arguments = TrainingArguments(directory, use_cpu=True, save_strategy="no", **options)
    return Trainer(
        model,
        arguments,
        train_dataset=rows,
        processing_class=processor,
        data_collator=processor.collate,
    )


@pytest.fixture
def small_run(backbone, tmp_path):
    """A recipe that takes a second, and its data."""
    recipe = Recipe("aspect-term", backbone=str(backbone("bert")), model=SMALL_HEAD, epochs=3)
    return recipe, sources.load_file_data(recipe, write_table(tmp_path / "rows.jsonl", TERM_ROWS))


def load_weights(directory):
    return hf_sentiment.pipeline(directory).model.state_dict()


def test_real_encoder_learns_terms_and_polarity(cli, tmp_path):
    data = write_jsonl(tmp_path / "rows.jsonl", TERM_ROWS)
    arguments = ["--task", "aspect-term", "--backbone", SMALL_ENCODER, "--epochs", 8]
    status, _, _ = cli("train", data, "-o", tmp_path / "model", *arguments)
    assert status == 0
    status, output, _ = cli("evaluate", tmp_path / "model", data, "--json")
    scores = json.loads(output)
    assert scores["accuracy"] > 0.8 and scores["extraction_f1"] > 0.8


def test_stock_trainer_predicts_every_aspect_in_input_order(untrained_pipeline, tmp_path):
    pipe = untrained_pipeline("bert")
    rows = datasets.Dataset.from_list(TERM_ROWS).map(pipe.processor)
    output = build_stock_trainer(pipe.model, pipe.processor, rows, tmp_path).predict(rows)
    assert output.predictions.shape == (len(rows), 3, 3) and output.metrics["test_loss"] > 0
    for logits, labels, row, result in zip(*output[:2], TERM_ROWS, pipe(TERM_ROWS), strict=True):
        names, count = pipe.processor.labels, len(result)
        assert [names[i] for i in logits.argmax(-1)[:count]] == [a["label"] for a in result]
        assert [names[i] for i in labels if i >= 0] == [
            a["label"] for a in row["aspects"] if a["label"]
        ]


def test_map_keeps_dtypes_after_many_rows_without_terms(untrained_pipeline):
    processor = untrained_pipeline("static").processor
    rows = datasets.Dataset.from_list([build_term_row("Monday.")] * 1100 + TERM_ROWS[:1])
    assert rows.map(processor)[-1] == rows.map(processor, batched=True)[-1]
    assert rows.map(processor)[-1]["labels"] == [2]


def test_gradient_accumulation_matches_one_large_batch(untrained_pipeline, tmp_path):
    pipe = untrained_pipeline("static", dropout=0.0)
    rows = [pipe.processor(row) for row in TERM_ROWS[-8:]]
    trained = []
    for size in (8, 2):
        model = copy.deepcopy(pipe.model)
        options = {"per_device_train_batch_size": size, "gradient_accumulation_steps": 8 // size}
        options |= {"max_steps": 1, "optim": "sgd", "learning_rate": 0.1, "max_grad_norm": 0}
        build_stock_trainer(model, pipe.processor, rows, tmp_path, **options).train()
        trained.append(model.state_dict())
    torch.testing.assert_close(*trained)
    assert not torch.equal(trained[0]["head.classifier.bias"], pipe.model.head.classifier.bias)


def test_create_reports_every_invalid_row(backbone):
    rows = [
        TERM_ROWS[0],
        {"text": "tea", "aspects": [{"start": 0, "end": 9, "label": "positive"}]},
        {"text": "price", "aspects": [{"aspect": "rice", "label": "positive"}]},
        {"text": "tea", "aspects": ["tea"]},
        {"text": "tea"},
    ]
    with pytest.raises(InputError) as raised:
        hf_sentiment.create("aspect-term", rows, backbone("static"))
    assert [line[:5] for line in str(raised.value).splitlines()] == [
        f"row {n}" for n in range(1, 5)
    ]


def test_create_rejects_an_unknown_setting(backbone):
    with pytest.raises(InputError, match="use_gates"):
        hf_sentiment.create("aspect-term", TERM_ROWS, backbone("static"), use_gates=False)


def test_create_takes_the_names_of_class_indices_from_the_dataset(backbone):
    aspect = {"start": datasets.Value("int32"), "end": datasets.Value("int32")}
    aspect["label"] = datasets.ClassLabel(names=["up", "down"])
    features = datasets.Features({"text": datasets.Value("string"), "aspects": [aspect]})
    rows = [{"text": "tea", "aspects": [{"start": 0, "end": 3, "label": i}]} for i in (0, 1)]
    table = datasets.Dataset.from_list(rows, features=features)
    model, processor = hf_sentiment.create("aspect-term", table, backbone("static"))
    assert model.config.label_names == processor.labels == ["up", "down"]
    assert processor(table[1])["labels"].tolist() == [1]


@pytest.mark.parametrize("kind", ["static", "bert"])
def test_a_saved_model_keeps_its_classifier_only_for_its_own_labels(
    kind, untrained_pipeline, tmp_path
):
    saved = untrained_pipeline(kind, window_length=16)
    saved.save_pretrained(tmp_path)
    same, processor = hf_sentiment.create("aspect-term", TERM_ROWS[:4], tmp_path)
    torch.testing.assert_close(same.state_dict(), saved.model.state_dict())
    assert (processor.labels, processor.window_length) == (saved.processor.labels, 16)

    rows = [build_term_row(f"[tea|{label}]") for label in ("up", "down", "flat")]
    new, processor = hf_sentiment.create("aspect-term", rows, tmp_path)
    assert new.config.label_names == processor.labels == ["down", "flat", "up"]
    old = saved.model.state_dict()
    changed = {name for name, w in new.state_dict().items() if not torch.equal(w, old[name])}
    assert changed == {"head.classifier.weight"}


@pytest.mark.parametrize(
    ("task", "texts", "expected"),
    [
        ("aspect-term", ["good"], "aspects-en"),
        ("aspect-term", ["很好"], "aspects-zh"),
        ("polarity", ["good"], "polarity-en"),
        ("polarity", ["хорошо"], factory.MULTILINGUAL_ENCODER),
    ],
)
def test_default_backbone_fits_the_task_and_script(task, texts, expected):
    assert factory.select_default_backbone(task, [{"text": text} for text in texts]) == expected


def test_default_ready_model_keeps_its_weights_for_the_rows_labels(saved_model, monkeypatch):
    monkeypatch.setattr(factory, "find_ready_model", lambda *_: str(saved_model("aspect-term")))
    model, processor = hf_sentiment.create(
        "aspect-term", [build_term_row("[tea|positive] [a|negative]")]
    )
    assert processor.labels == ["negative", "positive"]
    expected = load_weights(saved_model("aspect-term"))["head.classifier.weight"][[0, 2]]
    assert torch.equal(model.head.classifier.weight, expected)


@pytest.mark.parametrize(
    ("labels", "use_opinions"), [("positive negative", True), ("up down", False)]
)
def test_opinion_head_is_kept_only_with_its_labels(
    labels, use_opinions, untrained_pipeline, tmp_path
):
    untrained_pipeline("static", use_opinions=True).save_pretrained(tmp_path)
    rows = [build_term_row(f"[tea|{label}]") for label in labels.split()]
    assert hf_sentiment.create("aspect-term", rows, tmp_path)[0].config.use_opinions == use_opinions


def test_validation_shares_no_text_with_training_and_ignores_row_order():
    rows = [{"text": form.format(n)} for n in range(50) for form in ("Tea {}.", " tea  {}!")]
    train, validation = split_train_validation(rows, 0.2)
    numbers = [{row["text"].split()[1][:-1] for row in part} for part in (train, validation)]
    assert len(validation) == 20 and numbers[0].isdisjoint(numbers[1])
    assert split_train_validation(rows[::-1], 0.2)[1] == validation[::-1]


def test_validation_file_texts_are_excluded_from_training(small_run, tmp_path):
    eval_table = write_table(tmp_path / "held.jsonl", TERM_ROWS[:5])
    data = sources.load_file_data(
        small_run[0], write_table(tmp_path / "rows.jsonl", TERM_ROWS), eval_table
    )
    assert (data.train, data.validation) == (TERM_ROWS[5:], TERM_ROWS[:5])


def test_an_interrupted_run_resumes_to_the_same_weights(small_run, tmp_path, monkeypatch):
    run.train(*small_run, tmp_path / "whole")
    steps = []

    def interrupt_once(self, arguments, state, control, **kwargs):
        steps.append(state.global_step)
        if len(steps) == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer.ProgressCallback, "on_step_end", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        run.train(*small_run, tmp_path / "resumed")
    assert not (tmp_path / "resumed" / "config.json").exists()
    [checkpoint] = tmp_path.glob("resumed/.training/*/checkpoint-3")
    shutil.copytree(checkpoint, checkpoint.with_name("checkpoint-4"))
    checkpoint.with_name("checkpoint-4").joinpath("trainer_state.json").write_text("")
    run.train(*small_run, tmp_path / "resumed")
    assert steps == [1, 2, 3, 4, 5, 4, 5, 6, 7, 8, 9]
    torch.testing.assert_close(load_weights(tmp_path / "resumed"), load_weights(tmp_path / "whole"))


@pytest.mark.parametrize("lora_rank", [None, 2])
def test_best_validation_epoch_is_restored(small_run, tmp_path, monkeypatch, lora_rank):
    scores, states = iter([0.1, 0.9, 0.2]), []

    task = SimpleNamespace(
        main_scores=["accuracy"],
        collect_predictions=lambda pipe, rows: states.append(
            copy.deepcopy(pipe.model.state_dict())
        ),
        compute_metrics=lambda outcomes: {"accuracy": next(scores)},
    )
    monkeypatch.setattr(trainer, "get_task", lambda name: task)
    recipe, data = small_run
    model, processor = hf_sentiment.create(recipe.task, TERM_ROWS, recipe.backbone)
    if lora_rank:
        run.Adapter(model, lora_rank, recipe.backbone, None)
    trainer.fit(model, processor, recipe, data, tmp_path / "checkpoints")
    assert all(torch.equal(w, states[1][name]) for name, w in model.state_dict().items())


@pytest.mark.parametrize(
    ("labels", "scores", "keeps_initial_weights"),
    [
        ("positive negative", [0.9, 0.1, 0.8], True),
        ("positive negative", [0.9, 0.9, 0.1], False),
        ("up down", [0.9, 0.1], False),  # a new classifier has no epoch 0
    ],
)
def test_initial_weights_of_a_trained_backbone_compete_in_epoch_selection(
    labels, scores, keeps_initial_weights, saved_model, tmp_path, monkeypatch, caplog
):
    remaining_scores = iter(scores)
    monkeypatch.setattr(trainer, "compute_selection_score", lambda *_: next(remaining_scores))
    backbone = str(saved_model("aspect-term", "bert"))
    recipe = Recipe("aspect-term", backbone=backbone, epochs=2, batch_size=1)
    rows = [build_term_row(f"[tea|{label}] {label}") for label in labels.split()]
    results = run.train(recipe, sources.TrainingData(rows, rows, {}, []), tmp_path / "model")
    epochs = [epoch_scores["epoch"] for epoch_scores in results["validation_by_epoch"]]
    assert epochs == [0, 1, 2][-len(scores) :]
    initial, actual = load_weights(recipe.backbone), load_weights(tmp_path / "model")
    assert (
        all(torch.equal(actual[name], initial[name]) for name in initial) == keeps_initial_weights
    )
    assert ("keeps the initial weights" in caplog.text) == keeps_initial_weights


def test_category_model_keeps_half_of_an_update_that_few_rows_validate(
    saved_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(trainer, "compute_selection_score", lambda *_: next(scores))
    backbone, rows = str(saved_model("aspect-category", "bert")), ROWS["aspect-category"]
    updates, name = [], "judge.classifier.weight"
    for count in (9, 10):
        scores, data = iter([0.1, 0.9]), sources.TrainingData(rows, (rows * 10)[:count], {}, [])
        run.train(
            Recipe("aspect-category", backbone=backbone, epochs=1), data, tmp_path / str(count)
        )
        updates.append(load_weights(tmp_path / str(count))[name] - load_weights(backbone)[name])
    assert updates[1].abs().max() > 1e-4
    torch.testing.assert_close(2 * updates[0], updates[1])


@pytest.mark.parametrize("settings", [{"lora_rank": 2}, {"save_delta": True}])
def test_saved_delta_on_its_encoder_is_the_trained_model(small_run, tmp_path, settings):
    recipe, data = small_run
    run.train(replace(recipe, learning_rate=0.01, **settings), data, tmp_path / "model")
    weights, _ = load_delta(tmp_path / "model")
    torch.testing.assert_close(weights, dict(load_weights(tmp_path / "model")))
    initial_model, _ = hf_sentiment.create(recipe.task, TERM_ROWS, recipe.backbone)
    query = "backbone.encoder.encoder.layer.0.attention.self.query.weight"
    assert not torch.equal(weights[query], initial_model.state_dict()[query])


def test_delta_of_a_second_stage_includes_frozen_changes_of_the_first(small_run, tmp_path):
    recipe, data = small_run
    run.train(replace(recipe, learning_rate=0.01), data, tmp_path / "first")
    settings = {"freeze_embeddings": True, "model": {"base_model": recipe.backbone}}
    recipe = replace(recipe, backbone=str(tmp_path / "first"), save_delta=True, **settings)
    run.train(recipe, data, tmp_path / "second")
    weights, name = (
        load_delta(tmp_path / "second")[0],
        "backbone.encoder.embeddings.word_embeddings.weight",
    )
    torch.testing.assert_close(weights, dict(load_weights(tmp_path / "second")))
    torch.testing.assert_close(
        weights[name], load_weights(tmp_path / "first")[name], atol=5e-3, rtol=0
    )


def test_validation_scores_match_the_calibrated_model(small_run, tmp_path):
    results = run.train(*small_run, tmp_path / "model")
    pipe = hf_sentiment.pipeline(tmp_path / "model")
    assert pipe.model.config.temperature != 1
    assert_close(hf_sentiment.evaluate(pipe, small_run[1].validation), results["validation"])


def test_output_has_card_and_results_without_checkpoints_or_local_paths(small_run, tmp_path):
    recipe, data = small_run
    results = run.train(recipe, replace(data, validation=TERM_ROWS), tmp_path / "model")
    files = {path.name: path.read_bytes() for path in (tmp_path / "model").iterdir()}
    assert json.loads(files["results.json"]) == results
    assert f"{100 * results['validation']['accuracy']:.1f}" in files["README.md"].decode()
    assert not any(str(tmp_path.parent).encode() in content for content in files.values())


def test_checkpoint_loads_with_its_trained_embeddings(small_run, tmp_path):
    recipe, data = small_run
    model, processor = hf_sentiment.create(recipe.task, TERM_ROWS, recipe.backbone)
    initial_embeddings = model.get_input_embeddings().weight.clone()
    trainer.fit(model, processor, replace(recipe, epochs=1), data, tmp_path / "run")
    loaded = type(model).from_pretrained(tmp_path / "run" / "checkpoint-3")
    torch.testing.assert_close(loaded.state_dict(), model.state_dict())
    assert not torch.equal(loaded.get_input_embeddings().weight, initial_embeddings)


def test_workers_encode_the_same_features_and_train(small_run, tmp_path, monkeypatch):
    recipe, data = small_run
    model, processor = hf_sentiment.create(recipe.task, TERM_ROWS, recipe.backbone)
    lazy, eager = (trainer.TrainingSet(TERM_ROWS, processor, flag) for flag in (True, False))
    torch.testing.assert_close(lazy.__getitems__([3, 1]), [eager[3], eager[1]])
    monkeypatch.setattr(trainer, "_get_worker_count", lambda model: 1)
    assert len(trainer.fit(model, processor, recipe, data, tmp_path / "run")) == recipe.epochs


def test_one_process_on_several_gpus_keeps_the_batch_size(small_run, tmp_path, monkeypatch):
    monkeypatch.setattr(TrainingArguments, "n_gpu", property(lambda self: 4))
    arguments = trainer.build_training_arguments(small_run[0], 100, tmp_path)
    assert (arguments.n_gpu, arguments.train_batch_size) == (1, small_run[0].batch_size)


def test_create_reports_discarded_weights(saved_model, caplog):
    hf_sentiment.create("aspect-term", TERM_ROWS, saved_model("aspect-term"))
    assert "Discarded" not in caplog.text
    hf_sentiment.create("aspect-term", TERM_ROWS, saved_model("aspect-term"), position_size=7)
    assert "Discarded" in caplog.text and "head.position_convolutions" in caplog.text


def test_opinion_metrics_select_the_epoch_when_present():
    recipe = Recipe("aspect-term")
    scores = {"accuracy": 0.8, "extraction_f1": 0.6, "term_f1": 0.4}
    assert trainer.compute_selection_score(scores, recipe) == pytest.approx(0.7)
    scores |= {"opinion_f1": 0.6, "triplet_f1": 0.2}
    assert trainer.compute_selection_score(scores, recipe) == pytest.approx(0.5)


def test_word2vec_is_repeatable_and_initialises_every_vector():
    """With one thread, some fastText releases initialise only a tenth of the input matrix."""
    import fasttext

    texts = [[f"word{(row * 7 + column) % 300}" for column in range(8)] for row in range(200)]
    first, second = train_word_vectors(texts), train_word_vectors(texts)
    assert len(first) == 300
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    with tempfile.NamedTemporaryFile("w") as corpus:
        print(*(" ".join(words) for words in texts), sep="\n", file=corpus, flush=True)
        options = {"lr": 0, "epoch": 1, "minCount": 1, "maxn": 0, "thread": 1, "verbose": 0}
        matrix = fasttext.train_unsupervised(corpus.name, dim=100, **options).get_input_matrix()
    assert abs(matrix.std(axis=1) / (0.01 / 3**0.5) - 1).max() < 0.25  # uniform within 1 / dim


def test_cpu_bfloat16_trains_with_eager_attention_and_restores_it(small_run, tmp_path, monkeypatch):
    recipe, data = small_run
    model, processor = hf_sentiment.create(recipe.task, TERM_ROWS, recipe.backbone)
    config, implementations = model.backbone.encoder.config, set()
    model.register_forward_pre_hook(lambda *_: implementations.add(config._attn_implementation))
    monkeypatch.setattr(trainer, "uses_bfloat16", lambda recipe: True)
    trainer.fit(model, processor, replace(recipe, max_steps=1), data, tmp_path / "run")
    assert (implementations, config._attn_implementation) == ({"eager"}, "sdpa")
