"""`opcliff check`, for a module in this process."""

from __future__ import annotations

import copy
import dataclasses
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opcliff.errors import ModelError, OpcliffError
from opcliff.launcher import call_engine, flag_words, own_folders
from opcliff.results import Report, read_finding, read_results

if TYPE_CHECKING:
    import torch

    from opcliff.capture.calls import Use


class ParityError(AssertionError):
    """A backend does not agree with eager PyTorch."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report


def _use_of(
    module: object,
    inputs: Any,
    kwargs: Mapping[str, Any],
    calls: Any,
    dynamic_shapes: Any,
    autocast: Any,
) -> Use:
    import torch

    from opcliff.capture.calls import Use, split_inputs, use_of

    args, keywords = split_inputs(inputs)
    has_inputs = bool(args or keywords or kwargs)
    if autocast is None and torch.is_autocast_enabled("cpu"):
        autocast = torch.get_autocast_dtype("cpu")
    if isinstance(module, torch.export.ExportedProgram):
        if has_inputs or dynamic_shapes is not None:
            raise ModelError(
                "an ExportedProgram is run on its own example inputs and dynamic shapes; "
                "give no others"
            )
        if calls is None and autocast is None:
            return Use(module, [])
    if calls is not None and has_inputs:
        raise ModelError("give inputs or calls, not both")
    use = use_of(module, [()] if calls is None else calls, dynamic_shapes, autocast)
    if calls is not None:
        return use
    first = module.example_inputs if isinstance(module, torch.export.ExportedProgram) else None
    return dataclasses.replace(use, calls=[first or (args, {**keywords, **kwargs})])


def _save(use: Use, grad: bool, folder: Path) -> list[str]:
    """Writes the model, and what was learnt of it here. Returns the arguments that name them."""
    import torch

    from opcliff.capture.study import describe_calls, study

    model = folder / f"{type(use.model).__name__}.pt2"
    program, learnt = use.model, None
    with torch.autocast("cpu", enabled=False):
        if not isinstance(program, torch.export.ExportedProgram):
            program, learnt = study(use, grad, folder / "module.pt")
        elif use.calls:
            program = copy.copy(program)
            program.example_inputs = use.calls[0]
            learnt = {"calling": describe_calls(use, program)[0]}
    try:
        if program is not None:
            torch.export.save(program, model)
    except Exception as error:
        refusal = f"torch.export cannot save the model: {error}"
        if learnt is None or not learnt["calling"]["module"]:
            raise ModelError(refusal) from error
        learnt["calling"] |= {"no_graph": refusal, "cannot_export": True}
        learnt["recording"]["calls"] = []
    if learnt is None:
        return [str(model)]
    torch.save(learnt, folder / "recording.pt")
    return [str(model), *flag_words([("recording", folder / "recording.pt")])]


def check(
    module: torch.nn.Module | torch.export.ExportedProgram | str | os.PathLike[str],
    inputs: torch.Tensor | Sequence[Any] | Mapping[str, Any] = (),
    backends: str | Sequence[str] | None = None,
    *,
    kwargs: Mapping[str, Any] | None = None,
    calls: Iterable[Sequence[Any] | Mapping[str, Any]] | None = None,
    dynamic_shapes: Any = None,
    artifact: str | os.PathLike[str] | None = None,
    prompt: str | None = None,
    decode_steps: int | None = None,
    cache: str | None = None,
    grad: bool = False,
    autocast: torch.dtype | None = None,
    compare_strides: bool = False,
    imports: str | Sequence[str] = (),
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
    Or else `calls` lists several, which go in order through one loaded model. `dynamic_shapes` is
    as for torch.export. `module` may also be a MODEL of the command line, such as "hf:NAME".
    `artifact`, `prompt`, `decode_steps`, `cache`, `grad`, `compare_strides` and `imports` are as
    they are there. The default backend is the one for `artifact`, or else onnx_cpu_fp32.
    With `explain`, a failure is cut down to the operators at fault; `findings` names a folder to
    keep those in. `fail_on` lists the verdicts that make the report false: by default all but
    `pass` and `fallback`. Bad input raises OpcliffError.
    """
    listed = fail_on if fail_on is None or isinstance(fail_on, str) else ",".join(fail_on)
    # The engine would take an empty list for its own default, which accepts more than ours.
    if listed is not None and not any(map(str.isalpha, listed)):
        raise OpcliffError(f'fail_on takes verdicts, or "none"; not {fail_on!r}')
    with tempfile.TemporaryDirectory(prefix="opcliff-") as scratch:
        folder = Path(scratch)
        if not isinstance(module, (str, os.PathLike)):
            use = _use_of(module, inputs, kwargs or {}, calls, dynamic_shapes, autocast)
            model = _save(use, grad, folder)
        elif any(x is not None for x in (kwargs, calls, dynamic_shapes, autocast)) or len(inputs):
            raise ModelError(f"{module} brings its own inputs; give no others")
        else:
            model = [os.fspath(module)]
        if backends is None:
            backends = () if artifact else "onnx_cpu_fp32"
        model += ["--grad"] * grad + ["--compare-strides"] * compare_strides
        flags: list[tuple[str, object]] = [
            *(
                ("backends", name)
                for name in ([backends] if isinstance(backends, str) else backends)
            ),
            ("findings", folder / "findings" if findings is None else os.fspath(findings)),
            *(("import", name) for name in ([imports] if isinstance(imports, str) else imports)),
            ("artifact", artifact and os.fspath(artifact)),
            ("prompt", prompt),
            ("decode-steps", decode_steps),
            ("cache", cache),
            ("results", folder / "results.jsonl"),
            ("store", folder / "store.sqlite"),
            ("budget", budget_s if explain else 0),
            ("timeout-s", timeout_s),
            ("jobs", jobs),
            ("rtol", rtol),
            ("atol", atol),
            ("fail-on", listed),
        ]
        call_engine(["check", *model, *flag_words(flags)], echo=verbose, path=own_folders())
        results = read_results(folder / "results.jsonl")
        folders = [Path(each) for result in results for each in result.details.get("findings", ())]
        found = [read_finding(each, kept=findings is not None) for each in folders]
    key = "ok" if fail_on is None else "accepted"
    ok = bool(results) and all(result.details[key] for result in results)
    return Report(tuple(results), tuple(found), ok)


def assert_parity(
    module: torch.nn.Module | torch.export.ExportedProgram | str | os.PathLike[str],
    inputs: torch.Tensor | Sequence[Any] | Mapping[str, Any] = (),
    backends: str | Sequence[str] | None = None,
    **options: Any,
) -> Report:
    """`check`, raising ParityError unless the report is `ok`."""
    __tracebackhide__ = True
    report = check(module, inputs, backends, **options)
    if not report.ok:
        raise ParityError(report)
    return report
