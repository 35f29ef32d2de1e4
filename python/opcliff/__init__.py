"""Finds where a backend stops agreeing with PyTorch, and proves it."""

from opcliff.api import ParityError, assert_parity, check
from opcliff.errors import ModelError, OpcliffError
from opcliff.opdiff import run
from opcliff.results import Finding, Report, Result, Site

__all__ = [
    "Finding",
    "ModelError",
    "OpcliffError",
    "ParityError",
    "Report",
    "Result",
    "Site",
    "assert_parity",
    "check",
    "run",
]
