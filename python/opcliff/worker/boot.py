"""The script that the engine starts, in any Python that has torch; opcliff need not be in it."""

import importlib.util
import sys
from pathlib import Path


def boot() -> None:
    """Makes this copy of opcliff importable, without the packages installed beside it."""
    package = Path(__file__).resolve().parent.parent
    # The working directory is where a suite's dotted paths and a user's modules are looked for.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != package / "worker"]
    sys.path.append("")
    spec = importlib.util.spec_from_file_location("opcliff", package / "__init__.py")
    assert spec is not None and spec.loader is not None
    sys.modules["opcliff"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["opcliff"])

    from opcliff.worker.serve import serve

    serve()


if __name__ == "__main__":
    boot()
