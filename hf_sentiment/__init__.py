"""Opinions in English and Chinese reviews, as Hugging Face models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.5.0"
__all__ = ["InputError", "create", "evaluate", "load_dataset", "load_metric", "pipeline"]

if TYPE_CHECKING:
    from hf_sentiment.batch.evaluation import evaluate
    from hf_sentiment.corpora.registry import load_dataset
    from hf_sentiment.metrics.modules import load_metric
    from hf_sentiment.models.errors import InputError
    from hf_sentiment.pretrained.loading import pipeline
    from hf_sentiment.training.factory import create

# Imported on first use: torch takes seconds, and `hf-sentiment --help` should not.
_MODULES = {
    "InputError": "models.errors",
    "create": "training.factory",
    "evaluate": "batch.evaluation",
    "load_dataset": "corpora.registry",
    "load_metric": "metrics.modules",
    "pipeline": "pretrained.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
