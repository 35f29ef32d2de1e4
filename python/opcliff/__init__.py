"""Finds where a backend stops agreeing with PyTorch, and proves it."""

from opcliff.opdiff import OpcliffError, run

__all__ = ["OpcliffError", "run"]
