"""Tensors in shared memory, as a worker writes and reads them."""

import mmap
import os
import sys
from types import SimpleNamespace

import psutil
import pytest
import torch

from opcliff.torchkit import shared
from opcliff.torchkit.tiling import Tiles


@pytest.fixture(params=["linux", "darwin"] if sys.platform == "linux" else ["darwin"])
def files(request, monkeypatch):
    """Each platform's kind of file, which Python's `mmap` may not be given."""
    python_mmap = mmap.mmap

    def anonymous_only(file, *arguments, **more):
        assert file == -1, "on macOS, this would flush the drive"
        return python_mmap(file, *arguments, **more)

    monkeypatch.setattr(mmap, "mmap", anonymous_only)
    monkeypatch.setattr(shared, "sys", SimpleNamespace(platform=request.param))
    opened = []
    yield opened
    for file in opened:
        os.close(file)


def test_tensors_come_back_equal_and_private(files):
    large = torch.randn(600, 600)
    tensors = [torch.arange(3), large, large.t(), torch.ones(0, 2), torch.tensor(1j).conj()]
    places = shared.write(tensors, files)
    for _ in range(2):
        for place, tensor in zip(places, tensors, strict=True):
            back = shared.read(place, files)
            assert shared.same_bits(back, tensor)
            back.zero_()


def test_a_periodic_tensor_repeats_its_block(files):
    period = mmap.PAGESIZE // 4
    block = torch.randn(period)
    assert Tiles(block, [3, period], period, 0, []).mapped().equal(block.expand(3, -1))


def test_a_mapping_goes_with_its_tensor(files):
    [place] = shared.write([torch.ones(1 << 20)], files)
    before = psutil.Process().memory_info().vms
    for _ in range(64):
        assert shared.read(place, files)[-1] == 1
    assert psutil.Process().memory_info().vms - before < 64 << 20
