"""Loads a user's kernel with its reference, and makes a module of either."""

from __future__ import annotations

import contextlib
import copy
import functools
import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from opcliff.errors import ModelError
from opcliff.torchkit.interpreter import interpret_triton
from opcliff.torchkit.symbols import SymbolError, import_file, load_symbol, split_file_reference
from opcliff.torchkit.tuning import choose_configuration

Function = Callable[..., Any]
_KERNEL_BENCH = ("Model", "ModelNew", "get_inputs", "get_init_inputs")


@dataclass(frozen=True)
class Pair:
    kernel: Function
    reference: Function
    #: Gives the example's arguments. KernelBench's take gigabytes, and most workers need none.
    example: Callable[[], Sequence[Any]]
    #: Lines for `--assume`.
    assumptions: Sequence[str] = ()

    @functools.cached_property
    def first_state(self) -> dict[str, torch.Tensor]:
        """The kernel's weights that a case may change."""
        return {
            name: each.detach().clone()
            for name, each in weights_of(self.kernel).items()
            if name in self.uniform_weights or not isinstance(each, torch.nn.Parameter)
        }

    @functools.cached_property
    def uniform_weights(self) -> list[str]:
        """The shared ones with one value throughout, which hide a kernel that ignores them."""
        own, other = weights_of(self.reference), weights_of(self.kernel)
        uniform = [
            name
            for name in self.shared_weights
            if own[name].is_floating_point()
            and own[name].numel() > 1
            and torch.cat([each[name].detach().flatten().cpu() for each in (own, other)])
            .diff()
            .eq(0)
            .all()
        ]
        return uniform if uniform and self.own_reference() is not self.reference else []

    def own_reference(self) -> Function:
        """A copy whose weights may be changed, or the reference itself if it has none to copy."""
        if weights_of(self.reference):
            # Locks and extensions raise the first, and weights that were computed the second.
            with contextlib.suppress(TypeError, RuntimeError):
                return copy.deepcopy(self.reference)
        return self.reference

    @functools.cached_property
    def shared_weights(self) -> list[str]:
        """The parameters and buffers that both have, under one name and with one shape."""
        own, other = weights_of(self.reference), weights_of(self.kernel)
        return [name for name in own if name in other and own[name].shape == other[name].shape]


def weights_of(function: Function) -> dict[str, torch.Tensor]:
    if not isinstance(function, torch.nn.Module):
        return {}
    return dict([*function.named_parameters(), *function.named_buffers()])


def _seeded(function: Function, *args: Any) -> Any:
    """Every process must get the same weights. templates/repro/kernel_*.py.in seed alike."""
    torch.manual_seed(0)
    with torch.enable_grad():
        return function(*args)


def _from_kernel_bench(file: str) -> Pair:
    module = import_file(file)
    if missing := [name for name in _KERNEL_BENCH if not hasattr(module, name)]:
        raise ModelError(
            f"{file} is not in KernelBench's form, as it lacks {', '.join(missing)}; for a "
            f"function that returns (kernel, reference, example_inputs), write file:{file}::NAME"
        )
    settings = _seeded(module.get_init_inputs)
    kernel, reference = (_seeded(each, *settings) for each in (module.ModelNew, module.Model))
    return Pair(kernel, reference, functools.partial(_seeded, module.get_inputs))


def _from_result(name: str, made: Any) -> Pair:
    if not isinstance(made, (tuple, list)) or len(made) not in (3, 4):
        raise ModelError(
            f"{name} must return (kernel, reference, example_inputs), not {made!r:.60}"
        )
    kernel, reference, example, lines = (*made, ())[:4]
    if not callable(kernel) or not callable(reference):
        raise ModelError(f"{name} must return two callables first: the kernel and its reference")
    example = (example,) if isinstance(example, torch.Tensor) else example
    if not isinstance(example, (tuple, list)):
        raise ModelError(f"the example inputs must be a tuple, not a {type(example).__name__}")
    lines = [lines] if isinstance(lines, str) else lines
    if not isinstance(lines, (tuple, list)) or not all(isinstance(each, str) for each in lines):
        raise ModelError(f"a fourth result of {name} must list assumptions, each as a string")
    return Pair(kernel, reference, lambda: example, lines)


