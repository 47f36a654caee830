"""Model-written texts with one label each, and the training rows that are composed from them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import ClassVar

from hf_sentiment.corpora.builder import (
    POLARITY_FEATURES,
    STANCE_FEATURES,
    Files,
    PackagedCorpus,
    assign_to_all_splits,
    list_packaged_files,
    read_numbered_lines,
)
from hf_sentiment.corpora.opinions import LABEL_MARKS, get_unanimous_label
from hf_sentiment.corpora.splits import compute_key_fraction, compute_text_key
from hf_sentiment.corpora.written import WrittenOpinions, get_written_split, read_written_opinions
from hf_sentiment.models.rows import Row

STANCE_BY_POLARITY = {"positive": "favor", "negative": "against", "neutral": "none"}

_EMOJI_HEADING = "emoji"
_POLARITY_FILES = f"marked_texts/polarity_en.txt {WrittenOpinions.files['en']['train']}"
_COMPOSED_POLARITY_COUNT = 1000  # of each kind of composition

_TEMPLATE_HEADING = "templates"
_ALIAS_SEPARATOR = "; "
_HOLDOUT_FRACTION = 0.08  # of the targets, for validation and again for test
_UNRELATED_PROBABILITY = 0.3
_POST_COPY_COUNT = 4
_TEMPLATES_PER_TARGET = 16
_OPPOSITE_POLARITY = {"positive": "negative", "negative": "positive", "neutral": "neutral"}

MarkedText = tuple[str, str]  # text and polarity


def read_marked_texts(path: Path) -> dict[str, list[MarkedText]]:
    """Group the lines `+ text`, `- text` and `0 text` by the `# heading` that precedes them."""
    sections: dict[str, list[MarkedText]] = {}
    for _, line in read_numbered_lines(path):
        mark, _, text = line.partition(" ")
        if mark == "#":
            section = sections.setdefault(text, [])
        else:
            section.append((text, LABEL_MARKS[mark]))
    return sections


class WrittenPolarity(PackagedCorpus):
    """Includes each text of `written_opinions` whose opinions agree, in the same split."""

    files: ClassVar[Files] = {"en": dict.fromkeys(("train", "validation"), _POLARITY_FILES)}
    default_subset = "en"
    row_features = POLARITY_FEATURES
    credit = "Invented facts, questions, idioms and sarcasm, model-written and model-labelled"

    def read_split(self, paths: Sequence[Path], split: str) -> Iterator[Row]:
        sections = read_marked_texts(paths[0])
        emoji = [(s, label) for line, label in sections.pop(_EMOJI_HEADING) for s in line.split()]
        texts = [text for section in sections.values() for text in section]
        for path in paths[1:]:
            for row in read_written_opinions(path):
                texts += [(row["text"], label)] if (label := get_unanimous_label(row)) else []
        texts = [text for text in texts if get_written_split({"text": text[0]}) == split]
        if split == "train":
            texts += _compose_polarity_texts(texts, emoji, Random(0))
        return ({"text": text, "label": label} for text, label in texts)


def _compose_polarity_texts(
    texts: list[MarkedText], emoji: list[MarkedText], random: Random
) -> list[MarkedText]:
    """A neutral sentence takes the label of the emoji or sentence that accompanies it."""
    texts_by_label = defaultdict(list)
    for text, label in texts:
        texts_by_label[label].append(text)
    facts = [text for text in texts_by_label["neutral"] if text.isascii() and text.endswith(".")]
    composed = [(symbol * count, label) for symbol, label in emoji for count in (1, 1, 2, 3)]
    for _ in range(_COMPOSED_POLARITY_COUNT):
        symbol, label = random.choice(emoji)
        composed.append((f"{random.choice(facts)[:-1]} {symbol * random.randint(1, 2)}", label))
        label = random.choice(list(texts_by_label))
        composed.append((f"{random.choice(facts)} {random.choice(texts_by_label[label])}", label))
        text, label = random.choice(texts)  # so that final punctuation predicts no label
        composed.append((text.rstrip(".!?") or text, label))
    return composed


class WrittenStance(PackagedCorpus):
    """Short posts, split by target. A heading lists the names of the target of its posts.

    All targets of a `_test` file belong to the test split.
    """

    files: ClassVar[Files] = {
        language: assign_to_all_splits(list_packaged_files(f"marked_texts/stance_{language}*.txt"))
        for language in ("en", "zh")
    }
    row_features = STANCE_FEATURES
    credit = "Invented posts on everyday and public issues, model-written and model-labelled"

    def read_split(self, paths: Sequence[Path], split: str) -> Iterator[Row]:
        templates, random = read_marked_texts(paths[0])[_TEMPLATE_HEADING], Random(0)
        targets = {names: texts for names, texts, own in _assign_splits(paths) if own == split}
        posts = [(text, names, label) for names in targets for text, label in targets[names]]
        if split == "train":
            posts = posts * _POST_COPY_COUNT + _fill_templates(templates, list(targets), random)
            posts += _join_posts(posts, " " * (self.config.name == "en"), random)
        for text, names, label in posts:
            queries = [(names, STANCE_BY_POLARITY[label])]
            other_names = random.choice(list(targets))
            is_mentioned = other_names == names or any(name in text for name in other_names)
            if random.random() < _UNRELATED_PROBABILITY and not is_mentioned:
                queries.append((other_names, "none"))
            for aliases, stance in queries:
                row = {"text": text, "target": random.choice(aliases), "label": stance}
                yield _vary_case(row, random) if split == "train" else row


Post = tuple[str, tuple[str, ...], str]  # text, the names of a target, and the polarity towards it


def _assign_splits(
    paths: Sequence[Path],
) -> Iterator[tuple[tuple[str, ...], list[MarkedText], str]]:
    """Yield each target's names, posts and split. Targets that share a post share a split."""
    splits_by_text: dict[str, str] = {}
    for path in paths:
        for heading, texts in read_marked_texts(path).items():
            if heading == _TEMPLATE_HEADING:
                continue
            fraction = compute_key_fraction(compute_text_key({"text": heading}))
            split = {0: "validation", 1: "test"}.get(int(fraction / _HOLDOUT_FRACTION), "train")
            split = "test" if path.stem.endswith("_test") else split
            split = next((splits_by_text[t] for t, _ in texts if t in splits_by_text), split)
            splits_by_text |= {text: split for text, _ in texts}
            yield tuple(heading.split(_ALIAS_SEPARATOR)), texts, split


