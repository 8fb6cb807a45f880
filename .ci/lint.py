#!/usr/bin/env python3
"""Usage: lint.py BUILD_DIR [PREFIX...]

Runs clang-tidy on every C++ source of the build. Most of its time goes to the headers, so the
tests are read as one unit, and so are the sources of each program. A prefix, such as
bench, chooses among the units in BUILD_DIR/lint.
"""

import sys
from pathlib import Path

from commands import ROOT, Check, all_pass, compile_commands, write_unit

CONFIG = ROOT / ".clang-tidy"


def unit_of(source):
    if source.name.endswith("_test.cpp"):
        return "tests"
    parts = source.relative_to(ROOT).with_suffix("").parts
    return "-".join(parts[:2] if parts[0] == "examples" else parts)


def checks(build):
    units = {}
    for source, flags in compile_commands(build):
        units.setdefault((unit_of(source), flags[1:]), {})[source] = None
    names = set()
    for (name, flags), sources in sorted(units.items(), key=lambda unit: -len(unit[1])):
        while name in names:
            name += "+"
        names.add(name)
        unit = write_unit(build / "lint" / f"{name}.cpp", sources)
        yield Check(name, ["clang-tidy-19", f"--config-file={CONFIG}", "--quiet", unit, "--", *flags],
                    ["clang++-19", *flags, unit], CONFIG.read_text())


if __name__ == "__main__":
    prefixes = tuple(sys.argv[2:]) or ""
    every = checks(Path(sys.argv[1]).resolve())
    sys.exit(not all_pass([check for check in every if check.name.startswith(prefixes)]))
