import types

import exported_cases as cases
import pytest
import torch
from drive import load, make_adapter, run_repro
from exported_cases import Plumbing, eager, refusal

from opcliff.backends.coreai import RUNTIME


class Total(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(3))

    def forward(self, x):
        return self.total.add_(x) * 2, self.total


def unusual_cases():
    torch.manual_seed(0)
    return cases.pack(
        (Plumbing(), Plumbing.inputs()),
        (cases.writes_its_input, [torch.randn(3)]),
        (Total(), [torch.randn(3)]),
        (torch.relu, [torch.randn(4, 3).t()]),
        (torch.view_as_real, [torch.randn(2, dtype=torch.complex64)]),
        (torch.neg, [torch.randn(3).bfloat16()]),
        (torch.neg, [torch.randn(3).double()]),
    )


@pytest.mark.parametrize("how", [lambda a, m, x: load(a, m, x).run(x), run_repro])
def test_inputs_state_and_outputs_keep_their_places(how):
    got, expected = how(make_adapter(RUNTIME), *unusual_cases()), eager(*unusual_cases())
    torch.testing.assert_close(got, expected, check_dtype=False, rtol=1e-5, atol=1e-6)
    changes = {(a.dtype, b.dtype) for a, b in zip(expected, got, strict=True) if a.dtype != b.dtype}
    assert changes == {(torch.int64, torch.int32), (torch.float64, torch.float32)}


def test_a_buffer_is_kept_between_calls_and_the_model_is_left_alone():
    model, x = Total(), torch.ones(3)
    loaded = load(make_adapter(RUNTIME), model, [x])
    assert [loaded.run([x])[1][0].item() for _ in range(2)] == [2, 3]
    assert model.total.tolist() == [1, 1, 1]


def test_one_conversion_runs_at_other_sizes():
    adapter = make_adapter(RUNTIME, dynamic_shapes="[[0]]")
    cases.assert_agrees(adapter, torch.relu, [torch.randn(2, 3)], [torch.randn(5, 3)])


@pytest.mark.parametrize(
    ("model", "x", "words"),
    [
        (torch.special.bessel_j0, torch.ones(3), "special_bessel_j0"),
        (torch.neg, torch.tensor([2**40]), "one does not fit"),
        (torch.log, torch.tensor([1e100], dtype=torch.float64), "a value does not fit"),
        (torch.log, torch.tensor([1e-100], dtype=torch.float64), "a value does not fit"),
    ],
)
def test_what_it_lacks_is_unsupported(model, x, words):
    unsupported, text = refusal(make_adapter(RUNTIME), model, [x])
    assert unsupported and words in text


@pytest.mark.parametrize(("planned", "on_device"), [("GPU", True), ("CPU", False)])
def test_what_macos_plans_for_the_cpu_is_not_on_the_gpu(monkeypatch, planned, on_device):
    """The interpreter and a made-up plan stand in for the runtime of macOS."""
    adapter = make_adapter(RUNTIME)
    from coreai_torch.debugging import compute_plan

    from opcliff.backends.coreai import execution

    async def from_program(program, options):
        plan = compute_plan.ComputePlan.__new__(compute_plan.ComputePlan)
        info = compute_plan._ComputeInfo({compute_plan.ComputeDevice(planned)})
        plan._coreai_id_to_compute_info_map = {1: info}
        return plan

    monkeypatch.setattr(compute_plan.ComputePlan, "from_program", from_program)
    monkeypatch.setattr(execution, "specialization", lambda device: None)
    adapter.target = types.SimpleNamespace(device="gpu")
    loaded = load(adapter, torch.relu, [torch.ones(2)])
    assert (loaded.placement, loaded.on_device) == ({planned: 1}, [on_device])
