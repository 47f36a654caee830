"""Runs a recipe with transformers' Trainer."""

import json
import logging
import math
import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from transformers import EarlyStoppingCallback, PrinterCallback, Trainer, TrainingArguments

from hf_sentiment.batch.processes import get_process_count
from hf_sentiment.hub.cards import MIN_SCORED_ROW_COUNT
from hf_sentiment.models.batching import split_buckets
from hf_sentiment.models.modeling_base import SentimentModel
from hf_sentiment.models.processing_base import SentimentProcessor
from hf_sentiment.models.rows import Row
from hf_sentiment.pretrained.downloads import read_config, resolve_model
from hf_sentiment.pretrained.loading import is_sentiment_model, pipeline
from hf_sentiment.tasks import get_task
from hf_sentiment.training.adversarial import run_adversarial_step
from hf_sentiment.training.callbacks import (
    ProgressCallback,
    TimedCheckpointCallback,
    extract_epoch_scores,
)
from hf_sentiment.training.feature_cache import cache_frozen_features, collate_examples
from hf_sentiment.training.loading import LengthGroupedSampler, TrainingSet
from hf_sentiment.training.recipe import Recipe
from hf_sentiment.training.sources import TrainingData
from hf_sentiment.training.trainable_embeddings import restrict_trainable_embeddings
from hf_sentiment.training.word2vec import WORD2VEC

logger = logging.getLogger(__name__)

_MINIMIZED_METRICS = ("rmse", "ece")
_OPINION_SELECTION_METRICS = ("accuracy", "term_f1", "opinion_f1", "triplet_f1")
_TARGET_STEP_COUNT, _MIN_EPOCHS, _MAX_EPOCHS = 600, 3, 10
_BASE_WIDTH = 768
_BASE_LEARNING_RATE, _SMALL_ENCODER_LEARNING_RATE = 3e-5, 1e-4
_MAX_WORKER_COUNT = 8
_BUCKET_POSITIONS = 4096


def fit(
    model: SentimentModel,
    processor: SentimentProcessor,
    recipe: Recipe,
    data: TrainingData,
    checkpoint_directory: Path,
) -> list[dict[str, float]]:
    """Train `model` in place, restore its best epoch, and return each epoch's validation scores.

    If `recipe.backbone` is a trained model with all labels, the initial weights compete as epoch 0.
    Resumes from the last complete checkpoint in `checkpoint_directory`.
    """
    worker_count = _get_worker_count(model)
    arguments = build_training_arguments(
        recipe, len(data.train), checkpoint_directory, worker_count
    )
    logs, initial_weights = [], None
    if _has_trained_classifier(recipe, processor.labels):
        metrics = _validate_model(model, processor, recipe, data.validation, arguments.device)
        logs.append(metrics | {"epoch": 0.0})
        initial_weights = {name: w.to("cpu", copy=True) for name, w in model.state_dict().items()}
    dataset = TrainingSet(data.train, processor, is_lazy=worker_count > 0)
    if not recipe.adversarial_step:  # it perturbs the encoder's input
        cache_frozen_features(model.to(arguments.device), processor, dataset.examples)
    callbacks = [ProgressCallback(), TimedCheckpointCallback()]
    callbacks += [EarlyStoppingCallback(recipe.patience)] if recipe.patience else []
    with ExitStack() as stack:
        if dataset.examples:
            stack.enter_context(restrict_trainable_embeddings(model, dataset.examples))
        if arguments.use_cpu:  # on a GPU, padding costs less than more calls
            stack.callback(setattr, model, "length_splitter", None)
            model.length_splitter = lambda lengths: split_buckets(
                lengths.numpy(), _BUCKET_POSITIONS
            )
        if arguments.bf16 and arguments.use_cpu and model.config.encoder_config:
            # In bfloat16 on a CPU, fused attention trains much more slowly than eager attention.
            encoder: Any = model.backbone.encoder
            stack.callback(encoder.set_attn_implementation, encoder.config._attn_implementation)
            encoder.set_attn_implementation("eager")
        trainer = _PipelineValidationTrainer(
            recipe,
            model=model,
            args=arguments,
            train_dataset=dataset,
            eval_dataset=data.validation,
            processing_class=processor,
            data_collator=partial(collate_examples, processor),
            optimizer_cls_and_kwargs=_configure_optimizer(model, recipe),
            callbacks=callbacks,
        )
        trainer.remove_callback(PrinterCallback)  # it writes to standard output
        trainer.train(resume_from_checkpoint=_find_last_checkpoint(checkpoint_directory))
    trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)
    logs += [log for log in trainer.state.log_history if "eval_score" in log]
    if initial_weights and max(logs, key=lambda log: log["eval_score"]) is logs[0]:
        logger.warning(
            "Every epoch scored below the initial weights on the %d validation rows, so the model "
            "keeps the initial weights. Label more rows or lower the learning rate.",
            len(data.validation),
        )
        model.load_state_dict(initial_weights)
    elif initial_weights and len(data.validation) < MIN_SCORED_ROW_COUNT:
        _shrink_update(model, initial_weights, get_task(recipe.task).few_rows_update_share)
    model.eval()
    return [extract_epoch_scores(log) for log in logs]


