"""From a torch module to the bytes of a `.tflite` file, by litert-torch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import litert_torch
import torch
from litert_torch.quantize import pt2e_quantizer, quant_config
from torch.export import ExportedProgram

from opcliff.backends.common.blame import Blame
from opcliff.backends.common.functional import output_nodes
from opcliff.torchkit import symbolic_shapes
from opcliff.torchkit.fork_safety import forbid_progress_thread


@dataclass(frozen=True)
class Converted:
    content: bytes
    #: The positions of the model's results that are not floats.
    integers: frozenset[int]


def _quantizer(dynamic: bool = False) -> Any:
    scheme = pt2e_quantizer.get_symmetric_quantization_config(
        is_per_channel=True, is_dynamic=dynamic
    )
    return pt2e_quantizer.PT2EQuantizer().set_global(scheme)


def quantise(program: ExportedProgram, calls: Sequence[Sequence[torch.Tensor]]) -> torch.nn.Module:
    """By PT2E: static, symmetric, and with a scale for each channel of a weight."""
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    observed = prepare_pt2e(program.module(check_guards=False), _quantizer())
    for inputs in calls:
        observed(*inputs)
    # The converter wants float weights, and quantises them itself.
    converted: torch.nn.Module = convert_pt2e(observed, fold_quantize=False)
    return converted


def convert(
    model: torch.nn.Module,
    exported: ExportedProgram,
    inputs: Sequence[torch.Tensor],
    strict: bool,
    x64: bool,
    quantised: bool,
) -> Converted:
    """`exported` is that of the model, and is only read."""
    forbid_progress_thread()
    dynamic = any("choose_qparams" in str(node.target) for node in exported.graph.nodes)
    with Blame(exported).noting():
        converted = litert_torch.convert(
            model,
            tuple(inputs),
            strict_export=strict,
            enable_x64=x64,
            dynamic_shapes=symbolic_shapes.dynamic_shapes(model, inputs),
            quant_config=quant_config.QuantConfig(_quantizer(dynamic)) if quantised else None,
        )
        content = bytes(converted.model_content())
    values = [node.meta["val"] for node in output_nodes(exported)]
    return Converted(
        content, frozenset(i for i, y in enumerate(values) if not y.is_floating_point())
    )
