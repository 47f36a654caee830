"""Exports a model's graphs to ONNX."""

import inspect
import logging
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hf_sentiment.models.dataflow_base import WHOLE_BATCH
from hf_sentiment.models.errors import InputError
from hf_sentiment.models.prediction import Predictor
from hf_sentiment.models.torch_network import TorchNetwork
from hf_sentiment.runtime.export_cache import TOKENIZER_FILE, update_manifest
from hf_sentiment.runtime.export_checks import build_trace_rows, validate_agreement
from hf_sentiment.runtime.quantization import quantize_graph
from hf_sentiment.runtime.rewrites import broadcast_rotary_tables, remove_attention_transposes
from hf_sentiment.runtime.runner import create_runner

_OPSET = 23  # the first with a fused Attention operator
_TOKEN_ATTRIBUTES = (
    "cls_token_id",
    "sep_token_id",
    "pad_token_id",
    "unk_token_id",
    "all_special_ids",
)

logger = logging.getLogger(__name__)


class _RecordingNetwork(TorchNetwork):
    """Keeps the largest input of each graph."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.inputs: dict[str, tuple[np.ndarray, ...]] = {}

    def run_graph(self, name: str, *inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        self.inputs[name] = max(inputs, self.inputs.get(name, inputs), key=lambda a: a[0].size)
        return super().run_graph(name, *inputs)

    def split_by_length(self, lengths: np.ndarray) -> list[Any]:
        return [WHOLE_BATCH]


class _Graph(nn.Module):
    def __init__(self, model: nn.Module, name: str) -> None:
        super().__init__()
        self.model, self.name = model, name

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return getattr(self.model, self.name)(*inputs)


def export_model(model: Any, processor: Any, directory: Path, int8: bool) -> None:
    """Write all that the runner needs into `directory`, and compare its answers with torch's."""
    recorder = _RecordingNetwork(model.cpu().eval())
    list(Predictor(processor, recorder).predict(build_trace_rows(model.config), any_script=True))
    export_graphs(model, recorder.inputs, directory, model.quantizable_graphs if int8 else ())
    tokenizer = processor.tokenizer
    tokenizer.backend_tokenizer.save(str(directory / TOKENIZER_FILE), pretty=False)
    setting_names = list(inspect.signature(type(processor)).parameters)[1:]
    update_manifest(
        directory,
        config={n: v for n, v in model.config.to_dict().items() if n != "_name_or_path"},
        codec={name: getattr(processor, name) for name in setting_names},
        tokens={name: getattr(tokenizer, name) for name in _TOKEN_ATTRIBUTES},
    )
    reference = Predictor(processor, TorchNetwork(model))
    agreement = validate_agreement(reference, create_runner(directory), model.config, int8)
    update_manifest(directory, agreement=agreement)


def export_graphs(
    model: nn.Module,
    inputs_by_graph: Mapping[str, tuple[np.ndarray, ...]],
    directory: Path,
    quantized_graphs: Collection[str],
) -> None:
    """Export each named method of `model`, traced on its inputs, with external weights."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns of each missing extra
    for number, (name, arrays) in enumerate(inputs_by_graph.items(), 1):
        logger.info("Exporting graph %d of %d.", number, len(inputs_by_graph))
        # An axis of size 0 or 1 would be exported as a constant.
        arrays = tuple(np.resize(a, (max(2, len(a)), *a.shape[1:])) for a in arrays)
        inputs = tuple(map(torch.from_numpy, arrays))
        axes = tuple(dict.fromkeys(range(t.ndim), torch.export.Dim.AUTO) for t in inputs)
        try:
            with warnings.catch_warnings(action="ignore"), torch.no_grad():
                program: Any = torch.onnx.export(
                    _Graph(model, name).eval(),
                    inputs,
                    dynamic_shapes=(axes,),
                    opset_version=_OPSET,
                    verbose=False,
                )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise InputError(
                f"the model's graph {name} cannot be exported ({cause}). Use the backend torch."
            ) from error
        broadcast_rotary_tables(program.model.graph)
        remove_attention_transposes(program.model)
        if name in quantized_graphs:
            quantize_graph(program.model, arrays)
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with local paths
        program.model.graph.metadata_props.clear()
        program.save(directory / f"{name}.onnx", external_data=True)