def _shrink_update(model: SentimentModel, initial: dict[str, torch.Tensor], share: float) -> None:
    """Keep `share` of what training changed (WiSE-FT, Wortsman et al., 2022)."""
    for name, weight in model.named_parameters():
        weight.data.lerp_(initial[name].to(weight), 1 - share)


def _has_trained_classifier(recipe: Recipe, labels: list[str]) -> bool:
    """Return whether `recipe.backbone` is a model whose classifier has all of `labels`."""
    source = recipe.backbone
    if not source or source == WORD2VEC or Path(source).is_file():
        return False
    if not is_sentiment_model(source, recipe.revision):
        return False
    config = read_config(resolve_model(source, revision=recipe.revision))
    return set(labels) <= set(config["id2label"].values())


def _validate_model(
    model: SentimentModel,
    processor: SentimentProcessor,
    recipe: Recipe,
    rows: list[Row],
    device: torch.device,
) -> dict[str, float]:
    """Return the metrics and the selection `score`, with Trainer's prefix `eval_`."""
    pipe, task = pipeline(model, processor=processor, device=device), get_task(recipe.task)
    scores = task.compute_metrics(task.collect_predictions(pipe, rows))
    scores["score"] = compute_selection_score(scores, recipe)
    return {f"eval_{name}": value for name, value in scores.items()}


def uses_bfloat16(recipe: Recipe) -> bool:
    """True only with hardware support: emulated bfloat16 is slower than float32."""
    if recipe.precision == "float32":
        return False
    if torch.cuda.is_available():
        return torch.cuda.is_bf16_supported(including_emulation=False)
    is_supported = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return is_supported and not torch.accelerator.is_available()


