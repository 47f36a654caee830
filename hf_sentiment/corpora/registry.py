"""The table of corpora."""

from pathlib import Path
from typing import Any

from datasets.exceptions import DatasetGenerationError

from hf_sentiment.corpora.builder import Corpus
from hf_sentiment.corpora.category_benchmarks import (
    Banking77Categories,
    CebabCategories,
    FoodZhCategories,
    MAbsaCategories,
    MemdCategories,
    OatsCategories,
    PhoneCategories,
    Sighan2024Categories,
)
from hf_sentiment.corpora.dianping import AiChallenger2018, Asap
from hf_sentiment.corpora.instrument_terms import InstrumentTerms
from hf_sentiment.corpora.model_labelled import ModelLabelled
from hf_sentiment.corpora.model_labelled_categories import ModelLabelledCategories
from hf_sentiment.corpora.opinion_benchmarks import (
    AsteV2,
    Dmaste,
    FoodZh,
    MAbsa,
    Mams,
    Memd,
    Oats,
    Sighan2024,
)
from hf_sentiment.corpora.opinion_stance import OpinionStance
from hf_sentiment.corpora.polarity import ChnSentiCorpHotel, Mr, Sst2
from hf_sentiment.corpora.ratings import Amazon, AmazonByUser, AmazonPolarity, Cebab, Tang2015
from hf_sentiment.corpora.review_categories import ReviewCategories
from hf_sentiment.corpora.review_polarity import ReviewPolarity
from hf_sentiment.corpora.semeval2014 import (
    SemEval2014,
    SemEval2014Categories,
    SemEval2014Tokenized,
)
from hf_sentiment.corpora.stance import CStance, Nlpcc2016Stance, SemEval2016Stance, Vast
from hf_sentiment.corpora.starred import Starred
from hf_sentiment.corpora.three_line import ChineseAspectTerms
from hf_sentiment.corpora.written import EverydayReviews, WrittenOpinions
from hf_sentiment.corpora.written_categories import WrittenCategories
from hf_sentiment.corpora.written_texts import WrittenPolarity, WrittenStance
from hf_sentiment.models.errors import InputError

CORPORA: dict[str, type[Corpus]] = {
    "semeval2014": SemEval2014,
    "semeval2014_tokenized": SemEval2014Tokenized,
    "chinese_aspect_terms": ChineseAspectTerms,
    "everyday_reviews": EverydayReviews,
    "instrument_terms": InstrumentTerms,
    "model_labelled": ModelLabelled,
    "written_opinions": WrittenOpinions,
    "mams": Mams,
    "aste_v2": AsteV2,
    "dmaste": Dmaste,
    "memd": Memd,
    "oats": Oats,
    "m_absa": MAbsa,
    "sighan2024": Sighan2024,
    "food_zh": FoodZh,
    "semeval2014_categories": SemEval2014Categories,
    "model_labelled_categories": ModelLabelledCategories,
    "memd_categories": MemdCategories,
    "oats_categories": OatsCategories,
    "m_absa_categories": MAbsaCategories,
    "phone_categories": PhoneCategories,
    "food_zh_categories": FoodZhCategories,
    "sighan2024_categories": Sighan2024Categories,
    "cebab_categories": CebabCategories,
    "banking77_categories": Banking77Categories,
    "written_categories": WrittenCategories,
    "review_categories": ReviewCategories,
    "ai_challenger_2018": AiChallenger2018,
    "asap": Asap,
    "mr": Mr,
    "sst2": Sst2,
    "chnsenticorp_hotel": ChnSentiCorpHotel,
    "review_polarity": ReviewPolarity,
    "written_polarity": WrittenPolarity,
    "cebab": Cebab,
    "amazon": Amazon,
    "amazon_by_user": AmazonByUser,
    "amazon_polarity": AmazonPolarity,
    "starred": Starred,
    "tang2015": Tang2015,
    "nlpcc2016_stance": Nlpcc2016Stance,
    "semeval2016_stance": SemEval2016Stance,
    "vast": Vast,
    "c_stance": CStance,
    "opinion_stance": OpinionStance,
    "written_stance": WrittenStance,
}


def load_dataset(
    corpus: str,
    subset: str | None = None,
    *,
    data_dir: str | Path | None = None,
    split: str | None = None,
    streaming: bool = False,
) -> Any:
    """Load all splits of `corpus`, or only `split`, from `data_dir` or by downloading its files.

    As in `datasets`, `streaming` reads the rows lazily and writes no cache.
    """
    builder = create_corpus_builder(corpus, subset, data_dir)
    if split and split.partition("[")[0] not in builder.config.paths:
        raise InputError(f"{corpus} has no split {split}, only {', '.join(builder.config.paths)}.")
    if streaming:
        return builder.as_streaming_dataset(split=split)
    try:
        builder.download_and_prepare()
    except DatasetGenerationError as error:
        if isinstance(error.__cause__, InputError):
            raise error.__cause__ from None
        raise
    return builder.as_dataset(split=split)


def create_corpus_builder(corpus: str, subset: str | None, data_dir: str | Path | None) -> Corpus:
    if corpus not in CORPORA:
        raise InputError(f"unknown corpus {corpus!r}. Choose from: {', '.join(CORPORA)}.")
    return CORPORA[corpus].from_directory(corpus, subset, data_dir)
