#!/usr/bin/env bash
# Usage: annotate.sh BIN_DIR
# Tests `encoding-interact annotate`: its server, and then its page if Chromium is installed.
set -euo pipefail

[[ -x $1/encoding-interact ]] || exit 77
exec python3 "$(dirname "${BASH_SOURCE[0]}")/annotate.py" "$1"
