"""Times `opcliff report`, and the opening of its page in Chromium, for 100,000 results."""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

OPCLIFF = Path(sys.executable).parent / "opcliff"


def write_results(path: Path, count: int) -> None:
    """Invented results, on four backends and 600 operators, of which one in 25 fails."""
    draw = random.Random(0)
    with path.open("w") as file:
        for i in range(count):
            op = f"aten::op{i // 4 % 600}.default"
            verdict = draw.choices(["pass", "wrong", "crash", "unsupported"], [90, 3, 1, 6])[0]
            error = draw.lognormvariate(-14, 3)
            result = {
                "case": f"{op}/size/above_2^16/{i // 4}",
                "backend": f"backend_{i % 4}",
                "verdict": verdict,
                "stage": "compare",
                "message": ""
                if verdict == "pass"
                else f"3 of 243 elements; worst [{i}]: got {error}",
                "signal": None,
                "exit_status": None,
                "stderr": f"frame {i}\n" * 40 * (verdict == "crash"),
                "backtrace": [],
                "python_backtrace": [],
                "ops": [op],
                "noise_units": draw.expovariate(1),
                "mismatch": None,
                "placement": {},
                "packed": 1,
                "cached": False,
                "milliseconds": [draw.lognormvariate(0, 1)],
                "differences": [
                    {"obstacle": "", "mse": error, "max_abs": error, "mean_abs": error}
                ],
            }
            file.write(json.dumps(result) + "\n")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for count in 10_000, 100_000:
            results, html = Path(scratch, "results.jsonl"), Path(scratch, f"{count}.html")
            write_results(results, count)
            began = time.perf_counter()
            subprocess.run(
                [OPCLIFF, "report", results, "--output", html], check=True, capture_output=True
            )
            written = time.perf_counter() - began
            page = browser.new_page()
            began = time.perf_counter()
            page.goto(html.as_uri())
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            opened = time.perf_counter() - began
            began = time.perf_counter()
            page.fill("#search", "op17 wrong")
            print(
                f"{count:,} results: {html.stat().st_size / 1e6:.1f} MB, "
                f"written in {written:.1f} s, "
                f"open and drawn in {opened:.2f} s, searched in {time.perf_counter() - began:.2f} s"
            )


if __name__ == "__main__":
    main()
