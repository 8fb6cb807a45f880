#!/usr/bin/env bash
# shellcheck disable=SC2317  # Stages are called by name.
usage="Usage: bench/gpu.sh [STAGE...]

Checks and times the CUDA back end on this machine's GPUs, and writes build-gpu/report.md.
It needs nvcc, CMake, cuDNN 9 and NCCL. By default it runs the first four stages.

  build      the programs, the GPU tests and the benchmark, without oneDNN
  tests      the operation, back-end and parity tests
  demo       trains the demo; with several GPUs, again on all of them
  step       times the headline step in TF32 and bf16, and lists its kernels
  torch      times the same step in PyTorch (PEER_PYTHON, or python3, with torch and timm)
  networks   times a step on EfficientNet, ConvNeXt and DINOv2, lists its kernels, and times
             PyTorch's if that Python also has transformers and segmentation-models-pytorch
  variants   times the headline step with each switch, whole and by layer, beside PyTorch's
             best, and writes build-gpu/variants.md
  nccl       trains on two NCCL ranks, on one GPU if need be, compares them with one rank, kills
             one, and writes build-gpu/nccl.md
  sanitizer  runs the tests under compute-sanitizer
  gather     on a machine with a network: packs the other libraries that the build needs into
             .deps/gathered.tar.gz, after which this checkout builds offline

variants and nccl need python3. They stop after GPU_STAGE_SECONDS (570), in which their build
counts, and give each of our runs GPU_RUN_SECONDS (60).

A stage that cannot run here is skipped with a notice. Exit: 0 if none failed, else 1."
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

for stage; do
  case $stage in
    -h | --help) echo "$usage" && exit ;;
    build | tests | demo | step | torch | networks | variants | nccl | sanitizer | gather) ;;
    *) echo "$usage" >&2 && exit 2 ;;
  esac
