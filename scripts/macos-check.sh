#!/bin/sh
# Compiles and links the engine's macOS process code on any machine, with the headers that zig ships.
set -eu
out=build/macos
mkdir -p $out/include
# Only the header-only libraries: the rest of the host's include folder is not for macOS.
for library in fmt nlohmann; do ln -sfn "/usr/include/$library" "$out/include/$library"; done
compile() {
  .venv/bin/python -m ziglang c++ -std=c++20 -Wall -Wno-deprecated-declarations -Wno-nullability-completeness \
    -DFMT_HEADER_ONLY -Isrc -isystem $out/include "$@"
}
for target in aarch64-macos x86_64-macos; do
  compile -target $target -shared src/crash/handler.cpp src/crash/*_macos.cpp -o $out/crash-$target.dylib
done
# shellcheck disable=SC2046
compile -target aarch64-macos -shared -o $out/process.dylib \
  $(ls src/process/*.cpp src/support/*.cpp | grep -v -e _linux -e hash.cpp)
echo "the macOS process code compiles and links"
