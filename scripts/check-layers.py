"""Fails if a folder of src/ includes one that docs/architecture.md does not put beneath it.

A folder may use only folders that the page lists before it, so there can be no cycle.
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def read_layers() -> dict[str, set[str]]:
    """For each folder: itself, the folders that it uses, and those that they use."""
    layers: dict[str, set[str]] = {}
    page = (ROOT / "docs" / "architecture.md").read_text()
    for folder, uses in re.findall(r"^\| `src/(\w+)` \|.*\|(.*)\|$", page, re.MULTILINE):
        used = set(re.findall(r"\w+", uses))
        if later := used - layers.keys():
            sys.exit(f"docs/architecture.md: src/{folder} uses {min(later)}, which is not above it")
        layers[folder] = {folder}.union(*(layers[each] for each in used))
    return layers


def main() -> int:
    layers = read_layers()
    problems = []
    for file in sorted((ROOT / "src").glob("*/*")):
        folder = file.parent.name
        included = set(re.findall(r'^#include "(\w+)/', file.read_text(), re.MULTILINE))
        problems += [
            f"{file.relative_to(ROOT)} includes {other}/, which docs/architecture.md does not allow"
            for other in sorted(included - layers.get(folder, set()))
        ]
    print("\n".join(problems) or f"layers: {len(layers)} folders, and no cycle")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
