"""What scripts/benchmark.py times. Each `prepare_NAME` function defines the workload NAME."""

import operator
import tempfile
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import peers
import transformers
from benchmark_command import run_predict

import hf_sentiment
from hf_sentiment.pretrained.catalog import PRETRAINED_MODELS_DIRECTORY
from hf_sentiment.pretrained.downloads import read_config
from hf_sentiment.pretrained.loading import load_predictor
from hf_sentiment.training import run, sources
from hf_sentiment.training.distillation import ENGLISH_STUDENT
from hf_sentiment.training.recipe import Recipe
from hf_sentiment.training.trainer import uses_bfloat16

_DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_ZERO_SHOT_MODEL = "facebook/bart-large-mnli"
_ZERO_SHOT_REVIEW_COUNT = 6
_CATEGORIES = [
    *("price", "sound", "build quality", "durability", "ease of use"),
    *("size", "appearance", "delivery", "packaging", "customer service"),
]
_STOCK_DEFAULTS, _TUNED = "stock, defaults", "tuned"

Calls = dict[str, Callable[[], Any]]


class Workload(NamedTuple):
    unit: str
    amount: float | dict[str, float]  # of `unit` in each call, or by call
    calls: Calls  # the first is the baseline
    accuracy: dict[str, float] | None = None


def prepare_reviews(arguments: Namespace) -> Workload:
    """The command as a process, against a loaded peer that is told which terms to find."""
    reviews = _load_amazon_reviews(arguments)[: arguments.reviews]
    predictions = load_predictor().predict(reviews)
    terms = [[(a.start, a.end) for a in p.answers if not a.implicit] for p in predictions]
    peer = peers.TunedExtractor(ENGLISH_STUDENT)
    calls = {_TUNED: partial(peer, reviews, terms), "predict": partial(run_predict, reviews)}
    return Workload("reviews", len(reviews), calls)


