"""The planted structural faults show on their own cases, and not on the ordinary patterns."""

from kit import PLANTED, planted, run


def test_each_fault_needs_its_variation(tmp_path):
    suite = PLANTED / "structural.yaml"
    done = run(tmp_path, suite, planted("optimiser"), "--jobs", "1", env={"PLANTED_ONLY": ""})
    faults = [case for case in done.verdicts if not case.endswith("_ordinary")]
    assert len(faults) == 30
    expected = dict.fromkeys(faults, "wrong") | {f"{name}_ordinary": "pass" for name in faults}
    assert done.verdicts == expected
