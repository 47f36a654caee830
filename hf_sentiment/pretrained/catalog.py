"""The ready models inside the package."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from hf_sentiment.models.scripts import HAN, LATIN, detect_training_scripts
from hf_sentiment.pretrained.languages import CHINESE, ENGLISH, MAIN_LANGUAGES, detect_languages

PRETRAINED_MODELS_DIRECTORY = Path(__file__).parent / "ready_models"
DELTA_FILE = "adapter.safetensors"
READY_MODEL_FILES = (DELTA_FILE, "config.json", "processor_config.json")

DEFAULT_TASK = "aspect-term"
_MIN_TRAINING_SHARE = 0.05  # a rarer language does not decide which model is fine-tuned


@dataclass(frozen=True)
class ReadyModel:
    task: str
    languages: tuple[str, ...]
    is_default: bool = False  # selected when the user names no model
    is_backbone: bool = True  # false if a base-size encoder is the better default for `train`


# For each task and language, the most accurate model comes first.
READY_MODELS = {
    "aspects-en": ReadyModel("aspect-term", (ENGLISH,)),
    "aspects-en-small": ReadyModel("aspect-term", (ENGLISH,), is_default=True),
    "aspects-zh": ReadyModel("aspect-term", (CHINESE,)),
    "aspects-multi": ReadyModel("aspect-term", MAIN_LANGUAGES, is_default=True),
    "categories-en": ReadyModel("aspect-category", (ENGLISH,), is_default=True),
    "categories-zh": ReadyModel("aspect-category", (CHINESE,), is_default=True),
    "restaurants-en": ReadyModel("aspect-category", (ENGLISH,)),
    "polarity-en": ReadyModel("polarity", (ENGLISH,)),
    "stars-en": ReadyModel("rating", (ENGLISH,), is_backbone=False),
    "stance-en": ReadyModel("stance", (ENGLISH,), is_backbone=False),
    "stance-zh": ReadyModel("stance", (CHINESE,), is_backbone=False),
}


def list_ready_models() -> list[str]:
    return sorted(path.parent.name for path in PRETRAINED_MODELS_DIRECTORY.glob(f"*/{DELTA_FILE}"))


def is_ready_model(source: str) -> bool:
    """As in transformers, a local model comes before any other of the same name."""
    return source in list_ready_models() and not Path(source, "config.json").exists()


def get_task_models(task: str) -> dict[str, ReadyModel]:
    """Return the entries of `READY_MODELS` for `task` whose weights are in the package."""
    names = list_ready_models()
    return {n: model for n, model in READY_MODELS.items() if model.task == task and n in names}


def find_model_for_languages(task: str, languages: Collection[str]) -> str | None:
    """Return the most accurate ready model that reads all `languages`, if there is one."""
    models = get_task_models(task).items()
    return next((name for name, model in models if set(languages) <= set(model.languages)), None)


def find_ready_model(task: str, texts: Sequence[str]) -> str | None:
    """Return the ready model to fine-tune on `texts`, if there is one."""
    counts = Counter(language for text in texts for language in detect_languages(text)[:1])
    languages = [name for name, n in counts.items() if n >= _MIN_TRAINING_SHARE * counts.total()]
    name = find_model_for_languages(task, languages)
    if not name or len(detect_training_scripts(texts)) > 1:
        # A multilingual encoder also learns the languages that its ready model was not trained on.
        name = find_model_for_languages(task, MAIN_LANGUAGES)
    return name if name and READY_MODELS[name].is_backbone else None


def get_script_remedies(task: str) -> dict[str, str]:
    """Return the remedy by script, for users' own models, whose languages are unknown."""
    languages = {LATIN: ENGLISH, HAN: CHINESE}
    names = {script: find_model_for_languages(task, [name]) for script, name in languages.items()}
    return {script: f"Use --model {name}" for script, name in names.items() if name}
