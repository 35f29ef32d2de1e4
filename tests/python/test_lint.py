import json

import pytest
import torch
from torch import nn

from kit import ROOT, call, opcliff, planted, read_lines, tensor, write_suite
from models import Call

MASK = torch.arange(24) % 3 == 0


class Together(nn.Module):
    """Each part has its own inputs and outputs, and its name is its module's path."""

    def __init__(self, parts):
        super().__init__()
        self.parts = nn.ModuleDict({name: module for name, (module, *_) in parts.items()})

    def forward(self, inputs):
        return [part(*inputs[name]) for name, part in self.parts.items()]


def save(path, decompose=False, **parts):
    inputs = {name: [x.clone() for x in given] for name, (_, *given) in parts.items()}
    program = torch.export.export(Together(parts).eval(), (inputs,))
    torch.export.save(program.run_decompositions() if decompose else program, path)
    return path


def lint(folder, model, target, *flags):
    done = opcliff(folder, "lint", model, "--target", target, "--results", "hits.jsonl", *flags)
    print(done.stdout, done.stderr)
    hits = read_lines(folder / "hits.jsonl")
    assert done.returncode == (1 if hits else 0)
    return done, {(hit["rule"], hit["sites"][-1]["module"].removeprefix("parts.")) for hit in hits}


def verdict(folder, model, *flags, **env):
    arguments = ["--backends", planted("five"), "--budget", 0, "--results", "r.jsonl", *flags]
    opcliff(folder, "check", model, *arguments, env=env)
    return read_lines(folder / "r.jsonl")[0]["verdict"]


def summed(function, *shape, dtype=torch.float32):
    return Call(function), torch.rand(shape, dtype=dtype), torch.rand(shape, dtype=dtype)


def product(x, y):
    return (x * y).sum(-1)


@pytest.mark.parametrize("decompose", [False, True])
def test_faults_a_b_and_d_are_flagged_and_fixed_and_their_neighbours_are_not(tmp_path, decompose):
    model = save(
        tmp_path / "m.pt2",
        decompose,
        a=(nn.InstanceNorm3d(8), torch.randn(1, 8, 3, 4, 5)),
        a_image=(nn.InstanceNorm2d(8), torch.randn(1, 8, 4, 5)),
        a_running=(nn.BatchNorm3d(8), torch.randn(1, 8, 3, 4, 5)),
        b=summed(product, 98, 168, 4),
        b_add=summed(lambda x, y: (x + y).sum(2, keepdim=True), 98, 168, 16),
        b_hidden=summed(torch.linalg.vecdot, 98, 168, 4),
        b_smaller=summed(product, 96, 168, 4),
        b_three=summed(product, 196, 168, 3),
        b_long=summed(product, 128, 768),
        b_double=summed(product, 98, 168, 4, dtype=torch.float64),
        b_first=summed(lambda x, y: (x * y).sum(0), 98, 168, 4),
        b_alone=summed(lambda x, y: x.sum(-1), 98, 168, 4),
        d=(Call(torch.where), MASK.view(4, 6)),
        d_index=(Call(lambda x, mask: x[mask]), torch.arange(24), MASK),
        d_columns=(Call(torch.nonzero), MASK),
        d_floats=(Call(lambda x, mask: x[mask]), torch.rand(24), MASK),
        d_fixed=(Call(lambda x: x + 1), torch.arange(24)),
    )
    assert verdict(tmp_path, model) == "crash"
    done, hits = lint(tmp_path, model, "coreml_gpu_fp32,executorch_coreml_fp32", "--fix", "out.pt2")
    assert hits == {
        ("A", "a"),
        ("B", "b"),
        ("B", "b_add"),
        ("B", "b_hidden"),
        ("D", "d"),
        ("D", "d_index"),
    }
    assert all(word in done.stdout for word in ("reported", "inferred", "equals the old model"))
    assert "left as they were" not in done.stdout
    assert verdict(tmp_path, "out.pt2") == "pass"


