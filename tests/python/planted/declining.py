"""A test backend with no fault. It declines some operators, which about one case in five calls."""

import zlib

ONE_IN = 9


def compile(program):
    for node in program.graph.nodes:
        name = str(node.target)
        if name.startswith("aten.") and zlib.crc32(name.encode()) % ONE_IN == 0:
            raise NotImplementedError(f"{name} is not supported")
    return program.module()
