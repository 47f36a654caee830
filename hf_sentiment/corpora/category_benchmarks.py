"""Public corpora with a fixed set of categories, under the names of category_names.toml."""

import json
import random
import re
from ast import literal_eval
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import ClassVar

from hf_sentiment.corpora.builder import (
    Corpus,
    Files,
    format_split_files,
    open_text,
    parse_csv_records,
    parse_lines,
    read_json_lines,
)
from hf_sentiment.corpora.category_rows import (
    PARTIAL_CATEGORY_FEATURES,
    POLARITIES,
    Wordings,
    build_partial_row,
    read_packaged_toml,
)
from hf_sentiment.corpora.label_sets import LabelSet, Mention, Record
from hf_sentiment.corpora.opinion_benchmarks import (
    FoodZh,
    MAbsa,
    Memd,
    Oats,
    Sighan2024,
    parse_valence,
)
from hf_sentiment.corpora.ratings import Cebab
from hf_sentiment.corpora.splits import compute_text_key, is_evaluation_text
from hf_sentiment.corpora.text_edits import restore_spacing
from hf_sentiment.models.rows import NOT_MENTIONED, Row

_LABELS = {label[:3]: label for label in POLARITIES}
_MIN_MENTION_COUNT = 8  # in a split; a rarer category is not asked
_NEGATIVE_INTENT_COUNT = 5


class LabelSetCorpus(Corpus):
    """Each subset is one `LabelSet`."""

    row_features = PARTIAL_CATEGORY_FEATURES
    default_subset: ClassVar[str | None] = None
    label_sets: ClassVar[dict[str, str]]  # by subset, its table in category_names.toml
    is_chinese: ClassVar[bool] = False

    def read_records(self, path: Path) -> Iterator[Record]:
        raise NotImplementedError

    def read_split(self, paths: Sequence[Path], split: str) -> Iterator[Row]:
        records = [record for path in paths for record in self.read_records(path)]
        if split == "train":
            records = [
                r for r in records if not is_evaluation_text(compute_text_key({"text": r[0]}))
            ]
        table = read_packaged_toml("category_names.toml")[self.label_sets[self.config.name]]
        patterns = tuple(table)
        records = [(text, _rename_categories(mentions, patterns)) for text, mentions in records]
        counts = Counter(mention.category for _, mentions in records for mention in mentions)
        categories = {
            pattern: Wordings.parse(entries[self.is_chinese])
            for pattern, entries in table.items()
            if counts[pattern] >= _MIN_MENTION_COUNT
        }
        label_set = LabelSet(f"{self.origin}/{self.config.name}", categories, records)
        if split == "train":
            return label_set.generate_training_rows(random.Random(0))
        return label_set.generate_evaluation_rows()


class MemdCategories(LabelSetCorpus):
    label_sets: ClassVar[dict[str, str]] = {
        "books": "books",
        "clothing": "clothing",
        "hotel": "hotels",
        "laptop": "laptops",
        "restaurant": "restaurants",
    }
    files: ClassVar[Files] = {subset: Memd.files[subset] for subset in label_sets}
    origin, credit, terms, homepage = "memd", Memd.credit, Memd.terms, Memd.homepage

    def read_records(self, path: Path) -> Iterator[Record]:
        with open_text(path) as file:
            records = json.load(file)
        for record in records:
            mentions = [
                _parse_mention(
                    " ".join(quad["aspect"]["term"]), quad["category"], quad["sentiment"]
                )
                for quad in record["quadruples"]
            ]
            yield _restore_text(record["raw_words"]), mentions


class OatsCategories(LabelSetCorpus):
    label_sets: ClassVar[dict[str, str]] = {
        "amazon_ff": "fine_food",
        "coursera": "courses",
        "hotels": "hotels",
    }
    files: ClassVar[Files] = {subset: Oats.files[subset] for subset in label_sets}
    origin, credit, terms, homepage = "oats", Oats.credit, Oats.terms, Oats.homepage

    def read_records(self, path: Path) -> Iterator[Record]:
        return ((_restore_text(text), m) for text, m in parse_lines(path, _parse_term_tuples))


class MAbsaCategories(LabelSetCorpus):
    """The Chinese translations."""

    label_sets: ClassVar[dict[str, str]] = {
        "coursera": "courses",
        "food": "fine_food",
        "hotel": "hotels",
        "laptop": "laptops",
        "phone": "phones",
    }
    files: ClassVar[Files] = {
        subset: format_split_files(f"m_absa/{subset}/zh/{{split}}.txt") for subset in label_sets
    }
    origin, credit, terms, homepage = "m_absa", MAbsa.credit, MAbsa.terms, MAbsa.homepage
    is_chinese = True

    def read_records(self, path: Path) -> Iterator[Record]:
        for line in parse_lines(path, str):
            with suppress(ValueError, SyntaxError):  # translation broke the quotes of a few lists
                yield _parse_term_tuples(line)