def test_a_rule_is_for_its_targets_only_and_a_note_fails_nothing(tmp_path):
    model = save(tmp_path / "m.pt2", a=(nn.InstanceNorm3d(8), torch.randn(1, 8, 3, 4, 5)))
    done, hits = lint(tmp_path, model, "coreml_cpu_fp32,executorch_mps_fp32")
    assert not hits and "note  E:" in done.stdout
    done = opcliff(tmp_path, "lint", model, "--target", "coreml_gpu_f32")
    assert (done.returncode, 'did you mean "coreml_gpu_fp32"' in done.stderr) == (2, True)


def test_fault_c_is_flagged_at_the_sizes_that_a_dynamic_axis_allows(tmp_path):
    def hits(most):
        fold, x = nn.Sequential(nn.Fold((1, 2049), (1, 1025))), torch.ones(2, 1025, 1025)
        shapes = ({0: torch.export.Dim("batch", max=most)},)
        torch.export.save(
            torch.export.export(fold, (x,), dynamic_shapes=shapes), tmp_path / "c.pt2"
        )
        return lint(tmp_path, "c.pt2", "torch_mps_fp32")[1]

    assert (hits(4000), hits(4100)) == (set(), {("C", "0")})


@pytest.mark.long
def test_a_rule_of_ones_own_splits_a_fold_until_a_wrapped_index_cannot_reach_it(tmp_path):
    pattern = {
        "steps": [{"name": "y", "ops": ["col2im"], "args": ["x"]}],
        "conditions": [{"quantity": "numel", "of": "x", "min": 65537}],
    }
    rule = {
        "id": "c16",
        "title": "",
        "targets": ["*"],
        "patterns": [pattern],
        "fixes": ["split_fold"],
    }
    (tmp_path / "rules.json").write_text(json.dumps({"format": 1, "rules": [rule]}))
    model = save(
        tmp_path / "m.pt2",
        line=(nn.Fold((1, 599), (1, 300)), torch.randn(1, 300, 300)),
        image=(nn.Fold((80, 61), 3, dilation=2, padding=1, stride=2), torch.randn(2, 36, 39 * 30)),
    )
    assert verdict(tmp_path, model) == "wrong"
    _, hits = lint(tmp_path, model, "torch_cpu_fp32", "--rules", "rules.json", "--fix", "out.pt2")
    assert hits == {("c16", "line"), ("c16", "image")} and verdict(tmp_path, "out.pt2") == "pass"


@pytest.mark.long
def test_a_findings_folder_works_as_rules(tmp_path):
    arguments = (tensor(1, 2, 3, 3, 3), None, None, None, None, True, 0.1, 1e-5, False)
    suite = write_suite(tmp_path, [call("norm", "instance_norm", *arguments)])
    opcliff(tmp_path, "explain", suite, "--backend", planted("five"))
    model = save(
        tmp_path / "m.pt2",
        volume=(nn.InstanceNorm3d(8), torch.randn(1, 8, 3, 4, 5)),
        image=(nn.InstanceNorm2d(8), torch.randn(1, 8, 4, 5)),
    )
    _, hits = lint(tmp_path, model, planted("five"), "--rules", "findings", "--fix", "out.pt2")
    assert [module for _, module in hits] == ["volume"] and verdict(tmp_path, "out.pt2") == "pass"


def test_the_built_in_rules_have_no_slip_and_a_users_slips_are_all_named(tmp_path):
    rule = {"id": "r", "title": "", "targets": ["onnx_*"]}
    steps = [{"name": "y", "ops": ["rellu"]}]
    rules = [rule | {"patterns": [{"steps": steps}]}, rule | {"pattern": []}]
    (tmp_path / "mine.json").write_text(json.dumps({"format": 1, "rules": rules}))
    files = ["mine.json", *(ROOT / "python" / "opcliff" / "rules").iterdir()]
    flags = [f"--rules={file}" for file in files]
    done = opcliff(tmp_path, "lint", "unread.pt2", "--target", "onnx_cpu_fp32", *flags)
    assert done.returncode == 2 and "2 slips" in done.stderr and "warning" not in done.stderr
    assert 'did you mean "relu"' in done.stderr and 'did you mean "patterns"' in done.stderr
