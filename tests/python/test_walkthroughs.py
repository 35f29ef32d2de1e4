"""Follows each walk-through of the manual, and compares what it shows with what really happens.

The kernel's needs Triton, and is in test_kernel.py.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kit import PLANTED, ROOT

FILES = {
    "model": ROOT / "examples" / "model" / "counter.py",
    "backend": PLANTED / "acme.py",
    "gate": ROOT / "examples" / "gate" / "nightly.yaml",
}


def pattern_of(shown):
    """Times, the last digits of floats and a finding's hash differ between machines."""
    pattern = re.escape(shown).replace(re.escape("...\n"), r"(?:.*\n)*")
    pattern = pattern.replace(re.escape("..."), ".*")
    pattern = re.sub(r"in\\ [\d\\.]+\\ s", ".*", pattern)
    pattern = re.sub(r"(\d\\\.\d\d)\d+", r"\1\\d*", pattern)
    return re.sub(r"\\-[0-9a-f]{6}/", r"-\\w+/", pattern)


@pytest.mark.parametrize("page", FILES)
def test_the_page_shows_what_happens(page, tmp_path):
    file = Path(shutil.copy(FILES[page], tmp_path))
    text = (ROOT / "docs" / "walkthroughs" / f"{page}.md").read_text()
    blocks = re.findall(r"^(`{3,})(\w*)\n(.*?)^\1$", text, re.DOTALL | re.MULTILINE)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = None
    for _, language, block in blocks:
        if language == "sh":
            done = subprocess.run(
                block, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True
            )
            assert done.returncode == block.count("# exit status 1"), (block, done.stderr)
        elif language == "diff":
            old, new = (line[1:] for line in block.splitlines())
            assert old in file.read_text()
            file.write_text(file.read_text().replace(old, new))
        elif language:
            assert block in file.read_text()
        else:
            assert re.fullmatch(pattern_of(block), done.stdout), f"{block}\nis not\n{done.stdout}"
    assert done is not None
