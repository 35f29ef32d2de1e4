"""The interface between a worker and a runtime, such as ONNX Runtime.

Each runtime is a package beside this file, whose `__init__.py` defines `RUNTIME`. That describes
its backends and names its `Adapter`. The engine reads every `RUNTIME` on every run, cached ones
too, so an `__init__.py` imports torch and its framework inside functions only.
"""

from __future__ import annotations

import contextlib
import inspect
import json
import re
import string
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from opcliff.backends.environments import Environment
from opcliff.backends.projects import Project

if TYPE_CHECKING:
    import torch

    from opcliff.torchkit.guards import Guards


@dataclass(frozen=True)
class Option:
    """A setting, given as `backend[name=value]`. Values are text."""

    default: str
    #: The values allowed. `explain` reruns a failing case with each. Empty for free text.
    choices: tuple[str, ...] = ()
    help: str = ""
    #: Whether this is the optimisation level. Its choices then go from least to most.
    level: bool = False
    #: Whether a value other than the default can choose another device. Cases are then converted
    #: one by one, not packed together into one graph.
    unpacks: bool = False
    #: Whether each other choice names a part of the runtime, and switches it off. `explain` then
    #: says which parts a fault needs.
    parts: bool = False
    #: Whether a value other than the default stops the runtime from taking float64 as float32,
    #: so that such results are held to float64's precision.
    keeps_float64: bool = False


