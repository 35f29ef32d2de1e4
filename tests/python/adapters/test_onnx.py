import gc
import os
import tempfile

import pytest
import torch
from awkward import Awkward, assert_as_eager, aten, awkward_inputs, error_text, graph_model
from drive import as_module, load, make_adapter, run, run_repro

from opcliff.backends.common import coreml_support
from opcliff.backends.onnx import LEVELS, RUNTIME
from opcliff.backends.onnx.providers import CPU, CUDA
from opcliff.torchkit.errors import DeviceFaultError, UnavailableError
from opcliff.worker import errors

pytest.importorskip("onnxscript")
ort = pytest.importorskip("onnxruntime")
onnx = pytest.importorskip("onnx")

from opcliff.backends.onnx import session  # noqa: E402

F = torch.nn.functional


@torch.no_grad()
def convert(adapter, model, inputs):
    return adapter.convert(adapter.export(as_module(model), inputs), inputs)


@pytest.mark.parametrize("optimize", ["true", "false"])
def test_awkward_inputs_and_outputs_survive_two_runs(optimize):
    model = Awkward()
    loaded = load(make_adapter(RUNTIME, exporter_optimize=optimize), model, awkward_inputs())
    first, second = (loaded.run(awkward_inputs(seed)) for seed in (0, 1))
    assert_as_eager(first, model, awkward_inputs(0))
    assert_as_eager(second, model, awkward_inputs(1))
    assert loaded.on_device is None


def test_half_bfloat16_and_no_inputs():
    def model(half, brain):
        return half * 2, (brain.float() * 2).bfloat16(), brain.sum(dtype=torch.float32)

    inputs = [torch.randn(3).half(), torch.randn(()).bfloat16()]
    adapter = make_adapter(RUNTIME, precision="fp16")
    assert_as_eager(run(adapter, model, inputs), model, inputs)
    assert_as_eager(run_repro(adapter, model, inputs), model, inputs)
    assert run(adapter, lambda: torch.arange(3), [])[0].tolist() == [0, 1, 2]


def test_a_malformed_complex_output_is_not_mended():
    file = convert(make_adapter(RUNTIME), lambda z: z + z, [torch.ones(3, dtype=torch.complex64)])
    assert file.results([torch.ones(3, 2)])[0].dtype == torch.complex64
    assert file.results([torch.ones(3, 3)])[0].dtype == torch.float32


def _without_traces(model):
    for node in model.graph.node:
        for entry in list(node.metadata_props):
            if entry.key.endswith("stack_trace"):
                node.metadata_props.remove(entry)
    return model


class Mixed(torch.nn.Module):
    """Needs decompositions, type promotion, constant folding and rewrite rules."""

    def __init__(self):
        super().__init__()
        self.net = torch.nn.Sequential(torch.nn.Conv2d(2, 2, 1), torch.nn.BatchNorm2d(2))
        self.norm = torch.nn.InstanceNorm2d(2)

    def forward(self, x, y, n):
        return (
            self.norm(self.net(x)).relu().clamp(0, 6),
            F.max_pool2d(F.pad(x, (1, 1, 1, 1)), 2),
            y.t().t().reshape(-1).reshape(1, -1) * 1 + 0,
            y @ y + y[0],
            torch.xlogy(y, y) + F.softshrink(y) + torch.kron(y, y).sum(),
            y + n,
            y[y > 0],
        )


def test_shortcuts_give_the_model_that_the_public_api_gives():
    adapter = make_adapter(RUNTIME)
    model = Mixed().eval()
    inputs = (torch.randn(1, 2, 4, 4), torch.randn(3, 3), torch.arange(3))
    with torch.no_grad():
        public = torch.onnx.export(torch.export.export(model, inputs), opset_version=20)
    convert(make_adapter(RUNTIME, opset="18"), torch.sin, [torch.ones(2)])
    for _ in range(2):
        file = convert(adapter, model, inputs)
        assert _without_traces(onnx.load(file.path)) == _without_traces(public.model_proto)


def test_shortcuts_build_the_registry_once_and_leave_nothing_behind(monkeypatch):
    from torch.onnx._internal.exporter._registration import ONNXRegistry

    adapter = make_adapter(RUNTIME)
    before = dict(vars(ONNXRegistry)), torch.cuda.is_available
    adapter.warm_up(as_module(torch.sin), [torch.ones(2)])
    assert (dict(vars(ONNXRegistry)), torch.cuda.is_available) == before
    assert gc.isenabled()
    monkeypatch.setattr(ONNXRegistry, "_register", lambda *_: pytest.fail("built again"))
    assert run(adapter, torch.neg, [torch.ones(1)])[0].item() == -1


