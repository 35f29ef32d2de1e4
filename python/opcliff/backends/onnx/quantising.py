"""Quantises a program with ONNX Runtime's own `quantize_static`.

That works on an ONNX file, and the reference must be a graph that eager PyTorch can run. So each
scale that it chooses is put on the same value of the program, and exporting that gives the file's
QuantizeLinear and DequantizeLinear again. A value that only the ONNX graph has, inside one of
PyTorch's operators, stays a float.
"""

from __future__ import annotations

import operator
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
import torch.ao.quantization.fx._decomposed
from onnxruntime import quantization
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node
from torch.nn.utils.fusion import fuse_conv_bn_weights

from opcliff.backends.common.arrays import to_array, to_tensor
from opcliff.backends.onnx import exporter
from opcliff.backends.onnx.export_options import Settings

_QUANTISED = torch.ops.quantized_decomposed
_CONVOLUTIONS = (torch.ops.aten.conv1d, torch.ops.aten.conv2d, torch.ops.aten.conv3d)
Tensors = Mapping[str, torch.Tensor]


def _add_weight(module: GraphModule, value: torch.Tensor) -> Node:
    name = f"quantised_{len(module._buffers)}"
    module.register_buffer(name, value.detach().contiguous())
    return module.graph.get_attr(name)


def _fold_batch_norms(module: GraphModule) -> None:
    """As ONNX Runtime's pre-processing does, which its guide asks for before quantising."""

    def weight(node: Any) -> Any:
        return node and operator.attrgetter(node.target)(module)

    for norm in module.graph.find_nodes(
        op="call_function", target=torch.ops.aten.batch_norm.default
    ):
        conv, scale, shift, mean, variance, training, _, eps = norm.args[:8]
        if getattr(conv.target, "overloadpacket", None) not in _CONVOLUTIONS or training:
            continue
        source, kernel, bias, *rest = (*conv.args, None)[: max(len(conv.args), 3)]
        held = [kernel, bias, mean, variance, scale, shift]
        if len(conv.users) > 1 or any(each and each.op != "get_attr" for each in held):
            continue
        fused = fuse_conv_bn_weights(*map(weight, held[:4]), eps, *map(weight, held[4:]))  # type: ignore[call-arg]
        with module.graph.inserting_before(conv):
            conv.args = (source, *(_add_weight(module, each) for each in fused), *rest)
        norm.replace_all_uses_with(conv)
        module.graph.erase_node(norm)
    module.recompile()


class _Calls(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Sequence[Tensors]) -> None:
        self._feeds = (
            {name: to_array(x.contiguous()) for name, x in each.items()} for each in feeds
        )

    def get_next(self) -> Any:
        return next(self._feeds, None)


def _initializers(model: Any) -> dict[str, torch.Tensor]:
    return {
        each.name: to_tensor(onnx.numpy_helper.to_array(each)) for each in model.graph.initializer
    }


def _range(dtype: torch.dtype) -> tuple[int, int, torch.dtype]:
    return torch.iinfo(dtype).min, torch.iinfo(dtype).max, dtype


def _quantise_value(
    module: GraphModule, node: Node, scale: torch.Tensor, zero: torch.Tensor
) -> None:
    graph, parameters = module.graph, (scale.item(), zero.item(), *_range(zero.dtype))
    last = node if node.op != "placeholder" else graph.find_nodes(op="placeholder")[-1]
    # A step that writes back to an input must get the input itself.
    readers = [
        each
        for each in node.users
        if each.target is not torch.ops.aten.copy_.default or each.args[0] is not node
    ]
    with graph.inserting_before(last.next):
        steps = graph.call_function(_QUANTISED.quantize_per_tensor.default, (node, *parameters))
        value = graph.call_function(_QUANTISED.dequantize_per_tensor.default, (steps, *parameters))
    for each in readers:
        each.replace_input_with(node, value)


def _quantise_weight(
    module: GraphModule, node: Node, integers: Sequence[torch.Tensor], axis: int
) -> None:
    """`integers` are the weight's steps, its scales and its zero points."""
    steps, scale, zero = integers
    graph, limits = module.graph, _range(steps.dtype)
    with graph.inserting_before(node):
        held = _add_weight(module, steps)
        if scale.numel() == 1:
            arguments = (held, scale.item(), zero.item(), *limits)
            value = graph.call_function(_QUANTISED.dequantize_per_tensor.default, arguments)
        else:
            own = (_add_weight(module, scale), _add_weight(module, zero.long()), axis)
            value = graph.call_function(
                _QUANTISED.dequantize_per_channel.default, (held, *own, *limits)
            )
    node.replace_all_uses_with(value)


def _carry_over(module: GraphModule, floats: Tensors, model: Any) -> None:
    """Puts the scales of the quantised ONNX `model` on the module that it was exported from."""
    held = _initializers(model)
    values = {each.name: each for each in module.graph.nodes if each.op != "get_attr"}
    weights = {
        each: operator.attrgetter(each.target)(module)
        for each in module.graph.find_nodes(op="get_attr")
        if not any(user.target is torch.ops.aten.copy_.default for user in each.users)
    }
    for each in model.graph.node:
        if each.op_type == "QuantizeLinear":
            node = values.pop(each.input[0].removesuffix("_QuantizeLinear_Input"), None)
            if node is not None and getattr(node.meta.get("val"), "dtype", None) == torch.float32:
                _quantise_value(module, node, held[each.input[1]], held[each.input[2]])
        elif each.op_type == "DequantizeLinear" and each.input[0] in held:
            original = floats.get(each.input[0].removesuffix("_quantized"))
            steps, *rest = (held[name] for name in each.input)
            axis = next((a.i for a in each.attribute if a.name == "axis"), 1) % max(steps.dim(), 1)
            # The exporter folds the transpose of a linear layer's weight, and renames the result.
            for node, weight in weights.items():
                if (
                    original is None
                    or not node.users
                    or getattr(weight, "dtype", None) != torch.float32
                ):
                    continue
                if torch.equal(weight, original):
                    _quantise_weight(module, node, [steps, *rest], axis)
                elif weight.dim() == 2 and torch.equal(weight.T, original):
                    _quantise_weight(module, node, [steps.T, *rest], 1 - axis)
    module.recompile()


def quantise(
    program: ExportedProgram, calls: Sequence[Sequence[torch.Tensor]], settings: Settings
) -> torch.nn.Module:
    """In the QDQ format, with signed integers, and a scale for each channel of a weight."""
    if program.graph.find_nodes(op="call_function", target=torch.ops.aten.batch_norm.default):
        folded: GraphModule = program.module(check_guards=False)
        _fold_batch_norms(folded)
        sizes: Any = torch.export.AdditionalInputs()
        for inputs in calls:
            sizes.add(tuple(inputs))
        program = torch.export.export(folded, tuple(calls[0]), dynamic_shapes=sizes)
    file, decomposed = exporter.to_onnx_with_program(program, settings)
    with tempfile.TemporaryDirectory(prefix="onnx-") as folder, exporter.quietly():
        path = Path(folder, "quantised.onnx")
        reader = _Calls([file.feed(inputs) for inputs in calls])
        quantization.quantize_static(file.path, path, reader, per_channel=True)
        module: GraphModule = decomposed.module(check_guards=False)
        _carry_over(module, _initializers(onnx.load(file.path)), onnx.load(path))
    return module
