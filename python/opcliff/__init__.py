"""Finds where a backend stops agreeing with PyTorch, and proves it."""

from opcliff.api import ParityError, assert_parity, check
from opcliff.errors import ModelError, OpcliffError
from opcliff.kernel_api import KernelError, KernelReport, assert_kernel, check_kernel
from opcliff.opdiff import run
from opcliff.results import Finding, Report, Result, Site

__all__ = [
    "Finding",
    "KernelError",
    "KernelReport",
    "ModelError",
    "OpcliffError",
    "ParityError",
    "Report",
    "Result",
    "Site",
    "assert_kernel",
    "assert_parity",
    "check",
    "check_kernel",
    "run",
]
