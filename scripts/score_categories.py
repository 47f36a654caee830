"""Compare categories-en-holdout, from scripts/reproduce.py, with its peers on unseen domains."""

import argparse
import json
import random
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean

import numpy as np
import transformers
from records import ROOT, write_record
from setfit_baseline import fit_setfit

import hf_sentiment
from hf_sentiment.corpora.review_categories import ReviewCategories
from hf_sentiment.corpora.splits import split_train_validation
from hf_sentiment.metrics.classification import compute_f1
from hf_sentiment.models.rows import NOT_MENTIONED, Row
from hf_sentiment.pretrained.loading import load_predictor
from hf_sentiment.pretrained.sentence_encoder import load_sentence_encoder
from hf_sentiment.training.recipe import Recipe, load_recipe
from hf_sentiment.training.run import train
from hf_sentiment.training.sources import TrainingData

READY_MODEL, TASK = "categories-en", "aspect-category"
RECIPE = "categories-en-holdout"
MODEL = str(ROOT / "runs" / f"{RECIPE}-seed0")
# The test files of OATS coursera and hotels lack most of their labels, so they are omitted.
LABEL_SETS = ("memd_categories/books", "oats_categories/amazon_ff")
ZERO_SHOT_MODEL = "facebook/bart-large-mnli"
SAMPLE_ROW_COUNTS = {"validation": 80, "test": 300}  # of each label set; BART is slow
FEW_ROW_COUNTS = (50, 200)

Pair = tuple[str, str, bool]  # a text, a category, and whether the text mentions it
PairsBySet = dict[str, list[Pair]]


def load_rows(name: str, split: str, data_dir: Path | None) -> list[Row]:
    """Return rows as a user would label them: complete, and not partial."""
    rows = hf_sentiment.load_dataset(*name.split("/"), data_dir=data_dir, split=split)
    return [{"text": row["text"], "aspects": row["aspects"]} for row in rows]


def list_pairs(rows: list[Row]) -> list[Pair]:
    return [
        (row["text"], aspect["aspect"], aspect["label"] != NOT_MENTIONED)
        for row in rows
        for aspect in row["aspects"]
    ]


def sample_pairs(split: str, data_dir: Path | None) -> PairsBySet:
    names = load_recipe(RECIPE).validation_data if split == "validation" else LABEL_SETS
    count = SAMPLE_ROW_COUNTS[split]
    rows = {n: [r for r in load_rows(n, split, data_dir) if r["text"].strip()] for n in names}
    return {name: list_pairs(random.Random(0).sample(rows[name], count)) for name in names}


def compute_macro_f1(pairs: list[Pair], is_predicted: np.ndarray) -> float:
    _, categories, is_gold = map(np.array, zip(*pairs, strict=True))
    masks = (categories == category for category in np.unique(categories[is_gold]))
    return mean(compute_f1(is_predicted[mask], is_gold[mask]) for mask in masks)


def score_pairs(
    pairs_by_set: PairsBySet, predict: Callable[[list[Pair]], np.ndarray], threshold: float | None
) -> dict[str, float]:
    """Return each set's F1 and their mean. Without `threshold`, the best one for all is used."""
    scores = {name: predict(pairs) for name, pairs in pairs_by_set.items()}
    candidates = np.quantile(np.concatenate(list(scores.values())), np.linspace(0, 1, 101))
    results = []
    for value in candidates.tolist() if threshold is None else [threshold]:
        f1 = {name: compute_macro_f1(p, scores[name] >= value) for name, p in pairs_by_set.items()}
        results.append(f1 | {"mean": mean(f1.values()), "threshold": value})
    return max(results, key=lambda result: result["mean"])


def score_peer(predict: Callable[[list[Pair]], np.ndarray], data_dir: Path | None) -> dict:
    validation = score_pairs(sample_pairs("validation", data_dir), predict, None)
    test = score_pairs(sample_pairs("test", data_dir), predict, validation["threshold"])
    return {"validation": validation, "test": test}


def score_zero_shot(data_dir: Path | None) -> dict:
    pipe = transformers.pipeline("zero-shot-classification", ZERO_SHOT_MODEL)

    def predict(pairs: list[Pair]) -> np.ndarray:
        names, scores = list(dict.fromkeys(name for _, name, _ in pairs)), {}
        for text in dict.fromkeys(text for text, _, _ in pairs):
            result = pipe(text, names, multi_label=True, batch_size=len(names))
            scores[text] = dict(zip(result["labels"], result["scores"], strict=True))
        return np.array([scores[text][name] for text, name, _ in pairs])

    return score_peer(predict, data_dir)


