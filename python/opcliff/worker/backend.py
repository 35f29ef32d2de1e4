"""Answers the `backend.*` requests: takes a case through an adapter's stages, and runs it."""

from __future__ import annotations

import contextlib
import functools
import gc
import inspect
import json
import runpy
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch

from opcliff.backends.base import Adapter, Loaded
from opcliff.backends.registry import make_adapter
from opcliff.capture.subclasses import weight_bytes
from opcliff.errors import ModelError
from opcliff.torchkit import devices, fork_safety, kernel_pair, shared, shortcuts, symbolic_shapes
from opcliff.torchkit.errors import UnavailableError
from opcliff.torchkit.guards import Guards
from opcliff.torchkit.shortcut_switch import SWITCH
from opcliff.torchkit.symbols import SymbolError, import_all
from opcliff.torchkit.tuning import choose_configuration
from opcliff.worker import artifacts, crashes, fallback
from opcliff.worker.calls import Calls, Job
from opcliff.worker.channel import Json
from opcliff.worker.inputs import Precision
from opcliff.worker.program import Program
from opcliff.worker.request import Request
from opcliff.worker.watching import Watch

_DTYPES = {
    "fp32": torch.float32,
    "fp16": torch.float16,
    "bf16": torch.bfloat16,
    "int8": torch.float32,
}
_WARM_UP_RUNS = 3
_COLLECTED_BYTES = 1 << 26


@functools.cache
def _adapter(spec: str, quantised: bool) -> Adapter:
    adapter = make_adapter(json.loads(spec), quantised)
    adapter.setup()
    return adapter


def adapter_for(request: Request) -> Adapter:
    """The adapter of the request's backend, which is set up once in each process."""
    body = request.body
    request.adapter = _adapter(json.dumps(body["backend"]), body.get("quantised", False))
    return request.adapter


def _held_in(adapter: Adapter) -> torch.dtype:
    return torch.float32 if adapter.takes_float32 else _DTYPES[adapter.target.precision]


def _shortcuts_for(adapter: Adapter) -> contextlib.AbstractContextManager[None]:
    return shortcuts.taken() if adapter.decomposes else contextlib.nullcontext()


def _watching(adapter: Adapter, watch: Watch | None) -> contextlib.AbstractContextManager[None]:
    return watch.reading_nodes() if watch and adapter.matches_fx else contextlib.nullcontext()


@torch.no_grad()
def warm_up(request: Request) -> Json:
    """Imports the backend and converts a small model, in the process that workers fork from."""
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", FutureWarning)
    import opcliff.worker.reference  # noqa: F401

    fork_safety.forbid_progress_thread()
    if request.body.get("exports"):
        _rehearse_export()
    if "backend" not in request.body:
        return {}
    adapter = adapter_for(request)
    with fork_safety.cuda_hidden():
        _rehearse(adapter, contextlib.nullcontext())
        if adapter.decomposes and SWITCH.on:
            # Only now: the first conversion registers operators, which clears the shortcuts' cache.
            with _tolerating_errors():
                shortcuts.check()
            _rehearse(adapter, shortcuts.taken())
    return {}


@contextlib.contextmanager
def _tolerating_errors() -> Iterator[None]:
    """Ignores an error, since a backend that cannot take a test model may take the user's."""
    try:
        yield
    except UnavailableError:
        raise
    except Exception:
        traceback.print_exc()


def _rehearse_export() -> None:
    # Import Dynamo before `cuda_hidden` patches torch.cuda, or it would keep the stand-ins.
    import torch._dynamo

    with fork_safety.cuda_hidden():
        torch.export.export(shortcuts.Specimen(), shortcuts.Specimen.inputs).run_decompositions()


def _rehearse(adapter: Adapter, scope: contextlib.AbstractContextManager[None]) -> None:
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU())
    dtype = _held_in(adapter)
    with _tolerating_errors(), scope:
        adapter.warm_up(model.to(dtype).eval(), [torch.ones(2, 4, dtype=dtype)])


def start(request: Request) -> Json:
    """Makes this process a worker, and describes the backend's device."""
    torch.set_num_threads(request.body["threads"])
    try:
        import_all(request.body["imports"])
    except SymbolError as error:
        raise UnavailableError(f"--import: {error}") from error
    device = adapter_for(request).probe() if "backend" in request.body else {}
    if path := request.body.get("kernel"):
        # No case's time limit should cover its imports. `kernels.describe` tells of an error.
        with contextlib.suppress(ModelError):
            kernel_pair.load_pair(path)
    crashes.catch_crashes()
    return {"device": device, "broken_shortcuts": SWITCH.problem}


def _time(loaded: Loaded, samples: Sequence[Sequence[torch.Tensor]], repeats: int) -> list[float]:
    run = loaded.run
    assert run is not None
    prepare = loaded.stopwatch or (lambda inputs: lambda: run(inputs))
    calls = [prepare(inputs) for inputs in samples]
    milliseconds = []
    for repeat in range(-_WARM_UP_RUNS, repeats):
        began = time.perf_counter()
        calls[repeat % len(calls)]()
        milliseconds.append((time.perf_counter() - began) * 1000)
    return milliseconds[_WARM_UP_RUNS:]


def enter(request: Request, stage: str) -> None:
    """Tells the engine to which stage a failure from now on belongs."""
    crashes.catch_crashes()
    request.stage = stage
    request.channel.send({"stage": stage})


