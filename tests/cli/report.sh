#!/usr/bin/env bash
# Usage: report.sh BIN_DIR
# Opens a run's report in Chromium, and reads its events with TensorBoard, where they are installed.
set -euo pipefail

exec python3 "$(dirname "${BASH_SOURCE[0]}")/report.py" "$1"
