#!/usr/bin/env bash
usage="Usage: examples/demo.sh [FOLDER]

Installs what is missing, builds, generates a small data set, trains a network on it and leaves
predictions to look at, in FOLDER (by default runs/demo)."
set -euo pipefail

case ${1:-} in
  -h | --help) echo "$usage" && exit ;;
  -*) echo "$usage" >&2 && exit 2 ;;
esac
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${ENCODING_BUILD_DIR:-$root/build}
out=${1:-$root/runs/demo}
if [[ -n $(ls -A "$out" 2>/dev/null) && ! -e $out/.demo ]]; then
  echo "$out holds files that are not the demo's; name another folder" >&2
  exit 2
fi

# With no GPU to use them, CUDA's kernels are left out, unless the program already has them.
cuda=ON
if ! nvidia-smi --list-gpus &>/dev/null; then
  [[ -e $build/bin/encoding-segment ]] &&
    grep -q '^ENCODING_PROGRAMS_CUDA:.*=ON' "$build/CMakeCache.txt" || cuda=OFF
fi
"$root/cmake/setup.sh" "-DENCODING_PROGRAMS_CUDA=$cuda" encoding-segment example-make_shapes
PATH=$build/bin:$build/examples:$PATH
mkdir -p "$out"
cd "$out"
touch .demo

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

show make_shapes data 160 12 96
show encoding-segment train --data-root data --model deeplab --backbone resnet18 --ranks 1 \
  --base-size 96 --crop-size 64 --batch-size 8 --lr 0.01 --epochs 10 --out run --overwrite
show encoding-segment eval --weights run/model_best.safetensors --data-root data
show encoding-segment predict --weights run/model_best.safetensors data/images/val --overlay \
  --out predictions

printf '\nLook at %s/predictions/*.overlay.png\n' "$PWD"
