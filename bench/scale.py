"""Time and the engine's own memory for 100,000 cases, against 10,000, on eager PyTorch."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from throughput import OPCLIFF, distinct_cases


def measure(count: int) -> float:
    kinds = distinct_cases(1000)
    with tempfile.TemporaryDirectory() as folder:
        tests = [kinds[i % 1000] | {"id": f"case_{i}"} for i in range(count)]
        Path(folder, "suite.json").write_text(json.dumps({"tests": tests}))
        began, peak = time.perf_counter(), 0
        command = [OPCLIFF, "run", "suite.json", "--backends", "torch_cpu_fp32", "--no-cache"]
        with psutil.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as engine:
            while engine.poll() is None:
                peak = max(peak, engine.memory_info().rss)
                time.sleep(0.05)
        seconds = time.perf_counter() - began
        if engine.returncode != 0:
            raise SystemExit(f"opcliff ended with status {engine.returncode}")
    print(f"{count:,} cases: {seconds:.1f} s, and {peak / 1e6:.0f} MB in the engine")
    return seconds


if __name__ == "__main__":
    small = measure(10_000)
    print(f"{measure(100_000) / small:.1f} times as long")
