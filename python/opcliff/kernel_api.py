"""`opcliff kernel`, for a kernel in this process."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from opcliff.errors import ModelError
from opcliff.launcher import call_engine, flag_words, own_folders
from opcliff.results import Finding, read_finding

Function = Callable[..., Any]


@dataclass(frozen=True)
class KernelReport:
    """What `check_kernel` found. It is true if it is `ok`."""

    findings: tuple[Finding, ...]
    #: Whether cases were compared, and none has a verdict of `fail_on`.
    ok: bool
    #: The number of cases in which the kernel's results were compared with the reference's.
    compared: int
    #: As the command prints it: the findings, and the space that was searched.
    summary: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self.summary


class KernelError(AssertionError):
    """A kernel does not agree with its reference."""

    def __init__(self, report: KernelReport) -> None:
        super().__init__(report)
        self.report = report


def _each(flag: str, given: str | Iterable[str]) -> list[tuple[str, object]]:
    return [(flag, each) for each in ([given] if isinstance(given, str) else given)]


def check_kernel(
    kernel: Function | str | os.PathLike[str],
    reference: Function | None = None,
    example_inputs: Sequence[Any] = (),
    *,
    device: str | None = None,
    budget_s: float | None = None,
    cases: int | None = None,
    assume: str | Iterable[str] = (),
    may_overwrite: str | Iterable[str] = (),
    grad: bool = False,
    findings: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    timeout_s: float | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    fail_on: str | Iterable[str] = (),
    jobs: int | None = None,
    verbose: bool = False,
) -> KernelReport:
    """Searches the inputs that the reference takes for those on which the kernel differs.

    Both are called with the arguments of `example_inputs`, and with others like them, in processes
    of their own. `kernel` may also be a KERNEL of the command line, such as "file:k.py::make". The
    keywords are as the command's flags. `findings` names a folder to keep findings in. Bad input
    raises OpcliffError.
    """
    with tempfile.TemporaryDirectory(prefix="opcliff-") as scratch:
        folder = Path(scratch)
        if isinstance(kernel, (str, os.PathLike)):
            if reference is not None:
                raise ModelError(f"{kernel} brings its own reference and inputs; give no others")
            named = os.fspath(kernel)
        else:
            from opcliff.capture import saved_kernel

            saved_kernel.save((kernel, reference, example_inputs), own_folders(), folder / "k.pt")
            named = f"file:{folder / 'k.pt'}::check_kernel"
        flags: list[tuple[str, object]] = [
            *_each("assume", assume),
            *_each("may-overwrite", may_overwrite),
            *_each("fail-on", fail_on),
            ("device", device),
            ("budget", budget_s),
            ("cases", cases),
            ("findings", folder / "findings" if findings is None else os.path.abspath(findings)),
            ("store", folder / "store.sqlite"),
            ("summary", folder / "summary.json"),
            ("seed", seed),
            ("timeout-s", timeout_s),
            ("jobs", jobs),
            ("rtol", rtol),
            ("atol", atol),
        ]
        arguments = ["kernel", named, *flag_words(flags), *["--grad"] * grad]
        call_engine(arguments, echo=verbose, path=own_folders())
        summary = json.loads((folder / "summary.json").read_text("utf-8"))
        found = [read_finding(Path(each), findings is not None) for each in summary["findings"]]
    # A folder that is gone is of no use to a reader.
    lines = [line for line in summary["text"].splitlines() if scratch not in line]
    return KernelReport(tuple(found), summary["ok"], summary["compared"], "\n".join(lines))


def assert_kernel(
    kernel: Function | str | os.PathLike[str],
    reference: Function | None = None,
    example_inputs: Sequence[Any] = (),
    **options: Any,
) -> KernelReport:
    """`check_kernel`, raising KernelError unless the report is `ok`."""
    __tracebackhide__ = True
    report = check_kernel(kernel, reference, example_inputs, **options)
    if not report.ok:
        raise KernelError(report)
    return report
