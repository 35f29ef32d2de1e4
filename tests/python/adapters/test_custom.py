import re
import subprocess
import sys
import textwrap

import pytest
import torch
from awkward import Awkward, assert_as_eager, awkward_inputs
from drive import as_module, make_adapter, run, run_repro

from opcliff.backends.custom import custom_runtime
from opcliff.torchkit.errors import UnavailableError

PLAIN = "def compile(program):\n    return program.module()\n"
OPTIONS = """
    import typing
    from typing import Literal as L, Optional, TypeAlias

    Unit = L["gpu", "cpu"]
    Wider: TypeAlias = L[Unit, "npu"]
    TWO = 2

    def compile(
        program,
        positional: L["a", "b"] = "a",
        *,
        unit: "Wider" = "cpu",
        opt_level: typing.Literal[-1, 0, 2] = TWO,
        strict: L[True, False],
        tile: Optional[L[8]] = None,
        other: Unit | None = "gpu",
        plain: int = 3,
    ):
        import torch

        text = repr((unit, opt_level, strict, tile))
        return lambda *inputs: torch.tensor(list(text.encode()))
"""


@pytest.fixture
def write(tmp_path):
    def write(source, name="it's acme.py"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(source))
        return f"file:{path}::compile"

    return write


@pytest.mark.parametrize("drive", [run, run_repro])
def test_awkward_inputs_and_outputs(write, drive):
    adapter, model = make_adapter(custom_runtime(write(PLAIN))), Awkward()
    assert_as_eager(drive(adapter, model, awkward_inputs()), model, awkward_inputs())


def test_literal_keywords_are_options(write):
    options = custom_runtime(write(OPTIONS)).options
    assert {name: (option.default, option.choices) for name, option in options.items()} == {
        "unit": ("cpu", ("gpu", "cpu", "npu")),
        "opt_level": ("2", ("-1", "0", "2")),
        "strict": ("true", ("true", "false")),
        "tile": ("none", ("8", "none")),
        "other": ("gpu", ("gpu", "cpu", "none")),
    }
    assert [name for name, option in options.items() if option.level] == ["opt_level"]


@pytest.mark.parametrize("drive", [run, run_repro])
def test_options_come_back_with_their_own_types(write, drive):
    adapter = make_adapter(custom_runtime(write(OPTIONS)), opt_level="-1", strict="false")
    [text] = drive(adapter, torch.sin, [torch.ones(1)])
    assert bytes(text.tolist()) == b"('cpu', -1, False, None)"


def test_the_file_runs_first_in_probe(write):
    adapter = make_adapter(custom_runtime(write("raise OSError('no licence')\n" + PLAIN)))
    adapter.warm_up(as_module(torch.sin), [torch.ones(1)])
    with pytest.raises(UnavailableError, match="OSError: no licence"):
        adapter.probe()


def test_describing_a_backend_does_not_import_torch(write):
    script = (
        "import sys; from opcliff.backends import command, custom, eager, inductor, onnx;"
        "custom.custom_runtime(sys.argv[1]); print({'torch', 'numpy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, write("import torch\n" + PLAIN)]
    assert subprocess.check_output(command, text=True) == "set()\n"


def test_an_entry_point_is_read_without_importing_its_package(write, tmp_path, monkeypatch):
    write("", "acme_package/__init__.py")
    write(OPTIONS, "acme_package/backend.py")
    monkeypatch.syspath_prepend(tmp_path)
    runtime = custom_runtime("acme_package.backend:compile")
    assert "unit" in runtime.options and "acme_package" not in sys.modules
    for drive in (run, run_repro):
        [text] = drive(make_adapter(runtime), torch.sin, [torch.ones(1)])
        assert bytes(text.tolist()) == b"('cpu', 2, True, None)"


@pytest.mark.parametrize(
    ("source", "ending", "message"),
    [
        (PLAIN, "acne.py::compile", 'did you mean "acme.py"'),
        (PLAIN, "acme.py::compil", 'does not define "compil"; did you mean "compile"'),
        (PLAIN, "acme.py::build", "its functions are: compile"),
        (PLAIN, "acme.py", "file:PATH::NAME"),
        ("\ndef compile(:", "acme.py::compile", "acme.py:2: syntax error"),
        ("def compile(p, *, n: Literal[1, '1']): ...", "acme.py::compile", "told apart"),
    ],
)
def test_a_bad_reference_says_why(write, tmp_path, source, ending, message):
    write(source, "acme.py")
    with pytest.raises(UnavailableError, match=re.escape(message)):
        custom_runtime(f"file:{tmp_path}/{ending}")


def test_a_missing_module_says_so():
    with pytest.raises(UnavailableError, match=r'no module named "json\.acme"'):
        custom_runtime("json.acme:compile")


@pytest.mark.parametrize(
    ("result", "message"), [("None", "return a callable"), ("lambda x: {}", "of type dict")]
)
def test_a_wrong_kind_of_result_is_named(write, result, message):
    adapter = make_adapter(custom_runtime(write(f"def compile(program): return {result}")))
    with pytest.raises(TypeError, match=message):
        run(adapter, torch.sin, [torch.ones(1)])
