"""Model-written reviews from many domains, each labelled for that domain's own categories."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from hf_sentiment.corpora.builder import Files, PackagedCorpus, list_packaged_files, parse_lines
from hf_sentiment.corpora.category_rows import PARTIAL_CATEGORY_FEATURES, Wordings
from hf_sentiment.corpora.label_sets import LabelSet, Mention
from hf_sentiment.corpora.splits import compute_key_fraction, compute_text_key
from hf_sentiment.models.rows import Row

_LABEL_MARKS = {"+": "positive", "-": "negative", "=": "neutral"}
_VALIDATION_FRACTION = 0.07  # of the domains
_COPY_COUNT = 3  # of a training text, each with other wordings and concatenations


class WrittenCategories(PackagedCorpus):
    """Split by domain. A row's `source` is `written/sector/domain`."""

    files: ClassVar[Files] = {
        language: dict.fromkeys(
            ("train", "validation"), list_packaged_files(f"written_categories/{language}_*.txt")
        )
        for language in ("en", "zh")
    }
    row_features = PARTIAL_CATEGORY_FEATURES
    credit = "Invented reviews and categories of many domains, model-written and model-labelled"

    def read_split(self, paths: Sequence[Path], split: str) -> Iterator[Row]:
        rng = random.Random(0)
        for label_set in (label_set for path in paths for label_set in read_label_sets(path)):
            fraction = compute_key_fraction(compute_text_key({"text": label_set.source}))
            if fraction < _VALIDATION_FRACTION and split == "validation":
                yield from label_set.generate_evaluation_rows()
            elif fraction >= _VALIDATION_FRACTION and split == "train":
                for _ in range(_COPY_COUNT):
                    yield from label_set.generate_training_rows(rng)


def read_label_sets(path: Path) -> list[LabelSet]:
    """Parse lines of `# sector/domain`, `@key name, other names: description` and
    `+key -key =key | text`. A text mentions no category of its domain but those that it lists."""
    label_sets: list[LabelSet] = []

    def add_line(line: str) -> None:
        if line.startswith("# "):
            label_sets.append(LabelSet(f"written/{line[2:]}", {}, []))
        elif line.startswith("@"):
            key, _, entry = line[1:].partition(" ")
            label_sets[-1].categories[key] = Wordings.parse(entry)
        else:
            marks, text = line.split("| ", 1)
            mentions = [Mention(mark[1:], _LABEL_MARKS[mark[0]]) for mark in marks.split()]
            if unknown := {m.category for m in mentions} - label_sets[-1].categories.keys():
                raise ValueError(f"the category {min(unknown)} is not defined")
            label_sets[-1].records.append((text, mentions))

    list(parse_lines(path, add_line))
    return label_sets
