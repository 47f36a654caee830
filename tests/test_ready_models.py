"""What users get from the shipped weights."""

import csv
import functools
import re
import socket
import subprocess
import sys
import zlib

import pytest
import transformers

import hf_sentiment
from hf_sentiment.pretrained.catalog import PRETRAINED_MODELS_DIRECTORY
from tests.samples import ROOT, assert_close, build_environment, build_term_row, read_jsonl

FILLER = "We drove there on a Tuesday and then we went home again. "  # twelve words
CASES = read_jsonl(ROOT / "tests" / "cases" / "texts.jsonl")
DEFAULT_MODELS = {"aspects-en": "aspects-en-small", "aspects-zh": "aspects-multi"}
# aspects-en misses that these favour a rival. Its card says so.
KNOWN_FAILURES = ("My old phone had a far better", "I have had better steak")


@pytest.fixture(scope="module")
def load_pipeline():
    return functools.cache(hf_sentiment.pipeline)


@pytest.fixture(scope="module")
def pipe(load_pipeline):
    return load_pipeline("aspects-en")


def drop_scores(aspects):
    return [{key: aspect[key] for key in ("start", "end", "label")} for aspect in aspects]


def list_cases():
    for case in CASES:
        is_known = case["text"].startswith(KNOWN_FAILURES)
        mark = pytest.mark.xfail(reason="a comparison with a rival", strict=True)
        for model in filter(None, [case["model"], DEFAULT_MODELS.get(case["model"])]):
            marks = [mark] * (is_known and model == "aspects-en")
            yield pytest.param(model, case, marks=marks, id=f"{model}: {case['kind']}")


@pytest.mark.filterwarnings("ignore:A text got a blank")
@pytest.mark.parametrize(("model", "case"), list(list_cases()))
def test_case_gets_expected_labels(load_pipeline, model, case):
    result = load_pipeline(model)(case["text"])
    for term, expected in case["expect"].items():
        if term == "*":
            assert result[0]["label"] == expected
            continue
        start = case["text"].index(term)
        labels = {a["label"] for a in result if a["start"] < start + len(term) and start < a["end"]}
        assert labels <= {"neutral"} if expected == "absent" else labels == {expected}, term


@pytest.mark.parametrize("model", ["aspects-en", "aspects-en-small"])
@pytest.mark.parametrize(
    "marked",
    [
        "The [tea|positive] was lovely at noon, but the [tea|negative] at night was foul.",
        "Fair [price|positive], soggy [rice|negative].",
        "Sharp [screen|positive], weak [speaker|negative].",
        FILLER * 50 + "The [zip|negative] broke.",
        FILLER.replace(".", " and") * 50 + "the [zip|negative] broke.",
        "Nice [bed|positive]. " + FILLER * 17 + "Rude [host|negative].",
        "The  [battery\nlife|positive]\tis\u00a0superb.",
        "  ** wow ** crisp [fries|positive]",
        "The café’s [crêpe|negative] was dry",
        "Great [keyboard|positive].The [fan|negative] is loud.",
        "We came on a Monday.",
    ],
    ids=lambda marked: marked[-40:],
)
def test_english_terms_are_extracted_and_labelled(load_pipeline, model, marked):
    row = build_term_row(marked)
    terms = [aspect for aspect in load_pipeline(model)(row["text"]) if not aspect["implicit"]]
    assert drop_scores(terms) == row["aspects"]


@pytest.mark.parametrize("model", ["aspects-zh", "aspects-multi"])
@pytest.mark.parametrize(
    "marked",
    [
        "[外壳|negative]难看，[续航|positive]很棒。",
        "[外殼|negative]難看，[續航|positive]很棒。",
        "👨‍👩‍👧ʕ•ᴥ•ʔiPad[屏幕|positive]很亮",
        "我是上周二收到的。" * 40 + "[电池|negative]很不耐用。",
        "我是上周二收到的。",
    ],
    ids=["opposite", "traditional", "emoji", "late", "none"],
)
def test_chinese_terms_are_extracted_and_labelled(load_pipeline, model, marked):
    row = build_term_row(marked)
    assert drop_scores(load_pipeline(model)(row["text"])) == row["aspects"]


def test_result_has_opinion_words_and_implicit_opinions(load_pipeline):
    term, implicit = load_pipeline("aspects-en-small")("Sharp screen. Keeps crashing.")
    assert (term["aspect"], term["implicit"]) == ("screen", False)
    assert term["opinions"] == [{"text": "Sharp", "start": 0, "end": 5, "label": "positive"}]
    assert (implicit["aspect"], implicit["label"]) == ("Keeps crashing", "negative")
    assert implicit["implicit"] is True


