"""Reads what an ONNX graph says of its inputs, its precision and its integer kernels."""

from __future__ import annotations

import re
from typing import Any

import onnx

from opcliff.backends.base import Port

_BOOKKEEPING = {"QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"}
_INTEGER_KERNEL = re.compile(r"QLinear|QGemm|QAttention|Integer|DynamicQuantize|NBits")
#: Those of them whose result is in floats.
_GIVES_FLOATS = re.compile(r"ToFloat|QAttention|DynamicQuantize(MatMul|LSTM)|NBits|Dequantize")


def is_quantised(graph: Any) -> bool:
    return any(
        node.op_type in _BOOKKEEPING or _INTEGER_KERNEL.search(node.op_type) for node in graph.node
    )


def integer_kernels(graph: Any) -> tuple[int, int]:
    """Of a graph that the runtime has optimised. See `Loaded.integer_kernels`."""
    integers: set[str] = set()
    count = total = 0
    for node in graph.node:
        named = node.op_type == "QuantizeLinear" or _INTEGER_KERNEL.search(node.op_type)
        is_integer = bool(named or integers.intersection(node.input[:1]))
        # Without a scale for its result, QGemm gives floats.
        unscaled = node.op_type == "QGemm" and len(node.input) < 8
        if is_integer and not unscaled and not _GIVES_FLOATS.search(node.op_type):
            integers.update(node.output)
        if node.op_type not in _BOOKKEEPING:
            count, total = count + is_integer, total + 1
    return count, total


def operators(graph: Any) -> list[set[str]]:
    """For each output, the operators that lead to it."""
    before: dict[str, set[str]] = {}
    for node in graph.node:
        own = {node.op_type}.union(*(before.get(name, ()) for name in node.input))
        before |= dict.fromkeys(filter(None, node.output), own)
    return [before.get(each.name, set()) for each in graph.output]


def _dtype_name(number: int) -> str:
    return str(onnx.helper.tensor_dtype_to_np_dtype(number).name) if number else ""


def ports(graph: Any) -> list[Port]:
    """Its inputs, less the weights that older files list among them."""
    weights = {each.name for each in graph.initializer}
    return [
        Port(
            each.name,
            _dtype_name(each.type.tensor_type.elem_type),
            [
                axis.dim_value if axis.HasField("dim_value") else -1
                for axis in each.type.tensor_type.shape.dim
            ]
            if each.type.tensor_type.HasField("shape")
            else None,
        )
        for each in graph.input
        if each.name not in weights
    ]


def _names_read(graph: Any) -> set[str]:
    names = {each.name for each in graph.output}
    for node in graph.node:
        names.update(node.input, *(_names_read(each.g) for each in node.attribute))
    return names


def precision(graph: Any) -> str:
    read = _names_read(graph)
    dtypes = {_dtype_name(each.data_type) for each in graph.initializer if each.name in read}
    dtypes |= {each.dtype for each in ports(graph)}
    return next((each for each in ("bfloat16", "float16") if each in dtypes), "float32")
