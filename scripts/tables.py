"""Markdown tables of the recorded results."""

import tomllib
from collections import defaultdict
from pathlib import Path
from statistics import mean, stdev

from records import read_records

from hf_sentiment.hub.cards import METRIC_TITLES, format_markdown_table, format_metric

PUBLISHED = tomllib.loads(Path(__file__).with_name("published.toml").read_text(encoding="utf-8"))


def format_scores_table(*arguments: str, with_published: bool = False) -> str:
    """A row for each recipe and test set, with the mean and standard deviation over its runs.

    `arguments` are recipes. Optional metric names select the columns, and corpus/subset the rows.
    """
    metrics = [name for name in arguments if name in METRIC_TITLES]
    test_sets = [name for name in arguments if "/" in name]
    runs_by_row = defaultdict(list)
    for recipe in (name for name in arguments if name not in metrics + test_sets):
        if not (records := read_records(f"{recipe}-seed*")):
            raise SystemExit(f"{recipe} has no results. Run scripts/reproduce.py {recipe}.")
        for results in records.values():
            for data, scores in results["test"].items():
                if not test_sets or data in test_sets:
                    runs_by_row[recipe, data].append(scores)
    shared = set.intersection(*(set(runs[0]) for runs in runs_by_row.values())) - {"ece"}
    metrics = metrics or [name for name in METRIC_TITLES if name in shared]
    header = ["recipe", "test set", "runs", *map(METRIC_TITLES.get, metrics)]
    rows = [
        [f"`{recipe}`", data.replace("/fold{fold}", "/each fold"), str(len(runs))]
        + [_format_mean(metric, runs) for metric in metrics]
        + [PUBLISHED.get(recipe, {}).get(data, "")] * with_published
        for (recipe, data), runs in runs_by_row.items()
    ]
    return format_markdown_table(header + ["published"] * with_published, rows)


def format_paper_table(*arguments: str) -> str:
    return format_scores_table(*arguments, with_published=True)


def format_targets_table(*recipes: str) -> str:
    """F_avg for each target. A recipe's name may contain a wildcard."""
    runs = defaultdict(lambda: defaultdict(list))
    for recipe in recipes:
        for results in read_records(f"{recipe}-seed*").values():
            for scores in results["test"].values():
                for name in (name for name in scores if name.startswith("f_avg: ")):
                    runs[name][recipe].append(scores)
    rows = [
        [name.removeprefix("f_avg: "), *(_format_mean(name, by_recipe[r]) for r in recipes)]
        for name, by_recipe in runs.items()
    ]
    return format_markdown_table(["target", *(f"`{recipe}`" for recipe in recipes)], rows)


def format_speed_table(workload: str) -> str:
    runs = list(read_records(f"speed-{workload}-?-threads").values())
    accuracy = runs[0]["accuracy"]
    header = [f"{runs[0]['unit']} a second", *(f"threads: {run['threads']}" for run in runs)]
    rows = [
        [name, *(_format_rate(run["rates"], name) for run in runs)]
        + ([format_metric("accuracy", accuracy[name])] if accuracy else [])
        for name in runs[-1]["rates"]
    ]
    return format_markdown_table(header + ["accuracy"] * bool(accuracy), rows)


def format_command_table() -> str:
    rows = [
        [
            f"`{run['options']}`" if run["options"] else "none",
            f"{run['rows']:,}",
            f"{run['seconds']:.1f}",
            f"{run['megabytes']:,}",
        ]
        for run in read_records("command")["command"]["runs"]
    ]
    return format_markdown_table(["options", "reviews", "seconds", "peak, MB"], rows)


def format_int8_table() -> str:
    rows = []
    for record_name, int8_results in read_records("int8-*").items():
        name = record_name.removeprefix("int8-")
        [torch_results] = read_records(f"{name}-seed0").values()
        for data, scores in int8_results["test"].items():
            reference = torch_results["test"].get(data, {})
            changes = [
                f"{METRIC_TITLES[metric]} {100 * (scores[metric] - reference[metric]):+.1f}"
                for metric in ("accuracy", "extraction_f1", "triplet_f1", "detection_f1")
                if metric in scores and metric in reference
            ]
            if changes and not data.endswith("joined"):
                rows.append([f"`{name}`", data, ", ".join(changes)])
    return format_markdown_table(["model", "test set", "change from torch, in points"], rows)


def _format_mean(metric: str, runs: list[dict[str, float]]) -> str:
    values = [scores[metric] for scores in runs if metric in scores]
    deviation = f" ± {format_metric(metric, stdev(values))}" if len(values) > 1 else ""
    return format_metric(metric, mean(values) if values else None) + deviation


def _format_rate(rates: dict[str, float], name: str) -> str:
    if name not in rates:
        return ""
    return f"{rates[name]:,.1f} ({rates[name] / next(iter(rates.values())):.2f}x)"
