"""Shortcuts that are broken on purpose, in a worker's code run in this process."""

from types import SimpleNamespace

import pytest
import torch
from drive import as_module, make_adapter

from opcliff.backends import inductor, onnx
from opcliff.backends.base import Adapter, Loaded, Target
from opcliff.torchkit import shortcuts
from opcliff.torchkit.errors import UnavailableError
from opcliff.torchkit.shortcut_switch import SWITCH, Switch
from opcliff.worker import backend

OVERRIDE = "torch.export.exported_program", "_override_composite_implicit_decomp"
DECOMPOSE = "torch.export:ExportedProgram", "run_decompositions"


@pytest.fixture(autouse=True)
def as_a_new_worker(monkeypatch):
    monkeypatch.setattr(backend.crashes, "catch_crashes", lambda: None)
    monkeypatch.delenv("OPCLIFF_SHORTCUTS", raising=False)
    for name, value in vars(Switch()).items():
        monkeypatch.setattr(SWITCH, name, value)


def plant(monkeypatch, *shortcut):
    monkeypatch.setattr(shortcuts, "SHORTCUTS", (*shortcuts.SHORTCUTS, shortcut))


@torch.no_grad()
def build(adapter, function=torch.neg, retry=lambda question: True):
    """The result for an input of 1, and the messages to the engine. `retry` gives its answers."""
    sent = []
    channel = SimpleNamespace(send=sent.append, ask=retry)
    request = SimpleNamespace(adapter=adapter, stage="export", channel=channel)
    loaded = backend.build(request, adapter, lambda: as_module(function), lambda: [torch.ones(1)])
    return loaded.run([torch.ones(1)])[0].item(), sent


class Scripted(Adapter):
    """Each conversion raises the next of `errors`, if that is not None."""

    def __init__(self, *errors, decomposes=True):
        super().__init__(Target("cpu", "fp32", {}))
        self.errors, self.decomposes, self.with_shortcuts = list(errors), decomposes, []

    def export(self, model, inputs):
        return model

    def convert(self, program, inputs):
        self.with_shortcuts.append(SWITCH.on)
        if error := self.errors.pop(0):
            raise error
        return program

    def load(self, converted):
        return Loaded(lambda inputs: [converted(*inputs)])


@pytest.mark.parametrize(
    ("shortcut", "problem"),
    [
        (("torch.no_such_module", "name", id), "no_such_module"),
        (("torch.export", "no_such_name", id), "no_such_name"),
        ((*OVERRIDE, lambda _: lambda: None), "TypeError"),
        ((*DECOMPOSE, lambda _: lambda program: program), "changed the result"),
    ],
)
def test_the_check_finds_a_break(monkeypatch, shortcut, problem):
    plant(monkeypatch, *shortcut)
    shortcuts.check()
    assert problem in SWITCH.problem and not SWITCH.on


def test_the_check_passes_the_real_shortcuts():
    shortcuts.check()
    assert SWITCH.on and SWITCH.uses == 2


def test_the_onnx_check_finds_a_rewrite_that_is_lost(monkeypatch):
    onnx_shortcuts = pytest.importorskip("opcliff.backends.onnx.shortcuts")
    pytest.importorskip("onnxscript")
    adapter = make_adapter(onnx.RUNTIME)
    monkeypatch.setattr(onnx_shortcuts, "_root_operator", lambda rule: "NoSuchOperator")
    adapter.warm_up(torch.nn.ReLU(), [torch.ones(1)])
    assert "changed the result" in SWITCH.problem
    assert build(adapter)[0] == -1


def test_a_break_that_spoils_the_public_path_stops_the_backend():
    answers = iter("abb")
    with pytest.raises(UnavailableError, match="OPCLIFF_SHORTCUTS=0"):
        SWITCH.check(lambda: next(answers))


def test_shortcuts_that_cannot_be_checked_stay_off():
    with pytest.raises(ZeroDivisionError):
        SWITCH.check(lambda: 1 / 0)
    assert not SWITCH.on and not SWITCH.problem


def test_the_variable_switches_them_off(monkeypatch):
    plant(monkeypatch, "torch.export", "no_such_name", id)
    monkeypatch.setenv("OPCLIFF_SHORTCUTS", "0")
    assert build(Scripted(None))[0] == -1
    assert not SWITCH.problem and SWITCH.uses == 0
    monkeypatch.setenv("OPCLIFF_SHORTCUTS", "off")
    with pytest.raises(UnavailableError, match="0 or 1"):
        SWITCH.take()


def test_a_case_that_fails_only_with_shortcuts_gets_the_public_result():
    adapter = Scripted(TypeError("new signature"), None, TypeError("new signature"), None)
    result, sent = build(adapter)
    assert result == -1
    assert sent[-1]["broken_shortcuts"] == "TypeError: new signature"
    assert build(adapter)[0] == -1
    assert adapter.with_shortcuts == [True, False, True, False]


def test_a_case_that_fails_either_way_gets_the_public_error():
    with pytest.raises(ValueError, match="public") as caught:
        build(Scripted(TypeError("private"), ValueError("public")))
    assert caught.value.__context__ is None and SWITCH.on


def test_a_backend_that_fails_now_and_then_is_not_excused():
    with pytest.raises(RuntimeError, match="race"):
        build(Scripted(RuntimeError("race"), None, None))
    assert SWITCH.on


def if_raised_in_shortcut(question):
    assert question["error"]["kind"] == "unsupported"
    return question["raised_in_shortcut"]


@pytest.mark.parametrize(
    ("error", "decomposes"), [(NotImplementedError(), True), (RuntimeError(), False)]
)
def test_a_refusal_or_an_error_without_shortcuts_is_not_tried_again(error, decomposes):
    with pytest.raises(type(error)):
        build(Scripted(error, None, error, decomposes=decomposes), retry=if_raised_in_shortcut)


def test_a_refusal_that_a_shortcut_raises_is_not_believed(monkeypatch):
    monkeypatch.setattr(shortcuts._Memo, "refresh", lambda self: self.get([], list))
    adapter = Scripted(None)
    adapter.unsupported = lambda error, text: "unhashable" in text
    assert build(adapter, retry=if_raised_in_shortcut)[0] == -1
    assert "unhashable" in SWITCH.problem


def test_inductor_compiles_publicly_when_a_private_name_has_gone(monkeypatch):
    class Total(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(1))

        def forward(self, x):
            return self.total.add_(x) * 2

    adapter = make_adapter(inductor.RUNTIME, optimization="decomposed")
    monkeypatch.delattr("torch._inductor.graph.GraphLowering.save_output_code")
    assert build(adapter, Total())[0] == 2
    assert "save_output_code" in SWITCH.problem
    with pytest.raises(Exception, match="invalid for input"):
        adapter.convert(as_module(lambda x: x.view(7)), [torch.ones(2)])
    with torch.compiler.set_stance("force_eager"), pytest.raises(RuntimeError, match="to eager"):
        build(adapter)
