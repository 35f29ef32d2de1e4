"""Core ML through coremltools: its runtime on macOS, and its converter anywhere."""

from __future__ import annotations

import contextlib
import functools
import io
import platform
import re
import sys
import tempfile
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opcliff.backends.base import (
    DYNAMIC_SHAPES,
    STRICT,
    Adapter,
    Artifact,
    Device,
    Loaded,
    Option,
    Runtime,
    switch,
)
from opcliff.backends.common import coreml_cache, coreml_support
from opcliff.backends.common.enum_options import member
from opcliff.backends.coreml import compute_plan, held_inputs
from opcliff.backends.projects import APPLE, on_github
from opcliff.torchkit.errors import UnavailableError

if TYPE_CHECKING:
    import torch

_UNITS = {
    "cpu": "CPU_ONLY",
    "gpu": "CPU_AND_GPU",
    "ane": "CPU_AND_NE",
    "any": "ALL",
    "converter": "CPU_ONLY",
}
#: The accelerator that each setting asks for. A model that Core ML keeps off it is a `fallback`.
_WANTED = {"CPU_AND_GPU": "gpu", "CPU_AND_NE": "ane"}
_PIPELINES = {"none": "EMPTY", "cleanup": "CLEANUP", "default": "DEFAULT"}
_FP16_PASS = "common::add_fp16_cast"
_REPRO_PREDICT = """\
# Core ML releases its inputs later, without the GIL, which would crash if it freed them.
    # This reference is never dropped, not even when Python exits.
    import ctypes

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(feed))
    results = converted.predict(feed)"""


@dataclass(frozen=True)
class Converted:
    """An MLModel that is saved but not compiled."""

    model: Any
    path: str
    #: Holds `path`, and is removed when this object goes. None for the user's own file.
    folder: tempfile.TemporaryDirectory[str] | None
    #: For each output of the exported program, which of the model's it is, and its dtype.
    outputs: list[tuple[int, torch.dtype]]


