"""The engine's results and findings, as Python objects."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Result:
    """One case on one backend. It is true if it is `ok`."""

    case: str
    backend: str
    verdict: str
    stage: str
    message: str
    #: All that a line of `--results` holds.
    details: Mapping[str, Any] = field(repr=False)

    @property
    def ok(self) -> bool:
        """Whether the backend was compared in full, and agreed."""
        return bool(self.details["ok"])

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return f"{self.verdict} on {self.backend}" + (f": {self.message}" if self.message else "")


@dataclass(frozen=True)
class Site:
    """Where in a model an operator is. What is not known is empty, or 0."""

    op: str
    module: str
    file: str
    line: int

    def __str__(self) -> str:
        module = f" in {self.module}" if self.module else ""
        return f"{self.op}{module}" + (f", {self.file}:{self.line}" if self.file else "")


@dataclass(frozen=True)
class Finding:
    """One fault, reduced."""

    title: str
    backend: str
    verdict: str
    ops: tuple[str, ...]
    #: One for each of `ops`.
    sites: tuple[Site, ...]
    #: None unless `check` was given a folder to keep findings in.
    folder: Path | None
    report: str = field(repr=False)
    repro: str = field(repr=False)
    #: All that finding.json holds.
    details: Mapping[str, Any] = field(repr=False)

    def __str__(self) -> str:
        return "\n".join([self.title, *(f"    {site}" for site in self.sites)])


@dataclass(frozen=True)
class Report:
    """What `check` found. It is true if it is `ok`."""

    results: tuple[Result, ...]
    findings: tuple[Finding, ...]
    #: Whether every backend was compared, and none has a verdict of `fail_on`.
    ok: bool = field(repr=False)

    def __bool__(self) -> bool:
        return self.ok

    def __getitem__(self, backend: str) -> Result:
        return {result.backend: result for result in self.results}[backend]

    def __str__(self) -> str:
        return "\n".join(map(str, (*self.results, *self.findings)))


def read_results(path: Path) -> list[Result]:
    lines = map(json.loads, path.read_text("utf-8").split("\n")[:-1])
    return [
        Result(r["case"], r["backend"], r["verdict"], r["stage"], r["message"], r) for r in lines
    ]


def read_finding(folder: Path, kept: bool) -> Finding:
    details = json.loads((folder / "finding.json").read_text("utf-8"))
    return Finding(
        title=details["title"],
        backend=details["backend"],
        verdict=details["verdict"],
        ops=tuple(details["ops"]),
        sites=tuple(Site(s["op"], s["module"], s["file"], s["line"]) for s in details["sites"]),
        folder=folder if kept else None,
        report=(folder / "report.md").read_text("utf-8"),
        repro=(folder / "repro.py").read_text("utf-8"),
        details=details,
    )
