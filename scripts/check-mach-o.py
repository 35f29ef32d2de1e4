"""Fails unless each file named is a Mach-O program or library for arm64."""

import struct
import sys
from pathlib import Path

MACH_O_64, ARM64 = 0xFEEDFACF, 0x0100000C

for path in map(Path, sys.argv[1:]):
    if struct.unpack_from("<II", path.read_bytes()) != (MACH_O_64, ARM64):
        sys.exit(f"{path} is not for arm64 macOS")
    print(f"{path} is linked for arm64 macOS")
