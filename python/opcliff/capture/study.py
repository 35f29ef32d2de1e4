"""All that `check` learns of a user's model in the process that holds it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.utils._pytree import tree_leaves

from opcliff.capture import saved_module
from opcliff.capture.calls import FlatCalls, Use
from opcliff.capture.export import Captured, capture_calls, require_module
from opcliff.capture.recording import record_module, record_without_graph
from opcliff.errors import ModelError
from opcliff.torchkit.shared import dtype_name

Study = dict[str, Any]


def _input_names(program: ExportedProgram | None) -> list[str]:
    specs = program.graph_signature.input_specs if program is not None else ()
    return [spec.arg.name for spec in specs if spec.kind == InputKind.USER_INPUT]


def _save(use: Use, flat: FlatCalls, captured: Captured | None, file: Path) -> Study:
    numbers = captured.outline.outputs if captured is not None else ()
    try:
        saved_module.save(use.model, flat.forms, numbers, file)
    except Exception as error:
        return {"unsaved": f"{type(error).__name__}: {error}"}
    return {"module": f"file:{file}::Model"}


def describe_calls(use: Use, program: ExportedProgram | None) -> tuple[Study, FlatCalls | None]:
    """A Calling of src/worker/model_file.h, with no module. It has no calls without values."""
    calling: Study = dict.fromkeys(("module", "unsaved", "no_graph"), "")
    calling |= {"calls": [], "imports": [], "uncompared": [], "gives_numbers": False}
    calling["autocast"] = dtype_name(use.autocast) if use.autocast else ""
    calling["cannot_export"] = program is None
    calling["has_dynamic_shapes"] = use.dynamic_shapes is not None or (
        isinstance(use.model, ExportedProgram)
    )
    if not use.calls or any(torch.is_tensor(x) and x.is_meta for x in tree_leaves(use.calls)):
        return calling, None
    flat = FlatCalls(use)
    if isinstance(use.model, ExportedProgram) and len(flat.forms) > 1:
        raise ModelError("an exported program takes calls that differ only in tensors and integers")
    calling["calls"] = flat.described(_input_names(program))
    return calling | {"uncompared": flat.uncompared}, flat


def study(use: Use, gradients: bool, module_file: Path) -> tuple[ExportedProgram | None, Study]:
    """Exports the module if it can be, saves it, and calls it. It is left as it was.

    The study has the keys "calling" and "recording".
    """
    require_module(use.model)
    captured, refusal = None, ""
    try:
        captured = capture_calls(use, gradients)
    except ModelError as error:
        refusal = str(error)
    program = captured.program if captured is not None else None
    calling, flat = describe_calls(use, program)
    if flat is not None:
        calling |= _save(use, flat, captured, module_file)
    if captured is None:
        try:
            recording = record_without_graph(use)
        except Exception as error:
            # The model itself raises, which the export's error says too.
            raise ModelError(refusal) from error
        return None, {"calling": calling | {"no_graph": refusal}, "recording": recording}
    calling["gives_numbers"] = captured.outline.has_constant_numbers
    recording = record_module(captured, len(use.calls) == 1, use.dynamic_shapes is not None)
    return program, {"calling": calling, "recording": recording}
