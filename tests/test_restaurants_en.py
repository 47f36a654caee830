"""What users get from the shipped model for categories."""

from statistics import mean

import pytest

import hf_sentiment

FILLER = "We drove there on a Tuesday and parked by the river. "
# Each has one clause on the category, which it never names.
REVIEWS = [
    ("service", "Our waiter ignored us all night.", "negative"),
    ("food", "The lamb was tender and delicious.", "positive"),
    ("price", "Eighty dollars a head is daylight robbery.", "negative"),
    ("ambience", "The dining room is cosy and romantic.", "positive"),
]


@pytest.fixture(scope="module")
def pipe():
    return hf_sentiment.pipeline("restaurants-en")


def test_a_whole_review_gets_each_categorys_label_and_evidence(pipe):
    text = FILLER.join(clause + " " for _, clause, _ in REVIEWS)
    answers = {answer["aspect"]: answer for answer in pipe(text)}
    for category, clause, label in REVIEWS:
        answer = answers[category]
        assert (answer["label"], text[answer["start"] : answer["end"]]) == (label, clause)


def test_an_absent_category_is_not_mentioned(pipe):
    row = {"text": "We waited fifty minutes to be served.", "aspects": ["service", "price"]}
    assert [answer["label"] for answer in pipe(row)] == ["negative", "not_mentioned"]


def test_an_opinion_after_two_thousand_words_is_found(pipe):
    text = FILLER * 200 + "Our waiter ignored us all night."
    service, price = pipe({"text": text, "aspects": ["service", "price"]})
    assert (service["label"], service["start"]) == ("negative", len(FILLER) * 200)
    assert price["label"] == "not_mentioned"


def test_deleting_the_evidence_moves_the_score_far_more_than_deleting_another_clause(pipe):
    clauses = [clause for _, clause, _ in REVIEWS]
    text = " ".join(clauses)
    for category, _, _ in REVIEWS:
        [answer] = pipe({"text": text, "aspects": [category]})
        rows = [{"text": text.replace(clause, ""), "aspects": [category]} for clause in clauses]
        moves = {
            clause: abs(answer["score"] - after["scores"][answer["label"]])
            for clause, [after] in zip(clauses, pipe(rows, top_k=None), strict=True)
        }
        without_evidence = moves.pop(text[answer["start"] : answer["end"]])
        assert without_evidence > 5 * mean(moves.values())


def test_the_commands_table_quotes_the_evidence(cli, tmp_path):
    (tmp_path / "in.csv").write_text("text\nWe drove there. The lamb was delicious.\n")
    status, output, _ = cli("predict", tmp_path / "in.csv", "--model", "restaurants-en")
    assert status == 0 and 'food: "The lamb was delicious."' in output
