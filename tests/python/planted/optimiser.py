"""Planted faults, for tests only: an optimiser whose rewrites check less than they rely on.

The rewrites are in structural/. PLANTED_ONLY=name,name limits them, and PLANTED_ONLY=none turns
all of them off.
"""

import os

from structural import REWRITES, Runner


def compile(program):
    only = os.environ.get("PLANTED_ONLY")
    names = {name.strip() for name in only.split(",")} - {"none"} if only else set(REWRITES)
    if unknown := names - set(REWRITES):
        raise ValueError(f"PLANTED_ONLY names no planted fault: {', '.join(sorted(unknown))}")
    return Runner(program, [rewrite for name, rewrite in REWRITES.items() if name in names])
