#!/usr/bin/env bash
# Usage: tests/cuda/configure.sh BUILD_DIR
# What CMake makes of other machines' GPUs and of an old cuDNN, with the tools that BUILD_DIR uses.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=$1/CMakeCache.txt
cached() { sed -n "s/^$1:[A-Z]*=//p" "$cache"; }

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch"/{bin,old/include}
cat >"$scratch/bin/nvidia-smi" <<'END'
#!/bin/sh
[ -n "$GPUS" ] && printf '%s\n' $GPUS
END
chmod +x "$scratch/bin/nvidia-smi"
PATH=$scratch/bin:$PATH
unset CUDAARCHS
options=(-G "$(cached CMAKE_GENERATOR)" -DENCODING_CUDA=ON -DENCODING_CPU=ON -DENCODING_MPI=OFF)
for name in CMAKE_CXX_COMPILER CUDAToolkit_NVCC_EXECUTABLE DNNL_ROOT \
  ENCODING_NCCL_{INCLUDE_DIR,LIBRARY}; do
  options+=("-D$name=$(cached "$name")")
done
cudnn_root=$(dirname "$(cached ENCODING_CUDNN_INCLUDE_DIR)")

# CODE is what nvcc is to make of a program's networks. All cases share one build folder, as those
# of a user who mends the cause would.
expect() { # GPUS CODE WORDS [OPTION...]
  local said code
  said=$(GPUS=$1 cmake -S "$root" -B "$scratch/build" --log-level=WARNING "${options[@]}" \
    "${@:4}" 2>&1 | tr -s ' \n' ' ') || { echo "$said" && exit 1; }
  grep -q 'segment/cpu\.cpp' "$scratch/build/compile_commands.json"
  code=$(sed -n '/"command".*segment\/cuda\.cu/p' "$scratch/build/compile_commands.json" |
    { grep -o 'code=\[[^]]*' || true; } | cut -d[ -f2 | xargs)
  [[ $code == "$2" && $said == *"$3"* ]] && return
  printf '%s\nGPUs "%s": wanted "%s" and "%s"; got "%s"\n' "$said" "$1" "$2" "$3" "$code"
  exit 1
}

touch "$scratch/old/include/cudnn.h"
printf '#define CUDNN_%s\n' 'MAJOR 9' 'MINOR 1' >"$scratch/old/include/cudnn_version.h"
expect 9.0 '' "cuDNN 9.8 or later ($scratch/old/include has 9.1," "-DCUDNN_ROOT=$scratch/old"
expect 3.0 '' "an nvcc for this machine's sm_30" "-DCUDNN_ROOT=$cudnn_root"
expect '8.6 3.0 8.6' compute_86,sm_86 "does not know this machine's sm_30"
expect '' 'sm_75 sm_80 compute_90,sm_90' ''
CUDAARCHS=80-real expect 3.0 sm_80 ''
echo "Each machine got its build."
