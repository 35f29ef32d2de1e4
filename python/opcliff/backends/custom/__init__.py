"""A backend that is one function of the user's, from an ExportedProgram to a callable."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import re
import string
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from opcliff.backends.base import Adapter, Device, Loaded, Option, Runtime
from opcliff.backends.custom.literals import Keyword, read_keywords
from opcliff.torchkit.errors import UnavailableError
from opcliff.torchkit.symbols import SymbolError, load_symbol, split_file_reference

if TYPE_CHECKING:
    import torch

#: The names of a keyword that is taken to be the optimisation level.
_LEVEL = re.compile(r"(opt|optimi[sz]e|optimi[sz]ation)(_?level)?|level")


class Custom(Adapter):
    """Calls the user's function. `custom_runtime` makes a subclass that says which one."""

    writes_inputs = True
    takes_integers = True
    has_torch_tensors = True
    matches_fx = True

    #: One of `file` and `module` holds `symbol`.
    file: ClassVar[Path | None]
    module: ClassVar[str]
    symbol: ClassVar[str]
    #: For each option, the value that each of its texts stands for.
    values: ClassVar[Mapping[str, Mapping[str, object]]]

    def warm_up(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> None:
        from opcliff.torchkit import fork_safety

        fork_safety.forbid_progress_thread()
        with fork_safety.cuda_hidden():
            self.export(model, inputs).module()

    def probe(self) -> dict[str, str]:
        self._function()
        return {}

    def export(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> Any:
        from opcliff.torchkit import symbolic_shapes

        # `Adapter.export` would read the option "strict", which here is the user's own keyword.
        return symbolic_shapes.export(model, inputs)

    def convert(self, program: Any, inputs: Sequence[torch.Tensor]) -> Callable[..., Any]:
        compiled: Callable[..., Any] = self._function()(program, **self._keywords())
        if not callable(compiled):
            raise TypeError(f"{self.symbol} must return a callable, not {type(compiled).__name__}")
        return compiled

    def load(self, converted: Callable[..., Any]) -> Loaded:
        return Loaded(
            lambda inputs: _outputs(converted(*inputs)),
            stopwatch=lambda inputs: lambda: _outputs(converted(*inputs)),
        )

    def own_code(self) -> Path | None:
        self._function()
        file = self.file or getattr(sys.modules[self.module.partition(".")[0]], "__file__", None)
        return Path(file).parent if file else None

    def repro_values(self, symbolic: bool) -> Mapping[str, str]:
        loader = _REPRO_MODULE if self.file is None else _REPRO_FILE
        source = self.module if self.file is None else str(self.file)
        return {
            "load": string.Template(loader).substitute(source=repr(source)),
            "symbol": self.symbol,
            "keywords": "".join(f", {name}={value!r}" for name, value in self._keywords().items()),
        }

    def _function(self) -> Any:
        place = f"{self.module}:" if self.file is None else f"file:{self.file}::"
        try:
            function = load_symbol(place + self.symbol)
        except SymbolError as error:
            raise UnavailableError(str(error)) from error
        if not callable(function):
            kind = type(function).__name__
            raise UnavailableError(f"{place}{self.symbol} must be a function, not {kind}")
        return function

    def _keywords(self) -> dict[str, object]:
        return {name: values[self.options[name]] for name, values in self.values.items()}


_REPRO_MODULE = "    backend = importlib.import_module($source)"
_REPRO_FILE = """\
    path = $source
    sys.path.insert(0, os.path.dirname(path))
    spec = importlib.util.spec_from_file_location("custom_backend", path)
    backend = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(backend)"""


def _outputs(result: Any) -> list[torch.Tensor]:
    """The outputs, on the CPU."""
    import torch

    outputs = list(result) if isinstance(result, Sequence) else [result]
    for index, output in enumerate(outputs):
        if not isinstance(output, torch.Tensor):
            raise TypeError(
                "a custom backend's callable must return a tensor or a sequence of tensors; "
                f"output {index} is of type {type(output).__name__}"
            )
    return [output.cpu() for output in outputs]


def custom_runtime(reference: str) -> Runtime:
    """The runtime for "file:PATH::name" or "module:name". None of the user's code runs here."""
    file, module = None, ""
    if reference.startswith("file:"):
        try:
            file, symbol = split_file_reference(reference)
        except SymbolError as error:
            raise UnavailableError(str(error)) from error
    else:
        module, _, symbol = reference.partition(":")
    if not all(part.isidentifier() for part in symbol.split(".")):
        raise UnavailableError(f'"{reference}" must have the form file:PATH::NAME or MODULE:NAME')
    source = file or _find_source(module)
    keywords = read_keywords(source, symbol) if source else {}
    values = {name: _by_text(name, keyword) for name, keyword in keywords.items()}
    level = next((name for name in keywords if _LEVEL.fullmatch(name)), None)
    members = {"file": file, "module": module, "symbol": symbol, "values": values}
    return Runtime(
        name=reference,
        title=reference,
        adapter=type("Custom", (Custom,), members),
        devices={"cpu": Device(precisions=("fp32",))},
        options={
            name: Option(_text(keyword.default), tuple(values[name]), level=name == level)
            for name, keyword in keywords.items()
        },
        pack=64,
        cacheable=False,
        maps_inputs=True,
    )


def _text(value: object) -> str:
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _by_text(name: str, keyword: Keyword) -> dict[str, object]:
    values: dict[str, object] = {}
    for value in (*keyword.values, keyword.default):
        other = values.setdefault(_text(value), value)
        if other != value:
            raise UnavailableError(
                f'option "{name}" has the values {other!r} and {value!r}, '
                "which cannot be told apart as text; rename one"
            )
    return values


def _find_source(module: str) -> Path | None:
    """A module's file, or None if it is not Python source. Its packages are not imported."""
    first, *rest = module.split(".")
    spec = importlib.util.find_spec(first) if first else None
    for name in rest:
        folders = list(spec.submodule_search_locations or ()) if spec else []
        spec = importlib.machinery.PathFinder.find_spec(name, folders)
    if spec is None:
        raise UnavailableError(
            f'no module named "{module}" is installed; to name a file, write file:PATH::NAME'
        )
    return Path(spec.origin) if spec.origin and spec.origin.endswith(".py") else None
