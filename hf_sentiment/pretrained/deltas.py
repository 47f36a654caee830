"""A ready model's weights: only what training changed in a pinned Hub encoder.

The file holds the head, LoRA factors named as PEFT names them, and the difference of any other
encoder weight. Matrices are rounded to int8 with a scale for each row; the rest is float16.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from hf_sentiment.pretrained.catalog import DELTA_FILE
from hf_sentiment.pretrained.encoders import load_encoder

_ENCODER = "backbone.encoder."
_DOWN, _UP = ".lora_A.default.weight", ".lora_B.default.weight"
_DIFFERENCE, _SCALES = ".difference", ".row_scales"
# A difference is small beside its weight, so it needs few levels, and then compresses well.
_MAX_LEVEL, _MAX_DIFFERENCE_LEVEL = 127, 15
_MIN_ROUNDED_SIZE = 4096
_MAX_EXACT_COUNT = 2048  # float16 rounds larger counts, such as LSTM-CFA's, and then overflows


def save_delta(
    weights: Mapping[str, Tensor],
    base: Mapping[str, Tensor],
    directory: Path,
    encoder: str,
    revision: str | None,
    lora_scale: float = 1,
) -> None:
    """Save the trained `weights`. Those that `base` has are saved as differences from it."""
    tensors: dict[str, Tensor] = {}
    for name, weight in weights.items():
        weight, max_level = weight.detach().float().cpu(), _MAX_LEVEL
        if name in base:
            name, weight, max_level = name + _DIFFERENCE, weight - base[name], _MAX_DIFFERENCE_LEVEL
        if weight.numel() and weight.abs().max() > _MAX_EXACT_COUNT:
            tensors[name] = weight
        elif weight.ndim == 2 and weight.numel() >= _MIN_ROUNDED_SIZE:
            scales = weight.abs().amax(1, keepdim=True).clamp(min=1e-12) / max_level
            tensors |= {name: (weight / scales).round().to(torch.int8), name + _SCALES: scales}
        else:
            tensors[name] = weight.half()
    metadata = {"encoder": encoder, "revision": revision or "main", "scale": str(lora_scale)}
    (directory / DELTA_FILE).write_bytes(save(tensors, metadata))  # save_file ignores the umask


def load_delta(directory: Path, **hub_options: Any) -> tuple[dict[str, Tensor], Any]:
    """Return the model's complete weights and the encoder's tokenizer."""
    with safe_open(directory / DELTA_FILE, framework="pt") as file:
        metadata = file.metadata()
    base, tokenizer = load_base_weights(metadata["encoder"], metadata["revision"], **hub_options)
    return apply_delta(directory, base), tokenizer


def load_base_weights(
    source: str, revision: str | None, **hub_options: Any
) -> tuple[dict[str, Tensor], Any]:
    """Return an encoder's weights under their names in our models, and its tokenizer."""
    encoder, tokenizer = load_encoder(source, revision, **hub_options)
    weights = encoder.state_dict().items()
    return {_ENCODER + n: w for n, w in weights if not n.startswith("pooler.")}, tokenizer


def apply_delta(directory: Path, base: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Merges LoRA factors itself, because importing PEFT takes seconds."""
    with safe_open(directory / DELTA_FILE, framework="pt") as file:
        lora_scale = float(file.metadata()["scale"])
        tensors = {name: file.get_tensor(name).float() for name in file.keys()}  # noqa: SIM118
    for name in [name for name in tensors if name.endswith(_SCALES)]:
        tensors[name.removesuffix(_SCALES)] *= tensors.pop(name)
    weights = dict(base)
    for name, tensor in tensors.items():
        if name.endswith(_DIFFERENCE):
            name = name.removesuffix(_DIFFERENCE)
            weights[name] = weights[name] + tensor
        elif name.endswith(_DOWN):
            layer = name.removesuffix(_DOWN)
            up, weight = tensors[layer + _UP], weights[f"{layer}.weight"]
            weights[f"{layer}.weight"] = weight.addmm(up, tensor, alpha=lora_scale)
        elif not name.endswith(_UP):
            weights[name] = tensor
    return weights
