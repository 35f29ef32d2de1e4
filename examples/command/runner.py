#!/usr/bin/env python3
"""Runs a model for opcliff's `command` backends: runner.py MODEL INPUTS OUTPUTS

It stands where your own program would, such as an application with a runtime linked in.
"""

import os
import sys
from pathlib import Path

import numpy as np

UNSUPPORTED = 77


def run_onnx(model: Path, inputs: list[np.ndarray]) -> list[np.ndarray]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as ort
    from onnxruntime.capi import onnxruntime_pybind11_state as errors

    try:
        session = ort.InferenceSession(model, providers=["CPUExecutionProvider"])
    except errors.NotImplemented as error:
        print(error, file=sys.stderr)
        sys.exit(UNSUPPORTED)
    names = [argument.name for argument in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))


def run_pte(model: Path, inputs: list[np.ndarray]) -> list[np.ndarray]:
    import torch
    from executorch.runtime import Runtime

    program = Runtime.get().load_program(model)
    tensors = [torch.from_numpy(array) for array in inputs]
    return [output.numpy() for output in program.load_method("forward").execute(tensors)]


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    model, inputs, outputs = map(Path, sys.argv[1:])
    count = len(list(inputs.glob("input_*.npy")))
    arrays = [np.load(inputs / f"input_{index}.npy") for index in range(count)]
    run = run_pte if model.suffix == ".pte" else run_onnx
    for index, array in enumerate(run(model, arrays)):
        np.save(outputs / f"output_{index}.npy", array)


if __name__ == "__main__":
    main()
