import os.path
import pickle
import re
import sys

import pytest

from opcliff.torchkit.symbols import SymbolError, load_symbol


@pytest.fixture(autouse=True)
def _own_search_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_dotted_names():
    assert load_symbol("os.path.join") is os.path.join
    assert load_symbol("os.path:join") is os.path.join
    assert load_symbol("collections.OrderedDict.fromkeys")("a") == {"a": None}


def test_a_file_is_imported_once_and_finds_its_siblings(tmp_path):
    (tmp_path / "symbols_sibling.py").write_text("SIZE = 3")
    (tmp_path / "a.py").write_text("import symbols_sibling\nclass Net: size = symbols_sibling.SIZE")
    net = load_symbol(f"file:{tmp_path}/a.py::Net")
    assert load_symbol(f"file:{tmp_path}/./a.py::Net") is net
    assert load_symbol(f"file:{tmp_path}/a.py::Net.size") == 3
    assert pickle.loads(pickle.dumps(net)) is net


def test_files_of_one_name_stay_apart(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "model.py").write_text(f"NAME = {folder!r}")
    assert [load_symbol(f"file:{tmp_path}/{folder}/model.py::NAME") for folder in "ab"] == [
        "a",
        "b",
    ]


def test_a_failed_import_is_not_remembered(tmp_path):
    (tmp_path / "a.py").write_text("X = 1\nraise SystemExit('no')")
    for _ in range(2):
        with pytest.raises(SymbolError, match="raised SystemExit: no"):
            load_symbol(f"file:{tmp_path}/a.py::X")


def test_a_missing_dependency_is_not_taken_for_a_missing_module(tmp_path):
    (tmp_path / "symbols_needy.py").write_text("import symbols_absent")
    sys.path.insert(0, str(tmp_path))
    with pytest.raises(SymbolError, match=r"importing symbols_needy raised .*symbols_absent"):
        load_symbol("symbols_needy.X")


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("os.path.jion", 'os.path has no "jion"; did you mean "join"?'),
        ("symbols_absent.X", 'no module named "symbols_absent"'),
        ("a..b", "neither a dotted name"),
        ("file:a.py", "must have the form"),
        ("file:symbols_absent.py::X", "there is no file"),
    ],
)
def test_errors_name_the_cause(path, message):
    with pytest.raises(SymbolError, match=re.escape(message)):
        load_symbol(path)
