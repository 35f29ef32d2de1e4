"""Whether the catalogue's small cases get the same verdicts in packs as alone.

python bench/packing.py --backend onnx_cpu_fp32 [--cases 2100] [--seed 1]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from throughput import OPCLIFF

CATALOG_SUITE = Path(__file__).parents[1] / "build" / "dev" / "catalog_suite"


def compare(packed_file: Path, alone_file: Path) -> bool:
    packed, alone = (
        {result["case"]: result for result in map(json.loads, file.read_text().splitlines())}
        for file in (packed_file, alone_file)
    )
    differing = [case for case in alone if packed[case]["verdict"] != alone[case]["verdict"]]
    for case in differing:
        print(f"{case}: {packed[case]['verdict']} in a pack, {alone[case]['verdict']} alone")
    shared = sum(result["packed"] > 1 for result in packed.values())
    print(
        f"{len(alone) - len(differing):,} of {len(alone):,} agree; {shared:,} were judged in a pack"
    )
    print(dict(Counter(result["verdict"] for result in alone.values()).most_common()))
    return not differing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="onnx_cpu_fp32")
    parser.add_argument("--cases", default="2100")
    parser.add_argument("--seed", default="1")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        suite, packed, alone = (Path(folder, name) for name in ("s.yaml", "packed", "alone"))
        subprocess.run([CATALOG_SUITE, suite, given.cases, given.seed], check=True)
        run = [OPCLIFF, "run", suite, "--backends", given.backend, "--no-cache", "--fail-on=none"]
        for flags in ["--results", packed], ["--results", alone, "--no-pack"]:
            subprocess.run([*run, *flags], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        sys.exit(0 if compare(packed, alone) else 1)


if __name__ == "__main__":
    main()