done
(($# > 0)) || set -- build tests demo step

export ENCODING_BUILD_DIR=${ENCODING_BUILD_DIR:-$PWD/build-gpu}
build=$ENCODING_BUILD_DIR
archive=$PWD/.deps/gathered.tar.gz
skipped=77
PATH=$PATH:/usr/local/cuda/bin
gpus=$(nvidia-smi --list-gpus 2>/dev/null | grep -c '^GPU' || true)
if [[ -v CUDA_VISIBLE_DEVICES ]]; then
  IFS=, read -ra visible <<<"$CUDA_VISIBLE_DEVICES"
  ((gpus < ${#visible[@]})) || gpus=${#visible[@]}
fi
mkdir -p "$build"
build=$(realpath "$build")
if [[ -e $archive && " $* " != *" gather "* ]]; then
  gathered=$build/gathered
  mkdir -p "$gathered"
  tar -xzf "$archive" --no-same-owner -C "$gathered" # Files keep their dates, so nothing rebuilds.
  export ENCODING_OFFLINE=1 CMAKE_PREFIX_PATH=$gathered${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
  export PKG_CONFIG_PATH=$gathered/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
  # An RPATH, unlike a RUNPATH, also serves the libraries' own libraries.
  export LDFLAGS="${LDFLAGS:-} -Wl,--disable-new-dtags"
fi

skip() { echo "Skipped: $*." && exit $skipped; }
need_gpu() { ((gpus > 0)) || skip "nvidia-smi lists no GPU"; }
# A command, so that the stages in Python can run it too.
make=(bash -o pipefail -c 'cmake/setup.sh "$@" | sed -e "/^\[/d" -e "/^ninja: no work/d"' make
  -DENCODING_CUDA=ON -DENCODING_CPU=OFF -DENCODING_MPI=OFF)
make_targets() { "${make[@]}" "$@"; }
labelled() { printf '%-24s' "$1" && "${@:2}"; }
peer_python=${PEER_PYTHON:-python3}
has_peer() { "$peer_python" -c 'import timm, torch; assert torch.cuda.is_available()' 2>/dev/null; }

choose_precisions() {
  precisions=(tf32 bf16)
  if [[ $(nvidia-smi --query-gpu=compute_cap --format=csv,noheader) == 7.* ]]; then
    echo "This GPU has neither TF32 nor bf16, so fp32 is timed."
    precisions=(fp32)
  fi
}

python_stage() { # NAME [OPTION...]
  python3 -B "bench/gpu_$1.py" "${@:2}" --build "$build" --gpus "$gpus" \
    --stage-seconds "${GPU_STAGE_SECONDS:-570}" --run-seconds "${GPU_RUN_SECONDS:-60}" \
    -- "${make[@]}"
}

stage_build() {
  command -v nvcc >/dev/null || { echo "nvcc is not on the PATH." && exit 1; }
  make_targets programs tests-cuda-gpu bench-gpu_step
}

stage_tests() {
  need_gpu
  make_targets tests-cuda-gpu
  ((gpus >= 3)) || echo "With $gpus GPU(s), tests of more ranks share one, and do not use NCCL."
  "$build/tests/cuda/tests-cuda-gpu" --no-intro
}

stage_demo() {
  need_gpu
  make_targets programs
  examples/demo.sh "$build/demo" 2>&1 | tee "$build/demo.log"
  grep -q '^device: 1 x ' "$build/demo.log" || { echo "The demo did not use a GPU." && exit 1; }
  ((gpus > 1)) || { echo "One GPU: NCCL between GPUs is not tried." && return; }
  "$build/bin/encoding-segment" train --device cuda --data-root "$build/demo/data" \
    --model deeplab --backbone resnet18 --base-size 96 --crop-size 64 --batch-size 2 --lr 0.002 \
    --epochs 4 --rank-timeout 120 --out "$build/demo/all-gpus" --overwrite
}

stage_step() {
  need_gpu
  make_targets bench-gpu_step
  choose_precisions
  local precision mode
  for precision in "${precisions[@]}"; do
    for mode in '' no-graphs autotune profile; do
      labelled "$precision $mode" "$build/bench/gpu_step" "$precision" 2 ${mode:+"$mode"}
    done
  done
}

stage_torch() {
  need_gpu
  has_peer || skip "$peer_python lacks timm, or a PyTorch that sees the GPU"
  choose_precisions
  local precision mode
  for precision in "${precisions[@]}"; do
    for mode in channels-last compile compile-graphs; do
      labelled "$precision $mode" "$peer_python" bench/gpu_peer.py "$precision" 2 "$mode"
    done
  done
}

stage_networks() {
  need_gpu
  make_targets bench-gpu_step
  choose_precisions
  local entry network crop precision mode peer_modes=(channels-last compile-graphs)
  if ! has_peer || ! "$peer_python" -c 'import segmentation_models_pytorch, transformers'; then
    echo "PyTorch is not timed: $peer_python lacks a package, or does not see the GPU."
    peer_modes=()
  fi
  for entry in efficientnet:512 convnext:512 dinov2:518; do
    network=${entry%:*} crop=${entry#*:}
    for precision in "${precisions[@]}"; do
      for mode in '' profile; do
        labelled "$network $precision $mode " \
          "$build/bench/gpu_step" "$precision" 8 "$network" "crop=$crop" ${mode:+"$mode"}
      done
      for mode in "${peer_modes[@]}"; do
        labelled "$network $precision $mode " \
          "$peer_python" bench/gpu_peer.py "$precision" 8 "$mode" --network "$network" --crop "$crop"
      done
    done
  done
}

stage_variants() {
  need_gpu
  choose_precisions
  local peer=(--peer-python "$peer_python")
  has_peer || { echo "$peer_python lacks timm, or a PyTorch that sees the GPU." && peer=(); }
  python_stage variants "${peer[@]}" --precisions "${precisions[@]}"
}

stage_nccl() {
  need_gpu
  python_stage nccl
}

stage_sanitizer() {
  need_gpu
  command -v compute-sanitizer >/dev/null || skip "compute-sanitizer is not on the PATH"
  make_targets tests-cuda-gpu
  local tool
  for tool in memcheck racecheck synccheck; do
    # One test asks for too much memory on purpose, and NCCL probes with calls that fail.
    ENCODING_CUDA_NO_CACHE=1 compute-sanitizer --tool "$tool" --error-exitcode 1 \
      --report-api-errors no "$build/tests/cuda/tests-cuda-gpu" --no-intro --test-suite-exclude=full
  done
}

stage_gather() { bench/gather.sh "$archive"; }

report=$build/report.md
{
  printf '# GPU report\n\n```\n'
  date -u '+%F %R UTC'
  git describe --always --dirty 2>/dev/null || true
  nvcc --version 2>/dev/null | grep release || true
  nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv 2>/dev/null || echo "No GPU"
  echo '```'
} >"$report"

status=0
summary=
for stage; do
  echo "== $stage"
  start=$SECONDS
  set +e
  (
    set -e
    "stage_$stage"
  ) 2>&1 | tee "$build/stage.log"
  code=${PIPESTATUS[0]}
  set -e
  case $code in
    0) result=passed ;;
    "$skipped") result=skipped ;;
    *) result=FAILED status=1 ;;
  esac
  line="$stage: $result, $((SECONDS - start)) s"
  summary+=$line$'\n'
  printf '\n## %s\n\n```\n%s\n```\n' "$line" "$(cat "$build/stage.log")" >>"$report"
  [[ $stage != build || $code == 0 ]] || break
done
printf '\n%sThe report is in %s\n' "$summary" "$report"
exit "$status"