def prepare_categories(arguments: Namespace) -> Workload:
    """BART reads only a sample across the lengths, so the rates are in characters."""
    reviews = _load_amazon_reviews(arguments)[: arguments.reviews]
    step = len(reviews) // _ZERO_SHOT_REVIEW_COUNT
    sample = sorted(reviews, key=len)[step // 2 :: step]
    zero_shot = transformers.pipeline("zero-shot-classification", _ZERO_SHOT_MODEL, device="cpu")
    calls = {
        "BART, stock": partial(zero_shot, sample, _CATEGORIES, multi_label=True),
        "predict --categories": partial(
            run_predict, reviews, "--categories", ",".join(_CATEGORIES)
        ),
    }
    counts = [sum(map(len, texts)) for texts in (sample, reviews)]
    return Workload("characters", dict(zip(calls, counts, strict=True)), calls)


def prepare_terms(arguments: Namespace) -> Workload:
    """Every term of a test set, on MiniLM, with PyABSA and SetFit if their Pythons are given."""
    rows = _load_term_rows(arguments, "test")
    calls = _build_term_calls("aspects-en-small", rows)
    spans = [(row["text"], term["start"], term["end"]) for row in rows for term in row["aspects"]]
    for name, peer, variant in [
        ("PyABSA, BERT-SPC", "pyabsa", "BERT_SPC"),
        ("PyABSA, FAST-LSA", "pyabsa", "FAST_LSA_T_V2"),
        ("SetFit", "setfit", ""),
    ]:
        if python := getattr(arguments, peer):
            job = {"peer": peer, "variant": variant, "encoder": ENGLISH_STUDENT, "terms": spans}
            calls[name] = peers.start_peer_process(python, **job)
    return Workload("terms", len(spans), calls)


def prepare_five_targets(arguments: Namespace) -> Workload:
    rows = _load_rows(arguments, "semeval2016_stance", "task_a", "test")
    texts, targets = [row["text"] for row in rows[::8]], sorted({row["target"] for row in rows})
    pairs = [text for text in texts for _ in targets], targets * len(texts)
    inputs = [{"text": text, "target": targets} for text in texts]
    calls = _build_tuned_call("stance-en", *pairs) | _build_our_calls("stance-en", inputs)
    return Workload("texts", len(texts), calls)


def prepare_one_target(arguments: Namespace) -> Workload:
    rows = _load_rows(arguments, "nlpcc2016_stance", "all", "test")[::7]
    tuned = _build_tuned_call("stance-zh", *([r[key] for r in rows] for key in ("text", "target")))
    return Workload("texts", len(rows), tuned | _build_our_calls("stance-zh", rows))


def prepare_rating(arguments: Namespace) -> Workload:
    texts = _load_amazon_reviews(arguments)[:400]
    calls = _build_tuned_call("stars-en", texts, None) | _build_our_calls("stars-en", texts)
    return Workload("reviews", len(texts), calls)


def prepare_polarity(arguments: Namespace) -> Workload:
    """One-star and five-star reviews of a corpus that neither model trained on."""
    reviews = hf_sentiment.load_dataset("amazon_polarity", data_dir=arguments.data_dir)["test"]
    texts = reviews["text"][:]
    calls = {"DistilBERT SST-2, tuned": partial(peers.TunedClassifier(_DISTILBERT), texts)}
    calls |= _build_our_calls("polarity-en", texts)

    def compute_accuracy(answers: list[Any]) -> float:
        labels = (a.lower() if isinstance(a, str) else a["label"] for a in answers)
        return mean(map(operator.eq, labels, reviews["label"], strict=True))

    accuracy = {name: compute_accuracy(call()) for name, call in calls.items()}
    return Workload("reviews", len(texts), calls, accuracy)


def prepare_one_text(arguments: Namespace) -> Workload:
    """A call for each short text, with one term."""
    model, rows = "aspects-en-small", _load_term_rows(arguments, "test")[:200]
    rows = [row | {"aspects": row["aspects"][:1]} for row in rows]
    stock = peers.load_stock_pipeline(_get_encoder_name(model))
    pairs = [
        {"text": text, "text_pair": term} for text, term in zip(*_split_pairs(rows), strict=True)
    ]
    calls: Calls = {_STOCK_DEFAULTS: lambda: list(map(stock, pairs))}
    for name, call in _build_our_calls(model, rows).items():
        calls[name] = lambda pipe=call.func: list(map(pipe, rows))
    return Workload("calls", len(rows), calls)


def prepare_training(arguments: Namespace) -> Workload:
    """From the encoder's name to a checkpoint after one epoch, in batches of 16 rows."""
    encoder, rows = ENGLISH_STUDENT, _load_term_rows(arguments, "train", labelled=True)
    recipe = Recipe("aspect-term", backbone=encoder, epochs=1)
    names = ["negative", "neutral", "positive"]
    labels = [names.index(term["label"]) for row in rows for term in row["aspects"]]

    def fit(model: Any, examples: Any, **options: Any) -> None:
        with tempfile.TemporaryDirectory() as directory:
            settings = transformers.TrainingArguments(
                directory,
                num_train_epochs=1,
                per_device_train_batch_size=recipe.batch_size,
                train_sampling_strategy="group_by_length",
                bf16=uses_bfloat16(recipe),
                use_cpu=True,
                save_strategy="epoch",
                disable_tqdm=True,
            )
            transformers.Trainer(model, settings, train_dataset=examples, **options).train()

    def train_stock_model() -> None:
        model, tokenizer = peers.load_stock_model(encoder)
        encoded = map(tokenizer, *_split_pairs(rows), strict=False)
        examples = [{**pair, "label": label} for pair, label in zip(encoded, labels, strict=True)]
        fit(model, examples, processing_class=tokenizer)

    def train_with_stock_trainer() -> None:
        model, processor = hf_sentiment.create(recipe.task, rows, backbone=encoder)
        fit(model, list(map(processor, rows)), data_collator=processor.collate)

    def train_with_command() -> None:
        with tempfile.TemporaryDirectory() as directory:
            run.train(recipe, sources.TrainingData(rows, rows[:8], {}, []), Path(directory))

    calls = {
        "stock Trainer on pairs": train_stock_model,
        "ours in the stock Trainer": train_with_stock_trainer,
    }
    return Workload("terms", len(labels), calls | {"ours as `train` runs it": train_with_command})


def _build_term_calls(model: str, rows: list[dict]) -> Calls:
    stock, ours = (
        peers.load_stock_pipeline(_get_encoder_name(model)),
        _build_our_calls(model, rows),
    )
    pairs = [
        {"text": text, "text_pair": term} for text, term in zip(*_split_pairs(rows), strict=True)
    ]
    int8_pipeline = ours[f"{model}, onnx-int8"].func
    return {
        _STOCK_DEFAULTS: partial(stock, pairs),
        "stock, batch 32": partial(stock, pairs, batch_size=peers.BATCH_SIZE),
        **_build_tuned_call(model, *_split_pairs(rows)),
        **ours,
        f"{model}, onnx-int8, finding the terms too": partial(
            int8_pipeline, [r["text"] for r in rows]
        ),
    }


def _build_tuned_call(model: str, texts: list[str], queries: list[str] | None) -> Calls:
    return {_TUNED: partial(peers.TunedClassifier(_get_encoder_name(model)), texts, queries)}


def _build_our_calls(name: str, inputs: list[Any]) -> dict[str, partial]:
    pipe = partial(hf_sentiment.pipeline, name, device="cpu")
    return {f"{name}, {b}": partial(pipe(backend=b), inputs) for b in ("torch", "onnx-int8")}


def _get_encoder_name(model: str) -> str:
    return read_config(PRETRAINED_MODELS_DIRECTORY / model)["base_model"]


def _load_rows(arguments: Namespace, corpus: str, subset: str, split: str) -> list[dict]:
    return hf_sentiment.load_dataset(corpus, subset, data_dir=arguments.data_dir)[split].to_list()


def _load_term_rows(arguments: Namespace, split: str, labelled: bool = False) -> list[dict]:
    """The sentences with terms, without the terms whose label is unknown."""
    keys = ("start", "end", "label") if labelled else ("start", "end")
    return [
        {"text": row["text"], "aspects": aspects}
        for row in _load_rows(arguments, "semeval2014", "restaurants", split)
        if (
            aspects := [
                {key: term[key] for key in keys} for term in row["aspects"] if term["label"]
            ]
        )
    ]


def _load_amazon_reviews(arguments: Namespace) -> list[str]:
    splits = hf_sentiment.load_dataset("amazon", data_dir=arguments.data_dir)
    return [text for split in splits.values() for text in split["text"] if text.strip()]


def _split_pairs(rows: list[dict]) -> tuple[list[str], list[str]]:
    """Each term's text, and each term."""
    spans = [(row["text"], term) for row in rows for term in row["aspects"]]
    return [text for text, _ in spans], [text[term["start"] : term["end"]] for text, term in spans]


WORKLOADS = {
    name.removeprefix("prepare_").replace("_", "-"): function
    for name, function in dict(globals()).items()
    if name.startswith("prepare_")
}