def test_an_operator_registered_later_is_decomposed():
    adapter = make_adapter(RUNTIME)
    convert(adapter, torch.sin, [torch.ones(2)])
    library = torch.library.Library("opcliff_late", "DEF")
    library.define("triple(Tensor x) -> Tensor")
    library.impl("triple", lambda x: x * 3, "CompositeImplicitAutograd")
    assert run(adapter, lambda x: torch.ops.opcliff_late.triple(x), [torch.ones(1)])[0].item() == 3


def test_the_exporter_is_quiet_and_its_files_go(capfd, tmp_path, monkeypatch):
    adapter = make_adapter(RUNTIME)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    loaded = load(adapter, Awkward(), awkward_inputs())
    assert len(list(tmp_path.glob("onnx-*"))) == 1
    del loaded
    assert not list(tmp_path.glob("onnx-*"))
    assert capfd.readouterr() == ("", "")


def test_large_weights_go_beside_the_model(monkeypatch):
    monkeypatch.setattr("torch.onnx._internal.exporter._onnx_program._LARGE_MODEL_THRESHOLD", 100)
    adapter, model, inputs = make_adapter(RUNTIME), torch.nn.Linear(64, 64), [torch.ones(1, 64)]
    file = convert(adapter, model, inputs)
    assert len(list(file.path.parent.iterdir())) == 2
    assert_as_eager(adapter.load(file).run(inputs), model, inputs)


def test_levels_and_opset_take_effect(monkeypatch):
    choices = RUNTIME.options["optimization"].choices
    assert {LEVELS[level] for level in choices} == set(ort.GraphOptimizationLevel.__members__)
    file = convert(make_adapter(RUNTIME, opset="18"), torch.sin, [torch.ones(2)])
    assert onnx.load(file.path).opset_import[0].version == 18

    seen, real = [], session._open
    monkeypatch.setattr(session, "_open", lambda *args: seen.append(args[1]) or real(*args))
    for level in choices:
        make_adapter(RUNTIME, optimization=level).load(file)
        assert seen[-1].graph_optimization_level.name == LEVELS[level]
    assert seen[-1].intra_op_num_threads == torch.get_num_threads()


@pytest.mark.parametrize("dynamo", ["true", "false"])
def test_dynamic_axes_and_unused_inputs(dynamo):
    def model(unused, x, y):
        return x - y

    adapter = make_adapter(RUNTIME, dynamo=dynamo, dynamic_axes='{"in1": {"0": "batch"}}')
    inputs = [torch.ones(1), torch.randn(3, 2), torch.randn(2)]
    longer = [inputs[0], torch.randn(5, 2), inputs[2]]
    assert_as_eager(load(adapter, model, inputs).run(longer), model, longer)
    assert_as_eager(run_repro(adapter, model, inputs), model, inputs)


@pytest.mark.parametrize(
    ("option", "value"),
    [("opset", "new"), ("dynamo", "yes"), ("dynamic_axes", "[1]"), ("providers", "[1]")],
)
def test_a_bad_option_is_named(option, value):
    with pytest.raises(UnavailableError, match=f"{option} must be"):
        make_adapter(RUNTIME, **{option: value}).probe()


@pytest.mark.parametrize(
    ("model", "tensor"),
    [
        (torch.special.bessel_j0, torch.ones(2)),
        (lambda x: x.sort()[0], torch.ones(2, dtype=torch.bool)),
        (lambda x: F.conv2d(x, x), torch.ones(1, 1, 2, 2, dtype=torch.float64)),
    ],
)
def test_what_is_lacking_is_unsupported(model, tensor):
    adapter = make_adapter(RUNTIME)
    with pytest.raises(Exception) as caught:
        run(adapter, model, [tensor])
    assert adapter.unsupported(caught.value, error_text(caught.value))


def test_a_failing_kernel_is_not_unsupported():
    adapter = make_adapter(RUNTIME)
    with pytest.raises(Exception, match="out of data bounds") as caught:
        run(adapter, lambda x, i: x.index_select(0, i), [torch.ones(2), torch.tensor([9])])
    assert not adapter.unsupported(caught.value, error_text(caught.value))


def test_repro_runs_awkward_models_at_the_level_in_force():
    adapter, model = make_adapter(RUNTIME, optimization="basic"), Awkward()
    assert "ORT_ENABLE_BASIC" in adapter.repro()
    assert_as_eager(run_repro(adapter, model, awkward_inputs()), model, awkward_inputs())


no_cuda = pytest.mark.skipif(
    "CUDAExecutionProvider" in ort.get_available_providers(), reason="CUDA is here"
)
reports_assignment = pytest.mark.skipif(
    not hasattr(ort.InferenceSession, "get_provider_graph_assignment_info"),
    reason="needs onnxruntime 1.24",
)


@no_cuda
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_does_not_load_is_refused():
    adapter = make_adapter(RUNTIME, "cuda")
    with pytest.raises(UnavailableError, match="onnxruntime-gpu"):
        adapter.probe()
    with pytest.raises(UnavailableError, match="failed to load"):
        load(adapter, torch.sin, [torch.ones(2)])


