"""`opcliff check`, for a module in this process."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opcliff.errors import ModelError
from opcliff.launcher import call_engine, flag_words
from opcliff.results import Report, read_finding, read_results

if TYPE_CHECKING:
    import torch


class ParityError(AssertionError):
    """A backend does not agree with eager PyTorch."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report


def check(
    module: torch.nn.Module | torch.export.ExportedProgram,
    inputs: torch.Tensor | Sequence[Any] | Mapping[str, Any] = (),
    backends: str | Sequence[str] = "onnx_cpu_fp32",
    *,
    kwargs: Mapping[str, Any] | None = None,
    dynamic_shapes: Any = None,
    findings: str | os.PathLike[str] | None = None,
    explain: bool = True,
    budget_s: float | None = None,
    timeout_s: float | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    verbose: bool = False,
) -> Report:
    """Runs the module on each backend, in processes of their own, and compares it with eager mode.

    `inputs` is a tensor, the arguments, or the keywords; an ExportedProgram brings its own.
    `dynamic_shapes` is as for torch.export. With `explain`, a failure is cut down to the operators
    at fault; `findings` names a folder to keep those in. Bad input raises OpcliffError.
    """
    import torch

    from opcliff.capture import capture, split_inputs

    args, keywords = split_inputs(inputs)
    if not isinstance(module, torch.export.ExportedProgram):
        program = capture(module, args, {**keywords, **(kwargs or {})}, dynamic_shapes)
    elif args or keywords or kwargs:
        raise ModelError("an ExportedProgram is run on its own example inputs; give no others")
    else:
        program = module
    with tempfile.TemporaryDirectory(prefix="opcliff-") as scratch:
        folder = Path(scratch)
        model = folder / f"{type(module).__name__}.pt2"
        try:
            torch.export.save(program, model)
        except Exception as error:
            raise ModelError(f"torch.export cannot save the model: {error}") from error
        flags: list[tuple[str, object]] = [
            *(
                ("backends", name)
                for name in ([backends] if isinstance(backends, str) else backends)
            ),
            ("findings", folder / "findings" if findings is None else os.fspath(findings)),
            ("results", folder / "results.jsonl"),
            ("store", folder / "store.sqlite"),
            ("budget", budget_s if explain else 0),
            ("timeout-s", timeout_s),
            ("rtol", rtol),
            ("atol", atol),
            ("fail-on", "none"),
        ]
        call_engine(["check", str(model), *flag_words(flags)], echo=verbose)
        results = read_results(folder / "results.jsonl")
        folders = [Path(each) for result in results for each in result.details.get("findings", ())]
        found = [read_finding(each, kept=findings is not None) for each in folders]
    return Report(tuple(results), tuple(found))


def assert_parity(
    module: torch.nn.Module | torch.export.ExportedProgram,
    inputs: torch.Tensor | Sequence[Any] | Mapping[str, Any] = (),
    backends: str | Sequence[str] = "onnx_cpu_fp32",
    **options: Any,
) -> Report:
    """`check`, raising ParityError unless every backend ran the module and none failed."""
    __tracebackhide__ = True
    report = check(module, inputs, backends, **options)
    if not report.ok:
        raise ParityError(report)
    return report
