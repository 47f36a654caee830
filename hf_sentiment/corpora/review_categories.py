"""Whole reviews under an analyst's list of categories, for evaluation only."""

from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import ClassVar

from hf_sentiment.corpora.builder import Corpus, Files, parse_csv_records
from hf_sentiment.corpora.category_rows import PARTIAL_CATEGORY_FEATURES
from hf_sentiment.corpora.ratings import Amazon, read_amazon
from hf_sentiment.corpora.splits import compute_text_key
from hf_sentiment.corpora.starred import Starred
from hf_sentiment.corpora.written_categories import read_label_sets
from hf_sentiment.models.rows import Row

_STARRED_SUBSETS = ("play_banking", "play_social", "clothing", "airline_ba")


class ReviewCategories(Corpus):
    """The package holds only labels, with each text's key in its place."""

    files: ClassVar[Files] = {
        **{subset: {"validation": f"starred/{subset}.csv"} for subset in _STARRED_SUBSETS},
        "musical_instruments": {"validation": Amazon.files["musical_instruments"]["validation"]},
    }
    default_subset = None
    row_features = PARTIAL_CATEGORY_FEATURES
    credit = f"Model-labelled categories. {Starred.credit}; {Amazon.credit}"
    terms = f"{Starred.terms}. Amazon: {Amazon.terms}"
    homepage = ""

    def read_rows(self, path: Path) -> Iterator[Row]:
        subset = self.config.name
        if subset in _STARRED_SUBSETS:
            texts = parse_csv_records(path, itemgetter("text"))
        else:
            texts = map(itemgetter("text"), read_amazon(path))
        texts_by_key = {compute_text_key({"text": text}).hex()[:12]: text for text in texts}
        label_sets = read_label_sets(Path(__file__).with_suffix(".txt"))
        [label_set] = (s for s in label_sets if s.source.endswith(f"/{subset}"))
        for row in label_set.generate_evaluation_rows():
            yield {**row, "text": texts_by_key[row["text"]], "source": f"reviews/{subset}"}
