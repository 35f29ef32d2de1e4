"""Spares torch.onnx.export work that it repeats on every call, or whose result it never uses.

The model that comes out is the same, less the stack traces in its metadata.
`torchkit.shortcuts` says how a shortcut works.
"""

from __future__ import annotations

import contextlib
import copy
from typing import Any

import torch.fx.config
from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind

from opcliff.backends.common import blame
from opcliff.backends.common.functional import output_nodes
from opcliff.torchkit import shortcuts
from opcliff.torchkit.shortcut_switch import SHORTCUT_FILES, SWITCH
from opcliff.torchkit.shortcuts import MEMO, Function, Shortcut, remembered

SHORTCUT_FILES.add(__file__)


def _remembered_registry(original: Function) -> Any:
    return staticmethod(remembered(original))


def _remembered_table(original: Function) -> Function:
    """The table is copied, since running decompositions takes entries out of it."""
    return lambda ops: dict(MEMO.get(frozenset(ops), lambda: original(ops)))


def _by_operator(original: Function) -> Function:
    """Skips a rewrite rule unless the node is of the operator that the rule's pattern ends in."""
    roots: dict[object, str | None] = {}

    def try_rewrite(rule: Any, model: Any, graph: Any, node: Any, **kwargs: Any) -> Any:
        if rule not in roots:
            roots[rule] = _root_operator(rule)
        if roots[rule] not in (None, node.op_type):
            return None
        return original(rule, model, graph, node, **kwargs)

    return try_rewrite


def _root_operator(rule: Any) -> str | None:
    try:
        identifier = rule._target_pattern.output_nodes[0].op_identifier()
    except (AttributeError, IndexError):
        return None
    return identifier[1] if identifier else None


def _naming_what_it_lacks(original: Function) -> Function:
    """The exporter stops at the first operator that it lacks. This notes the outputs of all."""

    def translate(program: ExportedProgram, *, registry: Any, **more: Any) -> Any:
        try:
            return original(program, registry=registry, **more)
        except Exception as error:
            from torch.onnx._internal.exporter._dispatching import dispatch

            pairs = zip(program.graph_signature.output_specs, output_nodes(program), strict=True)
            results = [node for spec, node in pairs if spec.kind == OutputKind.USER_OUTPUT]
            affected = {
                output
                for node, outputs in blame.reach_of_nodes(program, results).items()
                if isinstance(getattr(node, "target", None), torch._ops.OpOverload)
                and (dispatch(node, registry)[0] is None or f"node %{node.name} " in str(error))
                for output in outputs
            }
            blame.note_affected(error, affected, len(results))
            raise

    return translate


_EXPORTER = "torch.onnx._internal.exporter"
SHORTCUTS: tuple[Shortcut, ...] = (
    (f"{_EXPORTER}._registration:ONNXRegistry", "from_torchlib", _remembered_registry),
    (f"{_EXPORTER}._decomp", "create_onnx_friendly_decomposition_table", _remembered_table),
    (f"{_EXPORTER}._core", "_exported_program_to_onnx_program", _naming_what_it_lacks),
    ("onnxscript.rewriter._rewrite_rule:RewriteRule", "try_rewrite", _by_operator),
)
# torch 2.10 has no such setting.
if hasattr(torch.fx.config, "do_not_emit_stack_traces"):
    SHORTCUTS += (("torch.fx.config", "do_not_emit_stack_traces", lambda _: True),)


def taken() -> contextlib.AbstractContextManager[None]:
    return shortcuts.taken(SHORTCUTS)


def without_guards(program: ExportedProgram) -> ExportedProgram:
    """Drops the example inputs of a program whose shapes are all fixed.

    From them the exporter would write checks of those shapes, in time quadratic in their number,
    and then trace the checks away.
    """
    if not SWITCH.on:
        return program
    inputs = (node.meta.get("val") for node in program.graph.find_nodes(op="placeholder"))
    if not all(isinstance(size, int) for value in inputs for size in getattr(value, "shape", ())):
        return program
    program = copy.copy(program)
    program.example_inputs = None
    return program
