#!/usr/bin/env python3
"""Usage: lone_headers.py BUILD_DIR [--inner]

Checks that each top-level header compiles alone, and that all headers compile together in either
order. With --inner, those in subfolders must compile alone too, which takes several times as long.

A header learns nothing from standing after headers that it includes anyway. So one unit checks a
whole chain, in which each header includes the one before.
"""

import sys
from pathlib import Path

from commands import ROOT, Check, all_pass, compile_commands, write_unit
from include_rule import INCLUDE

HEADERS = ROOT / "include"


def reached_from(header):
    reached = [header]
    for each in reached:
        for _, name in INCLUDE.findall(each.read_text()):
            if (HEADERS / name).is_file() and HEADERS / name not in reached:
                reached.append(HEADERS / name)
    return reached[1:]


def fewest_chains(headers):
    """A largest matching of headers to ones that reach them, which prefers the costly headers."""
    reach = {header: set(reached_from(header)) for header in headers}
    before = {}

    def find_follower(header, tried):
        for follower in headers:
            if header in reach[follower] and follower not in tried:
                tried.add(follower)
                if follower not in before or find_follower(before[follower], tried):
                    before[follower] = header
                    return True
        return False

    costly_first = sorted(headers, key=lambda header: -len(reach[header]))
    for last in [header for header in costly_first if not find_follower(header, set())]:
        chain = [last]
        while chain[0] in before:
            chain.insert(0, before[chain[0]])
        yield chain


def checks(build, with_inner):
    flags = next(flags for source, flags in compile_commands(build)
                 if source.parent == ROOT / "tests" / "core")
    # The CUDA headers need nvcc or the emulator.
    headers = [path for path in sorted(HEADERS.rglob("*.hpp"))
               if "cuda" not in (*path.relative_to(HEADERS).parts, path.stem)]
    units = {"all": headers, "all-reversed": headers[::-1]}
    alone = [path for path in headers if with_inner or path.parent == HEADERS / "encoding"]
    for chain in fewest_chains(alone):
        units["-".join(chain[-1].relative_to(HEADERS).with_suffix("").parts)] = chain
    for name, sources in units.items():
        command = [*flags, write_unit(build / "headers" / f"{name}.cpp", sources)]
        yield Check(name, [*command, "-fsyntax-only"], command)


if __name__ == "__main__":
    sys.exit(not all_pass(list(checks(Path(sys.argv[1]).resolve(), "--inner" in sys.argv[2:]))))
