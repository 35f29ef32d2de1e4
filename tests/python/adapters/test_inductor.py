import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from awkward import Awkward, assert_as_eager, aten, awkward_inputs, error_text, graph_model
from drive import as_module, load, make_adapter, run, run_repro
from test_eager import devices, factories

from opcliff.backends.common import torch_device
from opcliff.backends.inductor import RUNTIME, dynamo
from opcliff.torchkit import calling
from opcliff.torchkit.errors import UnavailableError

pytestmark = pytest.mark.filterwarnings("ignore:Torchinductor does not support")


@pytest.fixture(scope="module", autouse=True)
def _needs_a_compiler():
    try:
        make_adapter(RUNTIME).probe()
    except UnavailableError as error:
        pytest.skip(str(error))


@devices
def test_awkward_inputs_and_outputs_survive_two_runs(device):
    model, adapter = Awkward(), make_adapter(RUNTIME, device)
    loaded = load(adapter, model, awkward_inputs())
    first, second = (loaded.run(awkward_inputs(seed)) for seed in (0, 1))
    assert_as_eager(first, model, awkward_inputs(0))
    assert_as_eager(second, model, awkward_inputs(1))
    assert set(loaded.placement) == {"generated", "extern", "fallback"}
    assert loaded.on_device is None
    assert_as_eager(run_repro(adapter, model, awkward_inputs()), model, awkward_inputs())


@devices
@torch.no_grad()
def test_convert_compiles_without_running_and_run_does_not_compile(device):
    adapter, x = make_adapter(RUNTIME, device), torch.zeros(4)
    compiled = adapter.convert(as_module(lambda x: x.add_(1) * 2), [x])
    assert len(compiled.sources) == 1
    assert x.sum() == 0
    loaded = adapter.load(compiled)
    assert loaded.run([x])[0].tolist() == [2] * 4
    assert x.tolist() == [1] * 4
    loaded.stopwatch([x])()
    assert len(compiled.sources) == 1


@torch.no_grad()
def test_the_kernels_are_those_of_plain_torch_compile():
    from torch._inductor.utils import run_and_get_code

    def kernels(source):
        return re.findall(r"cpp_pybinding\(.*?'''\)", source, re.S)

    model = graph_model(2, lambda call, x, y: [call(aten.sum.default, call(aten.mul.Tensor, x, y))])
    inputs = [torch.randn(40), torch.randn(40)]
    [ours] = make_adapter(RUNTIME).convert(model, inputs).sources
    _, [plain] = run_and_get_code(torch.compile(model, fullgraph=True), *inputs)
    assert kernels(ours) == kernels(plain) != []


@torch.no_grad()
def test_a_packs_kernels_are_built_at_once_and_give_the_same_bits(monkeypatch):
    from torch._inductor.codecache import CppPythonBindingsCodeCache as Cache

    def side_by_side(x, y, z):
        # Each library call ends a kernel.
        return (x.sin() @ x).exp(), (y.cos() @ y).softmax(0), z // 3

    builds, load_async = [], Cache.load_async
    monkeypatch.setattr(
        Cache, "load_async", lambda *args, **more: builds.append(1) or load_async(*args, **more)
    )
    inputs = [torch.randn(5, 5), torch.randn(19, 19), torch.arange(-9, 9)]
    counts, outputs = [], []
    for pack in (False, True):
        model = as_module(side_by_side)
        calling.mark(model, calling.Calling(pack=pack))
        outputs.append(load(make_adapter(RUNTIME), model, inputs).run(inputs))
        counts.append(len(builds) - sum(counts))
    assert counts[0] > counts[1] == 1
    torch.testing.assert_close(*outputs, rtol=0, atol=0)


@torch.no_grad()
def test_every_model_of_one_class_is_compiled_afresh(monkeypatch):
    graphs = []
    monkeypatch.setattr(
        torch._dynamo, "lookup_backend", lambda _: lambda g, _: graphs.append(g) or g
    )
    adapter, x = make_adapter(RUNTIME), torch.zeros(1)
    count = torch._dynamo.config.recompile_limit + 3
    models = [load(adapter, lambda x, n=n: x + n, [x]) for n in range(count)]
    assert [model.run([x])[0].item() for model in models] == list(range(count))
    assert len(graphs) == count


def test_a_graph_break_is_unsupported_even_if_errors_are_suppressed():
    def model(x):
        torch._dynamo.graph_break()
        return x + 1

    adapter = make_adapter(RUNTIME)
    with torch._dynamo.config.patch(suppress_errors=True), pytest.raises(Exception) as caught:
        load(adapter, model, [torch.ones(2)])
    assert adapter.unsupported(caught.value, error_text(caught.value))


def test_an_error_in_a_shape_function_is_not_unsupported():
    adapter = make_adapter(RUNTIME)
    with pytest.raises(Exception, match="reduction dim") as caught:
        load(adapter, lambda x: x @ x, [torch.ones(2, 3)])
    assert not adapter.unsupported(caught.value, error_text(caught.value))


def test_a_model_left_to_eager_is_an_error():
    with torch.compiler.set_stance("force_eager"), pytest.raises(RuntimeError, match="to eager"):
        load(make_adapter(RUNTIME), torch.sin, [torch.ones(2)])


def test_a_model_without_operators_or_inputs():
    adapter = make_adapter(RUNTIME, optimization="decomposed")
    assert run(adapter, lambda x: x, [torch.ones(1)])[0].item() == 1
    assert run(adapter, lambda: torch.arange(2), [])[0].tolist() == [0, 1]


@pytest.mark.parametrize("level", ["eager", "decomposed", "unfused"])
def test_lower_levels_do_not_fold_a_product_with_zero(level):
    def model(x):
        return x * 0

    adapter, inputs = make_adapter(RUNTIME, optimization=level), [torch.tensor([torch.inf, 2])]
    loaded = load(adapter, model, inputs)
    assert bool(loaded.placement) == (level == "unfused")
    assert loaded.run(inputs)[0].isnan().tolist() == [True, False]
    assert run_repro(adapter, model, inputs)[0].isnan().tolist() == [True, False]


def test_factories_land_on_the_device_when_compiled():
    """The meta device stands in for a GPU."""
    x = torch.ones(3, device="meta")
    with torch_device.factories_on("meta"):
        outputs = dynamo.compile_now(graph_model(1, factories), [x], "meta", "eager", {}).call(x)
    assert {output.device.type for output in outputs} == {"meta"}


def test_probe_names_the_compiler_and_the_vector_isa():
    found = make_adapter(RUNTIME).probe()
    assert re.search(r"\d", found["compiler"]) and found["vector_isa"]
    with (
        torch._inductor.config.patch({"cpp.cxx": ("no-such-compiler",)}),
        pytest.raises(UnavailableError, match="install g"),
    ):
        make_adapter(RUNTIME).probe()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_warm_up_leaves_a_process_that_can_fork():
    script = """
import os, torch
from drive import as_module, make_adapter
from opcliff.backends.inductor import RUNTIME
torch.cuda.is_available = lambda: os._exit(3)
with torch.no_grad():
    make_adapter(RUNTIME).warm_up(as_module(torch.sin), [torch.ones(40)])
print(len(os.listdir("/proc/self/task")), flush=True)
os._exit(0)
"""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    threads = subprocess.check_output(
        [sys.executable, "-c", script], cwd=Path(__file__).parent, env=environment, text=True
    )
    assert threads.strip() == "1"