def test_a_failed_run_is_not_retried_on_the_cpu():
    options = session._options("ORT_DISABLE_ALL")
    opened = session._open(session._smallest_model(), options, {CPU: {}})
    assert not opened._enable_fallback


@reports_assignment
def test_on_device_follows_each_output_through_fusion():
    """The CPU provider stands in for a device."""

    def build(call, x, w, b, other):
        fused = call(aten.add.Tensor, call(aten.matmul.default, x, w), b)
        constant = call(aten.cos.default, call(aten.ones.default, [2]))
        return [fused, other, constant, call(aten.sin.default, other)]

    inputs = [torch.ones(2, 3), torch.ones(3, 4), torch.ones(4), torch.ones(2)]
    adapter = make_adapter(RUNTIME, exporter_optimize="false")
    file = convert(adapter, graph_model(4, build), inputs)
    loaded = session.load(file, {CPU: {}}, "ORT_ENABLE_ALL", {CPU})
    assert loaded.on_device == [True, False, False, True]

    # The same nodes, when the device that was asked for is another.
    loaded = make_adapter(RUNTIME, "cuda", providers=CPU).load(file)
    assert loaded.on_device == [False] * 4
    assert list(loaded.placement) == [CPU]


def test_on_device_needs_only_one_node_on_the_way():
    graph = onnx.parser.parse_graph(
        "g (float[2] x) => (float[2] b, float[2] c) { a = Sin(x) b = Cos(a) c = Tan(x) }"
    )
    for node in graph.node:
        node.name = node.op_type
    assert session.outputs_after(graph, {"Sin"}) == [True, False]


@pytest.mark.parametrize(
    ("there", "expected"),
    [
        ({"before", "after"}, [False, True]),
        ({"Sin"}, [True, False]),
        ({"Identity"}, [False, False]),
    ],
)
def test_a_reshape_on_the_device_does_not_vouch_for_an_operator_on_the_cpu(there, expected):
    graph = onnx.parser.parse_graph(
        "g (float[2] x) => (float[2,1] c, float[2,1] d)"
        "{ a = Flatten(x) b = Sin(a) c = Flatten(b) d = Identity(a) }"
    )
    for node, name in zip(graph.node, ["before", "Sin", "after", "Identity"], strict=True):
        node.name = name
    assert session.outputs_after(graph, there) == expected


@pytest.mark.parametrize(
    ("message", "works", "raised"),
    [
        ("CUDA failure 700: an illegal memory access was encountered", True, DeviceFaultError),
        ("CUDA failure 9: invalid configuration argument", True, RuntimeError),
        ("CUDNN failure 5000: CUDNN_STATUS_EXECUTION_FAILED", True, RuntimeError),
        ("CUDNN failure 5000: CUDNN_STATUS_EXECUTION_FAILED", False, DeviceFaultError),
        ("CUBLAS failure 3: CUBLAS_STATUS_ALLOC_FAILED", True, MemoryError),
        ("Available memory of 0 is smaller than requested bytes of 256", True, MemoryError),
        ("indices element out of data bounds", False, RuntimeError),
    ],
)
def test_cuda_errors_are_told_apart_and_name_no_host(monkeypatch, message, works, raised):
    monkeypatch.setattr(session, "_cuda_works", lambda: works)
    with pytest.raises(raised) as caught, session._watching_cuda():
        raise RuntimeError(f"{message} ; GPU=0 ; hostname=lab-7 ; file=conv.cc")
    text = errors.describe(caught.value, None)["text"]
    assert message in text and "lab-7" not in text


def test_a_cuda_provider_that_loads_and_cannot_run_is_unavailable(monkeypatch):
    def fail(*_):
        calls.append("run")
        raise RuntimeError("cuDNN is unavailable")

    calls, real = [], session._open
    monkeypatch.setattr(ort, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(ort, "preload_dlls", lambda: calls.append("preload"))
    monkeypatch.setattr(session, "_open", lambda *args: real(*args[:2], {CPU: {}}))
    assert session._cuda_works()
    monkeypatch.setattr(ort.InferenceSession, "run", fail)
    with pytest.raises(UnavailableError, match="cuDNN"):
        make_adapter(RUNTIME, "cuda").probe()
    assert calls == ["preload", "run"]


@no_cuda
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_repro_for_cuda_does_not_run_on_the_cpu():
    with pytest.raises(AssertionError, match="failed to load"):
        run_repro(make_adapter(RUNTIME, "cuda"), torch.sin, [torch.ones(2)])


def test_the_core_ml_provider_gets_a_private_cache(monkeypatch):
    monkeypatch.setattr(coreml_support, "can_predict", lambda: True)
    make_adapter(RUNTIME, "coreml")
    assert os.path.isdir(os.path.join(os.environ["CFFIXED_USER_HOME"], "Library/Caches"))
