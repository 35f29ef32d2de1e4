#!/bin/sh
# Compiles the engine's macOS process code on any machine, with the headers that zig ships.
set -eu
out=build/macos
mkdir -p $out/include
# Only the header-only libraries: the rest of the host's include folder is not for macOS.
for library in fmt nlohmann; do ln -sfn "/usr/include/$library" "$out/include/$library"; done
compile() {
  .venv/bin/python -m ziglang c++ -std=c++20 -Wall -Wno-deprecated-declarations -Wno-nullability-completeness \
    -DFMT_HEADER_ONLY -Isrc -isystem $out/include "$@"
}
# Linking would first build all of libc++ for the target.
for file in src/*/*_macos.cpp src/crash/handler.cpp src/process/child.cpp src/process/channel.cpp \
  src/process/guardian.cpp src/process/interrupt.cpp; do
  compile -target aarch64-macos -O0 -c "$file" -o "$out/$(basename "$file").o"
done
echo "the macOS process code compiles"
