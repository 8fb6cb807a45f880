#!/usr/bin/env bash
# Usage: gpu_stages.sh BIN_DIR
# Runs the stages `variants` and `nccl` of bench/gpu.sh on stand-ins for the GPU and its programs.
set -euo pipefail

REAL_PROGRAMS=$(realpath "$1") exec python3 -B "$(dirname "${BASH_SOURCE[0]}")/gpu_stages.py" "${@:2}"
