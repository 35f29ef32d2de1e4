"""Runs clang-tidy on every C++ file of a configured build, one process a core."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The build has flags that only GCC knows.
TIDY = [
    Path(sys.executable).parent / "clang-tidy",
    "--quiet",
    "--extra-arg=-Wno-unknown-warning-option",
    "--extra-arg=-Qunused-arguments",
]


def tidy(build: Path, file: Path) -> bool:
    done = subprocess.run([*TIDY, "-p", build, file], capture_output=True, text=True, check=False)
    print(done.stdout + done.stderr if done.returncode else "", end="", flush=True)
    return done.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    commands = json.loads((build / "compile_commands.json").read_text())
    ours = {Path(each["file"]) for each in commands if "_deps" not in Path(each["file"]).parts}
    files = [Path(name).resolve() for name in sys.argv[2:]] or sorted(ours)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        clean = list(pool.map(lambda file: tidy(build, file), files))
    print(f"clang-tidy: {sum(clean)} of {len(files)} units are clean")
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
