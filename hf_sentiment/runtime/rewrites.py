"""Corrections and simplifications of the exporter's graphs."""

from typing import Any

import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass


def broadcast_rotary_tables(graph: ir.Graph) -> None:
    """The exporter gives RotaryEmbedding cosines and sines of batch size 1, as ModernBERT computes
    them, and that operator does not broadcast them over the batch."""
    for node in [n for n in graph if n.op_type == "RotaryEmbedding" and len(n.inputs) == 3]:
        tape = ir.tape.Tape()
        batch_size = tape.op("Shape", [node.inputs[0]], {"end": 1})
        ones = tape.op("Constant", [], {"value_ints": [1, 1]})
        shape = tape.op("Concat", [batch_size, ones], {"axis": 0})
        for index in (1, 2):
            node.replace_input_with(index, tape.op("Expand", [node.inputs[index], shape]))
        graph.insert_before(node, tape.nodes)


def remove_attention_transposes(model: ir.Model) -> None:
    """Attention also takes (batch, tokens, width), and then splits the heads without a copy."""
    graph = model.graph
    attention_nodes: list[Any] = [node for node in graph if node.op_type == "Attention"]
    for node in attention_nodes:
        inputs = [_find_unsplit_value(value) for value in node.inputs[:3]]
        merge = _find_head_merge(node.outputs[0])
        if merge is None or None in inputs:
            continue
        for index, name in enumerate(("q_num_heads", "kv_num_heads")):
            node.attributes[name] = ir.AttrInt64(name, node.inputs[index].shape[1])
        for index, value in enumerate(inputs):
            node.replace_input_with(index, value)
        node.outputs[0].shape = merge.shape
        merge.replace_all_uses_with(node.outputs[0])
    RemoveUnusedNodesPass()(model)


def _is_head_transpose(node: Any) -> bool:
    return node.op_type == "Transpose" and list(node.attributes["perm"].value) == [0, 2, 1, 3]


def _find_unsplit_value(heads: Any) -> Any:
    """Return the value (batch, tokens, width) that Reshape and Transpose make `heads` from."""
    if not _is_head_transpose(transpose := heads.producer()):
        return None
    reshape = transpose.inputs[0].producer()
    is_split = reshape.op_type == "Reshape" and len(reshape.inputs[0].shape) == 3
    return reshape.inputs[0] if is_split and isinstance(heads.shape[1], int) else None


def _find_head_merge(heads: Any) -> Any:
    """Return the value (batch, tokens, width) that Transpose and Reshape alone make of `heads`."""
    match heads.consumers():
        case [transpose] if _is_head_transpose(transpose):
            match transpose.outputs[0].consumers():
                case [node] if node.op_type == "Reshape" and len(node.outputs[0].shape) == 3:
                    return node.outputs[0]
    return None
