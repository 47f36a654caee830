"""Model-written, model-labelled texts that are part of this package."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import datasets

from hf_sentiment.corpora.builder import (
    STRING,
    TERM_FEATURES,
    Files,
    PackagedCorpus,
    list_packaged_files,
    parse_lines,
)
from hf_sentiment.corpora.opinions import (
    LABEL_MARKS,
    OPINION_FEATURES,
    OpinionCorpus,
    Triplet,
    build_opinion_row,
)
from hf_sentiment.corpora.splits import compute_key_fraction, compute_text_key
from hf_sentiment.corpora.text_edits import Span
from hf_sentiment.models.rows import Row

_VALIDATION_FRACTION = 0.1
_KIND_PREFIX = "# "
_MARKUP_TOKEN = re.compile(r"(\|[a-z]\]|\|[-+0][a-z]*\}|[\[\]{}])")
_OPENING_BRACKETS = {"]": "[", "}": "{"}


class WrittenOpinions(PackagedCorpus, OpinionCorpus):
    """One text per line, in the markup of `parse_opinion_markup`. A `# ` line names the kind."""

    files: ClassVar[Files] = {
        prefix: dict.fromkeys(
            ("train", "validation"), list_packaged_files(f"written_opinions/{prefix}*.txt")
        )
        for prefix in ("en", "en_contrast", "zh")
    }
    row_features = datasets.Features({**OPINION_FEATURES, "kind": STRING, "language": STRING})
    credit = "Invented reviews of kinds that public corpora lack, model-written and model-labelled"

    def read_rows(self, path: Path) -> Iterator[Row]:
        return read_written_opinions(path)

    def select_rows(self, rows: Iterator[Row], split: str) -> Iterator[Row]:
        return (row for row in super().select_rows(rows, split) if get_written_split(row) == split)


def get_written_split(row: Row) -> str:
    fraction = compute_key_fraction(compute_text_key(row))
    return "validation" if fraction < _VALIDATION_FRACTION else "train"


def read_written_opinions(path: Path) -> Iterator[Row]:
    kind, language = None, path.name.partition("_")[0]
    for parsed in parse_lines(path, _parse_line):
        if isinstance(parsed, str):
            kind = parsed
        else:
            yield {**parsed, "kind": kind, "language": language}


def _parse_line(line: str) -> Row | str:
    """Return the row of a text line, or the kind that a heading line names."""
    if line.startswith(_KIND_PREFIX):
        return line.removeprefix(_KIND_PREFIX).strip()
    return parse_opinion_markup(line)


def parse_opinion_markup(markup: str) -> dict[str, Any]:
    r"""Parse `[term|a]`, `{opinion|+a}` and `\n` into a row. Raise ValueError if it is malformed.

    An opinion has a label (`+`, `-` or `0`) followed by the ids of zero or more terms.
    """
    text = ""
    open_brackets: list[tuple[str, int]] = []
    terms: dict[str, Span] = {}
    opinions: list[tuple[Span, str, str]] = []  # span, label mark and term ids
    for index, token in enumerate(_MARKUP_TOKEN.split(markup.replace("\\n", "\n"))):
        if index % 2 == 0:
            text += token
        elif token in "[{":
            open_brackets.append((token, len(text)))
        else:
            bracket, start = open_brackets.pop() if open_brackets else ("", 0)
            content, span = text[start:], (start, len(text))
            if len(token) == 1 or bracket != _OPENING_BRACKETS[token[-1]]:
                raise ValueError(f"{token!r} closes neither [term|a] nor {{opinion|+a}}")
            if not content or content != content.strip():
                raise ValueError(f"the span {content!r} is empty or has surrounding whitespace")
            if bracket == "{":
                opinions.append((span, token[1], token[2:-1]))
            elif terms.setdefault(token[1], span) != span:
                raise ValueError(f"the term id {token[1]!r} is defined twice")
    if open_brackets:
        raise ValueError(f"{open_brackets[-1][0]!r} is not closed")
    if unmatched := set(terms) ^ {term_id for *_, term_ids in opinions for term_id in term_ids}:
        raise ValueError(f"the ids {sorted(unmatched)} need both a term and an opinion")
    triplets: list[Triplet] = [
        (terms.get(term_id), span, LABEL_MARKS[mark])
        for span, mark, term_ids in opinions
        for term_id in term_ids or [""]
    ]
    return build_opinion_row(text, triplets)


_TERM_MARKUP = re.compile(r"\[([^\]|]+)\|([-+0])\]")


class EverydayReviews(PackagedCorpus):
    """Sentences with terms and no opinion words, in the markup `[term|+]`."""

    files: ClassVar[Files] = {
        "en": {"train": "everyday_reviews.txt"},
        "zh": {"train": "everyday_reviews_zh.txt"},
    }
    row_features = TERM_FEATURES
    credit = "Invented sentences on everyday goods and services, model-written and model-labelled"

    def read_rows(self, path: Path) -> Iterator[Row]:
        for line in path.read_text(encoding="utf-8").splitlines():
            if line and not line.startswith("#"):
                yield _parse_term_markup(line)


def _parse_term_markup(markup: str) -> Row:
    aspects = []
    for term in _TERM_MARKUP.finditer(markup):
        start = len(_TERM_MARKUP.sub(r"\1", markup[: term.start()]))
        aspects.append({"start": start, "end": start + len(term[1]), "label": LABEL_MARKS[term[2]]})
    return {"text": _TERM_MARKUP.sub(r"\1", markup), "aspects": aspects}
