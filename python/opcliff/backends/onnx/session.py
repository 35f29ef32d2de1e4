"""Runs an ONNX file in ONNX Runtime, with no silent fall-back to the CPU."""

from __future__ import annotations

import contextlib
import ctypes
import platform
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
import torch

from opcliff.backends.base import Loaded
from opcliff.backends.common.arrays import to_array, to_tensor
from opcliff.backends.common.blame import note_affected
from opcliff.backends.onnx import graphs, webgpu
from opcliff.backends.onnx.exporter import OnnxFile
from opcliff.backends.onnx.providers import CPU, CUDA, WEBGPU
from opcliff.torchkit import devices
from opcliff.torchkit.errors import DeviceFaultError, UnavailableError

Providers = Mapping[str, Mapping[str, str]]

_BFLOAT16 = "tensor(bfloat16)"
# The errors after which CUDA fails every call in the process.
_STICKY = re.compile(
    r"illegal memory access|illegal instruction|misaligned address|device-side assert"
    r"|unspecified launch failure|hardware stack error|invalid program counter"
)
_CUDA_FAILURE = re.compile(r"\bCU[A-Z]+ failure")
_NO_MEMORY = re.compile(
    r"is smaller than requested bytes|_ALLOC_FAILED|resource allocation failed|_ALLOCATION_FAILED"
)
# The CUDA provider names the host in its errors, and those are pasted into public trackers.
_HOST = re.compile(r"hostname=\S+ ; ")
_NAMED_NODE = re.compile(r"(?:with name '|[Nn]ode \(|Name:')(\w+)")
_FATAL = 4
#: Operators that pass on their first input's elements, or read only its shape.
_RELABELLING = {"Reshape", "Squeeze", "Unsqueeze", "Flatten", "Shape", "Size"}


def probe(device: str, providers: Providers) -> dict[str, str]:
    available = ort.get_available_providers()
    for name in providers:
        if name not in available and name != WEBGPU:
            hint = "; install onnxruntime-gpu in its place" if name.startswith("CUDA") else ""
            raise UnavailableError(
                f"this onnxruntime has no {name}, only {', '.join(available)}{hint}"
            )
    if device == "cpu" and set(providers) == {CPU}:
        return {}
    if not hasattr(ort.InferenceSession, "get_provider_graph_assignment_info"):
        raise UnavailableError(
            f"onnxruntime {ort.__version__} cannot say which operators it leaves to the CPU; "
            "install 1.24 or later"
        )
    if CUDA in providers:
        # Finds the libraries of pip's nvidia packages, which only a matching torch has loaded.
        ort.preload_dlls()
    adapter = webgpu.describe_adapter() if WEBGPU in providers and sys.platform == "linux" else {}
    try:
        with _watching_cuda():
            _run_smallest_model(providers)
    except Exception as error:
        raise UnavailableError(str(error)) from error
    if device != "cpu" and sys.platform == "darwin":
        return {"macos": platform.mac_ver()[0], "gpu": _metal_device()}
    return _describe_gpu() if device == "cuda" else adapter


def _metal_device() -> str:
    return "none" if devices.metal_problem() else torch.backends.mps.get_name()


def _describe_gpu() -> dict[str, str]:
    """ONNX Runtime can have CUDA where torch does not, and then only the driver knows the GPU."""
    if torch.cuda.is_available():
        return devices.describe("cuda")
    name = ctypes.create_string_buffer(256)
    ctypes.CDLL("libcuda.so.1").cuDeviceGetName(name, len(name), 0)
    return {"gpu": name.value.decode()}


def _smallest_model() -> bytes:
    """A model that needs one of the CUDA provider's own kernels (Relu), and cuDNN (Conv)."""
    text = (
        '<ir_version: 8, opset_import: ["": 18]>'
        "g (float[1,1,2,2] x) => (float[1,1,1,1] y) { r = Relu(x) y = Conv(r, x) }"
    )
    return bytes(onnx.parser.parse_model(text).SerializeToString())


def _run_smallest_model(providers: Providers) -> None:
    """Runs a model, as a session opens even without cuDNN or without kernels for this GPU."""
    session = _open(_smallest_model(), _options("ORT_DISABLE_ALL"), providers)
    session.run(None, {"x": np.ones((1, 1, 2, 2), np.float32)})


