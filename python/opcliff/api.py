"""`opcliff check`, for a module in this process."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opcliff.errors import ModelError, OpcliffError
from opcliff.launcher import call_engine, flag_words
from opcliff.results import Report, read_finding, read_results

if TYPE_CHECKING:
    import torch


class ParityError(AssertionError):
    """A backend does not agree with eager PyTorch."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report


def _save(
    module: object, inputs: Any, kwargs: Mapping[str, Any], dynamic_shapes: Any, folder: Path
) -> list[str]:
    """Writes the model, and what the module itself gives. Returns the arguments that name them."""
    import torch

    from opcliff.capture.export import capture, split_inputs
    from opcliff.capture.recording import record_module

    args, keywords = split_inputs(inputs)
    model = folder / f"{type(module).__name__}.pt2"
    words = [str(model)]
    if not isinstance(module, torch.export.ExportedProgram):
        captured = capture(module, args, {**keywords, **kwargs}, dynamic_shapes)
        program = captured.program
        torch.save(record_module(captured), folder / "recording.pt")
        words += flag_words([("recording", folder / "recording.pt")])
    elif args or keywords or kwargs or dynamic_shapes is not None:
        raise ModelError(
            "an ExportedProgram is run on its own example inputs and dynamic shapes; give no others"
        )
    else:
        program = module
    try:
        torch.export.save(program, model)
    except Exception as error:
        raise ModelError(f"torch.export cannot save the model: {error}") from error
    return words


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
    fail_on: str | Iterable[str] | None = None,
    jobs: int | None = None,
    verbose: bool = False,
) -> Report:
    """Runs the module on each backend, in processes of their own, and compares it with eager mode.

    `inputs` is a tensor, the arguments, or the keywords; an ExportedProgram brings its own.
    `dynamic_shapes` is as for torch.export. With `explain`, a failure is cut down to the operators
    at fault; `findings` names a folder to keep those in. `fail_on` lists the verdicts that make the
    report false: by default all but `pass` and `fallback`. Bad input raises OpcliffError.
    """
    listed = fail_on if fail_on is None or isinstance(fail_on, str) else ",".join(fail_on)
    # The engine would take an empty list for its own default, which accepts more than ours.
    if listed is not None and not any(map(str.isalpha, listed)):
        raise OpcliffError(f'fail_on takes verdicts, or "none"; not {fail_on!r}')
    with tempfile.TemporaryDirectory(prefix="opcliff-") as scratch:
        folder = Path(scratch)
        model = _save(module, inputs, kwargs or {}, dynamic_shapes, folder)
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
            ("jobs", jobs),
            ("rtol", rtol),
            ("atol", atol),
            ("fail-on", listed),
        ]
        call_engine(["check", *model, *flag_words(flags)], echo=verbose)
        results = read_results(folder / "results.jsonl")
        folders = [Path(each) for result in results for each in result.details.get("findings", ())]
        found = [read_finding(each, kept=findings is not None) for each in folders]
    key = "ok" if fail_on is None else "accepted"
    ok = bool(results) and all(result.details[key] for result in results)
    return Report(tuple(results), tuple(found), ok)


def assert_parity(
    module: torch.nn.Module | torch.export.ExportedProgram,
    inputs: torch.Tensor | Sequence[Any] | Mapping[str, Any] = (),
    backends: str | Sequence[str] = "onnx_cpu_fp32",
    **options: Any,
) -> Report:
    """`check`, raising ParityError unless the report is `ok`."""
    __tracebackhide__ = True
    report = check(module, inputs, backends, **options)
    if not report.ok:
        raise ParityError(report)
    return report
