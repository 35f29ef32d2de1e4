"""`opcliff.run`, which takes the arguments of opdiff's `run` and writes the same file."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from opcliff.errors import OpcliffError
from opcliff.launcher import call_engine, flag_words


def _plain(value: Any) -> str:
    """coremltools' and ExecuTorch's enums go by their names."""
    if isinstance(getattr(value, "name", None), str):
        return str(value.name)
    if type(value).__module__.startswith("torch.export"):
        return "dynamic"
    raise TypeError(f"an override cannot be a {type(value).__name__}")


def run(
    *,
    yaml_path: str | os.PathLike[str] | None,
    target_backends: Sequence[str],
    test_ids: Sequence[str] | None = None,
    skipped_tests: Sequence[Mapping[str, str]] | None = None,
    baseline_backend: str | None = None,
    adhoc_pairs: Sequence[Mapping[str, str]] | None = None,
    repeats: int = 1,
    num_sampled_inputs: int = 1,
    seed: int = 0,
    allow_all_zero_output: bool = True,
    backend_overrides: Mapping[str, Mapping[str, Any]] | None = None,
    mode: int = 1,
    output_path: str | os.PathLike[str] = "",
    output_mode: str = "w",
    timeout_s: float | None = None,
    do_clean: bool = True,
) -> None:
    """Runs a suite, and writes opdiff's JSONL to `output_path`, with a verdict for each backend.

    As in opdiff, a wrong result raises nothing. Bad input raises OpcliffError. `do_clean` has no
    effect, as only opcliff's own temporary files are ever removed.
    """
    if not output_path:
        raise OpcliffError("output_path is required")
    if output_mode not in ("w", "a"):
        raise OpcliffError(f"output_mode is 'w' or 'a', not {output_mode!r}")
    flags: list[tuple[str, object]] = [
        *(("backends", name) for name in target_backends),
        *(("test-ids", pattern) for pattern in test_ids or ()),
        *(("skips", f"{skip['id']}:{skip['backend']}") for skip in skipped_tests or ()),
        *(("pair", json.dumps(pair, default=os.fspath)) for pair in adhoc_pairs or ()),
        ("baseline", baseline_backend or None),
        ("repeats", repeats),
        ("num-sampled-inputs", num_sampled_inputs),
        ("seed", seed),
        ("backend-overrides-json", json.dumps(backend_overrides or {}, default=_plain)),
        ("mode", mode),
        ("out", os.fspath(output_path)),
        ("timeout-s", timeout_s),
        ("fail-on", "none"),
    ]
    command = ["run", *flag_words(flags)]
    command += ["--append"] * (output_mode == "a")
    command += ["--no-allow-all-zero-output"] * (not allow_all_zero_output)
    if yaml_path is not None:
        suite = os.fspath(yaml_path)
        command.append(f"./{suite}" if suite.startswith("-") else suite)
    call_engine(command, echo=True)
