"""Quantises a program for XNNPACK, and counts what it then runs in integers."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from executorch.exir.delegate import executorch_call_delegate


def quantise(
    program: torch.export.ExportedProgram, calls: Sequence[Sequence[torch.Tensor]]
) -> torch.nn.Module:
    """By PT2E: static, symmetric, and with a scale for each channel of a weight."""
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True)
    quantizer = xnnpack.XNNPACKQuantizer().set_global(config)
    if not any("batch_norm" in str(node.target) for node in program.graph.nodes):
        # It exports these patterns anew for each model, which takes seconds.
        patterns = quantizer.SUPPORTED_PATTERNS
        quantizer.SUPPORTED_PATTERNS = [each for each in patterns if "_bn" not in each.name]
    observed = prepare_pt2e(program.module(check_guards=False), quantizer)
    for inputs in calls:
        observed(*inputs)
    converted: torch.nn.Module = convert_pt2e(observed)
    return converted


def _base_name(node: Any) -> str:
    """Of an operator of quantisation; else "". ExecuTorch's names begin with their namespace."""
    name: str = getattr(getattr(node, "target", None), "__name__", "")
    words = name.removeprefix("quantized_decomposed.").split(".")
    return next((each for each in words if "quantize_" in each or "qparams" in each), "")


def dequantises(node: Any) -> bool:
    return _base_name(node).startswith("dequantize")


def quantises(node: Any) -> bool:
    return _base_name(node).startswith("quantize_")


def is_bookkeeping(node: Any) -> bool:
    """Whether it quantises, dequantises or chooses a scale."""
    return bool(_base_name(node))


def import_kernels() -> None:
    """Those for what no delegate takes. Lowering needs to know of them too."""
    import executorch.extension.pybindings.portable_lib
    import executorch.kernels.quantized  # noqa: F401


def integer_kernels(module: torch.fx.GraphModule) -> Counter[bool]:
    """XNNPACK's partitioner marks each dequantisation that it fuses into the operator after it. It
    fuses an activation between that and the next quantisation too.
    """
    from executorch.backends.xnnpack.utils.quant_utils import is_tagged_as_implicit_q_dq

    counts: Counter[bool] = Counter()
    fused: set[torch.fx.Node] = set()
    for node in module.graph.nodes:
        if node.target is executorch_call_delegate:
            part = getattr(module, node.args[0].target)
            counts += integer_kernels(part.original_module.graph_module)
        elif node.op != "call_function" or node.target is operator.getitem:
            continue
        elif not is_bookkeeping(node):
            first = next(iter(node.all_input_nodes), None)
            ends = first in fused and all(map(quantises, node.users))
            if ends or (dequantises(first) and is_tagged_as_implicit_q_dq(first)):
                fused.add(node)
            counts[node in fused] += 1
    return counts
