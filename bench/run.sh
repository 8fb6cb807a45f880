#!/usr/bin/env bash
# Builds the trainer, installs the peers, and times them in turn. See --help, and for scores
# on a data set of your own, `bench/run.sh own-data --help`.
# PEER_PYTHON names a Python that already has the packages below, and openvino.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
python=${PEER_PYTHON:-$root/.deps/peer/bin/python}
packages=(torch torchvision timm pillow numpy onnx onnxruntime segmentation-models-pytorch transformers)

if [[ -z ${PEER_PYTHON:-} && $(cat "$root/.deps/peer/installed" 2>/dev/null) != "${packages[*]}" ]]; then
  echo "Installing ${packages[*]} into $root/.deps/peer" >&2
  python3 -m venv "$root/.deps/peer"
  "$python" -m pip install --quiet "${packages[@]}"
  "$python" -m pip install --quiet --no-deps openvino # Its one other dependency sends telemetry.
  echo "${packages[*]}" >"$root/.deps/peer/installed"
fi
build=${ENCODING_BUILD_DIR:-$root/build}
if [[ ${1:-} == own-data ]]; then
  "$root/cmake/setup.sh" encoding-segment >&2
  exec "$python" "$root/bench/own_data.py" --build "$build" "${@:2}"
fi
"$root/cmake/setup.sh" encoding-segment encoding-classify bench-inference >&2
exec "$python" "$root/bench/compare.py" --build "$build" "$@"
