"""Rewrite the tables of the docs and the ready models' cards from the recorded results."""

import re
from pathlib import Path

import tables
from records import ROOT, read_records

from hf_sentiment.hub.cards import LIMITS_HEADING, build_trained_model_card
from hf_sentiment.pretrained.catalog import PRETRAINED_MODELS_DIRECTORY, list_ready_models
from hf_sentiment.tasks import get_task

# <!-- KIND ARGUMENTS -->, then the output of tables.format_KIND_table, then <!-- end -->.
_TABLE = re.compile(r"(<!-- (?!end)(\w+)(.*?) -->\n).*?(<!-- end -->)", re.DOTALL)


def _replace_table(match: re.Match[str]) -> str:
    table = getattr(tables, f"format_{match[2]}_table")(*match[3].split())
    return f"{match[1]}{table}\n{match[4]}"


def _add_first_stage(results: dict) -> dict:
    """If the backbone is a recorded run, credit its corpora too."""
    for first in read_records(Path(results["recipe"]["backbone"]).name).values():
        credits = {credit["corpus"]: credit for credit in first["data"] + results["data"]}
        return results | {"first_stage": first["recipe"]["name"], "data": list(credits.values())}
    return results


def render_pages() -> dict[Path, str]:
    """A ready model's card is generated, except that an existing section on limits is kept."""
    paths = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("model_cards/*.md")]
    pages = {path: _TABLE.sub(_replace_table, path.read_text(encoding="utf-8")) for path in paths}
    for name in list_ready_models():
        path = PRETRAINED_MODELS_DIRECTORY / name / "README.md"
        [results] = read_records(f"{name}-seed0").values()
        config = get_task(results["recipe"]["task"]).config.from_pretrained(path.parent)
        card = build_trained_model_card(config, _add_first_stage(results))
        previous = path.read_text(encoding="utf-8") or card
        limits = previous.partition(LIMITS_HEADING)[2]
        pages[path] = card.partition(LIMITS_HEADING)[0] + LIMITS_HEADING + limits
    return pages


def main() -> None:
    for path, page in render_pages().items():
        path.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
