"""The table of tasks. It names classes and functions, so importing it loads no framework."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name
from typing import Any

from hf_sentiment.models.errors import InputError
from hf_sentiment.tables.schema import CategorySchema, RowSchema, TermSchema


@dataclass(frozen=True)
class Task:
    """Functions are named as `module:function`, relative to the package."""

    name: str
    model_type: str
    class_prefix: str
    schema: RowSchema  # how a table's records become rows
    collector_name: str  # runs a pipeline on labelled rows, and returns `Outcomes`
    metrics_name: str  # scores those
    main_scores: tuple[str, ...]  # their mean chooses the epoch, unless a recipe names others
    join_name: str | None = None  # makes one labelled text of several
    weights_name: str | None = None  # computes weights from the rows, config and processor
    few_rows_update_share: float = 1.0  # kept of a fine-tuning with too few rows to validate

    @property
    def codec(self) -> Any:
        return _resolve_class(self, "codec", "Codec")

    @property
    def config(self) -> Any:
        return _register_classes()[self.name][0]

    @property
    def model(self) -> Any:
        return _register_classes()[self.name][1]

    @property
    def processor(self) -> Any:
        return _register_classes()[self.name][2]

    @property
    def collect_predictions(self) -> Callable:
        return _resolve(self.collector_name)

    @property
    def compute_metrics(self) -> Callable:
        return _resolve(self.metrics_name)

    @property
    def join_rows(self) -> Callable | None:
        return _resolve(self.join_name)

    @property
    def compute_weights(self) -> Callable | None:
        return _resolve(self.weights_name)


_TASKS = [
    Task(
        "aspect-term",
        "pe_magcn",
        "PeMagcn",
        TermSchema(),
        "metrics.aspect_terms:collect_term_predictions",
        "metrics.aspect_terms:compute_term_metrics",
        ("accuracy", "extraction_f1"),
        join_name="training.joining:join_terms",
    ),
    Task(
        "aspect-category",
        "bdmn",
        "Bdmn",
        CategorySchema(),
        "metrics.aspect_categories:collect_category_predictions",
        "metrics.aspect_categories:compute_category_metrics",
        ("macro_f1",),
        join_name="training.joining:join_categories",
        few_rows_update_share=0.5,
    ),
    Task(
        "rating",
        "lstm_cfa",
        "LstmCfa",
        RowSchema(optional_roles=("user", "product"), is_rating=True),
        "metrics.whole_text:collect_rating_predictions",
        "metrics.whole_text:compute_rating_metrics",
        ("accuracy", "rmse"),
        weights_name="training.factors:compute_profile_weights",
    ),
    Task(
        "polarity",
        "bilstm_attention",
        "BilstmAttention",
        RowSchema(),
        "metrics.whole_text:collect_text_predictions",
        "metrics.classification:compute_label_metrics",
        ("accuracy",),
    ),
    Task(
        "stance",
        "hcdam",
        "Hcdam",
        RowSchema(required_roles=("target",)),
        "metrics.whole_text:collect_stance_predictions",
        "metrics.whole_text:compute_stance_metrics",
        ("f_avg", "macro_f1"),
    ),
]
TASKS = {task.name: task for task in _TASKS}
TASKS_BY_MODEL_TYPE = {task.model_type: task for task in _TASKS}


def get_task(name: str) -> Task:
    if name not in TASKS:
        raise InputError(f"unknown task {name!r}. Choose from: {', '.join(TASKS)}.")
    return TASKS[name]


def get_codec_task(codec: Any) -> Task:
    """Return the task of a codec or a processor."""
    return next(task for task in _TASKS if isinstance(codec, task.codec))


def _resolve(name: str | None) -> Any:
    return name and resolve_name(f"hf_sentiment.{name}")


def _resolve_class(task: Task, module_prefix: str, suffix: str) -> Any:
    return _resolve(f"models.{module_prefix}_{task.model_type}:{task.class_prefix}{suffix}")


@cache
def _register_classes() -> dict[str, tuple[Any, Any, Any]]:
    """Import each task's config, model and processor, and register them with the Auto classes."""
    import transformers

    classes = {}
    for task in _TASKS:
        config = _resolve_class(task, "configuration", "Config")
        model = _resolve_class(task, "modeling", "Model")
        processor = _resolve_class(task, "processing", "Processor")
        transformers.AutoConfig.register(task.model_type, config, exist_ok=True)
        transformers.AutoModel.register(config, model, exist_ok=True)
        transformers.AutoModelForSequenceClassification.register(config, model, exist_ok=True)
        transformers.AutoProcessor.register(config, processor, exist_ok=True)
        classes[task.name] = config, model, processor
    return classes
