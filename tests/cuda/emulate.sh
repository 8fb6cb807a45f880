#!/usr/bin/env bash
# Usage: tests/cuda/emulate.sh PROGRAM [DOCTEST_OPTION...]
# Runs emulated tests with a kernel's threads in each of the two orders.
set -euo pipefail

# Some Linux kernels scatter memory more widely than the sanitizers can follow.
fixed_addresses=(setarch -R)
setarch -R true 2>/dev/null || fixed_addresses=()
export ENCODING_CUDA_NO_CACHE=1 OMP_NUM_THREADS=1
"${fixed_addresses[@]}" "$@"
ENCODING_EMULATOR_REVERSED=1 "${fixed_addresses[@]}" "$@"