@dataclass(frozen=True)
class Device:
    """Where a runtime can run a model: the "cuda" of `onnx_cuda_fp32`."""

    precisions: tuple[str, ...] = ("fp32", "fp16")
    #: Values of `sys.platform` on which the backend can do anything at all.
    platforms: tuple[str, ...] = ("linux", "darwin")
    #: Those of them on which it converts a model, and cannot run it.
    only_converts_on: tuple[str, ...] = ()
    #: Whether it depends on hardware beyond the processor, which `probe` must then describe.
    accelerator: bool = False
    #: Dtypes that the backend documents as coming back in others, such as int64 as int32.
    dtypes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: Whether the backend documents that a rank-0 result comes back with shape [1].
    scalars_as_vectors: bool = False
    #: Platforms on which a model's size decides where it runs, so that cases must not be packed.
    unpacked_on: tuple[str, ...] = ()
    #: Options whose choices reach different kernels. `check` and `hunt` try each, unless it is set.
    varied: tuple[str, ...] = ()
    #: Whether `hunt` tries the `varied` options. False if they seldom change the kernel of a single
    #: operator, as a hunt would then find each fault twice.
    hunts_variants: bool = True
    #: The pip distributions that it needs beside the runtime's; and the extra that has them all.
    packages: tuple[str, ...] = ()
    extra: str = ""
    #: In place of the runtime's own.
    projects: Mapping[str, Project | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Runtime:
    """A family of backends, named `<name>_<device>_<precision>`."""

    name: str
    title: str
    adapter: type[Adapter]
    devices: Mapping[str, Device]
    #: The pip distributions that it needs beside torch and NumPy. "a|b" means either.
    packages: tuple[str, ...] = ()
    #: The pip extra of opcliff that installs them.
    extra: str = ""
    options: Mapping[str, Option] = field(default_factory=dict)
    #: Patterns for the environment variables that steer it, beside those of PyTorch. They are
    #: recorded with each result, and are part of the cache's key.
    variables: tuple[str, ...] = ()
    #: The most cases that one graph may hold; 1 turns packing off.
    pack: int = 128
    #: False where results can change without a new version of any package.
    cacheable: bool = True
    #: Whether it reads inputs without copying them. A giant input, which is one block of memory
    #: mapped many times, then takes almost no memory.
    maps_inputs: bool = False
    #: The distributions that the precision int8 needs beside `packages`.
    quantiser_packages: tuple[str, ...] = ()
    #: The options that its documented flow for a quantised model fixes, whatever the user has set.
    quantised_options: Mapping[str, str] = field(default_factory=dict)
    #: The extension of the files that `Adapter.open` runs, such as ".onnx".
    artifact: str = ""
    #: Whose fault it is, for each of "conversion", "optimization" and "execution".
    projects: Mapping[str, Project | None] = field(default_factory=dict)
    #: What `opcliff install` makes for it. If that has a Python, the runtime's backends use it.
    environment: Environment | None = None


@dataclass(frozen=True)
class Target:
    """One backend, with a value for every option."""

    device: str
    precision: str
    options: Mapping[str, str]
    #: Whether the models that it gets have operators of quantisation.
    quantised: bool = False


@dataclass
class Loaded:
    """A model that is ready to run."""

    #: Takes and returns tensors, flat and in the program's order. The runtime gets each input as
    #: it is, whatever its strides. None where the model was converted, but this platform cannot
    #: execute it.
    run: Callable[[Sequence[torch.Tensor]], Sequence[torch.Tensor]] | None
    #: How many operators ran where, such as {"XnnpackBackend": 3, "portable": 1}.
    placement: Mapping[str, int] = field(default_factory=dict)
    #: For each output, whether the device or delegate asked for computed any part of it.
    #: None where the backend has nothing to fall back to.
    on_device: Sequence[bool] | None = None
    #: Given inputs, returns a call that runs the model once and waits for it, with transfers to
    #: the device already done. None where timing `run` is fair.
    stopwatch: Callable[[Sequence[torch.Tensor]], Callable[[], object]] | None = None
    #: The torch device of the tensors that `run` takes.
    device: str = "cpu"
    #: What holds the parameters that gradients reach, if that is a copy of the model given.
    module: torch.nn.Module | None = None
    #: What a backward pass runs inside.
    scope: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext
    #: For a quantised model: how many of its operators run in integer kernels, and of how many.
    #: Those that quantise or dequantise count in neither.
    integer_kernels: tuple[int, int] | None = None
    #: Makes what watches the memory around the tensors of one run.
    guards: Callable[[], Guards] | None = None


@dataclass(frozen=True)
class Port:
    """An input of a converted model's file. See src/backend/artifact.h."""

    name: str
    #: torch's name for it, such as "float32"; or "" if it is no such tensor.
    dtype: str
    #: A size of -1 may be anything. None if so may the rank.
    shape: Sequence[int] | None


@dataclass(frozen=True)
class Artifact:
    """A converted model's file, and what it says of itself. See src/backend/artifact.h."""

    #: Hands it to the runtime. `run` then takes the file's inputs and gives its outputs, in order.
    load: Callable[[], Loaded]
    inputs: Sequence[Port]
    outputs: Sequence[str]
    bounded: bool = False
    writes_first: bool = False
    precision: str = "float32"
    quantised: bool = False


class Adapter:
    """Takes a model through a backend's stages: export, convert, load, run.

    A model is a module whose `forward` takes plain tensors and numbers, and returns a tensor or a
    flat tuple.
    Temporary files go where `tempfile` puts them, which is a folder that the engine removes.
    """

    #: Whether a model that writes to an input does so here too. If not, the worker makes each
    #: such input an extra output of the model.
    writes_inputs: ClassVar[bool] = False
    #: Whether fp16 and bf16 backends take a float32 model and lower its precision themselves.
    #: Its inputs and weights are rounded to that precision beforehand all the same.
    takes_float32: bool = False
    #: Matches the messages with which the backend says that it lacks an operator, dtype or rank.
    lacks: ClassVar[re.Pattern[str] | None] = None
    #: Whether it starts from `torch.export`, whose guards then limit a symbolic model's sizes.
    exports: ClassVar[bool] = True
    #: If so: whether `run` takes a Python integer that the export has left symbolic.
    takes_integers: ClassVar[bool] = False
    #: Whether `run` gives torch's own tensors, so that their memory can be compared.
    has_torch_tensors: ClassVar[bool] = False
    #: If so: whether they can have gradients.
    trains: ClassVar[bool] = True
    #: Whether `convert` runs decompositions, which `torchkit.shortcuts` speeds up.
    decomposes: ClassVar[bool] = False
    #: Whether its optimiser is Python code that looks for patterns in an FX graph. A hunt then
    #: watches it do so.
    matches_fx: ClassVar[bool] = False
    #: Whether a loaded model keeps what a call writes to its buffers.
    keeps_state: ClassVar[bool] = True
    #: Whether results depend on the C++ compiler of the machine.
    compiles_cpp: ClassVar[bool] = False
    #: Whether it takes the cases of `opcliff kernel`, and no others.
    runs_kernels: ClassVar[bool] = False

    def __init__(self, target: Target) -> None:
        self.target = target
        self.options = target.options

    def setup(self) -> None:
        """Imports the framework, with its telemetry off. Touches no device, starts no thread."""

    def warm_up(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> None:
        """Converts a small model, so that the workers forked from this process start warm.

        It must touch no device and start no thread, as neither survives a fork.
        """
        self.convert(self.export(model, inputs), inputs)

    def probe(self) -> dict[str, str]:
        """Describes the hardware that results depend on, or raises UnavailableError."""
        return {}

    def export(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> Any:
        """Captures the model; by default as an ExportedProgram."""
        from opcliff.torchkit import symbolic_shapes

        per_input = json.loads(self.options.get("dynamic_shapes") or "[]")
        unbounded = [[int(axis) for axis in axes or ()] for axes in per_input]
        return symbolic_shapes.export(model, inputs, self.flag("strict"), unbounded)

    def quantise(
        self, program: torch.export.ExportedProgram, calls: Sequence[Sequence[torch.Tensor]]
    ) -> torch.nn.Module:
        """For the precision int8: the program as the backend's own flow quantises it.

        That is calibrated on `calls`, and has the operators of `quantized_decomposed`.
        """
        raise NotImplementedError

    def open(self, path: Path) -> Artifact:
        """Reads a file with the runtime's `artifact` extension. Raises if it is damaged."""
        raise NotImplementedError

    def convert(self, program: Any, inputs: Sequence[torch.Tensor]) -> Any:
        """Turns what `export` gave into the backend's own form."""
        return program

    def load(self, converted: Any) -> Loaded:
        """Hands what `convert` gave to the runtime."""
        raise NotImplementedError

    def own_code(self) -> Path | None:
        """The folder of the backend's source, if it is the user's. A hunt follows its branches."""
        return None

    def rewrites(self, converted: Any) -> Sequence[Collection[str]]:
        """For each output, names for what the runtime's optimiser does on the way to it.

        A hunt favours the cases that bring out new names. It must not raise.
        """
        return ()

    def unsupported(self, error: BaseException, text: str) -> bool:
        """Whether the backend declined the model. `text` has the error and all of its causes."""
        return isinstance(error, NotImplementedError) or bool(
            self.lacks and self.lacks.search(text)
        )

    def repro(self, symbolic: bool = False, users_module: bool = False) -> str:
        """Python source that defines `load_backend(model, inputs)`. That converts the model, and
        gives `run_backend(inputs)`, which gives a list of tensors. If those are not on the CPU, or
        the adapter does not export, it also defines `DEVICE`.

        It may use `torch` and `np`, imports whatever else it needs inside that function or just
        above it, and never imports opcliff. With `symbolic`, the model is to be converted with
        symbolic axes, and the script also defines all that templates/repro/symbolic.py.in does.
        `$fullgraph` is False for a user's own module, which may break its graph.
        """
        template = Path(inspect.getfile(type(self))).with_name(self.repro_template())
        values = {**self.repro_values(symbolic), "fullgraph": not users_module}
        source = fill_template(template, values, symbolic)
        if not (symbolic and self.exports):
            return source
        helper = Path(__file__).with_name("export_symbolic.py.in").read_text("utf-8")
        return f"{helper}\n\n{source}"

    def save(self, converted: Any, inputs: Sequence[torch.Tensor], folder: Path) -> str:
        """For a script that needs no torch: writes what `convert` gave, and the inputs, to files.

        Gives Python source that defines `run_backend(folder)`, which runs the one on the others and
        gives a list of arrays. It may use `np`. Empty if the runtime has no such form.
        """
        return ""

    def repro_template(self) -> str:
        """The name of the template for `repro`, which lies beside the adapter's module."""
        return "repro.py.in"

    def repro_values(self, symbolic: bool) -> Mapping[str, str]:
        """Python source for each `$name` of the template, other than `$torch_export`."""
        return {}

    def flag(self, option: str) -> bool:
        """Whether a true-or-false option is true. False if the runtime has no such option."""
        return self.options.get(option) == "true"


def fill_template(path: Path, values: Mapping[str, object], symbolic: bool) -> str:
    """The file's text, with a value for each `$name`.

    A template calls `$torch_export` in place of `torch.export.export`. In a symbolic script that is
    the function in export_symbolic.py.in, which takes the same arguments.
    """
    export = "export_symbolic" if symbolic else "torch.export.export"
    return string.Template(path.read_text("utf-8")).substitute(values, torch_export=export)


def switch(default: bool, help: str) -> Option:
    """An option that is true or false."""
    return Option("true" if default else "false", ("true", "false"), help)


#: The option "strict", for a runtime that starts from `torch.export`.
STRICT = switch(False, "export through TorchDynamo")
#: The option "dynamic_shapes", for a runtime that does not override `Adapter.export`.
DYNAMIC_SHAPES = Option(
    "", help="JSON: for each input, the axes to leave symbolic, as in [[0], null]"
)
