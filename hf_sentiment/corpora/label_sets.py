"""Partial aspect-category rows from texts that are labelled for a fixed set of categories."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from hf_sentiment.corpora.category_rows import Wordings, build_partial_row, merge_labels
from hf_sentiment.models.rows import Row

_NEGATIVE_COUNT = 10  # in a training row
_EXAMPLE_TERM_COUNT, _MAX_TERM_LENGTH = 15, 16
_JOINED_TEXT_COUNTS = (2, 2, 3, 4, 6)


class Mention(NamedTuple):
    category: str
    label: str | None
    term: str = ""


Record = tuple[str, list[Mention]]  # a text and its mentions


@dataclass(frozen=True)
class LabelSet:
    source: str
    categories: dict[str, Wordings]  # by `Mention.category`
    records: list[Record]

    def generate_evaluation_rows(self) -> Iterator[Row]:
        """Each row lists every category under its first name."""
        for text, mentions in self.records:
            aspects = [
                {"aspect": wordings.names[0], "label": _merge_mentions(mentions, key)}
                for key, wordings in self.categories.items()
            ]
            yield build_partial_row(text, aspects, self.source)

    def generate_training_rows(self, rng: random.Random) -> Iterator[Row]:
        """Each row lists its mentioned categories and a sample of the others, in random wordings.

        Each text also appears once in a concatenation, which stands for a long review.
        """
        terms = {key: self._list_frequent_terms(key) for key in self.categories}
        for text, mentions in self.records + _join_records(self.records, rng):
            mentioned = {mention.category for mention in mentions}
            absent = [key for key in self.categories if key not in mentioned]
            asked = [key for key in self.categories if key in mentioned]
            asked += rng.sample(absent, min(len(absent), _NEGATIVE_COUNT))
            aspects = [
                self.categories[key].sample_aspect(_merge_mentions(mentions, key), terms[key], rng)
                for key in asked
            ]
            yield build_partial_row(text, aspects, self.source)

    def _list_frequent_terms(self, category: str) -> list[str]:
        mentions = (m for _, mentions in self.records for m in mentions if m.category == category)
        terms = (mention.term.strip().lower() for mention in mentions)
        counts = Counter(t for t in terms if 1 < len(t) <= _MAX_TERM_LENGTH and t != "null")
        return [term for term, count in counts.most_common(_EXAMPLE_TERM_COUNT) if count > 1]


def _merge_mentions(mentions: list[Mention], category: str) -> str | None:
    return merge_labels([mention.label for mention in mentions if mention.category == category])


def _join_records(records: list[Record], rng: random.Random) -> list[Record]:
    remaining, joined = rng.sample(records, len(records)), []
    while remaining:
        group = [
            remaining.pop() for _ in range(min(len(remaining), rng.choice(_JOINED_TEXT_COUNTS)))
        ]
        text = " ".join(text for text, _ in group)
        joined.append((text, [mention for _, mentions in group for mention in mentions]))
    return joined
