"""Planted faults, for tests only: 30 graph rewrites, each modelled on a public report or fix.

Where the check that a rewrite lacks would have passed, the rewrite is right, and the eager result
stands for it. That keeps rounding and views exactly as in eager mode wherever no fault applies.
"""

from . import algebra, convolutions, layouts, memory, products, slices
from .matching import REWRITES
from .runner import Runner

__all__ = [
    "REWRITES",
    "Runner",
    "algebra",
    "convolutions",
    "layouts",
    "memory",
    "products",
    "slices",
]