def test_default_pipeline_reads_mixed_languages(load_pipeline):
    texts = ["The room was dirty.", "La habitación estaba muy sucia.", "房间很脏。"]
    actual = [[(a["aspect"], a["label"]) for a in result] for result in load_pipeline()(texts)]
    assert actual == [[(term, "negative")] for term in ("room", "habitación", "房间")]


def test_given_term_is_not_matched_inside_another_word(pipe):
    answers = pipe({"text": "Fair price, soggy rice.", "aspects": ["rice"]})
    assert drop_scores(answers) == [{"start": 18, "end": 22, "label": "negative"}]


def test_term_is_extracted_across_window_boundary(pipe):
    # A long sentence's first window owns its first 84 tokens.
    texts = [
        " ".join((FILLER.replace(".", " and") * 9).split()[:count])
        + " and the battery life is superb and "
        + FILLER.replace(".", " and") * 5
        for count in range(79, 84)
    ]
    for aspects in pipe(texts):
        assert [(a["aspect"], a["label"]) for a in aspects] == [("battery life", "positive")]


def test_polarity_model_handles_negation_contrast_and_facts(load_pipeline):
    expected = {
        "A warm and funny story.": "positive",
        "It is not funny at all.": "negative",
        "The cast is fine, but the plot is a tedious mess.": "negative",
        "Does it come in blue?": "neutral",
        "屏幕很亮": None,
    }
    with pytest.warns(UserWarning, match="Chinese"):
        results = load_pipeline("polarity-en")(list(expected))
    assert [result["label"] for result in results] == list(expected.values())


def test_chinese_model_leaves_english_unread_and_names_remedy(load_pipeline):
    with pytest.warns(UserWarning, match="--model aspects-en"):
        assert load_pipeline("aspects-zh")("Sharp screen, weak speaker.") == []


def test_ready_model_saves_complete_directory_with_card(pipe, tmp_path):
    pipe.save_pretrained(tmp_path)
    stock = transformers.pipeline(model=str(tmp_path), trust_remote_code=True)
    assert_close(stock("Sharp screen, weak speaker."), pipe("Sharp screen, weak speaker."))
    assert "SemEval-2014" in (tmp_path / "README.md").read_text(encoding="utf-8")


def test_example_file_prints_both_polarities(cli):
    status, output, _ = cli("predict", ROOT / "examples" / "reviews.csv")
    with (ROOT / "examples" / "reviews.csv").open(encoding="utf-8") as file:
        reviews = list(csv.DictReader(file))
    assert status == 0 and all(review["text"][:30] in output for review in reviews)
    assert re.search(r'positive +\S+ +screen: "gorgeous"\n', output)
    assert re.search(r"negative +\S+ +battery: ", output)


def test_compressed_ready_models_fit_wheel_limit():
    paths = PRETRAINED_MODELS_DIRECTORY.glob("*/*")
    assert sum(len(zlib.compress(path.read_bytes(), 1)) for path in paths) < 95e6


@pytest.fixture
def unreachable_hub():
    """A port of our own that refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def predict_examples(*options, **environment):
    command = [sys.executable, "-m", "hf_sentiment", "predict", ROOT / "examples" / "reviews.csv"]
    return subprocess.run(
        [*command, *options],
        env=build_environment(**environment),
        capture_output=True,
        text=True,
        timeout=300,
    )


def test_first_use_without_network_names_cause(unreachable_hub, tmp_path):
    process = predict_examples(HF_ENDPOINT=unreachable_hub, HF_HOME=tmp_path)
    assert process.returncode == 1 and "Traceback" not in process.stderr
    assert "needs a network connection" in process.stderr.splitlines()[-1]


@pytest.mark.parametrize("backend", ["torch", "onnx-int8"])
def test_later_use_needs_no_network(unreachable_hub, backend):
    hf_sentiment.pipeline("aspects-en-small", backend=backend)
    process = predict_examples("--backend", backend, HF_ENDPOINT=unreachable_hub)
    assert process.returncode == 0 and "screen" in process.stdout
    assert len(process.stderr.splitlines()) == 1  # the table's structure


def test_unread_chinese_is_counted_with_its_remedy(cli, tmp_path):
    (tmp_path / "in.txt").write_text("屏幕很亮\nSharp screen.\n", encoding="utf-8")
    status, output, errors = cli("predict", tmp_path / "in.txt", "--model", "aspects-en-small")
    assert status == 0 and output.count("positive") == 1
    assert "1 of 2 rows" in errors and "--model aspects-zh" in errors
