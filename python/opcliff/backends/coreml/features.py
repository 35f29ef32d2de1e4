"""Core ML's rules for a model's inputs and outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from coremltools.proto.FeatureTypes_pb2 import ArrayFeatureType

from opcliff.backends.base import Port
from opcliff.backends.common.arrays import narrowed, to_tensor

_DTYPES = {
    "FLOAT16": np.float16,
    "FLOAT32": np.float32,
    "DOUBLE": np.float64,
    "INT8": np.int8,
    "INT32": np.int32,
}


def check_carried(tensors: Sequence[torch.Tensor]) -> None:
    """Declines the dtypes that Core ML has no substitute for."""
    for tensor in tensors:
        if tensor.is_complex() or tensor.dtype == torch.bfloat16:
            raise NotImplementedError(f"Core ML has no {tensor.dtype} inputs or outputs")


def to_features(description: Any, inputs: Sequence[torch.Tensor]) -> dict[str, Any]:
    """The converter renames inputs and changes their dtypes, but keeps their order."""
    features = {}
    for feature, tensor in zip(description.input, inputs, strict=True):
        features[feature.name] = np.atleast_1d(narrowed(tensor, _dtype(feature), "Core ML")).copy(
            "K"
        )
    return features


def from_feature(feature: Any, array: Any, exported: torch.dtype) -> torch.Tensor:
    """`predict` widens float16 outputs, which suits a model that was exported in float32."""
    if _dtype(feature) == np.float16:
        array = array.astype(np.float16 if exported == torch.float16 else np.float32)
    return to_tensor(array)


def port(feature: Any) -> Port:
    if feature.type.WhichOneof("Type") != "multiArrayType":
        raise NotImplementedError(f"its input {feature.name} is no array, as a tensor must be")
    array = feature.type.multiArrayType
    fixed = array.WhichOneof("ShapeFlexibility") is None
    return Port(
        feature.name, np.dtype(_dtype(feature)).name, [n if fixed else -1 for n in array.shape]
    )


def _dtype(feature: Any) -> Any:
    return _DTYPES[ArrayFeatureType.ArrayDataType.Name(feature.type.multiArrayType.dataType)]