class CoreMl(Adapter):
    takes_float32 = True
    lacks = re.compile(coreml_support.LACKS)
    decomposes = True
    keeps_state = False

    def setup(self) -> None:
        coreml_cache.make_private()
        ct = coreml_support.import_coremltools()
        options, units = self.options, ct.ComputeUnit.__members__
        self.units = member(
            options, "compute_units", {"auto": units[_UNITS[self.target.device]], **units}
        )
        self.fp16 = coreml_support.computes_in_fp16(
            options, "compute_precision", self.target.precision
        )
        self.minimum = member(options, "minimum_ios_target", ct.target.__members__)
        self.format = member(options, "convert_to", {n: n for n in ("mlprogram", "neuralnetwork")})
        if (self.format == "mlprogram") != (self.minimum >= ct.target.iOS15):
            raise ValueError(
                f"convert_to={self.format} does not go with minimum_ios_target={self.minimum.name}:"
                " mlprogram is for iOS15 and later, neuralnetwork for iOS14 and earlier"
            )
        if self.format == "neuralnetwork" and self.fp16:
            raise ValueError("convert_to=neuralnetwork has no fp16 setting; use an fp32 backend")

    def probe(self) -> dict[str, str]:
        if self.target.device == "converter" or not coreml_support.can_predict():
            return {}
        if self.units.name in _WANTED and _macos_version() < (14, 4):
            raise UnavailableError("seeing which device Core ML uses needs macOS 14.4 or later")
        return coreml_support.describe_hardware()

    def open(self, path: Path) -> Artifact:
        import coremltools as ct
        import torch

        from opcliff.backends.coreml import features, packages

        model = ct.models.MLModel(str(path), skip_model_load=True)
        spec = model.get_spec()
        if spec.description.state:
            raise NotImplementedError(
                "opcliff's adapter for Core ML keeps no state, and it has some"
            )
        if self.target.device == "converter":
            packages.read_program(model)
        outputs = [(place, torch.float32) for place in range(len(spec.description.output))]
        return Artifact(
            lambda: self.load(Converted(model, str(path), None, outputs)),
            [features.port(each) for each in spec.description.input],
            [each.name for each in spec.description.output],
            precision=packages.precision(spec),
            quantised=packages.is_quantised(spec),
        )

    def convert(self, program: Any, inputs: Sequence[torch.Tensor]) -> Converted:
        from opcliff.backends.common.blame import Blame
        from opcliff.backends.common.functional import (
            drop_repeated_outputs,
            functional,
            output_nodes,
        )
        from opcliff.backends.coreml.features import check_carried

        program = functional(program, self.flag("use_default_decompositions"))
        results = [node.meta["val"] for node in output_nodes(program)]
        check_carried([*inputs, *results])
        blame = Blame(program)
        # Core ML names an output after its tensor, so it cannot return one tensor twice.
        places = drop_repeated_outputs(program)
        outputs = [(place, result.dtype) for place, result in zip(places, results, strict=True)]
        folder = tempfile.TemporaryDirectory()
        suffix = "mlpackage" if self.format == "mlprogram" else "mlmodel"
        path = f"{folder.name}/model.{suffix}"
        with blame.noting():
            return Converted(self._convert(program, path), path, folder, outputs)

    def _convert(self, program: Any, path: str) -> Any:
        import coremltools as ct
        from coremltools.converters.mil.converter import _reset_conversion_state

        # A failed conversion leaves names and symbols in coremltools' globals.
        _reset_conversion_state()
        pipeline = getattr(ct.PassPipeline, _PIPELINES[self.options["optimization"]])
        if self._lacks_fp16_pass():
            pipeline.append_pass(_FP16_PASS)
        settings = {}
        if self.format == "mlprogram":
            precision = ct.precision.FLOAT16 if self.fp16 else ct.precision.FLOAT32
            settings = {"compute_precision": precision, "package_dir": path}
        # Only the end of stderr is reported after a crash, and progress bars would fill it.
        with contextlib.redirect_stderr(io.StringIO()):
            model = ct.convert(
                program,
                convert_to=self.format,
                minimum_deployment_target=self.minimum,
                pass_pipeline=pipeline,
                skip_model_load=True,
                **settings,
            )
        if self.format == "neuralnetwork":
            model.save(path)
        return model

    def _lacks_fp16_pass(self) -> bool:
        """Only the default pipeline lowers precision, whatever `compute_precision` says."""
        return self.fp16 and self.options["optimization"] != "default"

    def load(self, converted: Converted) -> Loaded:
        if self.target.device == "converter":
            return Loaded(_runner(converted, _replayer(converted.model)))
        # Version 6 of the model format came with macOS 12, and each release has added one.
        needed = converted.model.get_spec().specificationVersion + 6
        if not coreml_support.can_predict() or _macos_version() < (needed,):
            return Loaded(None)
        coreml_cache.remove_earlier_models()
        model = _compile(converted.path, self.units)
        run = _runner(converted, functools.partial(held_inputs.predict, model))
        if self.units.name == "CPU_ONLY":  # Every operator is on the CPU, so no plan is needed.
            return Loaded(run)
        steps = _plan(model, self.units) if _macos_version() >= (14, 4) else None
        features = converted.model.get_spec().description.output
        names = [features[place].name for place, _ in converted.outputs]
        wanted = _WANTED.get(self.units.name)
        on_device = compute_plan.computed_on(wanted, steps or [], names) if wanted else None
        placement = {"unknown": 1} if steps is None else compute_plan.placement(steps)
        return Loaded(run, placement, on_device)

    def repro_values(self, symbolic: bool) -> Mapping[str, str]:
        replays = self.target.device == "converter"
        precision = "ct.precision.FLOAT16" if self.fp16 else "ct.precision.FLOAT32"
        cast = f"\n    pipeline.append_pass({_FP16_PASS!r})"
        return {
            "cache": "" if replays else coreml_cache.REPRO_SOURCE,
            "strict": repr(self.flag("strict")),
            "table": "" if self.flag("use_default_decompositions") else "{}",
            "pipeline": _PIPELINES[self.options["optimization"]],
            "cast": cast if self._lacks_fp16_pass() else "",
            "format": self.format,
            "target": self.minimum.name,
            "precision": precision if self.format == "mlprogram" else "None",
            "units": self.units.name,
            "skip_load": repr(replays),
            "predict": "results = replay_mil(converted, feed)"
            if replays
            else _REPRO_PREDICT.replace("\n", "\n    "),
            "replay": _replay_source() if replays else "",
        }


