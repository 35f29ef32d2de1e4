"""The faults that hunts have found: each has a case, a lint rule and a row in the manual."""

import json
import re

import pytest
import torch
import yaml

from direct import make_input, make_model
from kit import ROOT, opcliff, read_lines
from models import Call

PACKAGE = ROOT / "python" / "opcliff"
CASES = yaml.safe_load((PACKAGE / "suites" / "found-faults.yaml").read_text())["tests"]
RULES = json.loads((PACKAGE / "rules" / "found-faults.json").read_text())["rules"]
TARGETS = sorted(
    {rule["targets"][0].replace("ml_", "ml_cpu_").replace("*", "fp32") for rule in RULES}
)


class AllCases(torch.nn.Module):
    def __init__(self, cases):
        super().__init__()
        self.parts = torch.nn.ModuleList(map(make_model, cases))
        self.counts = [len(case.get("inputs", ())) for case in cases]

    def forward(self, *inputs):
        rest = iter(inputs)
        return [
            part(*[next(rest) for _ in range(n)])
            for part, n in zip(self.parts, self.counts, strict=True)
        ]


def lint(folder, model, inputs, targets=TARGETS):
    torch.export.save(torch.export.export(model, tuple(inputs)), folder / "model.pt2")
    done = opcliff(folder, "lint", "model.pt2", "--target", ",".join(targets), "--results", "hits")
    assert done.returncode in (0, 1), done.stderr
    return done, read_lines(folder / "hits")


def test_the_suite_the_rules_and_the_page_list_the_same_faults():
    page = re.findall(r"^\| `(\w+)`", (ROOT / "docs" / "found-faults.md").read_text(), re.M)
    assert [case["id"] for case in CASES] == [rule["id"] for rule in RULES] == page


@pytest.mark.filterwarnings("ignore")
def test_each_rule_matches_its_own_case(tmp_path):
    def is_small(case):
        return all(
            torch.Size(x["shape"]).numel() < 1 << 25 for x in case.get("inputs", {}).values()
        )

    cases = list(filter(is_small, CASES))
    inputs = [make_input(spec) for case in cases for spec in case.get("inputs", {}).values()]
    _, hits = lint(tmp_path, AllCases(cases), inputs)
    matched = {(hit["rule"], hit["sites"][-1]["module"]) for hit in hits}
    assert [c["id"] for i, c in enumerate(cases) if (c["id"], f"parts.{i}") not in matched] == []


def test_example_inputs_decide_a_fault_that_needs_special_values(tmp_path):
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.ReLU(), torch.nn.MaxPool2d(2))
    x = torch.ones(1, 3, 8, 8)
    floats = [target for target in TARGETS if not target.endswith("int8")]
    done, hits = lint(tmp_path, model, [x], floats)
    assert (done.returncode, hits) == (0, []) and "would need values" in done.stdout
    x[0, 0, 0, 0] = torch.nan
    done, hits = lint(tmp_path, model, [x], floats)
    assert done.returncode == 1 and "wrong  onnx_max_pool_nan" in done.stdout
    done, hits = lint(tmp_path, model.to("meta"), [x.to("meta")], floats)
    assert done.returncode == 0 and "caution  onnx_max_pool_nan" in done.stdout
    assert all(hit["caution"] for hit in hits)


def test_a_rule_is_about_what_a_call_means(tmp_path):
    calls = {
        "default": lambda x: x.var(),
        "none": lambda x: torch.var(x, dim=-1, correction=None),
        "given": lambda x: torch.var(x, dim=-1, correction=1),
        "usual_beta": lambda x: torch.nn.functional.softplus(x, 1.0),
    }

    class Each(torch.nn.ModuleDict):
        def forward(self, x):
            return [part(x) for part in self.values()]

    _, hits = lint(tmp_path, Each({k: Call(v) for k, v in calls.items()}), [torch.ones(4, 4)])
    assert {hit["sites"][-1]["module"] for hit in hits} == {"default", "none"}