def score_cosine(data_dir: Path | None) -> dict:
    embed = load_sentence_encoder()

    def predict(pairs: list[Pair]) -> np.ndarray:
        strings = sorted({string for pair in pairs for string in pair[:2]})
        vectors = dict(zip(strings, embed(strings), strict=True))
        return np.array([vectors[text] @ vectors[category] for text, category, _ in pairs])

    return score_peer(predict, data_dir)


def score_sample(data_dir: Path | None) -> dict:
    """Score the model on the peers' rows, with its own threshold."""
    pipe = hf_sentiment.pipeline(MODEL)

    def predict(pairs: list[Pair]) -> np.ndarray:
        results = pipe([{"text": text, "aspects": [name]} for text, name, _ in pairs])
        return np.array([answer["label"] != NOT_MENTIONED for [answer] in results], float)

    return {s: score_pairs(sample_pairs(s, data_dir), predict, 0.5) for s in SAMPLE_ROW_COUNTS}


def score_reviews(data_dir: Path | None) -> dict:
    """Score the ready model on whole reviews."""
    pipe = hf_sentiment.pipeline(READY_MODEL)
    load = partial(hf_sentiment.load_dataset, "review_categories", data_dir=data_dir)
    rows = {subset: load(subset)["validation"].to_list() for subset in ReviewCategories.files}
    return {subset: hf_sentiment.evaluate(pipe, rows[subset]) for subset in rows}


def score_few_labels(
    data_dir: Path | None, score: Callable[[list[Row], list[Row]], dict[str, float]]
) -> dict:
    """Call `score(training rows, test rows)`, with training rows from the validation splits."""
    results: dict = {}
    for name in LABEL_SETS:
        rows, test_rows = (load_rows(name, split, data_dir) for split in ("validation", "test"))
        random.Random(0).shuffle(rows)
        results[name] = {count: score(rows[:count], test_rows) for count in FEW_ROW_COUNTS}
    return results


def score_fine_tuned(rows: list[Row], test_rows: list[Row]) -> dict[str, float]:
    """Train as `hf-sentiment train --backbone categories-en` does."""
    recipe = Recipe(TASK, backbone=MODEL)
    data = TrainingData(*split_train_validation(rows, recipe.validation_share), {}, [])
    with tempfile.TemporaryDirectory() as directory:
        train(recipe, data, Path(directory))
        return hf_sentiment.evaluate(directory, test_rows)


def score_setfit(rows: list[Row], test_rows: list[Row]) -> dict[str, float]:
    targets = np.array([is_gold for *_, is_gold in list_pairs(rows)]).reshape(len(rows), -1)
    predict = fit_setfit([row["text"] for row in rows], targets)
    is_predicted = predict([row["text"] for row in test_rows]).ravel()
    return {"macro_detection_f1": compute_macro_f1(list_pairs(test_rows), is_predicted)}


def measure_category_cost(data_dir: Path | None) -> dict:
    """Return the least CPU seconds of five alternating runs, for 5 and for 50 categories."""
    predictor = load_predictor(READY_MODEL)
    reviews = hf_sentiment.load_dataset("starred", "clothing", data_dir=data_dir, split="train")
    sentences = [row["text"] for row in load_rows(LABEL_SETS[0], "test", data_dir)]
    names = [
        f"{a} {b}" for a in ("price", "quality", "size", "speed", "look") for b in "abcdefghij"
    ]
    results: dict = {}
    for kind, texts in {"reviews": reviews["text"][:100], "sentences": sentences[:300]}.items():
        seconds: dict[int, list[float]] = {5: [], 50: []}
        for count in [*seconds] * 5:
            rows = [{"text": text, "aspects": names[:count]} for text in texts]
            start_time = time.process_time()
            for _ in predictor.predict(rows):
                pass
            seconds[count].append(time.process_time() - start_time)
        results[kind] = {"texts": len(texts)} | {n: min(values) for n, values in seconds.items()}
    return results


MEASUREMENTS: dict[str, Callable[[Path | None], dict]] = {
    "zero-shot": score_zero_shot,
    "cosine": score_cosine,
    "sample": score_sample,
    "reviews": score_reviews,
    "few-labels": lambda data_dir: score_few_labels(data_dir, score_fine_tuned),
    "setfit": lambda data_dir: score_few_labels(data_dir, score_setfit),
    "cost": measure_category_cost,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurements", nargs="+", choices=MEASUREMENTS)
    parser.add_argument("--data-dir", type=Path, help="the corpora (default: download)")
    arguments = parser.parse_args()
    for name in arguments.measurements:
        results = MEASUREMENTS[name](arguments.data_dir)
        write_record(f"peers-categories-{name}", results, TASK)
        print(name, json.dumps(results), flush=True)


if __name__ == "__main__":
    main()
