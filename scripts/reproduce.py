"""Train and score a paper's runs, and print its table. Finished runs are skipped; others resume."""

import argparse
import logging
import re
import sys
from pathlib import Path

from records import ROOT, write_record
from tables import format_paper_table

from hf_sentiment import InputError
from hf_sentiment.training import run, sources
from hf_sentiment.training.recipe import list_recipe_names, load_recipe, update_recipe

_EARLIER_RUN = re.compile(r"\./runs/(?P<name>.+)-seed(?P<seed>\d+)")


def train_recipe(name: str, seed: int, data_dir: Path | None, vectors: Path | None = None) -> Path:
    """Train a recipe under runs/, after any run that it needs, and return the model directory."""
    recipe = update_recipe(load_recipe(name), seed=seed)
    if recipe.needs_vectors and vectors:
        recipe = update_recipe(recipe, backbone=str(vectors))
    for setting in ("backbone", "teacher"):
        if match := _EARLIER_RUN.fullmatch(getattr(recipe, setting) or ""):
            source = train_recipe(match["name"], int(match["seed"]), data_dir, vectors)
            recipe = update_recipe(recipe, **{setting: str(source)})
    directory = ROOT / "runs" / f"{name}-seed{seed}"
    print(directory.name, file=sys.stderr)
    if not (directory / "config.json").exists():
        run.train(recipe, sources.load_corpus_data(recipe, data_dir), directory, overwrite=True)
    return directory


def reproduce_run(name: str, seed: int, data_dir: Path | None, vectors: Path | None = None) -> Path:
    """Train a recipe, score it once on its test sets, and record the results."""
    directory = train_recipe(name, seed, data_dir, vectors)
    results = run.score_test_sets(directory, data_dir)
    write_record(directory.name, results, results["recipe"]["task"])
    return directory


def enable_logging() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hf_sentiment").setLevel(logging.INFO)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", help="of the recipes' names, such as pe-magcn")
    parser.add_argument("--data-dir", type=Path, help="the corpora (default: download)")
    parser.add_argument("--vectors", type=Path, help="word vectors, for the paper's recipes")
    parser.add_argument("--seeds", type=int, help="how many (default: the recipe's num_seeds)")
    arguments = parser.parse_args()
    names = [name for name in list_recipe_names() if name.startswith(arguments.prefix)]
    if not names:
        parser.error(f"no recipe has that prefix. The recipes: {', '.join(list_recipe_names())}")
    if len(names) > 1:  # a recipe that needs a GPU runs only when it is named alone
        names = [name for name in names if not load_recipe(name).needs_gpu]
    enable_logging()
    for name in names:
        for seed in range(arguments.seeds or load_recipe(name).num_seeds):
            try:
                reproduce_run(name, seed, arguments.data_dir, arguments.vectors)
            except InputError as error:
                sys.exit(str(error))
    print(format_paper_table(*names))


if __name__ == "__main__":
    main()
