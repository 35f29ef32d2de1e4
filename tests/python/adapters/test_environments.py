import subprocess
import sys
import zipfile

import pytest

from opcliff.backends.environments import Environment
from opcliff.torchkit.errors import UnavailableError


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(Environment, "folder", tmp_path / "made")
    monkeypatch.setenv("PIP_NO_INDEX", "1")


def test_its_packages_lie_on_top_of_this_pythons_own(tmp_path):
    wheel = tmp_path / "iniconfig-99-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as files:
        files.writestr("iniconfig.py", "OWN = True")
        about = "iniconfig-99.dist-info"
        files.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: iniconfig\nVersion: 99")
        files.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        files.writestr(f"{about}/RECORD", "")
    made = Environment("own", python=(str(wheel),))
    made.make()
    script = "import iniconfig, numpy; print(hasattr(iniconfig, 'OWN'))"
    answers = [
        subprocess.check_output([each, "-c", script]) for each in (made.program, sys.executable)
    ]
    assert made.is_made and answers == [b"True\n", b"False\n"]


def test_one_that_cannot_be_made_says_why_and_is_not_used(monkeypatch):
    monkeypatch.setenv("PATH", "")
    made = Environment("own", native=("anything",))
    with pytest.raises(UnavailableError, match="install micromamba"):
        made.make()
    assert not made.is_made