class PhoneCategories(LabelSetCorpus):
    label_sets: ClassVar[dict[str, str]] = {"all": "phones"}
    files: ClassVar[Files] = {"all": format_split_files("phone_en/{split}.txt")}
    default_subset = "all"
    origin, terms, homepage = "phone_en", FoodZh.terms, FoodZh.homepage
    credit = "en-Phone (Zhou et al., 2023), labelled by its authors' annotators"

    def read_records(self, path: Path) -> Iterator[Record]:
        def parse_line(line: str) -> Record:
            text, _, quads = line.rpartition("####")
            return text, [
                Mention(name, POLARITIES[2 - int(label)], text[slice(*map(int, span.split(",")))])
                for name, span, _, label in literal_eval(quads)
            ]

        return parse_lines(path, parse_line)


class FoodZhCategories(PhoneCategories):
    label_sets: ClassVar[dict[str, str]] = {"all": "food_zh"}
    files: ClassVar[Files] = FoodZh.files
    origin, credit = "food_zh", FoodZh.credit
    is_chinese = True


class Sighan2024Categories(LabelSetCorpus):
    """The training split only."""

    label_sets: ClassVar[dict[str, str]] = dict.fromkeys(Sighan2024.files, "restaurants")
    files: ClassVar[Files] = {s: {"train": f["train"]} for s, f in Sighan2024.files.items()}
    origin, credit = "sighan2024", Sighan2024.credit
    terms, homepage = Sighan2024.terms, Sighan2024.homepage
    is_chinese = True

    def read_records(self, path: Path) -> Iterator[Record]:
        with open_text(path) as file:
            records = json.load(file)
        for record in records:
            labels = map(parse_valence, record["Intensity"])
            fields = zip(record["Category"], labels, record["Aspect"], strict=True)
            yield record["Sentence"], list(map(Mention._make, fields))


class CebabCategories(Corpus):
    """The training split only. An aspect without a majority label is not listed."""

    files: ClassVar[Files] = {"all": {"train": "cebab/train.jsonl"}}
    default_subset = "all"
    row_features = PARTIAL_CATEGORY_FEATURES
    origin, credit, terms, homepage = "cebab", Cebab.credit, Cebab.terms, Cebab.homepage

    def read_rows(self, path: Path) -> Iterator[Row]:
        rng, table = random.Random(0), read_packaged_toml("category_names.toml")["cebab"]
        categories = {name: Wordings.parse(entry) for name, [entry] in table.items()}
        labels = {"Positive": "positive", "Negative": "negative", "unknown": NOT_MENTIONED}
        for record in read_json_lines(path):
            aspects = [
                wordings.sample_aspect(label, (), rng)
                for name, wordings in categories.items()
                if (label := labels.get(record[f"{name}_aspect_majority"]))
            ]
            if aspects:
                yield build_partial_row(record["description"], aspects, "cebab")


class Banking77Categories(Corpus):
    """The training split only. An intent is a category that is mentioned with unknown polarity."""

    files: ClassVar[Files] = {"all": {"train": "banking77/train.csv"}}
    default_subset = "all"
    row_features = PARTIAL_CATEGORY_FEATURES
    origin = "banking77"
    credit = "BANKING77 (Casanueva et al., 2020), labelled by its authors' annotators"
    terms = "CC BY 4.0"
    homepage = "https://github.com/PolyAI-LDN/task-specific-datasets"

    def read_rows(self, path: Path) -> Iterator[Row]:
        records = list(
            parse_csv_records(path, lambda r: (r["text"], r["category"].replace("_", " ")))
        )
        rng, names = random.Random(0), sorted({name for _, name in records})
        for text, name in records:
            others = rng.sample(names, min(len(names), _NEGATIVE_INTENT_COUNT))
            aspects = [{"aspect": other, "label": NOT_MENTIONED} for other in others]
            yield build_partial_row(text, [{"aspect": name, "label": None}, *aspects], "banking77")


def _parse_mention(term: str, category: str | None, label: str) -> Mention:
    return Mention(category or "", _LABELS.get(label.strip().lower()[:3]), term)


def _parse_term_tuples(line: str) -> Record:
    text, _, tuples = line.rpartition("####")
    return text, [_parse_mention(*fields[:3]) for fields in literal_eval(tuples)]


def _restore_text(text: str) -> str:
    return restore_spacing({"text": text, "aspects": []})["text"]


@cache
def _match_patterns(category: str, patterns: tuple[str, ...]) -> list[str]:
    name = category.lower().replace(" ", "_" if "#" in category else "#")
    return [pattern for pattern in patterns if re.fullmatch(pattern, name)]


def _rename_categories(mentions: list[Mention], patterns: tuple[str, ...]) -> list[Mention]:
    """Repeat each mention under every pattern that matches its category."""
    return [m._replace(category=p) for m in mentions for p in _match_patterns(m.category, patterns)]
