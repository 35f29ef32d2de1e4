"""Runs graph tests on a backend through its public API alone, to learn the true verdicts.

Shares no code with opcliff. Usage: direct.py SUITE RUNTIME. Prints {id: verdict} as JSON.
"""

import json
import os
import re
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
sys.modules["openvino_telemetry"] = None

import torch  # noqa: E402
import yaml  # noqa: E402

RIGHT, WRONG, RAISED, BORDERLINE = 0, 10, 11, 12


def make_input(spec):
    shape, dtype = spec["shape"], getattr(torch, spec["dtype"])
    if "values" in spec:
        numbers = [float(v) if isinstance(v, str) else v for v in spec["values"]]
        return torch.tensor(numbers, dtype=dtype).view(shape)
    init = spec.get("init")
    if init is None and not dtype.is_floating_point:
        return torch.ones(shape, dtype=dtype)
    if init == "full":
        return torch.full(shape, spec["value"], dtype=dtype)
    if init == "arange":
        return torch.arange(torch.Size(shape).numel(), dtype=dtype).view(shape)
    return (torch.rand if init == "uniform" else torch.randn)(shape, dtype=dtype)


def make_model(test):
    def source(arg):
        if isinstance(arg, dict):
            return f"torch.{arg['dtype']}"
        if isinstance(arg, list):
            return f"[{', '.join(map(source, arg))}]"
        if isinstance(arg, str) and arg.startswith("$"):
            return re.sub(r"\.(\d+)", r"[\1]", arg[1:])
        return "torch.inf" if arg == torch.inf else repr(arg)

    lines = [f"def forward(self, {', '.join(test.get('inputs', ()))}):"]
    for step in test["graph"]:
        args = [source(arg) for arg in step["args"]]
        args += [f"{name}={source(arg)}" for name, arg in step.get("kwargs", {}).items()]
        lines.append(
            f"{step['name']} = torch.ops.{step['op'].replace('::', '.')}({', '.join(args)})"
        )
    scope = {"torch": torch}
    exec("\n    ".join([*lines, f"return {step['name']}"]), scope)
    return type("Model", (torch.nn.Module,), {"forward": scope["forward"]})().eval()


def onnx(model, inputs):
    import onnxruntime

    proto = torch.onnx.export(
        model, inputs, dynamo=True, opset_version=20, verbose=False
    ).model_proto
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    feed = {each.name: x.numpy() for each, x in zip(session.get_inputs(), inputs, strict=True)}
    return session.run(None, feed)[0]


def inductor(model, inputs):
    result = torch.compile(model, fullgraph=True)(*inputs)
    return result[0] if isinstance(result, tuple) else result


def executorch(model, inputs):
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower
    from executorch.runtime import Runtime

    exported = torch.export.export(model, inputs)
    edge = to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()])
    program = Runtime.get().load_program(edge.to_executorch().buffer)
    return program.load_method("forward").execute(inputs)[0].clone()


def openvino(model, inputs):
    import openvino

    converted = openvino.convert_model(torch.export.export(model, inputs))
    compiled = openvino.Core().compile_model(converted, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return compiled([x.numpy() for x in inputs])[0]


def status_of(test, backend):
    model, inputs = make_model(test), [make_input(spec) for spec in test["inputs"].values()]
    copies = [x.clone() for x in inputs]
    expected = model(*copies)
    expected = expected[0] if isinstance(expected, tuple) else expected
    try:
        got = torch.as_tensor(backend(model, tuple(inputs)))
    except Exception:
        return RAISED
    if is_a_view(got, inputs) and not is_a_view(expected, copies) and backend is inductor:
        return WRONG
    # About half of the significand.
    rtol = {torch.float32: 2e-4, torch.float64: 1e-10}.get(expected.dtype, 0)
    if is_close(got, expected, rtol / 8):
        return RIGHT
    # The error of a long sum follows the processor's vector width, so no verdict is due near rtol.
    return BORDERLINE if is_close(got, expected, rtol * 8) else WRONG


def is_a_view(result, inputs):
    return any(
        result.untyped_storage().data_ptr() == x.untyped_storage().data_ptr() for x in inputs
    )


def is_close(got, expected, rtol):
    try:
        torch.testing.assert_close(got, expected, rtol=rtol, atol=rtol / 2, equal_nan=True)
    except AssertionError:
        return False
    return True


def main(suite, runtime):
    torch.set_num_threads(1)
    torch.export.export(torch.nn.ReLU(), (torch.ones(1),))  # Imports once what each child needs.
    if runtime == "inductor":
        inductor(torch.nn.ReLU(), (torch.ones(1),))
    elif runtime == "onnx":
        torch.onnx.export(torch.nn.ReLU().eval(), (torch.ones(1),), dynamo=True, verbose=False)
    verdicts = {}
    with open(suite) as file:
        tests = [test for test in yaml.safe_load(file)["tests"] if test["id"].startswith(runtime)]
    for test in tests:
        if (child := os.fork()) == 0:
            os._exit(status_of(test, globals()[runtime]))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        known = {RIGHT: "right", WRONG: "wrong", RAISED: "raised", BORDERLINE: "borderline"}
        verdicts[test["id"]] = "crash" if status < 0 else known[status]
    print(json.dumps(verdicts))


if __name__ == "__main__":
    main(*sys.argv[1:])
