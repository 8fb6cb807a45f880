#!/usr/bin/env python3
"""Usage: lint.py BUILD_DIR [PREFIX...]

Runs clang-tidy on every C++ source of the build. Most of its time goes to the headers, so the
tests are read as one unit, and the programs, examples and benchmarks as another. A prefix, such as
programs, chooses among the units in BUILD_DIR/lint.
"""

import sys
from pathlib import Path

from commands import ROOT, Check, all_pass, compile_commands, write_unit

CONFIG = ROOT / ".clang-tidy"
PRECOMPILED = ("cli_precompiled.cpp", "cpu_precompiled_models.cpp")


def is_program(source):
    return source.relative_to(ROOT).parts[0] in ("examples", "bench") or source.name in PRECOMPILED


def unit_of(source):
    if source.name.endswith("_test.cpp"):
        return "tests"
    if source.parent.name == "emulator":
        return "emulator"
    return "-".join(source.relative_to(ROOT).with_suffix("").parts)


def beside_other_programs(number, source, include):
    """Lines that include a source, and keep its `main` and its global names to itself.

    Under another name, a `main` must end in a return.
    """
    if source.parent.parent != ROOT:  # A program with a folder has only names of its own.
        return [f"#define main(...) main_{number}(__VA_ARGS__)  // NOLINT", include, "#undef main"]
    lines = source.read_text().splitlines()
    directives = [f"{line}  // NOLINT" for line in lines if line.startswith("#")]
    return [*directives, f"namespace program_{number} {{", include, "}"]


def check(name, unit, flags):
    return Check(name, ["clang-tidy-19", f"--config-file={CONFIG}", "--quiet", unit, "--", *flags],
                 ["clang++-19", *flags, unit], CONFIG.read_text())


def programs_check(build, programs):
    short_first = sorted(programs, key=lambda source: (len(source.parts), source))
    unit = write_unit(build / "lint" / "programs.cpp", short_first, beside_other_programs)
    longest = max(programs.values(), key=len)
    others = {flag for flags in programs.values() for flag in flags if flag.startswith("-D")}
    return check("programs", unit, [*longest, f"-I{ROOT}/examples", *sorted(others - set(longest))])


def checks(build):
    units, programs = {}, {}
    for source, (_, *flags) in compile_commands(build):
        if is_program(source):
            programs[source] = flags
        else:
            units.setdefault((unit_of(source), tuple(flags)), {})[source] = None
    yield programs_check(build, programs)
    names = set()
    for (name, flags), sources in sorted(units.items(), key=lambda unit: -len(unit[1])):
        while name in names:
            name += "+"
        names.add(name)
        yield check(name, write_unit(build / "lint" / f"{name}.cpp", sources), flags)


if __name__ == "__main__":
    prefixes = tuple(sys.argv[2:]) or ""
    every = checks(Path(sys.argv[1]).resolve())
    sys.exit(not all_pass([each for each in every if each.name.startswith(prefixes)]))
