#!/usr/bin/env bash
# Usage: bench/gather.sh ARCHIVE.tar.gz
# Packs the headers and libraries that a GPU build needs, besides NVIDIA's. They serve on any Linux
# whose C and C++ libraries are no older than this machine's.
set -euo pipefail
shopt -s extglob

(($# == 1)) || { echo "Usage: bench/gather.sh ARCHIVE.tar.gz" >&2 && exit 2; }
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
to=$build/gathered
mkdir -p "$to"/{include,lib/pkgconfig} "$(dirname "$1")"

# A configured build folder knows where each one is.
ENCODING_BUILD_DIR=$build "$root/cmake/setup.sh" -DENCODING_CUDA=OFF -DENCODING_MPI=OFF test-main
found() { sed -n "s/^ENCODING_$1:[A-Z]*=//p" "$build/CMakeCache.txt"; }

for entry in JSON:nlohmann RAPIDJSON:rapidjson PROTOZERO:protozero STB:stb CLI11:CLI \
  YAML:yaml.h \
  DOCTEST:doctest CURL:curl 'TIFF:tif*.h' SPNG:spng.h 'ZLIB:z@(lib|conf).h' 'ZIP:zip*.h' \
  WEBP:webp AVIF:avif OPENJPEG:openjpeg-2.5 GIF:gif_lib.h \
  ICU:unicode TOML:toml++ 'JPEG:j@(peglib|error|morecfg).h'; do
  # shellcheck disable=SC2086  # The pattern is meant to expand.
  cp -rL "$(found "${entry%%:*}_INCLUDE_DIR")"/${entry#*:} "$to/include"
done
# This one lies in a folder for the processor.
cp -L "$(echo '#include <jconfig.h>' | "${CXX:-c++}" -M -x c++ - | grep -o '/[^ ]*/jconfig.h')" "$to/include"

for name in TIFF JPEG SPNG WEBP WEBP_DEMUX AVIF OPENJPEG GIF ZLIB ZIP CURL ICU YAML; do
  library=$(found "${name}_LIBRARY")
  soname=$(objdump -p "$library" | awk '$1 == "SONAME" { print $2 }')
  cp -L "$library" "$to/lib/$soname"
  ln -sf "$soname" "$to/lib/${library##*/}"
  ldd "$library" | awk '$3 ~ /^\// && $1 !~ /^lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+)\.so/ {
    print $3 }' | xargs --no-run-if-empty cp -L -t "$to/lib"
done

# The set-up asks pkg-config for these versions, and must not hear those of the other system.
for name in libtiff-4 spng; do
  version=$(pkg-config --modversion "$name" 2>/dev/null) || continue
  printf 'Name: %s\nDescription: gathered\nVersion: %s\n' "$name" "$version" \
    >"$to/lib/pkgconfig/$name.pc"
done

tar -czf "$build/whole.tar.gz" -C "$to" include lib
mv "$build/whole.tar.gz" "$1"
echo "Gathered $(du -h "$1" | cut -f1) into $1"
