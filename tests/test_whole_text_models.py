"""The shipped weights of stars-en, stance-en and stance-zh."""

import json

import pytest

import hf_sentiment
from hf_sentiment.training.factory import ENGLISH_ENCODER, select_default_backbone
from tests.samples import read_jsonl, write_csv

REVIEWS = [
    "Broke on the first day and they refused a refund. Avoid.",
    "It is okay. The colour is nice but the zip sticks.",
    "Absolutely perfect, I use it every day and love it.",
]


def test_expected_rating_orders_reviews():
    low, middle, high = (r["expected_rating"] for r in hf_sentiment.pipeline("stars-en")(REVIEWS))
    assert low < 2 < middle < 4.5 < high


def test_fine_tuning_stars_adds_the_factors_of_new_ids():
    rows = [
        {"text": text, "user": f"u{user}", "product": f"p{index}", "label": str(1 + 2 * index)}
        for index, text in enumerate(REVIEWS)
        for user in range(4)
    ]
    model, processor = hf_sentiment.create("rating", rows, backbone="stars-en")
    assert (model.config.num_users, model.config.num_products) == (4, 3)
    assert model.users.factors[1:].abs().sum() > 0
    assert hf_sentiment.pipeline(model, processor=processor)(REVIEWS[2])[0]["label"] == "5"


@pytest.mark.parametrize(
    ("model", "target", "texts"),
    [
        (
            "stance-en",
            "the new tram line",
            ["The tram is the best thing in years!", "Scrap this useless tram."],
        ),
        ("stance-zh", "共享单车", ["共享单车太方便了，坚决支持！", "共享单车乱停乱放，应该取缔。"]),
    ],
    ids=["English", "Chinese"],
)
def test_stance_model_labels_explicit_posts_and_leaves_french_unread(
    model, target, texts, cli, tmp_path
):
    french = "Je ne suis pas du tout d'accord avec cette idée de la mairie."
    write_csv(tmp_path / "in.csv", [["id", "text"], *enumerate([*texts, "", french])])
    options = [
        "--model",
        model,
        "--target",
        target,
        "--backend",
        "torch",
        "-o",
        tmp_path / "out.jsonl",
    ]
    status, _, errors = cli("predict", tmp_path / "in.csv", *options)
    assert status == 0 and "in French" in errors
    labels = [row["prediction"]["label"] for row in read_jsonl(tmp_path / "out.jsonl")]
    assert labels == ["favor", "against", None, None]


def test_report_lists_reviews_whose_stars_disagree_with_the_rating_model(cli, tmp_path):
    rows = [[REVIEWS[0], 5], [REVIEWS[0], 1], [REVIEWS[2], 5], [REVIEWS[2], 1]]
    write_csv(tmp_path / "in.csv", [["text", "stars"], *rows])
    options = ["--model", "stars-en", "--backend", "torch", "-o", tmp_path / "report.json"]
    assert cli("report", tmp_path / "in.csv", *options)[0] == 0
    report = json.loads((tmp_path / "report.json").read_text(encoding="utf-8"))
    assert report["disagreeing"]["rows"] == [0, 3]


@pytest.mark.parametrize("task", ["rating", "stance"])
def test_default_backbone_is_a_base_size_encoder(task):
    assert select_default_backbone(task, [{"text": text} for text in REVIEWS]) == ENGLISH_ENCODER
