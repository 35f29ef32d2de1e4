"""What torch.export makes of a model, run by eager PyTorch.

Most backends start from this graph, so a fault here is not theirs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from opcliff.backends.base import STRICT, Adapter, Device, Loaded, Runtime, switch
from opcliff.backends.projects import PYTORCH, owners

if TYPE_CHECKING:
    import torch


class Exported(Adapter):
    writes_inputs = True
    takes_integers = True
    has_torch_tensors = True

    def convert(self, program: Any, inputs: Sequence[torch.Tensor]) -> Any:
        return program.run_decompositions() if self.flag("decompose") else program

    def load(self, converted: Any) -> Loaded:
        from opcliff.backends.common.arrays import flatten

        module = converted.module()
        return Loaded(lambda inputs: flatten(module(*inputs)))

    def repro_values(self, symbolic: bool) -> Mapping[str, str]:
        decompose = ".run_decompositions()" if self.flag("decompose") else ""
        return {"strict": repr(self.flag("strict")), "decompose": decompose}


RUNTIME = Runtime(
    name="export",
    title="torch.export",
    adapter=Exported,
    devices={"cpu": Device(precisions=("fp32", "fp16", "bf16"))},
    options={"decompose": switch(False, "lower to Core ATen operators first"), "strict": STRICT},
    maps_inputs=True,
    projects=owners(PYTORCH, PYTORCH),
)
