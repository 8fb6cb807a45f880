#!/usr/bin/env bash
usage="Usage: cmake/setup.sh [-DNAME=VALUE...] [TARGET...]

Installs what is missing, configures, and builds the targets (by default, the programs in
build/bin). Other targets: examples, benchmarks, all-tests.

  DNNL_ROOT=DIR           use the oneDNN in DIR (/usr: the system's)
  ENCODING_BUILD_DIR=DIR  build there, not in build/
  CXX=COMPILER            the compiler of a new build folder
  ENCODING_OFFLINE=1      install nothing
  -DENCODING_CPU=OFF      build for GPUs alone, without oneDNN
  -DENCODING_CUDA=OFF     do without CUDA, even if nvcc, cuDNN and NCCL are there
  CUDAARCHS='80;90'       build for those GPUs, not for the ones in this machine
  -DENCODING_MPI=OFF      do without MPI
  -DENCODING_ARCH=ARCH    build for ARCH, such as x86-64-v3, not for this processor"
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${ENCODING_BUILD_DIR:-$root/build}
# shellcheck source=cmake/apt.sh
source "$root/cmake/apt.sh"
# shellcheck source=cmake/build_jobs.sh
source "$root/cmake/build_jobs.sh"
# shellcheck source=cmake/versions.sh
source "$root/cmake/versions.sh"

options=()
targets=()
for argument; do
  case $argument in
    -h | --help) echo "$usage" && exit ;;
    -DDNNL_ROOT=*) DNNL_ROOT=${argument#*=} ;;
    -D*) options+=("$argument") ;;
    -*) echo "$usage" >&2 && exit 2 ;;
    *) targets+=("$argument") ;;
  esac
done

# What the build folder was last configured with.
cached() { sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt" 2>/dev/null || true; }

is_on() { # OPTION
  local option value
  value=$(cached "$1")
  for option in "${options[@]}"; do [[ $option != -D$1=* ]] || value=${option#*=}; done
  [[ ${value^^} != @(OFF|0|NO|FALSE) ]]
}

# conda-forge's oneDNN is much faster than Debian 12's.
install_conda_dnnl() {
  local conda prefix=$root/.deps/dnnl
  if [[ ! -e $prefix/lib/libdnnl.so ]]; then
    [[ -z ${ENCODING_OFFLINE:-} ]] || return 1
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
    echo "Installing oneDNN 3.13 from conda-forge into $prefix" >&2
    if ! "$conda" create --quiet --yes --prefix "$prefix" --override-channels \
      --channel conda-forge 'onednn=3.13.*=omp*' >/dev/null; then
      echo "That failed; using the system's oneDNN." >&2
      rm -rf "$prefix"
      return 1
    fi
  fi
  DNNL_ROOT=$prefix
}

[[ -e $build/build.ninja || -e $build/Makefile ]] || require_recent_system

if [[ -z ${DNNL_ROOT:-} ]]; then
  DNNL_ROOT=$(cached DNNL_ROOT)
  [[ -d $DNNL_ROOT ]] || DNNL_ROOT=
fi
if is_on ENCODING_CPU && [[ -z $DNNL_ROOT && ! -e $(cached ENCODING_DNNL_LIBRARY) ]]; then
  install_conda_dnnl || true
fi

# The compiler comes first: it is what tells which headers are missing.
want_program "${CXX:-c++}" g++
install_wanted
want_program cmake cmake
want_program ninja ninja-build
if is_on ENCODING_CPU && [[ ${DNNL_ROOT:-/usr} == /usr ]]; then
  want_header oneapi/dnnl/dnnl.h libdnnl-dev ocl-icd-libopencl1
fi
want_header nlohmann/json.hpp nlohmann-json3-dev
want_header stb/stb_image.h libstb-dev
want_header jpeglib.h libjpeg-dev
want_header spng.h libspng-dev
want_header tiffio.h libtiff-dev
want_header webp/demux.h libwebp-dev
want_header avif/avif.h libavif-dev
want_header openjpeg-2.5/openjpeg.h libopenjp2-7-dev
want_header gif_lib.h libgif-dev
want_header rapidjson/reader.h rapidjson-dev
want_header yaml.h libyaml-dev
want_header protozero/pbf_writer.hpp libprotozero-dev
want_header dlpack/dlpack.h libdlpack-dev
want_header zlib.h zlib1g-dev
want_header unicode/normalizer2.h libicu-dev
want_header zip.h libzip-dev
want_header curl/curl.h libcurl4-openssl-dev ca-certificates
want_package liblbfgsb-dev
want_header httplib.h libcpp-httplib-dev
want_program pkg-config pkgconf
want_header CLI/CLI.hpp libcli11-dev
want_header toml++/toml.h libtomlplusplus-dev
want_header doctest/doctest.h doctest-dev
[[ " ${targets[*]} " != *" all-tests "* ]] || want_program python3 python3
# CMake may find a library where the compiler alone does not, so it has the last word.
install_wanted || true
if is_on ENCODING_MPI; then
  want_program mpicxx libopenmpi-dev openmpi-bin
  install_wanted || echo "Going on without MPI." >&2
fi

[[ -e $build/CMakeCache.txt ]] || ! command -v ninja >/dev/null || options+=(-G Ninja)
[[ -z $DNNL_ROOT ]] || options+=("-DDNNL_ROOT=$(realpath -m "$DNNL_ROOT")")
# A project that fetches a copy of this checkout has no .deps, and finds oneDNN through this link.
if [[ $DNNL_ROOT == "$root/.deps/dnnl" ]]; then
  cache=${XDG_CACHE_HOME:-${HOME:-}/.cache}/encoding
  { mkdir -p "$cache" && ln -sfn "$DNNL_ROOT" "$cache/dnnl"; } 2>/dev/null || true
fi
cmake -S "$root" -B "$build" --log-level=WARNING -DENCODING_PROGRAMS_CUDA=ON "${options[@]}" | sed '/^-- /d'

cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(build_jobs)}" \
  --target "${targets[@]:-programs}"
