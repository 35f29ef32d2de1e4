"""The built-in suite holds the programs that were reported."""

import pytest
import torch
import yaml

from direct import make_input, make_model
from kit import ROOT

SUITE = yaml.safe_load((ROOT / "python/opcliff/suites/five-faults.yaml").read_text())


@pytest.mark.parametrize(
    "test", [each for each in SUITE["tests"] if each["id"].startswith("d_")], ids=lambda t: t["id"]
)
def test_fault_d_ends_in_a_squeeze_to_an_int64_vector_and_its_neighbours_do_not(test):
    [x] = map(make_input, test["inputs"].values())
    assert (x.dtype, x.shape) == (torch.float32, (2, 4))
    program = torch.export.export(make_model(test), (x,), strict=True).run_decompositions()
    for node in program.graph.output_node().args[0]:
        value, squeezed = node.meta["val"], node.target is torch.ops.aten.squeeze.dims
        assert isinstance(value.shape[0], torch.SymInt)
        crashes = squeezed and (value.dtype, value.ndim) == (torch.int64, 1)
        assert crashes != test["id"].endswith("_ok")
