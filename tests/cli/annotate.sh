#!/usr/bin/env bash
# Usage: annotate.sh BIN_DIR
# Tests `encoding-interact annotate`: its server, and then its page if Chromium is installed.
set -euo pipefail

[[ -x $1/encoding-interact ]] || exit 77
here=$(dirname "${BASH_SOURCE[0]}")
python3 "$here/annotate.py" "$1"
python3 "$here/annotate_page.py" "$1"
python3 "$here/annotate_models.py" "$1"
