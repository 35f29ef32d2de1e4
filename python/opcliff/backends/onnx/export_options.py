"""The options of torch.onnx.export, and how it declines a model. This imports no framework."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass

from opcliff.backends.base import STRICT, Option, switch
from opcliff.torchkit.errors import UnavailableError

#: How the exporters decline an operator or dtype.
EXPORTER_LACKS = (
    r"No ONNX function found for|No decompositions registered for"
    r"|\bNotImplementedError\b|UnsupportedOperatorError|Unsupported: ONNX export of"
    r"|is an unexpected tensor scalar type|Unsupported dtype"
    r"|DataDependentOutputException|DynamicOutputShapeException"
    r"|Could not (guard on|extract specialized integer from) data-dependent"
)
#: The options of the exporter, for every runtime that starts from an ONNX file.
EXPORT_OPTIONS = {
    "opset": Option("20", help="the ONNX operator set"),
    "exporter_optimize": switch(True, "run the exporter's own optimiser"),
    "dynamo": Option("true", help="false uses the TorchScript exporter"),
    "do_constant_folding": Option("true", help="fold constants in the TorchScript exporter"),
    "dynamic_axes": Option("", help='JSON, such as {"in0": {"0": "batch"}}'),
    "strict": STRICT,
}


@dataclass(frozen=True)
class Settings:
    """The values of `EXPORT_OPTIONS`."""

    opset: int
    optimize: bool
    dynamo: bool
    constant_folding: bool
    strict: bool
    #: Axis names by position, for inputs named in0, in1... and outputs named out0, out1...
    dynamic_axes: Mapping[str, Mapping[int, str]]

    @classmethod
    def parse(cls, options: Mapping[str, str]) -> Settings:
        if not options["opset"].isdecimal():
            raise UnavailableError(f"opset must be a whole number; got {options['opset']!r}")
        return cls(
            opset=int(options["opset"]),
            optimize=_parse_flag(options, "exporter_optimize"),
            dynamo=_parse_flag(options, "dynamo"),
            constant_folding=_parse_flag(options, "do_constant_folding"),
            strict=_parse_flag(options, "strict"),
            dynamic_axes=_parse_axes(options["dynamic_axes"]),
        )


def _parse_flag(options: Mapping[str, str], name: str) -> bool:
    if options[name] not in ("true", "false"):
        raise UnavailableError(f"{name} must be true or false; got {options[name]!r}")
    return options[name] == "true"


def _parse_axes(text: str) -> dict[str, dict[int, str]]:
    try:
        return {
            name: {int(axis): str(label) for axis, label in axes.items()}
            if isinstance(axes, dict)
            else {int(axis): f"{name}_{axis}" for axis in axes}
            for name, axes in (json.loads(text or "null") or {}).items()
        }
    except (ValueError, TypeError, AttributeError) as error:
        raise UnavailableError(
            f'dynamic_axes must be JSON such as {{"in0": {{"0": "batch"}}}}; got {text!r}'
        ) from error
