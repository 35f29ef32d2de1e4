"""Cases a second, against a fresh Python process for each case. All on one core.

python bench/throughput.py [--backend onnx_cpu_fp32] [--cases 1000]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

OPCLIFF = Path(sys.executable).parent / "opcliff"
UNARY = ["relu", "tanh", "sigmoid", "abs", "neg", "exp", "sin", "floor"]
BINARY = ["add.Tensor", "mul.Tensor", "sub.Tensor", "maximum.default"]
ALONG_AN_AXIS = {"sum.dim_IntList": [-1], "amax.default": [0], "mean.dim": [-1], "softmax.int": -1}
FRESH_RUNS = 3

# The least that a script must do for one case: no comparison beyond allclose, and no isolation.
FRESH_PROCESS = """
import sys, torch
class Model(torch.nn.Module):
    def forward(self, x): return torch.tanh(x)
model, x = Model().eval(), torch.randn(3, int(sys.argv[1]))
{run}
assert torch.allclose(torch.as_tensor(got), model(x), atol=1e-5)
"""
FRESH_BACKENDS = {
    "onnx_cpu_fp32": """
import onnxruntime
proto = torch.onnx.export(model, (x,), dynamo=True, verbose=False).model_proto
got = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"x": x.numpy()})[0]
""",
    "executorch_cpu_fp32": """
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
exported = torch.export.export(model, (x,))
edge = to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()])
program = Runtime.get().load_program(edge.to_executorch().buffer)
got = program.load_method("forward").execute([x])[0]
""",
    "inductor_cpu_fp32": "got = torch.compile(model, fullgraph=True)(x)",
}


def distinct_cases(count: int) -> list[dict[str, object]]:
    rng = random.Random(0)
    ops = [*UNARY, *BINARY, *ALONG_AN_AXIS, "mm.default"]
    seen: dict[tuple[str, int, int], dict[str, object]] = {}
    while len(seen) < count:
        op, rows, columns = rng.choice(ops), rng.randint(1, 24), rng.randint(1, 24)
        inputs = {"x": {"shape": [rows, columns], "dtype": "float32"}}
        args: list[object] = ["$x"]
        if op in ALONG_AN_AXIS:
            args.append(ALONG_AN_AXIS[op])
        elif op not in UNARY:
            shape = [rows, columns] if op in BINARY else [columns, rows]
            inputs["y"] = {"shape": shape, "dtype": "float32"}
            args.append("$y")
        graph = [{"name": "out", "op": f"aten::{op}", "args": args}]
        seen[op, rows, columns] = {"id": f"{op}_{rows}x{columns}", "inputs": inputs, "graph": graph}
    return list(seen.values())


def timed(command: list[object], folder: str, cores: int = 1) -> float:
    def pin() -> None:
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])

    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "TMPDIR": folder}
    began = time.perf_counter()
    done = subprocess.run(
        [*map(str, command)], cwd=folder, env=environment, preexec_fn=pin, capture_output=True
    )
    if done.returncode != 0:
        sys.exit((done.stdout + done.stderr).decode())
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="onnx_cpu_fp32", choices=FRESH_BACKENDS)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--one-core", action="store_true", help="leave out the run with two jobs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "suite.json").write_text(json.dumps({"tests": distinct_cases(given.cases)}))
        script = FRESH_PROCESS.format(run=FRESH_BACKENDS[given.backend])
        # Inductor's cache is shared, as a user's would be, so the best run has a warm one.
        fresh = min(timed([sys.executable, "-c", script, 2 + i], folder) for i in range(FRESH_RUNS))
        run = [OPCLIFF, "run", "suite.json", "--backends", given.backend]
        cold, again = timed(run, folder), timed(run, folder)
        two = None if given.one_core else timed([*run, "--no-cache", "--jobs", 2], folder, cores=2)
    print(f"{given.backend}, {given.cases} distinct small cases")
    print(f"  fresh process  {fresh:6.2f} s a case (best of {FRESH_RUNS})")
    print(f"  opcliff, cold  {cold:6.2f} s in all: {fresh * given.cases / cold:.0f}x")
    print(f"  run again      {again:6.2f} s: {cold / again:.0f}x faster than cold")
    if two is not None:
        print(f"  two jobs       {two:6.2f} s: {cold / two:.2f}x one job")


if __name__ == "__main__":
    main()
