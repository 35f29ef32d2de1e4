"""IREE: its FX importer, then its LLVM backend for this processor."""

from __future__ import annotations

import functools
import io
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from opcliff.backends.base import STRICT, Adapter, Device, Loaded, Option, Runtime, switch
from opcliff.backends.projects import on_github, owners
from opcliff.torchkit.errors import ProgramDiedError

if TYPE_CHECKING:
    import torch

#: Operators that PyTorch's default decompositions leave, and that IREE cannot lower.
_DECOMPOSED = (
    "_native_batch_norm_legit.default",
    "_native_batch_norm_legit.no_stats",
    "_native_batch_norm_legit_no_training.default",
    "squeeze.dims",
    "upsample_bilinear2d.vec",
)


@dataclass(frozen=True)
class Compiled:
    """A VM bytecode module, and the dtype of each output of the exported program."""

    module: bytes
    dtypes: list[torch.dtype]


class Iree(Adapter):
    lacks = re.compile(
        r"failed to legalize operation 'torch\.|unsupported datatype|Could not map (Torch )?dtype"
        # The importer's table of dtypes lacks the wider unsigned ones.
        r"|KeyError: torch\.uint\d+"
        # IREE's executables carry a small mathematical library, without these functions of float64.
        r"|undefined symbol: (a?(sin|cos|tan)h?|atan2|exp(2|m1)?"
        r"|log(2|10|1p)?|pow|cbrt|erfc?|fmod)\b"
    )
    decomposes = True
    keeps_state = False

    def setup(self) -> None:
        import iree.compiler.extras.fx_importer  # noqa: F401

    def warm_up(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> None:
        # Stop before the importer, whose MLIR context starts threads that a fork would lose.
        self._decompose(self.export(model, inputs))

    def probe(self) -> dict[str, str]:
        import torch

        return {"instructions": torch.backends.cpu.get_cpu_capability()}

    def convert(self, program: Any, inputs: Sequence[torch.Tensor]) -> Compiled:
        from iree.compiler.extras.fx_importer import FxImporter

        from opcliff.backends.common.blame import Blame
        from opcliff.backends.common.functional import output_nodes

        program = self._decompose(program)
        dtypes = [node.meta["val"].dtype for node in output_nodes(program)]
        # The importer looks for every buffer in the state dict.
        program.state_dict.update(program.constants)
        importer, bytecode = FxImporter(), io.BytesIO()
        with Blame(program).noting():
            importer.import_frozen_program(program)
            importer.module_op.write_bytecode(bytecode)
            return Compiled(_compile(bytecode.getvalue(), self._flags()), dtypes)

    def _decompose(self, program: Any) -> Any:
        import operator

        import torch

        from opcliff.backends.common.functional import functional

        also = operator.attrgetter(*_DECOMPOSED)(torch.ops.aten)
        return functional(program, self.flag("use_default_decompositions"), also)

    def _flags(self) -> list[str]:
        return [
            "--iree-hal-target-device=local",
            "--iree-hal-local-target-device-backends=llvm-cpu",
            "--iree-llvmcpu-target-cpu=host",
            "--iree-input-demote-f64-to-f32=false",
            f"--iree-opt-level={self.options['optimization']}",
        ]

    @functools.cached_property
    def config(self) -> Any:
        import iree.runtime as rt
        import torch

        threads = torch.get_num_threads()
        rt.flags.parse_flags(f"--task_topology_max_group_count={threads}")
        return rt.Config("local-task" if threads > 1 else "local-sync")

    def load(self, converted: Compiled) -> Loaded:
        import iree.runtime as rt

        from opcliff.backends.common.arrays import to_array

        config = self.config
        bytecode = rt.VmModule.copy_buffer(config.vm_instance, converted.module)
        module = rt.load_vm_module(bytecode, config)

        def run(inputs: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
            results = module.main(*[rt.asdevicearray(config.device, to_array(x)) for x in inputs])
            results = results if isinstance(results, tuple) else (results,)
            return [_to_torch(*pair) for pair in zip(results, converted.dtypes, strict=True)]

        return Loaded(run)

    def repro_values(self, symbolic: bool) -> Mapping[str, str]:
        operators = "".join(f"\n        torch.ops.aten.{name}," for name in _DECOMPOSED)
        table = (
            "torch.export.default_decompositions()\n"
            f"    table.update(torch._decomp.get_decompositions([{operators}\n    ]))"
        )
        return {
            "strict": repr(self.flag("strict")),
            "table": table if self.flag("use_default_decompositions") else "{}",
            "flags": "".join(f'\n        "{flag}",' for flag in self._flags()),
        }


def _compile(bytecode: bytes, flags: Sequence[str]) -> bytes:
    """Runs the compiler itself, because its Python wrapper hides how it ended."""
    from iree.compiler.tools.binaries import find_tool

    command = [
        find_tool("iree-compile"),
        "-",
        "--iree-input-type=torch",
        f"--iree-llvmcpu-embedded-linker-path={find_tool('iree-lld')}",
        "--mlir-disable-threading",
        "--mlir-print-op-on-diagnostic=false",
        *flags,
    ]
    process = subprocess.run(command, input=bytecode, capture_output=True, check=False)
    diagnostics = process.stderr.decode(errors="replace")
    if process.returncode < 0:
        print(diagnostics, file=sys.stderr, flush=True)
        raise ProgramDiedError(process.returncode)
    if process.returncode > 0:
        raise RuntimeError(f"iree-compile failed: {diagnostics}")
    return process.stdout


def _to_torch(result: Any, exported: torch.dtype) -> torch.Tensor:
    from opcliff.backends.common.arrays import to_tensor

    tensor = to_tensor(result.to_host().copy())
    # IREE's integers have a width and no sign; its bindings call them signed.
    unsigned = str(tensor.dtype).replace("torch.int", "torch.uint")
    return tensor.view(exported) if unsigned == str(exported) else tensor


_PROJECT = on_github("IREE", "iree-org/iree", "iree")

RUNTIME = Runtime(
    name="iree",
    title="IREE",
    adapter=Iree,
    variables=("IREE_*",),
    devices={"cpu": Device(precisions=("fp32", "fp16", "bf16"))},
    packages=("iree-base-compiler", "iree-base-runtime"),
    extra="iree",
    options={
        "optimization": Option("O2", ("O0", "O1", "O2", "O3"), "--iree-opt-level", level=True),
        "strict": STRICT,
        "use_default_decompositions": switch(True, "decompose in PyTorch, before IREE's importer"),
    },
    pack=64,
    projects=owners(_PROJECT, _PROJECT),
)
