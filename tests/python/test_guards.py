"""Guard bands and poison, in this process."""

import ctypes

import pytest
import torch

from opcliff.torchkit.guards import Guards


def beside(tensor, place):
    return ctypes.c_float.from_address(tensor.data_ptr() + 4 * place)


@pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x.t(), lambda x: x[1:, ::2], lambda x: x[0].expand(3, 6)]
)
def test_a_guarded_copy_is_the_same_tensor_to_a_kernel(view):
    x, guards = view(torch.randn(4, 6)), Guards()
    copy = guards.around("x", x)
    assert copy.equal(x)
    assert (copy.stride(), copy.storage_offset()) == (x.stride(), x.storage_offset())
    assert (copy.data_ptr() - x.data_ptr()) % 64 == 0
    assert guards.overrun() == []


@pytest.mark.parametrize("place", [-1, 1, 7, 4000])
def test_a_write_beside_or_between_the_elements_is_seen(place):
    guards = Guards()
    beside(guards.around("x", torch.ones(8)[::2]), place).value = 1
    assert guards.overrun() == ["x"]


def test_a_write_to_the_elements_is_not():
    guards = Guards()
    guards.around("x", torch.ones(8)[::2]).zero_()
    assert guards.overrun() == []


def test_poison_that_is_copied_from_one_band_to_another_is_seen():
    with Guards() as guards:
        x, y = torch.ones(5), torch.empty(5)
    beside(y, 5).value = beside(x, 5).value
    assert guards.overrun()


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.int32])
def test_new_memory_holds_nothing_that_could_pass_for_a_result(dtype):
    with Guards():
        made = [torch.empty(7, dtype=dtype), torch.zeros(2, 3, dtype=dtype).new_empty(4)]
    assert not any((each.abs() < 1000).any() for each in made)


def test_a_compiled_function_is_still_compiled():
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    with Guards():
        assert torch.compile(lambda x: x + 1, backend=backend)(torch.ones(2)).tolist() == [2, 2]
    assert len(graphs) == 1
