#!/bin/sh
# Installs the compiler and the C++ libraries that are missing, on Debian, Ubuntu or macOS.
#   --browser         on Debian, also the browser that the report is tested in
#   --arm             also a compiler for 64-bit Arm, and qemu
#   --list-libraries  installs nothing, and names the libraries' packages
# Elsewhere it does nothing, and CMake downloads the libraries that it cannot find.
set -eu

libraries="libcli11-dev libyaml-cpp-dev nlohmann-json3-dev libfmt-dev libsqlite3-dev libhwy-dev
  libxxhash-dev libgtest-dev libgmock-dev libbenchmark-dev"
if [ "${1:-}" = --list-libraries ]; then
  # With the packages of the shared libraries themselves, whose names hold a version.
  # shellcheck disable=SC2086
  apt-cache depends $libraries | awk '/^[a-z]/ { print } /Depends: lib/ && $2 !~ /^lib(c6|std)/ { print $2 }' | sort -u
  exit
fi

if command -v brew >/dev/null && [ "$(uname)" = Darwin ]; then
  for formula in ccache cli11 yaml-cpp nlohmann-json fmt highway xxhash googletest \
    google-benchmark python@3.12; do
    brew list "$formula" >/dev/null 2>&1 || brew install "$formula"
  done
elif command -v apt-get >/dev/null; then
  wanted="g++ ccache $libraries"
  [ "${1:-}" != --arm ] || wanted="$wanted g++-aarch64-linux-gnu qemu-user"
  # Inductor compiles against Python's headers.
  python3 -c 'import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' \
    2>/dev/null || wanted="$wanted python3-venv python3-dev"
  # Ubuntu's Chromium is a snap, so there the tests use Playwright's own.
  if [ "${1:-}" = --browser ] && grep -qx ID=debian /etc/os-release; then
    wanted="$wanted chromium"
  fi
  missing=""
  for package in $wanted; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
      missing="$missing $package"
  done
  if [ -n "$missing" ]; then
    echo "installing:$missing"
    [ "$(id -u)" = 0 ] && as_root="" || as_root="sudo"
    $as_root apt-get update -qq
    # shellcheck disable=SC2086
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $missing
  fi
fi