@contextlib.contextmanager
def running(request: Request) -> Iterator[tuple[Adapter, Program]]:
    """The request's adapter and case. Checks the device's memory first, and its health on error."""
    body, adapter = request.body, adapter_for(request)
    precision = Precision(getattr(torch, body["rounded_to"]), _held_in(adapter))
    try:
        device, size = adapter.target.device, body.get("device_bytes", 0)
        # ONNX Runtime can have CUDA where torch has none, and so cannot ask for the free memory.
        if size and (device != "cuda" or torch.cuda.is_available()):
            devices.require_memory(device, size)
        with (
            devices.limited(device, body.get("device_limit", 0)),
            torch.set_grad_enabled("backward" in body),
        ):
            yield adapter, Program(body, request.files, precision)
    except Exception:
        # Any backend may use CUDA, a custom one too. This raises if the device is now spoilt.
        with devices.watching("cuda" if torch.cuda.is_initialized() else "cpu"):
            raise
    if body.get("device_bytes") and torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def build(
    request: Request,
    adapter: Adapter,
    model: Callable[[], torch.nn.Module],
    inputs: Callable[[], Sequence[torch.Tensor]],
    watch: Watch | None = None,
) -> Loaded:
    """Exports, converts and loads a new model. Each stage gets its own copy of the inputs."""

    def stages() -> Loaded:
        module = model()
        exported = adapter.export(module, inputs())
        enter(request, "convert")
        with _shortcuts_for(adapter), _watching(adapter, watch):
            # Shortcuts hold collections back, and a converter's garbage has copies of the weights.
            if weight_bytes(module) > _COLLECTED_BYTES:
                gc.enable()
            converted = adapter.convert(exported, inputs())
        enter(request, "load")
        loaded = adapter.load(converted)
        if watch:
            watch.add_rewrites(adapter.rewrites(converted))
        if loaded.module is None:
            loaded.module = module
        return loaded

    return fallback.build(request, stages)


def execute(request: Request) -> Json:
    """Converts once and runs each sample. worker/calls.py says what each gives."""
    with running(request) as (adapter, program):
        return _execute(request, adapter, program)


def _check_sizes(program: Program) -> None:
    """Raises LimitError unless one export can take the sizes of every sample and call."""
    entries = [program.inputs.entries[name] for name in program.calls[0]]
    if any("sweep" in each for each in entries):
        runs = [program.arguments(sample=each) for each in range(len(program.inputs.samples))]
    elif any("varies" in each or "number" in each for each in entries):
        runs = [program.arguments(call) for call in range(len(program.calls))]
    else:
        return
    symbolic_shapes.check_sizes(program.model(), runs)


def _execute(request: Request, adapter: Adapter, program: Program) -> Json:
    job = Job(request.body, adapter, program)
    if "source" in program.case:
        # torch.cond compiles its branches even in eager mode, and only so many times in a process.
        torch.compiler.reset()
    file = request.body.get("artifact")
    if adapter.exports and not file and not request.body.get("trusts_sizes"):
        with shortcuts.taken():
            _check_sizes(program)
    watched = request.body.get("watched")
    watch = Watch(adapter.own_code(), watched == "rewrites") if watched else None

    def load() -> Loaded:
        enter(request, "load" if file else "export")
        if file:
            return artifacts.load(adapter, file, program.calls[0])
        return build(request, adapter, job.model, job.examples, watch)

    loaded = load()
    reply: Json = {"placement": dict(loaded.placement), "integer_kernels": loaded.integer_kernels}
    reply["float32"] = adapter.takes_float32 or bool(file)
    if loaded.run is None:
        return reply

    enter(request, "run")
    samples = range(len(program.inputs.samples))
    tensors: list[torch.Tensor] = []
    reply |= {"counts": [], "clobbered": [], "overrun": [], "views": []}
    for sample in samples:
        if sample > 0 and (job.state or job.hidden or program.keeps_hidden_state()):
            # The reference starts each sample from the case's own state, and that has changed.
            loaded = load()
            enter(request, "run")
        with _watching(adapter, watch if sample == 0 else None):
            calls = Calls(job, loaded, sample)
        tensors += calls.outputs
        reply["counts"].append(len(calls.outputs))
        reply["clobbered"] += calls.clobbered
        reply["overrun"] += calls.overrun
        if adapter.has_torch_tensors:
            reply["views"].append(calls.views())
    reply["tensors"] = shared.write(tensors, request.reply_files)
    if watch:
        reply["reached"] = watch.marks(reply["counts"][0])
    if loaded.on_device is not None:
        reply["on_device"] = [bool(each) for each in loaded.on_device]
    if repeats := request.body["repeats"]:
        with torch.no_grad():
            given = [program.arguments(sample=each) for each in samples]
            reply["milliseconds"] = _time(loaded, given, repeats)
    return reply


def artifact(request: Request) -> Json:
    """What a converted model's file says of itself."""
    return artifacts.describe(adapter_for(request), request.body["path"])


def repro(request: Request) -> Json:
    """The backend's part of a repro script, and how it takes its model."""
    adapter = adapter_for(request)
    return {
        "source": adapter.repro(request.body["symbolic"], request.body["users_module"]),
        "float32": adapter.takes_float32,
        "writes_inputs": adapter.writes_inputs,
        "guards": inspect.getsource(Guards) if adapter.runs_kernels else "",
        "tuning": inspect.getsource(choose_configuration) if adapter.runs_kernels else "",
    }


def save(request: Request) -> Json:
    """Converts the case, and saves it in the runtime's own form. See `Adapter.save`."""
    with running(request) as (adapter, program):
        inputs = program.arguments
        converted = adapter.convert(adapter.export(program.model(), inputs()), inputs())
        return {"source": adapter.save(converted, inputs(), Path(request.body["folder"]))}


def script(request: Request) -> Json:
    """Runs a repro script as Python would, and ends this process with its status."""
    try:
        runpy.run_path(request.body["path"], run_name="__main__")
    except Exception:
        traceback.print_exc()
        raise SystemExit(1) from None
    raise SystemExit(0)
