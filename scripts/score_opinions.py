"""Check English aspect models against the stars of short held-out reviews."""

import argparse
from pathlib import Path
from statistics import mean

from records import write_record

import hf_sentiment
from hf_sentiment.pretrained.loading import load_predictor

_LENGTH_LIMITS = (50, 100, 200)  # characters


def compute_complaint_rates(model: str, rows: list[dict]) -> dict[str, dict]:
    """Return the shares of one-star reviews with a complaint, and of five-star ones with none."""
    predictor, rates = load_predictor(model), {}
    for name, stars, expected in [("one_star", "1", True), ("five_stars", "5", False)]:
        texts = [r["text"] for r in rows if r["label"] == stars]
        texts = [text for text in texts if len(text) <= max(_LENGTH_LIMITS)]
        has_complaint = [
            any(item.label == "negative" for a in p.answers for item in (a, *a.opinions))
            for p in predictor.predict(texts)
        ]
        for limit in _LENGTH_LIMITS:
            pairs = zip(texts, has_complaint, strict=True)
            is_correct = [found == expected for text, found in pairs if len(text) <= limit]
            rates[f"{name}, up to {limit}"] = {"share": mean(is_correct), "rows": len(is_correct)}
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", help="ready models")
    parser.add_argument("--data-dir", type=Path, required=True, help="the directory of the corpora")
    arguments = parser.parse_args()
    rows = hf_sentiment.load_dataset("starred", data_dir=arguments.data_dir, split="test").to_list()
    for name in arguments.names:
        rates = compute_complaint_rates(name, rows)
        write_record(f"complaints-{name}", rates, "aspect-term")
        print(name, rates)


if __name__ == "__main__":
    main()
