"""The code around torch's MPS device, against a stand-in. Messages are those of torch 2.13."""

import warnings

import pytest
import torch
from drive import make_adapter
from metal_stand_in import cannot_allocate, stand_in_metal

from opcliff.backends.eager import RUNTIME
from opcliff.torchkit import devices
from opcliff.torchkit.errors import LimitError, UnavailableError
from opcliff.worker import errors


def kind_of(error, device="mps"):
    return errors.describe(error, make_adapter(RUNTIME, device))["kind"]


def test_a_device_that_computes_is_described(monkeypatch):
    stand_in_metal(monkeypatch)
    assert make_adapter(RUNTIME, "mps").probe()["gpu"] == "stand-in"


@pytest.mark.parametrize(
    ("move", "reason"), [(cannot_allocate, "out of memory"), (torch.zeros_like, r"to \[0\.0, 0")]
)
def test_a_device_that_is_only_listed_is_unavailable(move, reason, monkeypatch):
    stand_in_metal(monkeypatch, move)
    with pytest.raises(UnavailableError, match=reason):
        make_adapter(RUNTIME, "mps").probe()


@pytest.mark.parametrize(
    "warning",
    [
        "not currently supported on the MPS backend and will fall back to run on the CPU.",
        "MPS: no native kernel.\nFalling back on CPU.",
        "linalg_qr: limited to min(m,n) <= 512, falling back to CPU.",
    ],
)
def test_a_move_to_the_cpu_is_unsupported(warning):
    with pytest.raises(UserWarning) as caught, make_adapter(RUNTIME, "mps")._scope():
        warnings.warn(warning, stacklevel=1)
    assert kind_of(caught.value) == "unsupported"


def test_a_move_to_another_metal_kernel_is_allowed():
    with pytest.warns(UserWarning, match="metal"), make_adapter(RUNTIME, "mps")._scope():
        warnings.warn("Dispatching to metal implementation instead.", stacklevel=1)


@pytest.mark.parametrize(
    "message",
    [
        "MPSGraph does not support tensor dims larger than INT_MAX",
        "linalg.lu_factor(): MPS only supports floats.",
        "linalg_qr: MPS currently supports float32 only",
        "the MPS framework doesn't support float64",
        "Not implemented for long on MPS",
        "Long batch norm is not supported with MPS",
        "Output channels > 65536 not supported at the MPS device.",
        "zeta_mps not implemented for non-floating types",
        "frac_out_mps is only implemented for floating types",
    ],
)
def test_a_decline_is_unsupported_on_mps_only(message):
    assert kind_of(RuntimeError(message)) == "unsupported"
    assert kind_of(RuntimeError(message), "cpu") == "error"


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("Placeholder storage has not been allocated on MPS device!", "error"),
        ('INTERNAL ASSERT FAILED at "mps/MPSFallback.mm":98', "error"),
    ],
)
def test_other_failures_are_not_declines(message, kind):
    assert kind_of(RuntimeError(message)) == kind


def test_a_case_must_fit_in_what_metal_recommends(monkeypatch):
    held = [6 << 30]
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: 16 << 30)
    monkeypatch.setattr(torch.mps, "driver_allocated_memory", lambda: held[-1])
    monkeypatch.setattr(torch.mps, "empty_cache", lambda: held.append(1 << 30))
    devices.require_memory("mps", 15 << 30)
    with pytest.raises(LimitError, match=r"16\.0 GiB on the device, and 15\.0 GiB is free"):
        devices.require_memory("mps", 16 << 30)
