"""The model card of a trained model, built from the results of its run."""

from collections.abc import Iterable, Mapping, Sequence
from math import inf
from typing import Any

from huggingface_hub import EvalResult

from hf_sentiment.models.card import build_basic_card, escape_markdown
from hf_sentiment.models.configuration_base import SentimentConfig

METRIC_TITLES = {
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
    "extraction_f1": "extraction F1",
    "end_to_end_f1": "end-to-end F1",
    "term_f1": "term F1",
    "opinion_f1": "opinion F1",
    "triplet_f1": "triplet F1",
    "exact_triplet_f1": "exact triplet F1",
    "pooled_macro_f1": "pooled macro-F1",
    "detection_f1": "detection F1",
    "polarity_accuracy": "polarity accuracy",
    "macro_detection_f1": "macro detection F1",
    "detected_polarity_accuracy": "detected polarity accuracy",
    "f_avg": "F_avg",
    "within_one": "within one",
    "rmse": "RMSE",
    "ece": "calibration error",
}
LIMITS_HEADING = "## Limits"
MIN_SCORED_ROW_COUNT = 10  # a validation score on fewer rows is not shown

_LIMITS = """\
- The scores hold for texts like those it was trained on. Check a sample of any other kind.
- The validation texts chose the epoch and calibrated the scores, so their figures run high.
- It answers every text in its scripts with one of its labels, whatever the language or subject."""

_Scores = Mapping[tuple[str, str], Mapping[str, float]]  # by split and data set


def build_trained_model_card(config: SentimentConfig, results: dict[str, Any]) -> str:
    recipe = results["recipe"]
    name = config.model_type if recipe["name"] == "default" else recipe["name"]
    is_scored = results["rows"]["validation"] >= MIN_SCORED_ROW_COUNT
    scores = {("validation", ""): results["validation"]} if is_scored else {}
    for split, key in {"validation": "holdout_validation", "test": "test"}.items():
        scores |= {(split, data): metrics for data, metrics in results.get(key, {}).items()}
    metadata = {"model_name": name, "eval_results": _build_eval_results(scores)} if scores else {}
    sections = [
        build_basic_card(config, name, **metadata).rstrip(),
        "## Data",
        _describe_training(results),
        "\n".join(map(_format_credit, results["data"]))
        or "They are its maker's own, and are not in this repository.",
        "## Scores",
        "As `hf-sentiment evaluate` gives them, with shares in percent.",
        _format_score_table(scores) if scores else "There were too few validation texts to score.",
        "## Citation",
        f"The architecture is that of {config.citation}.",
        LIMITS_HEADING,
        _LIMITS,
    ]
    return "\n\n".join(sections) + "\n"


def format_metric(name: str, value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.3f}" if name.startswith("rmse") else f"{100 * value:.1f}"


def format_markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])


def _describe_training(results: Mapping[str, Any]) -> str:
    recipe, row_counts = results["recipe"], results["rows"]
    sentences = [
        f"Trained on {row_counts['train']:,} texts with seed {recipe['seed']}.",
    ]
    if (count := (recipe.get("max_steps") or inf) * recipe["batch_size"]) < row_counts["train"]:
        sentences.append(f"Training stopped after {count:,} of them.")
    sentences.append(f"Another {row_counts['validation']:,} chose the epoch.")
    if name := results.get("first_stage"):
        sentences.append(f"It continues a run of `{name}`, whose corpora are listed too.")
    if count := recipe.get("augmented_rows"):
        sentences.append(f"Up to {count:,} of the training texts are augmented copies of others.")
    if sources := recipe.get("holdout_sources"):
        names = ", ".join(map(escape_markdown, sources))
        sentences.append(f"These sources were left out of training: {names}.")
    if name := results.get("ready_model"):
        sentences.append(f"It is fine-tuned from `{name}`, whose card lists more data and terms.")
    return " ".join(sentences)


def _format_credit(credit: Mapping[str, Any]) -> str:
    uses = f" Used: {', '.join(credit['uses'])}." if credit.get("uses") else ""
    return f"- {credit['credit']}. {credit['terms']}.{uses}"


def _build_eval_results(scores: _Scores) -> list[EvalResult]:
    return [
        EvalResult(
            task_type="text-classification",
            dataset_type=data or "held-out",
            dataset_name=data or "held out",
            dataset_split=split,
            metric_type=name,
            metric_value=round(metrics[name], 4),
        )
        for (split, data), metrics in scores.items()
        for name in METRIC_TITLES
        if name in metrics
    ]


def _format_score_table(scores: _Scores) -> str:
    names = [name for name in METRIC_TITLES if any(name in m for m in scores.values())]
    rows = [
        [": ".join(filter(None, key)), *(format_metric(name, metrics.get(name)) for name in names)]
        for key, metrics in scores.items()
    ]
    return format_markdown_table(["data", *(METRIC_TITLES[name] for name in names)], rows)
