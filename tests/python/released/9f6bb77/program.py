"""Uses every name of the Python API, as this release's manual shows it."""

import json
from pathlib import Path

import torch
from model import make

import opcliff

PLANTED = "file:backend.py::compile"
module, inputs = make()

report = opcliff.check(module, inputs, backends=["torch_cpu_fp32", PLANTED], findings="kept")
assert isinstance(report, opcliff.Report) and not report.ok and not report
assert [result.verdict for result in report.results] == ["pass", "wrong"]
result = report[PLANTED]
assert isinstance(result, opcliff.Result) and result.backend == PLANTED
assert result.case and result.stage == "compare" and result.message
assert result.details["verdict"] == "wrong"

(finding,) = report.findings
assert isinstance(finding, opcliff.Finding) and "cos" in finding.title
assert (finding.backend, finding.verdict) == (PLANTED, "wrong") and len(finding.ops) == 1
assert finding.report and "import torch" in finding.repro and finding.details
assert Path(finding.folder, "repro.py").exists()
(site,) = finding.sites
assert isinstance(site, opcliff.Site) and "cos" in site.op and site.module is not None
assert (Path(site.file).name, site.line) == ("model.py", 6)

opcliff.assert_parity(module, {"x": torch.ones(3)}, backends=PLANTED, timeout_s=60, verbose=False)
try:
    opcliff.assert_parity(module, inputs, backends=PLANTED, explain=False, rtol=1e-3, atol=1e-3)
except opcliff.ParityError as error:
    assert isinstance(error, AssertionError) and error.report[PLANTED].verdict == "wrong"
else:
    raise SystemExit("no ParityError")

try:
    opcliff.check(module, inputs, backends="no_such_backend", budget_s=1)
except (opcliff.OpcliffError, opcliff.ModelError) as error:
    assert "no_such_backend" in str(error)
else:
    raise SystemExit("no OpcliffError")

opcliff.run(yaml_path="suite.yaml", target_backends=["torch_cpu_fp32"], output_path="out.jsonl")
assert all(json.loads(line) for line in Path("out.jsonl").read_text().splitlines())
print("done")