def _options(level: str) -> Any:
    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.inter_op.allow_spinning", "0")
    return options


def _open(model: Path | bytes, options: Any, providers: Providers) -> Any:
    if CUDA in providers:
        # The log would repeat each error, with the host's name.
        options.log_severity_level = _FATAL
        ort.set_default_logger_severity(_FATAL)
    if WEBGPU in providers:
        webgpu.add_provider(options, providers[WEBGPU])
    listed = None if WEBGPU in providers else list(providers.items())
    session = ort.InferenceSession(model, options, listed, enable_fallback=False)
    session.disable_fallback()
    for name in providers:
        if name not in session.get_providers():
            raise UnavailableError(
                f"{name} failed to load, which would leave everything to the CPU; "
                "check that the libraries it needs are installed"
            )
    return session


@contextlib.contextmanager
def _watching_cuda() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        text = _HOST.sub("", str(error))
        if text != str(error):
            error.args = (text,)
        if _NO_MEMORY.search(text):
            raise MemoryError(text) from None
        if _STICKY.search(text) or (_CUDA_FAILURE.search(text) and not _cuda_works()):
            raise DeviceFaultError(text) from error
        raise


def _cuda_works() -> bool:
    """Tries the device, as an error from cuDNN or cuBLAS does not say if it is still usable."""
    try:
        _run_smallest_model({CUDA: {}})
    except Exception:
        return False
    return True


