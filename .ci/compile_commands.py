#!/usr/bin/env python3
"""Usage: compile_commands.py units|flags BUILD_DIR

units: the fewest sources that hold all code, so tests by folder and not one by one.
flags: the flags with which a test is compiled, which reach every dependency.
"""

import json
import shlex
import sys
from pathlib import Path

what, build = sys.argv[1:]
commands = json.loads((Path(build) / "compile_commands.json").read_text())
if what == "units":
    lines = {entry["file"]: None for entry in commands if not entry["file"].endswith("_test.cpp")}
else:
    words = shlex.split(next(e["command"] for e in commands if e["file"].endswith("_test.cpp")))
    lines = words[1:words.index("-o")]
print("\n".join(lines))
