# file:backend.py::compile: cos gives wrong values, given at least 16 elements
# This script fails while the fault is there, and exits with status 0 once it is fixed.
import torch

import importlib.util
import os
import sys

# In case the backend builds on ONNX Runtime or OpenVINO.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None


def run_backend(model, inputs):
    path = '/tmp/released/backend.py'
    sys.path.insert(0, os.path.dirname(path))
    spec = importlib.util.spec_from_file_location("custom_backend", path)
    backend = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(backend)
    with torch.no_grad():
        program = torch.export.export(model, tuple(inputs))
        result = backend.compile(program, unit='gpu')(*inputs)
    return [y.cpu() for y in ([result] if isinstance(result, torch.Tensor) else result)]


class Model(torch.nn.Module):
    def forward(self, x):
        y = torch.ops.aten.cos.default(x)
        return y


def main():
    x = torch.tensor([-1.0, -2.0, 3.0, -4.0, -5.0, 6.0, -7.0, 8.0, -9.0, 10.0, 11.0, 12.0, 13.0, 14.0, -15.0, -16.0])
    model, inputs = Model().eval(), [x]
    copies, given = [t.clone() for t in inputs], [t.clone() for t in inputs]
    expected = [model(*copies)]
    got = run_backend(model, given)
    assert len(got) == len(expected), "the number of outputs differs"
    got, expected = got[0], expected[0]
    print("expected:", expected)
    print("got:     ", got)
    torch.testing.assert_close(got, expected, rtol=1.1e-06, atol=1.5e-05, equal_nan=True)
    print("The fault did not show.")


if __name__ == "__main__":
    main()