def load_in_reference_evaluator(file: OnnxFile, on_device: bool) -> Loaded:
    """Loads the file in ONNX's own NumPy evaluator. If that is right, so was the exporter."""
    from onnx.reference import ReferenceEvaluator

    evaluator = ReferenceEvaluator(onnx.load(file.path))

    def run(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        feed = {name: to_array(tensor) for name, tensor in file.feed(inputs).items()}
        return file.results([to_tensor(array) for array in evaluator.run(None, feed)])

    return Loaded(run, on_device=None if on_device else [False] * file.output_count)


def count_integer_kernels(file: OnnxFile, providers: Providers, level: str) -> tuple[int, int]:
    return graphs.integer_kernels(_optimised(file, providers, level))


def rewrites(file: OnnxFile, providers: Providers, level: str) -> list[set[str]]:
    """For each output, the operators that optimising has added, and those that it has taken out."""
    try:
        graph = _optimised(file, providers, level)
    except Exception:
        return []  # Not every graph that runs can be saved.
    pairs = zip(graphs.operators(_read(file.path)), graphs.operators(graph), strict=False)
    return [{f"+{op}" for op in now - was} | {f"-{op}" for op in was - now} for was, now in pairs]


@contextlib.contextmanager
def _noting_outputs(file: OnnxFile) -> Iterator[None]:
    """Gives an error that names a node the outputs that depend on it. See common/blame.py."""
    try:
        yield
    except Exception as error:
        if names := set(_NAMED_NODE.findall(str(error))):
            reached = outputs_after(_read(file.path), names)
            note_affected(error, {i for i, each in enumerate(reached) if each}, len(reached))
        raise


def load(file: OnnxFile, providers: Providers, level: str, wanted: Set[str] | None) -> Loaded:
    """`wanted` has the providers that count as the device; None if nothing can fall back."""
    options = _options(level)
    if wanted is not None:
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    with _watching_cuda(), _noting_outputs(file):
        session = _open(file.path, options, providers)
    has_bfloat16 = _BFLOAT16 in {arg.type for arg in session.get_inputs() + session.get_outputs()}
    execute = _run_values if has_bfloat16 else _run_arrays

    def run(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        with _watching_cuda(), _noting_outputs(file):
            return file.results(execute(session, file.feed(inputs)))

    if wanted is None:
        return Loaded(run)
    assigned = [
        (node.name, part.ep_name)
        for part in session.get_provider_graph_assignment_info()
        for node in part.get_nodes()
    ]
    there = {name for name, provider in assigned if provider in wanted}
    placement = Counter(provider for _, provider in assigned)
    return Loaded(run, dict(placement), _on_device(file, providers, level, there))


def _run_arrays(session: Any, feed: Mapping[str, torch.Tensor]) -> list[torch.Tensor]:
    arrays = {name: to_array(tensor) for name, tensor in feed.items()}
    outputs = session.run(None, arrays)
    # An output that is an input may point into that input's memory, without keeping it alive.
    borrowed = {array.ctypes.data for array in arrays.values()}
    return [to_tensor(out.copy() if out.ctypes.data in borrowed else out) for out in outputs]


def _run_values(session: Any, feed: Mapping[str, torch.Tensor]) -> list[torch.Tensor]:
    """Runs through OrtValues, which unlike NumPy arrays can hold bfloat16."""
    values = {name: _to_value(tensor) for name, tensor in feed.items()}
    return [_from_value(value) for value in session.run_with_ort_values(None, values)]


def _to_value(tensor: torch.Tensor) -> Any:
    """An OrtValue has no strides. `InferenceSession.run` makes such a copy of an array too."""
    tensor = tensor.contiguous()
    if tensor.dtype != torch.bfloat16:
        return ort.OrtValue.ortvalue_from_numpy(to_array(tensor))
    bits = to_array(tensor.view(torch.int16))
    return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx.TensorProto.BFLOAT16)


def _from_value(value: Any) -> torch.Tensor:
    if value.data_type() != _BFLOAT16:
        return to_tensor(value.numpy().copy())
    tensor = torch.empty(value.shape(), dtype=torch.bfloat16)
    ctypes.memmove(tensor.data_ptr(), value.data_ptr(), tensor.nbytes)
    return tensor


def _on_device(file: OnnxFile, providers: Providers, level: str, there: Set[str]) -> list[bool]:
    """For each output, whether one of the nodes named in `there` leads to it."""
    graph = _read(file.path)
    reached = outputs_after(graph, there)
    if all(reached) or there <= {node.name for node in _nodes(graph)}:
        return reached
    # Some nodes were made by the runtime, which fuses and inlines before it assigns.
    basic = level if level == "ORT_DISABLE_ALL" else "ORT_ENABLE_BASIC"
    again = outputs_after(_optimised(file, providers, basic), there)
    return [first or second for first, second in zip(reached, again, strict=True)]


def _optimised(file: OnnxFile, providers: Providers, level: str) -> Any:
    options = _options(level)
    # A graph cannot be saved once a provider has compiled parts of it, as Core ML does.
    plain = {name: more for name, more in providers.items() if name in (CUDA, WEBGPU)}
    with tempfile.TemporaryDirectory(prefix="onnx-") as folder:
        path = Path(folder, "assigned.onnx")
        options.optimized_model_filepath = str(path)
        options.add_session_config_entry(
            "session.optimized_model_external_initializers_file_name", "weights"
        )
        _open(file.path, options, plain or {CPU: {}})
        return _read(path)


def _read(path: Path) -> Any:
    return onnx.load(path, load_external_data=False).graph


def _nodes(graph: Any) -> Iterator[Any]:
    for node in graph.node:
        yield from _with_nested(node)


def _with_nested(node: Any) -> Iterator[Any]:
    yield node
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield from _nodes(attribute.g)


def outputs_after(graph: Any, names: Set[str]) -> list[bool]:
    """For each output, whether a named node computes something on the way to it.

    Identity never counts. A reshape counts only where nothing else is done: otherwise any operator
    that fell back to the CPU would pass for the device's, because of a reshape beside it.
    """
    computed: set[str] = set()
    computed_anywhere: set[str] = set()
    relabelled: set[str] = set()
    for node in graph.node:
        outputs = [name for name in node.output if name]
        if any(
            (part.name in names and _computes(part)) or computed.intersection(part.input)
            for part in _with_nested(node)
        ):
            computed.update(outputs)
        if _computes(node) or node.input[0] in computed_anywhere:
            computed_anywhere.update(outputs)
        elif node.input[0] in relabelled or (node.name in names and node.op_type != "Identity"):
            relabelled.update(outputs)
    reached = computed | relabelled
    return [output.name in reached for output in graph.output]


def _computes(node: Any) -> bool:
    return node.op_type != "Identity" and node.op_type not in _RELABELLING
