import os
from unittest import mock

import pytest

from opcliff.backends import _coreml_cache


@pytest.fixture(autouse=True)
def fresh_worker_state():
    """Adapters and repro scripts set up a whole process, which here runs other tests too."""
    with mock.patch.dict(os.environ), mock.patch.object(_coreml_cache, "_home", None):
        yield
