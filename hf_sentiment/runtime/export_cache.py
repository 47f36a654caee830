"""Finds a model's export beside it or in the cache, and creates it once if there is none."""

import atexit
import hashlib
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import xxhash

MANIFEST_FILE, TOKENIZER_FILE = "export.json", "tokenizer.json"
# Increment when the graphs' names, inputs, outputs or arithmetic change, or the config's fields.
_GRAPH_FORMAT = 2
_MODEL_FILE_PATTERNS = ("*.safetensors", "config.json", "processor_config.json", "tokenizer*.json")

logger = logging.getLogger(__name__)


def compute_export_key(model_directory: Path) -> str:
    """Return a key that changes with any file that can change an answer."""
    digest = xxhash.xxh3_128()
    for path in sorted(
        p for pattern in _MODEL_FILE_PATTERNS for p in model_directory.glob(pattern)
    ):
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return format_export_key(digest.hexdigest())


def format_export_key(name: str) -> str:
    return f"{name}-{_GRAPH_FORMAT}"


def read_manifest(directory: Path) -> dict[str, Any]:
    """Return {} unless `directory` holds a complete export."""
    try:
        manifest = json.loads((directory / MANIFEST_FILE).read_text(encoding="utf-8"))
        sizes = manifest["sizes"].items()
        return manifest if all((directory / n).stat().st_size == size for n, size in sizes) else {}
    except OSError, ValueError, KeyError:
        return {}


def update_manifest(directory: Path, **fields: Any) -> None:
    sizes = {p.name: p.stat().st_size for p in directory.iterdir() if p.name != MANIFEST_FILE}
    manifest = read_manifest(directory) | fields | {"sizes": sizes}
    (directory / MANIFEST_FILE).write_text(json.dumps(manifest), encoding="utf-8")


def ensure_export(
    key: str, backend: str, export: Callable[[Path], None], model_directory: Path | None = None
) -> Path:
    """Return the directory of an export. If there is none, `export` fills an empty directory."""
    cache_directory = _get_cache_directory() / key / backend
    for candidate in (model_directory and model_directory / backend, cache_directory):
        if candidate and read_manifest(candidate).get("key") == key:
            return candidate
    from filelock import FileLock

    try:
        cache_directory.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_directory.parent).close()
    except OSError as error:
        logger.warning("The export cannot be cached (%s). Set HF_HOME to a writable path.", error)
        cache_directory = _create_process_cache() / key / backend
        cache_directory.parent.mkdir(exist_ok=True)
    logger.info("Exporting the model for %s. This is done once.", backend)
    with FileLock(f"{cache_directory}.lock"):
        if read_manifest(cache_directory).get("key") != key:  # unless another process has done so
            with tempfile.TemporaryDirectory(dir=cache_directory.parent) as temporary:
                directory = Path(temporary, backend)
                directory.mkdir()
                export(directory)
                update_manifest(directory, key=key)
                shutil.rmtree(cache_directory, ignore_errors=True)
                directory.replace(cache_directory)
    return cache_directory


def _get_cache_directory() -> Path:
    """`HF_HOME` as huggingface_hub defines it, without the time to import that."""
    default = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "huggingface")
    return Path(os.environ.get("HF_HOME", default)).expanduser() / "hf_sentiment"


@cache
def _create_process_cache() -> Path:
    directory = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return Path(directory)