_Predict = Callable[[dict[str, Any]], Mapping[str, Any]]


def _runner(
    converted: Converted, predict: _Predict
) -> Callable[[Sequence[torch.Tensor]], list[torch.Tensor]]:
    from opcliff.backends.coreml.features import from_feature, to_features

    description = converted.model.get_spec().description

    def run(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        results = predict(to_features(description, inputs))
        outputs = [(description.output[place], dtype) for place, dtype in converted.outputs]
        return [from_feature(feature, results[feature.name], dtype) for feature, dtype in outputs]

    return run


def _replayer(model: Any) -> _Predict:
    from opcliff.backends.coreml.mil.replay import replay_model

    return lambda features: replay_model(model, features)


def _compile(path: str, units: Any) -> Any:
    import coremltools as ct

    with warnings.catch_warnings():
        # A model that fails to compile only warns, and would fail later, at another stage.
        warnings.filterwarnings("error", "You will not be able to run predict")
        return ct.models.MLModel(path, compute_units=units)


def _plan(model: Any, units: Any) -> list[compute_plan.Step] | None:
    """None if Core ML gives no plan. That is no fault of the model, which may still predict."""
    try:
        return compute_plan.planned_steps(model.get_compiled_model_path(), units)
    except Exception as error:
        print(f"cannot read Core ML's compute plan: {error!r}", file=sys.stderr)
        return None


def _macos_version() -> tuple[int, ...]:
    return tuple(int(part) for part in platform.mac_ver()[0].split("."))


def _replay_source() -> str:
    """The modules of `mil` as the source of one function, as a repro script imports no opcliff."""
    modules = ("indexing", "windows", "ops", "replay")
    source = "\n".join(
        (Path(__file__).parent / "mil" / f"{m}.py").read_text("utf-8") for m in modules
    )
    body = re.sub(r"(?m)^from opcliff.*\n", "", source) + "\nreturn replay_model(converted, feed)\n"
    return "\n\ndef replay_mil(converted, feed):\n" + textwrap.indent(body, "    ")


_DTYPES = {
    "bool": ("float32",),
    "float16": ("float32",),
    "float64": ("float32",),
    **dict.fromkeys(("uint8", "int8", "int16", "int64"), ("int32",)),
}

_PROJECT = on_github("coremltools", "apple/coremltools", "coremltools")

RUNTIME = Runtime(
    name="coreml",
    title="Core ML",
    adapter=CoreMl,
    variables=("COREML*", "MTL_*"),
    devices={
        name: Device(
            only_converts_on=() if name == "converter" else ("linux",),
            accelerator=name != "converter",
            dtypes=_DTYPES,
            scalars_as_vectors=True,
            # Core ML keeps a small model on the CPU, and would move it to the GPU in a large pack.
            unpacked_on=() if units == "CPU_ONLY" else ("darwin",),
            varied=("use_default_decompositions",),
            # A replay runs nothing but what the converter wrote.
            projects={"execution": _PROJECT} if name == "converter" else {},
        )
        for name, units in _UNITS.items()
    },
    packages=("coremltools",),
    extra="coreml",
    artifact=".mlpackage",
    projects={
        "conversion": _PROJECT,
        "optimization": _PROJECT,
        "execution": APPLE,
    },
    options={
        "optimization": Option("default", tuple(_PIPELINES), "the pass pipeline", level=True),
        "strict": STRICT,
        "dynamic_shapes": DYNAMIC_SHAPES,
        "use_default_decompositions": switch(True, "apply PyTorch's default decompositions first"),
        "convert_to": Option("mlprogram", help="mlprogram or neuralnetwork"),
        "minimum_ios_target": Option("iOS18", help="a member of coremltools.target"),
        "compute_units": Option(
            "auto",
            help="a member of coremltools.ComputeUnit; auto follows the backend's name",
            unpacks=True,
        ),
        "compute_precision": Option("auto", help="fp32 or fp16; auto follows the backend's name"),
    },
)
