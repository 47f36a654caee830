"""A training run: from a recipe and its data to a model directory with a card and results."""

import hashlib
import json
import logging
import shutil
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from transformers import set_seed

from hf_sentiment.batch.evaluation import evaluate
from hf_sentiment.batch.processes import is_main_process, wait_for_all_processes
from hf_sentiment.filesystem import (
    CHECKPOINT_DIRECTORY,
    move_model_files,
    validate_output_directory,
)
from hf_sentiment.hub.cards import build_trained_model_card
from hf_sentiment.metrics.outcomes import Outcomes
from hf_sentiment.models.errors import InputError
from hf_sentiment.pretrained.catalog import DELTA_FILE, is_ready_model
from hf_sentiment.pretrained.loading import pipeline
from hf_sentiment.tasks import get_task
from hf_sentiment.training.adapter import Adapter
from hf_sentiment.training.calibration import fit_temperature
from hf_sentiment.training.distillation import relabel_training_rows
from hf_sentiment.training.factory import create, select_default_backbone
from hf_sentiment.training.recipe import Recipe, build_recipe
from hf_sentiment.training.results import RESULTS_FILE, describe_run, write_results
from hf_sentiment.training.sources import TrainingData, has_source, load_test_sets
from hf_sentiment.training.trainer import fit
from hf_sentiment.training.transforms import generate_augmented_rows, transform_rows

logger = logging.getLogger(__name__)

_FINGERPRINT_ROW_COUNT = 10_000


def train(
    recipe: Recipe, data: TrainingData, output_directory: Path, overwrite: bool = False
) -> dict[str, Any] | None:
    """Train a model into `output_directory` and return the run's results. No test label is read.

    The same call resumes after an interruption. `overwrite` replaces an existing model.
    Of several processes, only the main one writes the model; the others return None.
    """
    validate_output_directory(output_directory, overwrite)
    if recipe.needs_vectors and not Path(recipe.backbone or "").is_file():
        raise InputError(f"{recipe.name} needs word vectors. Pass their file with --backbone.")
    saves_delta = recipe.save_delta or recipe.lora_rank
    if saves_delta and not recipe.backbone:
        raise InputError("lora_rank and save_delta need a backbone. Name a pretrained encoder.")
    start_time, task = time.monotonic(), get_task(recipe.task)
    data = replace(
        data,
        train=transform_rows(data.train, recipe),
        validation=transform_rows(data.validation, recipe),
    )
    if recipe.teacher:
        data = relabel_training_rows(recipe, data)
    backbone = recipe.backbone or select_default_backbone(recipe.task, data.train)
    set_seed(recipe.seed)
    model, processor = create(
        recipe.task,
        data.train,
        recipe.backbone,
        revision=recipe.revision,
        validation_rows=data.validation,
        **recipe.model,
    )
    augmented_rows = generate_augmented_rows(data.train, recipe, processor.labels)
    data = replace(data, train=data.train + augmented_rows)
    if recipe.freeze_embeddings:
        model.get_input_embeddings().requires_grad_(False)
    encoder_name = model.config.base_model or backbone
    adapter = (
        Adapter(model, recipe.lora_rank, encoder_name, recipe.revision) if saves_delta else None
    )
    logger.info(f"Training on {len(data.train):,} rows, validating on {len(data.validation):,}.")
    run_directory = output_directory / CHECKPOINT_DIRECTORY / _compute_fingerprint(recipe, data)
    epoch_scores = fit(model, processor, replace(recipe, backbone=backbone), data, run_directory)
    wait_for_all_processes()  # they read the best checkpoint, which is deleted below
    if not is_main_process():
        return None

    staging_directory = run_directory / "model"
    staging_directory.mkdir(exist_ok=True)
    if adapter:
        adapter.save_and_merge(staging_directory)
    pipe = pipeline(model, processor=processor)
    outcomes = task.collect_predictions(pipe, data.validation)
    if not data.is_teacher_labelled:  # otherwise the student has learnt its teacher's calibration
        model.config.temperature = fit_temperature(outcomes)
    outcomes = outcomes.apply_temperature(model.config.temperature)
    pipe.save_pretrained(staging_directory)
    results = describe_run(recipe, data) | {
        "ready_model": backbone if is_ready_model(backbone) else None,
        "validation_by_epoch": epoch_scores,
        "validation": task.compute_metrics(outcomes),
        "holdout_validation": _score_holdout_sources(recipe, data, outcomes),
        "seconds": round(time.monotonic() - start_time),
    }
    _write_results_and_card(staging_directory, results)
    (output_directory / DELTA_FILE).unlink(missing_ok=True)
    move_model_files(staging_directory, output_directory)
    shutil.rmtree(run_directory.parent)
    return results


def score_test_sets(model_directory: Path, data_dir: str | Path | None) -> dict[str, Any]:
    """Score a trained model on its corpora's test sets, unless its results already hold them."""
    results = json.loads((model_directory / RESULTS_FILE).read_text(encoding="utf-8"))
    if "test" not in results:
        recipe = build_recipe(results["recipe"])
        results["test"] = compute_test_scores(model_directory, recipe, data_dir)
        _write_results_and_card(model_directory, results)
    return results


def compute_test_scores(
    model: str | Path, recipe: Recipe, data_dir: str | Path | None, backend: str = "torch"
) -> dict[str, dict[str, float]]:
    pipe = pipeline(model, backend=backend)
    return {name: evaluate(pipe, rows) for name, rows in load_test_sets(recipe, data_dir).items()}


def _compute_fingerprint(recipe: Recipe, data: TrainingData) -> str:
    """Identify a run, so that checkpoints of another recipe or other data are not resumed.

    The checksums cover the files. A sample of the rows covers how they were read and labelled.
    """
    samples = [
        [len(rows), rows[:: 1 + len(rows) // _FINGERPRINT_ROW_COUNT]]
        for rows in (data.train, data.validation)
    ]
    content = json.dumps([asdict(recipe), data.checksums, samples], default=str)
    return hashlib.sha256(content.encode()).hexdigest()[:12]


def _score_holdout_sources(
    recipe: Recipe, data: TrainingData, outcomes: Outcomes
) -> dict[str, dict[str, float]]:
    """Score the validation rows of each of `holdout_sources`, and of all of them together."""
    prefixes, scores = recipe.holdout_sources, {}
    for group in [*([prefix] for prefix in prefixes), prefixes]:
        mask = np.array([has_source(row, group) for row in data.validation[: outcomes.row_count]])
        if mask.any():
            metrics = get_task(recipe.task).compute_metrics(outcomes.repeat_rows(mask))
            scores[" + ".join(group)] = metrics | {"rows": int(mask.sum())}
    return scores


def _write_results_and_card(model_directory: Path, results: dict[str, Any]) -> None:
    write_results(model_directory / RESULTS_FILE, results)
    config = get_task(results["recipe"]["task"]).config.from_pretrained(model_directory)
    card = build_trained_model_card(config, results)
    (model_directory / "README.md").write_text(card, encoding="utf-8")
