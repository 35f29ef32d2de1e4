"""Runs a `.tflite` file in LiteRT's interpreter, and reads what it says of itself."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from opcliff.backends.base import Loaded, Port
from opcliff.backends.common.arrays import narrowed, to_tensor

_BOOKKEEPING = ("QUANTIZE", "DEQUANTIZE")


def _in_order(details: Mapping[str, Any]) -> dict[str, Any]:
    """A signature keeps no order, and as text args_10 would come before args_2."""

    def rank(name: str) -> tuple[bool, str]:
        return not name.startswith("args_"), re.sub(r"\d+", lambda n: n[0].zfill(9), name)

    return {name: details[name] for name in sorted(details, key=rank)}


def _subgraph_of(file: Any, signature: str) -> int:
    signatures = map(file.SignatureDefs, range(file.SignatureDefsLength()))
    chosen = (each for each in signatures if signature in ("", each.SignatureKey().decode()))
    return next((int(each.SubgraphIndex()) for each in chosen), 0)


def _scale_of(details: Any) -> float:
    """0 unless the input or output is quantised, which a static scheme leaves to the caller."""
    return float(details["quantization"][0])


def _as_input(tensor: torch.Tensor, details: Any) -> Any:
    dtype, (scale, zero) = details["dtype"], details["quantization"]
    if not (scale and tensor.is_floating_point()):
        return narrowed(tensor, dtype, "LiteRT")
    steps = np.rint(narrowed(tensor, np.float32, "LiteRT") / np.float32(scale)) + zero
    return np.asarray(steps.clip(np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)


def _as_result(array: Any, details: Any, as_steps: bool) -> torch.Tensor:
    scale, zero = details["quantization"]
    return to_tensor(array) if as_steps or not scale else (to_tensor(array).float() - zero) * scale


class Model:
    """`resolver` is a member of OpResolverType. `signature` may be empty if there is only one.

    A quantised output is given as floats, unless its position is among `integers`.
    """

    def __init__(
        self, content: bytes, resolver: str, signature: str = "", integers: Set[int] = frozenset()
    ) -> None:
        self._integers = integers
        self._interpreter = interpreter = Interpreter(
            model_content=content,
            num_threads=torch.get_num_threads(),
            experimental_op_resolver_type=OpResolverType[resolver],
            # As litert-torch itself runs a model.
            experimental_default_delegate_latest_features=True,
        )
        interpreter.allocate_tensors()
        signatures = list(interpreter.get_signature_list())
        if signature not in signatures and (signature or len(signatures) > 1):
            raise NotImplementedError(
                f"its signatures are {', '.join(signatures) or 'none'}; name one in the option "
                "signature, as in litert_cpu_fp32[signature=NAME]"
            )
        self._runner = interpreter.get_signature_runner(signature or None) if signatures else None
        if self._runner:
            self._inputs = _in_order(self._runner.get_input_details())
            self._outputs = _in_order(self._runner.get_output_details())
        else:
            self._inputs = {each["name"]: each for each in interpreter.get_input_details()}
            self._outputs = {each["name"]: each for each in interpreter.get_output_details()}
        self._file = schema.Model.GetRootAs(content)
        self._subgraph = _subgraph_of(self._file, signature)
        tensors = interpreter.get_tensor_details(self._subgraph)
        self._tensors = {each["index"]: each for each in tensors}

    @property
    def inputs(self) -> list[Port]:
        return [
            Port(
                name,
                "float32" if _scale_of(each) else np.dtype(each["dtype"]).name,
                each["shape_signature"].tolist(),
            )
            for name, each in self._inputs.items()
        ]

    @property
    def outputs(self) -> list[str]:
        return list(self._outputs)

    @property
    def precision(self) -> str:
        """That of its weights and inputs, which are the tensors that no operator makes."""
        graph = self._file.Subgraphs(self._subgraph)
        operators = map(graph.Operators, range(graph.OperatorsLength()))
        made = {each.Outputs(i) for each in operators for i in range(each.OutputsLength())}
        given = (graph.Tensors(i) for i in range(graph.TensorsLength()) if i not in made)
        is_half = any(each.Type() == schema.TensorType.FLOAT16 for each in given)
        return "float16" if is_half else "float32"

    @property
    def is_quantised(self) -> bool:
        return any(map(self._has_scales, self._tensors))

    def _has_scales(self, index: int) -> bool:
        return (
            index in self._tensors
            and len(self._tensors[index]["quantization_parameters"]["scales"]) > 0
        )

    def feed(self, inputs: Sequence[torch.Tensor]) -> dict[str, Any]:
        return {
            name: _as_input(tensor, details)
            for (name, details), tensor in zip(self._inputs.items(), inputs, strict=True)
        }

    def _run(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        arrays = self.feed(inputs)
        results = self._runner(**arrays) if self._runner else self._run_plainly(arrays)
        return [
            _as_result(results[name], details, place in self._integers)
            for place, (name, details) in enumerate(self._outputs.items())
        ]

    def _run_plainly(self, arrays: Mapping[str, Any]) -> dict[str, Any]:
        interpreter = self._interpreter
        for name, array in arrays.items():
            interpreter.resize_tensor_input(self._inputs[name]["index"], array.shape, strict=True)
        interpreter.allocate_tensors()
        for name, array in arrays.items():
            interpreter.set_tensor(self._inputs[name]["index"], array)
        interpreter.invoke()
        return {name: interpreter.get_tensor(each["index"]) for name, each in self._outputs.items()}

    def load(self) -> Loaded:
        if self._subgraph:  # The interpreter lists the nodes of its first subgraph alone.
            return Loaded(self._run)
        # A delegate's node is listed beside those that it has taken. No public call lists them.
        nodes = self._interpreter._get_ops_details()
        own = [each for each in nodes if each["op_name"] != "DELEGATE"]
        taken = _delegated(own, [each for each in nodes if each["op_name"] == "DELEGATE"])
        placement = {"xnnpack": taken, "builtin": len(own) - taken}
        kernels = [each for each in own if each["op_name"] not in _BOOKKEEPING]
        in_integers = sum(any(map(self._has_scales, each["inputs"])) for each in kernels)
        return Loaded(
            self._run,
            {place: count for place, count in placement.items() if count},
            integer_kernels=(in_integers, len(kernels)) if self.is_quantised else None,
        )


def _delegated(nodes: Sequence[Any], delegates: Sequence[Any]) -> int:
    """How many of the nodes lie between the inputs and the outputs of a delegate."""
    makers = {tensor: each for each in nodes for tensor in each["outputs"]}
    taken: set[int] = set()
    for delegate in delegates:
        waiting, given = list(delegate["outputs"]), set(delegate["inputs"])
        while waiting:
            node = makers.get(tensor := waiting.pop())
            if node is not None and tensor not in given and node["index"] not in taken:
                taken.add(node["index"])
                waiting += list(node["inputs"])
    return len(taken)
