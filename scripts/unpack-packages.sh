#!/bin/sh
# Unpacks Debian packages into a folder, for a cross build. It installs nothing, and needs no root.
#
#   unpack-packages.sh FOLDER source PACKAGE...   each one's source, as FOLDER/PACKAGE
#   unpack-packages.sh FOLDER arm64 PACKAGE...    their files for that architecture, under FOLDER
set -eu
command -v apt-get >/dev/null || { echo "a cross build needs Debian or Ubuntu" >&2; exit 2; }
mkdir -p "$1"
folder=$(cd "$1" && pwd)
kind=$2
shift 2

# A list of packages of its own, from the places where this system gets its C library.
state=$folder/.apt
mkdir -p "$state/lists/partial" "$state/cache" "$state/downloads"
[ "$kind" = source ] && type=deb-src || type=deb
apt-cache madison libc6 | awk -F' [|] ' -v type="$type" \
  '{ split($3, words, " "); split(words[2], parts, "/"); print type, words[1], parts[1], parts[2] }' |
  sort -u >"$state/sources.list"
apt() {
  apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=- \
    -o Dir::State::Lists="$state/lists" -o Dir::Cache="$state/cache" \
    -o APT::Sandbox::User="$(id -un)" -o Dir::State::status="$state/status" \
    -o APT::Architecture="$kind" -o APT::Architectures="$kind" "$@"
}
: >"$state/status"
apt update

cd "$state/downloads"
for package in "$@"; do
  rm -f ./*
  if [ "$kind" = source ]; then
    apt source --download-only "$package" >/dev/null
    rm -rf "${folder:?}/$package"
    dpkg-source --no-copy --no-check --extract ./*.dsc "$folder/$package" >/dev/null
  else
    apt download "$package"
    dpkg-deb --extract ./*.deb "$folder"
  fi
done
