#!/usr/bin/env bash
usage="Usage: tests/sanitize.sh [--full] address|thread [TARGET...]

Builds tests with Clang 19 in build-address/ or build-thread/, and runs them.

  address   AddressSanitizer and UBSan: operations, layers, a small network and the file readers;
            with --full, every folder but cli, cuda, mpi and parity
  thread    ThreadSanitizer: the loader, thread ranks, a small network on them, and the
            labelling page's background threads"
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source cmake/apt.sh

full=
[[ ${1:-} != --full ]] || { full=1 && shift; }
case ${1:-} in
  address)
    sanitizers=address,undefined
    targets=(tests-ops tests-backend tests-nn tests-io test-data-parsers test-train-small_network
      test-detection-ops-{anchor_loss,sparse_convolution,voxelize} test-interactive-ops-clicks)
    [[ -z $full ]] || mapfile -t targets < <(find tests -name '*_test.cpp' | cut -d/ -f2 |
      grep -vx -e cli -e cuda -e mpi -e parity | sort -u | sed s/^/tests-/)
    ;;
  thread)
    sanitizers=thread
    targets=(tests-comm test-data-loader test-train-small_network test-inference-predictor
      test-interactive-{sam-background_encoder,learning-learner})
    # OpenMP's runtime is not instrumented, nor is the cache that oneDNN shares between threads.
    export OMP_NUM_THREADS=1 ONEDNN_PRIMITIVE_CACHE_CAPACITY=0
    ;;
  -h | --help) echo "$usage" && exit ;;
  *) echo "$usage" >&2 && exit 2 ;;
esac
export ENCODING_BUILD_DIR=$PWD/build-$1
(($# == 1)) || targets=("${@:2}")

want_clang
install_wanted
# Unoptimised, since these tests take far longer to compile than to run. And for AVX2, which the
# other tests leave out on a processor with AVX-512.
options=(-DCMAKE_BUILD_TYPE=None -DCMAKE_COMPILE_WARNING_AS_ERROR=ON -DENCODING_MPI=OFF)
[[ $(uname -m) != x86_64 ]] || options+=(-DENCODING_ARCH=x86-64-v3)
CXX=clang++-19 ENCODING_CUDA=OFF cmake/setup.sh "${options[@]}" "-DENCODING_SANITIZE=$sanitizers" \
  "${targets[@]}"

# Some Linux kernels scatter memory more widely than the sanitizers can follow.
fixed_addresses=(setarch -R)
setarch -R true 2>/dev/null || fixed_addresses=()
export XDG_CACHE_HOME=$ENCODING_BUILD_DIR/tests/cache ONEDNN_MAX_CPU_ISA=AVX2
status=0
for target in "${targets[@]}"; do
  echo "$target"
  "${fixed_addresses[@]}" "$ENCODING_BUILD_DIR/tests/$target" --no-intro || status=1
done
exit "$status"
