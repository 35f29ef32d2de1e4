"""Collects suites as pytest tests: one for each case on each backend."""

from __future__ import annotations

import fnmatch
import functools
import json
import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from opcliff.errors import OpcliffError
from opcliff.launcher import call_engine, flag_words
from opcliff.results import Result, read_results

#: Beyond this, naming the selected tests on a command line could pass the system's limit.
_MOST_NAMED = 500
#: An id that `--test-ids` takes as it is.
_PLAIN_ID = re.compile(r"[\w.:=+/-]+", re.ASCII)
#: The value of `opcliff_fail_on` that leaves the choice to the engine.
_DEFAULT = "default"


def pytest_addoption(parser: pytest.Parser) -> None:
    summary = "the backends that opcliff suites run on, separated by commas"
    parser.getgroup("opcliff").addoption("--opcliff-backends", metavar="LIST", help=summary)
    parser.addini("opcliff_backends", summary)
    parser.addini(
        "opcliff_suites",
        "globs for the names of opcliff suites",
        type="args",
        default=["*.opcliff.yaml", "*.opcliff.yml", "*.opcliff.json"],
    )
    parser.addini("opcliff_flags", "further flags for `opcliff run`", type="args", default=[])
    parser.addini("opcliff_fail_on", "the verdicts that fail a test", default=_DEFAULT)


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Evidence())


class _Evidence:
    """Fails a session in which every case of some backend was skipped, as `opcliff run` does."""

    def __init__(self) -> None:
        self._compared: dict[str, bool] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # From reports, as under pytest-xdist the tests run in other processes.
        backend = dict(report.user_properties).get("opcliff_backend")
        if report.when == "call" and isinstance(backend, str):
            self._compared[backend] = self._compared.get(backend, False) or not report.skipped

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.OK and not all(self._compared.values()):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for backend, compared in self._compared.items():
            if not compared:
                terminalreporter.write_line(f"opcliff: nothing was compared on {backend}", red=True)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> SuiteFile | None:
    patterns = parent.config.getini("opcliff_suites")
    named = parent.session.isinitpath(file_path) and file_path.suffix in (".yaml", ".yml", ".json")
    asked = named and parent.config.getoption("opcliff_backends")
    if asked or any(fnmatch.fnmatch(file_path.name, pattern) for pattern in patterns):
        return SuiteFile.from_parent(parent, path=file_path)
    return None


class SuiteFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        listed = self.config.getoption("opcliff_backends") or self.config.getini("opcliff_backends")
        backends = [name.strip() for name in re.findall(r"(?:[^,;\[]|\[[^\]]*\])+", listed)]
        if not backends:
            pytest.skip("no backend is named; use --opcliff-backends", allow_module_level=True)
        try:
            lines = call_engine(["list-tests", "--json", str(self.path)]).splitlines()
        except OpcliffError as error:
            raise self.CollectError(str(error)) from None
        for case in (json.loads(line) for line in lines if line.startswith('"')):
            shown = case if case.isprintable() else repr(case)[1:-1]
            for backend in backends:
                yield CaseItem.from_parent(
                    self, name=f"{shown}[{backend}]", case=case, backend=backend
                )

    @functools.cached_property
    def _runs(self) -> dict[str, dict[str, Result] | str]:
        return {}

    def result(self, case: str, backend: str) -> Result:
        """The selected cases run together, when the first is asked for, so that they are packed."""
        if backend not in self._runs:
            try:
                self._runs[backend] = self._run(backend)
            except OpcliffError as error:
                self._runs[backend] = str(error)
        run = self._runs[backend]
        if isinstance(run, str):
            pytest.fail(run, pytrace=False)
        return run[case]

    def _run(self, backend: str) -> dict[str, Result]:
        items = (item for item in self.session.items if isinstance(item, CaseItem))
        cases = [item.case for item in items if item.parent is self and item.backend == backend]
        if len(cases) > _MOST_NAMED or not all(map(_PLAIN_ID.fullmatch, cases)):
            cases = []
        with tempfile.TemporaryDirectory(prefix="opcliff-") as scratch:
            results = Path(scratch, "results.jsonl")
            flags: list[tuple[str, object]] = [
                ("backends", backend),
                ("results", results),
                ("store", Path(scratch, "store.sqlite")),
                ("fail-on", _fail_on(self.config)),
                *(("test-ids", case) for case in cases),
            ]
            more = self.config.getini("opcliff_flags")
            call_engine(["run", str(self.path), *flag_words(flags), *more])
            return _worst_of_each(read_results(results))


def _fail_on(config: pytest.Config) -> str | None:
    listed = ",".join(re.findall(r"\w+", config.getini("opcliff_fail_on")))
    return None if listed == _DEFAULT else listed or "none"


def _worst_of_each(results: list[Result]) -> dict[str, Result]:
    """The worst result for each id. An id may be used twice, or be part of a failing pack."""
    ranked = sorted(results, key=lambda result: result.details["severity"])
    return {
        case: result
        for result in ranked
        for case in (result.case, *result.details.get("members", ()))
    }


class CaseItem(pytest.Item):
    def __init__(self, *, case: str, backend: str, **more: Any) -> None:
        super().__init__(**more)
        self.case, self.backend = case, backend
        self.user_properties.append(("opcliff_backend", backend))

    def runtest(self) -> None:
        assert isinstance(self.parent, SuiteFile)
        result = self.parent.result(self.case, self.backend)
        outcome = result.details["test_outcome"]
        if outcome == "failed":
            words = [os.path.relpath(self.path), "--case", self.case, "--backend", self.backend]
            lines = [str(result), *result.details["backtrace"][:8], result.details["stderr"]]
            if rate := result.details.get("rate"):
                lines.insert(1, f"it failed in {rate[0]} of {rate[1]} runs")
            lines.append(f"next: opcliff explain {shlex.join(words)}")
            pytest.fail("\n".join(filter(None, lines)), pytrace=False)
        if outcome != "passed":
            pytest.skip(str(result))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
