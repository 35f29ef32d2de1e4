"""Lowers an exported program to a .pte file, and records what the delegate took."""

from __future__ import annotations

import operator
import tempfile
from collections import Counter
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.delegate import executorch_call_delegate
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torch.export.graph_signature import OutputKind

from opcliff.backends.common.blame import Blame
from opcliff.backends.common.coreml_support import import_coremltools
from opcliff.backends.common.functional import functional, output_nodes
from opcliff.backends.executorch import quantised
from opcliff.torchkit import shortcuts
from opcliff.torchkit.shortcut_switch import SHORTCUT_FILES

SHORTCUT_FILES.add(__file__)


@dataclass(frozen=True)
class Lowered:
    """A serialised program."""

    pte: bytes
    #: The operators of each delegate, and the "portable" ones left over.
    placement: dict[str, int]
    #: For each output, whether a delegate computes any part of it.
    delegated: list[bool]
    blame: Blame
    integer_kernels: tuple[int, int] | None = None


def partitioners(delegate: str, fp16: bool) -> list[Any]:
    """The partitioners for one delegate. The others are not imported, and may be missing."""
    if delegate == "cpu":
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

        return [XnnpackPartitioner()]
    if delegate == "coreml":
        ct = import_coremltools()
        from executorch.backends.apple.coreml.compiler import CoreMLBackend
        from executorch.backends.apple.coreml.partition import CoreMLPartitioner

        precision = ct.precision.FLOAT16 if fp16 else ct.precision.FLOAT32
        specs = CoreMLBackend.generate_compile_specs(compute_precision=precision)
        return [CoreMLPartitioner(compile_specs=specs)]
    if delegate == "mps":
        from executorch.backends.apple.mps.partition import MPSPartitioner
        from executorch.exir.backend.compile_spec_schema import CompileSpec

        return [MPSPartitioner([CompileSpec("use_fp16", bytes([fp16]))])]
    return []


def _without_code(original: shortcuts.Function) -> shortcuts.Function:
    """After each partition, the whole graph is sorted, and its Python source is written again.

    Nothing runs that source, which the next change to the graph outdates.
    """

    def sort(module: torch.fx.GraphModule) -> torch.fx.GraphModule:
        with mock.patch.object(module, "recompile", lambda: None):
            original(module)
        return module

    return sort


_SHORTCUTS = (("executorch.exir.lowered_backend_module", "legalize_graph", _without_code),)


def lower(
    program: torch.export.ExportedProgram,
    delegate: str,
    fp16: bool,
    *,
    decompose: bool = True,
    method: str = "forward",
    extract_segments: bool = True,
) -> Lowered:
    """Lowers the program for `delegate`: "cpu" (XNNPACK), "coreml", "mps" or "portable"."""
    methods = {method: functional(program, decompose, state=True)}
    blame = Blame(methods[method])
    is_quantised = any(map(quantised.is_bookkeeping, methods[method].graph.nodes))
    if is_quantised:
        quantised.import_kernels()
    # coremltools would keep each package that it writes until the process exits.
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(tempfile, "tempdir", folder),
        blame.noting(),
        shortcuts.patched(_SHORTCUTS),
    ):
        edge = to_edge_transform_and_lower(methods, partitioner=partitioners(delegate, fp16))
    # to_executorch rewrites this graph, so it is read first.
    lowered = edge.exported_program(method)
    placement, delegated = _placement(lowered.graph_module), _delegated_outputs(lowered)
    integer_kernels = None
    if is_quantised and delegate == "cpu":
        counts = quantised.integer_kernels(lowered.graph_module)
        integer_kernels = counts[True], counts.total()
    # Unless it is told to, ExecuTorch saves no initial values for a buffer that is written to.
    passes = (
        [InitializedMutableBufferPass(["b_"])] if lowered.graph_signature.buffers_to_mutate else []
    )
    config = ExecutorchBackendConfig(extract_delegate_segments=extract_segments, passes=passes)
    with blame.noting():
        pte = edge.to_executorch(config).buffer
    return Lowered(pte, dict(placement), delegated, blame, integer_kernels)


def _placement(module: torch.fx.GraphModule, place: str = "portable") -> Counter[str]:
    counts: Counter[str] = Counter()
    for node in module.graph.nodes:
        if node.target is executorch_call_delegate:
            part = getattr(module, node.args[0].target)
            counts += _placement(part.original_module.graph_module, part.backend_id)
        elif node.op == "call_function" and node.target is not operator.getitem:
            counts[place] += 1
    return counts


def _delegated_outputs(program: torch.export.ExportedProgram) -> list[bool]:
    reached: set[torch.fx.Node] = set()
    for node in program.graph.nodes:
        if node.target is executorch_call_delegate or not reached.isdisjoint(node.all_input_nodes):
            reached.add(node)
    pairs = zip(output_nodes(program), program.graph_signature.output_specs, strict=True)
    return [output in reached for output, spec in pairs if spec.kind == OutputKind.USER_OUTPUT]
