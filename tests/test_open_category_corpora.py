"""The loaders of partial category rows, on small files in each format."""

import json
import lzma
import re

import pytest

import hf_sentiment
from hf_sentiment.corpora.category_rows import Wordings, read_packaged_toml
from hf_sentiment.corpora.written_categories import read_label_sets


def get_labels(row):
    return {aspect["aspect"]: aspect["label"] for aspect in row["aspects"]}


def load_model_labelled(directory, subset, file_name, records):
    (directory / "model_labelled").mkdir()
    with lzma.open(directory / "model_labelled" / file_name, "wt", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return hf_sentiment.load_dataset("model_labelled_categories", subset, data_dir=directory)[
        "train"
    ]


@pytest.fixture(scope="module")
def hotel_splits(tmp_path_factory):
    directory = tmp_path_factory.mktemp("corpora")
    (directory / "oats" / "hotels").mkdir(parents=True)
    quads = [("rooms cleanliness", "negative"), ("rooms comfort", "positive")]
    lines = [f"Room {i} .####{[['NULL', *quad, 'NULL'] for quad in quads]}" for i in range(20)]
    lines += ["Far away .####[['NULL', 'location general', 'negative', 'Far']]"]
    for split in ("train", "dev", "test"):
        (directory / "oats" / "hotels" / f"{split}.txt").write_text("\n".join(lines), "utf-8")
    return hf_sentiment.load_dataset("oats_categories", "hotels", data_dir=directory)


def test_evaluation_row_lists_frequent_categories_under_first_names(hotel_splits):
    first, *_, last = hotel_splits["test"]
    assert first["text"] == "Room 0." and first["partial"]
    assert get_labels(first) == {"rooms": None, "cleanliness": "negative", "comfort": "positive"}
    assert get_labels(last) == dict.fromkeys(get_labels(first), "not_mentioned")


def test_training_rows_have_several_wordings_and_concatenations(hotel_splits):
    rows = hotel_splits["train"].to_list()
    negative = [a for row in rows for a in row["aspects"] if a["label"] == "negative"]
    assert {"cleanliness", "hygiene"} <= {aspect["aspect"] for aspect in negative}
    assert {bool(aspect["description"]) for aspect in negative} == {True, False}
    assert sum(row["text"].count("Room") for row in rows[21:]) == 20 > len(rows[21:])


def test_described_teacher_category_has_scores_of_most_probable_member(tmp_path):
    categories = [
        {"name": "login", "mentioned": 0.8, "polarity": [0.25, 0.0, 0.75]},
        *({"name": name, "mentioned": 0.01, "polarity": None} for name in ("fees", "ads")),
    ]
    record = {"text": "Locked out again", "source": "apps", "categories": categories}
    rows = load_model_labelled(
        tmp_path, "teacher_en", "teacher_categories_en.jsonl.xz", [record] * 6
    )
    expected = {"positive": 0.2, "neutral": 0, "negative": 0.6, "not_mentioned": 0.2}
    for aspect in (aspect for row in rows for aspect in row["aspects"]):
        if "login" in f"{aspect['aspect']} {aspect['description']}":
            assert aspect["scores"] == pytest.approx(expected)
        else:
            assert (aspect["label"], aspect["scores"]) == ("not_mentioned", None)


def test_chinese_category_is_unknown_if_its_cue_is_outside_opinions(tmp_path):
    opinions = [{"term": [0, 2], "opinion": [2, 4], "label": "positive"}]
    record = {
        "text": "续航很强，发票在箱内",
        "source": "shop",
        "language": "zh",
        "opinions": opinions,
    }
    rows = load_model_labelled(
        tmp_path, "terms_zh", "teacher_opinions_other.jsonl.xz", [record] * 99
    )
    pairs = {pair for row in rows for pair in get_labels(row).items()}
    assert {("电池", "positive"), ("续航", "positive"), ("价格", "not_mentioned")} <= pairs
    assert ("电池", "not_mentioned") not in pairs
    assert not {"发票", "开票"} & {name for name, _ in pairs}


def test_each_label_set_has_valid_patterns_and_distinct_first_names():
    for table in read_packaged_toml("category_names.toml").values():
        assert not any(re.fullmatch(pattern, "") for pattern in table)
        for entries in zip(*table.values(), strict=True):
            names = [Wordings.parse(entry).names[0] for entry in entries if entry]
            assert len(set(names)) == len(names)


def test_written_label_set_marks_unlisted_categories_as_not_mentioned(tmp_path):
    lines = [
        "# travel/taxi",
        "@fare fare, price: cost",
        "@car car: the vehicle",
        "-fare | $90 | ow",
    ]
    (tmp_path / "en.txt").write_text("\n".join(lines), "utf-8")
    [label_set] = read_label_sets(tmp_path / "en.txt")
    [row] = label_set.generate_evaluation_rows()
    assert (row["text"], row["source"]) == ("$90 | ow", "written/travel/taxi")
    assert get_labels(row) == {"fare": "negative", "car": "not_mentioned"}
    (tmp_path / "en.txt").write_text("\n".join([*lines, "+tip | Kept the change"]), "utf-8")
    with pytest.raises(hf_sentiment.InputError, match=r"line 5.*tip is not defined"):
        read_label_sets(tmp_path / "en.txt")


@pytest.mark.parametrize("language", ["en", "zh"])
def test_written_categories_are_split_by_domain(language):
    splits = hf_sentiment.load_dataset("written_categories", language, streaming=True)
    train_sources, validation_sources = ({r["source"] for r in rows} for rows in splits.values())
    assert validation_sources and train_sources.isdisjoint(validation_sources)
