"""Each known fault gets the verdict that the installed backend earns in a direct run."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from kit import ROOT, run

HERE = Path(__file__).parent
SUITES = {
    "known": HERE / "real-faults.yaml",
    "found": ROOT / "python/opcliff/suites/found-faults.yaml",
}
RUNTIMES = ["onnx", "executorch", "openvino"]
DIRECT = {"pass": "right", "imprecise": "right", "fallback": "right", "wrong": "wrong"}
DIRECT |= {"crash": "crash", "error": "raised", "unsupported": "raised"}


@pytest.mark.skipif(sys.platform != "linux", reason="the direct run forks")
@pytest.mark.parametrize(
    ("faults", "runtime"),
    # One of Inductor's found faults corrupts the heap, which need not show in every run.
    [("known", each) for each in ("inductor", *RUNTIMES)]
    + [pytest.param("found", each, marks=pytest.mark.long) for each in RUNTIMES],
)
def test_verdicts_match_a_direct_run(tmp_path, faults, runtime):
    suite = SUITES[faults]
    with subprocess.Popen(
        [sys.executable, HERE / "direct.py", suite, runtime],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
    ) as direct:
        done = run(tmp_path, suite, f"{runtime}_cpu_fp32", "--test-ids", f"{runtime}_*")
        truth = json.loads(direct.communicate()[0].splitlines()[-1])
    print(done.stdout, truth)
    found = {case: DIRECT[verdict] for case, verdict in done.verdicts.items()}
    for case in (case for case in truth if truth[case] == "borderline"):
        assert found[case] in ("right", "wrong")
        found[case] = "borderline"
    assert found == truth