def _get_worker_count(model: SentimentModel) -> int:
    """Workers encode batches while a GPU trains an encoder. On a CPU they would compete with it."""
    config = model.config
    if not torch.cuda.is_available() or not config.encoder_config or config.freeze_backbone:
        return 0
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    return min(_MAX_WORKER_COUNT, core_count // (2 * get_process_count()))


class _PipelineValidationTrainer(Trainer):
    """Validates through the pipeline, so that it selects by the metrics that `evaluate` gives."""

    model: SentimentModel
    processing_class: SentimentProcessor
    eval_dataset: Any

    def __init__(self, recipe: Recipe, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.recipe = recipe

    def _get_train_sampler(self, train_dataset: Any = None) -> LengthGroupedSampler:
        batch_size = self.args.per_device_train_batch_size * self.args.world_size
        return LengthGroupedSampler(train_dataset.lengths, batch_size, self.recipe.seed)

    def floating_point_ops(self, inputs: Any) -> int:
        return 0  # the stock estimate visits every parameter at every step, and is not reported

    def training_step(self, *args: Any, **kwargs: Any) -> torch.Tensor:
        step = partial(super().training_step, *args, **kwargs)
        if not (norm := self.recipe.adversarial_step):
            return step()
        return run_adversarial_step(step, self.model.get_input_embeddings(), norm)

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        metrics = _validate_model(
            self.model, self.processing_class, self.recipe, self.eval_dataset, self.args.device
        )
        metrics["eval_score"] += 1e-9 * (self.state.epoch or 0)  # a tie goes to the later epoch
        self.log(metrics)
        self.control = self.callback_handler.on_evaluate(
            self.args, self.state, self.control, metrics
        )
        return metrics


def compute_selection_score(scores: Mapping[str, float], recipe: Recipe) -> float:
    """Return the mean of the metrics that select the epoch, with errors negated."""
    if missing := [name for name in recipe.select_by if name not in scores]:
        logger.warning("select_by names %s, which the validation rows do not give.", missing[0])
    main_metrics = get_task(recipe.task).main_scores
    names = recipe.select_by or (
        _OPINION_SELECTION_METRICS if "triplet_f1" in scores else main_metrics
    )
    return mean(scores.get(n, 0.0) * (-1 if n in _MINIMIZED_METRICS else 1) for n in names)


class _SingleDeviceArguments(TrainingArguments):
    """One GPU per process. `DataParallel` would multiply `batch_size` and split packed inputs."""

    @property
    def n_gpu(self) -> int:
        return min(1, super().n_gpu)


def build_training_arguments(
    recipe: Recipe, row_count: int, checkpoint_directory: Path, worker_count: int = 0
) -> TrainingArguments:
    if torch.cuda.device_count() > 1 and get_process_count() == 1:
        logger.info("Training on one GPU. Start the command with torchrun to use all of them.")
    epochs = math.ceil(_TARGET_STEP_COUNT * recipe.batch_size / row_count)
    return _SingleDeviceArguments(
        output_dir=str(checkpoint_directory),
        seed=recipe.seed,
        num_train_epochs=recipe.epochs or min(_MAX_EPOCHS, max(_MIN_EPOCHS, epochs)),
        max_steps=recipe.max_steps or -1,
        per_device_train_batch_size=math.ceil(recipe.batch_size / get_process_count()),
        ddp_broadcast_buffers=False,
        ddp_find_unused_parameters=True,  # a batch without aspects does not reach every head
        restore_callback_states_from_checkpoint=True,
        lr_scheduler_type=recipe.schedule,
        warmup_steps=recipe.warmup_share,
        bf16=uses_bfloat16(recipe),
        use_cpu=not torch.accelerator.is_available(),
        dataloader_pin_memory=torch.cuda.is_available(),
        dataloader_num_workers=worker_count,
        dataloader_multiprocessing_context="fork" if worker_count else None,  # rows are not copied
        eval_strategy="epoch",
        save_strategy="epoch",
        logging_strategy="no",
        logging_nan_inf_filter=False,  # it would synchronize with the GPU at every step
        save_total_limit=2,
        load_best_model_at_end=True,
        metric_for_best_model="score",
        disable_tqdm=True,
        remove_unused_columns=False,
        report_to="none",
    )


def _configure_optimizer(model: SentimentModel, recipe: Recipe) -> tuple[type, dict[str, Any]]:
    is_small = model.config.backbone_width < _BASE_WIDTH
    default_rate = _SMALL_ENCODER_LEARNING_RATE if is_small else _BASE_LEARNING_RATE
    backbone_rate = recipe.learning_rate or default_rate
    groups: dict[tuple[float, float], list[torch.Tensor]] = {}
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            rate = backbone_rate if name.startswith("backbone.") else recipe.head_learning_rate
            decay = recipe.weight_decay if weight.ndim > 1 else 0.0  # not biases or norms
            groups.setdefault((rate, decay), []).append(weight)
    params = [
        {"params": weights, "lr": rate, "weight_decay": decay}
        for (rate, decay), weights in groups.items()
    ]
    if recipe.optimizer == "adadelta":
        return torch.optim.Adadelta, {"params": params}
    optimizer_class = torch.optim.Adam if recipe.optimizer == "adam" else torch.optim.AdamW
    return optimizer_class, {"params": params, "fused": True}


def _find_last_checkpoint(checkpoint_directory: Path) -> str | None:
    """Trainer writes its state last, so a checkpoint is complete if that file parses."""
    checkpoints = {}
    for path in checkpoint_directory.glob("checkpoint-*/trainer_state.json"):
        with suppress(ValueError):
            checkpoints[json.loads(path.read_bytes())["global_step"]] = str(path.parent)
    return checkpoints[max(checkpoints)] if checkpoints else None
