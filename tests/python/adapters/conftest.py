import pytest

from opcliff.backends.common import coreml_cache


@pytest.fixture(autouse=True)
def no_private_cache_yet(monkeypatch):
    """An adapter or a repro script moves Core ML's cache for its whole process."""
    monkeypatch.setattr(coreml_cache, "_home", None)
    monkeypatch.setenv("CFFIXED_USER_HOME", "")  # So that it is restored, even if it was not set.
    monkeypatch.delenv("CFFIXED_USER_HOME")