@functools.cache
def load_pair(path: str) -> Pair:
    """From "file:PATH::FUNCTION"; a KernelBench file's "::ModelNew"; or what the API has saved."""
    if not torch.cuda.is_available():
        interpret_triton()
    try:
        file, name = split_file_reference(path)
        if file.suffix == ".pt":
            folders, pickled = pickle.loads(file.read_bytes())
            sys.path += [each for each in folders if each not in sys.path]
            return _from_result(name, _seeded(pickle.loads, pickled))
        if name == "ModelNew":
            return _seeded(_from_kernel_bench, str(file))  # type: ignore[no-any-return]
        return _from_result(name, _seeded(_seeded(load_symbol, path)))
    except SymbolError as error:
        raise ModelError(str(error)) from error
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"loading {path} raised {type(error).__name__}: {error}") from error


class Side(torch.nn.Module):
    """One of a pair, as a step calls it. Its results are flat.

    `settings` are the keywords of the step's kernel; see src/graph/kernel_step.h. Only the weights
    that both sides have are this module's own, and so are compared.
    """

    def __init__(self, function: Function, pair: Pair, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.settings = settings
        self._held = function, pair
        self._adopt_weights()

    def _adopt_weights(self) -> None:
        function, pair = self._held
        weights = weights_of(function)
        for name in () if self.settings.get("opaque") else pair.shared_weights:
            owner: torch.nn.Module = self
            *path, last = name.split(".")
            for part in path:
                owner = owner._modules.setdefault(part, torch.nn.Module())  # type: ignore[assignment]
            is_parameter = isinstance(weights[name], torch.nn.Parameter)
            held: dict[str, Any] = owner._parameters if is_parameter else owner._buffers
            held[last] = weights[name]

    def _apply(self, fn: Function, recurse: bool = True) -> Side:
        if isinstance(self._held[0], torch.nn.Module):
            self._held[0]._apply(fn)
            self._adopt_weights()
        return self

    def forward(self, *given: Any) -> Any:
        function, pair = self._held
        args = list(given)
        for place in self.settings.get("objects", ()):
            args[place] = pair.example()[place]
        results = flat_results(function(*args))
        # The function may have put other tensors in its buffers' places.
        self._adopt_weights()
        return results[0] if len(results) == 1 else tuple(results)


def flat_results(result: Any) -> list[Any]:
    ordered = [result[key] for key in sorted(result)] if isinstance(result, Mapping) else result
    return [
        torch.from_numpy(np.array(each)) if isinstance(each, (np.ndarray, np.generic)) else each
        for each in tree_leaves(ordered)
        if each is not None
    ]


@torch.no_grad()
def _vary_weights(function: Function, settings: Mapping[str, Any]) -> None:
    """templates/repro/vary_weights.py.in does the same."""
    generator = torch.Generator().manual_seed(0)
    for name in settings.get("varied", ()):
        weight = weights_of(function)[name]
        weight += torch.rand(weight.shape, generator=generator, dtype=torch.float32).to(weight)


def kernel_side(path: str, settings: Mapping[str, Any]) -> Side:
    """A process has one kernel, as one that holds a compiled extension cannot be copied."""
    pair = load_pair(path)
    with torch.no_grad():
        for name, first in pair.first_state.items():
            weights_of(pair.kernel)[name].copy_(first)
    _vary_weights(pair.kernel, settings)
    choose_configuration(settings.get("configuration", 0))
    return Side(pair.kernel, pair, settings)


def reference_side(path: str, settings: Mapping[str, Any]) -> Side:
    """A module is copied, so that it can have another dtype or device."""
    pair = load_pair(path)
    reference = pair.own_reference()
    _vary_weights(reference, settings)
    return Side(reference, pair, settings)