def _fill_templates(
    templates: list[MarkedText], targets: list[tuple[str, ...]], random: Random
) -> list[Post]:
    """A template's label is that of `{0}`. In a comparison, `{1}` has the opposite label."""
    posts = []
    for names in targets:
        for template, label in random.sample(templates, _TEMPLATES_PER_TARGET):
            other_names = random.choice([other for other in targets if other != names])
            text = template.format(random.choice(names), random.choice(other_names))
            text = text[0].upper() + text[1:]
            posts.append((text, names, label))
            if "{1}" in template:
                posts.append((text, other_names, _OPPOSITE_POLARITY[label]))
    return posts


def _join_posts(posts: list[Post], separator: str, random: Random) -> list[Post]:
    """Join posts that name different targets, so that a text's tone alone predicts no label."""
    named_posts = [post for post in posts if any(name in post[0] for name in post[1])]
    joined = []
    for _ in range(len(posts) // 8):
        first, second = random.sample(named_posts, 2)
        if first[1] != second[1]:
            joined += [(first[0] + separator + second[0], *post[1:]) for post in (first, second)]
    return joined


def _vary_case(row: dict[str, str], random: Random) -> Row:
    change_text = random.choices((str, str.lower), (5, 1))[0]
    change_target = random.choices((str, str.capitalize, str.title), (4, 1, 1))[0]
    return row | {"text": change_text(row["text"]), "target": change_target(row["target"])}
