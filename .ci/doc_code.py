#!/usr/bin/env python3
"""Usage: doc_code.py BUILD_DIR [CHECK...]

Holds README.md and docs/ to the code. Without a CHECK, it runs all:

  excerpts  a cpp block is taken from one source under examples/ or tests/
  commands  the programs know each command, flag and choice that is shown
  links     each relative link leads to a file, and to a heading in it
  headers   only top-level headers are included
  snippets  tests/docs/snippets.cpp, which has the blocks that no other source has, compiles
  guide     the commands of docs/own-data.md succeed, run as they stand
"""

import functools
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from commands import ROOT, Check, all_pass, compile_commands
from own_model_guides import GUIDES

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^ *```(.*)\n((?:.*\n)*?) *```$", re.MULTILINE)
SPAN = re.compile(r"`([^`]+)`")
FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*")
COMMAND = re.compile(r"(?<![\w-])(encoding-[a-z0-9]+) +([a-z]+)\b([^|;&#\n]*)")


def place(page, match):
    return f"{page.relative_to(ROOT)}:{match.string.count(chr(10), 0, match.start()) + 1}"


def blocks(page, language):
    return [block for block in FENCE.finditer(page.read_text()) if block[1] == language]


def prose(page):
    """The page with its blocks blanked, so that lines keep their numbers."""
    return FENCE.sub(lambda block: "\n" * block[0].count("\n"), page.read_text())


def sources(folders, suffixes):
    return [file.read_text() for folder in folders for file in (ROOT / folder).rglob("*")
            if file.suffix in suffixes]


def bare_lines(code):
    """The code without its layout, in a form in which only whole lines can match."""
    lines = (" ".join(line.split()) for line in code.splitlines())
    return "".join(f"\n{line}\n" for line in lines if line)


def excerpts(_build):
    """Blank lines divide a block into parts, which may lie anywhere in the source."""
    include = re.compile(r"^#include <(encoding/.*)>$", re.MULTILINE)
    compiled = list(map(bare_lines, sources(["examples", "tests"], {".cpp", ".hpp", ".cu"})))
    compiled.append(bare_lines("".join((ROOT / "docs" / name).read_text() for name in GUIDES)))
    for page in (page for page in PAGES if page.name not in GUIDES):  # Those are built as they stand.
        for block in blocks(page, ""):
            yield f"{place(page, block)}: name the block's language: cpp, sh, text, ..."
        for block in blocks(page, "cpp"):
            for header in include.findall(block[2]):
                if not (ROOT / "include" / header).is_file():
                    yield f"{place(page, block)}: there is no {header}"
            parts = [bare_lines(part) for part in include.sub("", block[2]).split("\n\n")]
            if not any(all(part in source for part in parts) for source in compiled):
                yield (f"{place(page, block)}: no source under examples/ or tests/ has this block; "
                       "quote one, or add it to tests/docs/snippets.cpp")


@functools.cache
def help_of(program, *command):
    return subprocess.run([program, *command, "--help"], capture_output=True, text=True,
                          check=True).stdout


def subcommands(program):
    listing = help_of(program).partition("Subcommands:")[2].split("\n\n")[0]
    return re.findall(r"^  ([a-z]+)\s", listing, re.MULTILINE)


def options(program, command):
    """Each flag of the command, with its choices if it lists some."""
    lines = re.findall(r"^  (-\S+)(?: \w+:\{(\S*)\})?", help_of(program, command), re.MULTILINE)
    return {flag: choices and choices.split(",")
            for names, choices in lines for flag in FLAG.findall(names)}


def command_faults(programs, text):
    for name, command, arguments in COMMAND.findall(text.replace("\\\n", " ")):
        if name not in programs or command not in subcommands(programs[name]):
            yield f"there is no '{name} {command}'"
            continue
        known = options(programs[name], command)
        for flag, value in re.findall(rf"({FLAG.pattern})(?:[ =]+(\w[\w-]*))?", arguments):
            if flag not in known:
                yield f"'{name} {command}' has no {flag}"
            elif value and known[flag] and value not in known[flag]:
                yield f"{flag} of '{name} {command}' does not take {value}"


def commands(build):
    programs = {program.name: program for program in (build / "bin").glob("encoding-*")}
    # A flag that stands by itself in the text may also be a hidden one, or a script's.
    texts = [help_of(program, command) for program in programs.values()
             for command in subcommands(program)]
    texts += sources(["include/encoding/cli", "examples", "bench", "cmake"], {".cpp", ".hpp", ".py", ".sh", ".cmake"})
    texts += sources(["tests"], {".py", ".sh"})
    flags = set(FLAG.findall(" ".join(texts)))
    for page in PAGES:
        for block in blocks(page, "sh"):
            for fault in command_faults(programs, block[2]):
                yield f"{place(page, block)}: {fault}"
        for span in SPAN.finditer(prose(page)):
            faults = list(command_faults(programs, span[1].replace("\n", " ")))
            if span[1].startswith("--"):
                faults += [f"nothing takes {flag}" for flag in FLAG.findall(span[1])
                           if flag not in flags and flag != "--no-"]
            yield from (f"{place(page, span)}: {fault}" for fault in faults)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(_build):
    for page in PAGES:
        for link in re.finditer(r"\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)", prose(page)):
            target = page.parent / link[1] if link[1] else page
            if not target.exists():
                yield f"{place(page, link)}: there is no {link[1]}"
            elif link[2] and link[2] not in anchors(target):
                yield f"{place(page, link)}: {target.name} has no heading #{link[2]}"


def headers(_build):
    for page in PAGES:
        for inner in re.finditer(r"<encoding/\w+/\S+>", page.read_text()):
            yield f"{place(page, inner)}: include a top-level header, not {inner[0]}"


def snippets(build):
    flags = dict(compile_commands(build))
    # With the flags of all libraries, and of the CUDA emulator if the build has it.
    emulator = flags.get(ROOT / "tests/cuda/backend_test.cpp", ())[1:]
    command = ["clang++-19", *flags[ROOT / "tests/package/train.cpp"][1:], *emulator, "-w",
               str(ROOT / "tests/docs/snippets.cpp")]
    if not all_pass([Check("snippets", [*command, "-fsyntax-only"], command)]):
        yield "tests/docs/snippets.cpp does not compile"


def guide(build):
    script = "".join(block[2] for block in blocks(ROOT / "docs/own-data.md", "sh"))
    with tempfile.TemporaryDirectory() as scratch:
        result = subprocess.run(
            ["bash", "-euxo", "pipefail", "-c", script], cwd=build.parent, text=True, check=False,
            env=os.environ | {"TMPDIR": scratch, "XDG_CACHE_HOME": scratch},
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if result.returncode != 0 or not script:
        yield f"{result.stdout}docs/own-data.md: the last command failed"


CHECKS = {check.__name__: check for check in (excerpts, commands, links, headers, snippets, guide)}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not CHECKS.keys() >= set(sys.argv[2:]):
        sys.exit(__doc__)
    faults = [fault for name in sys.argv[2:] or CHECKS
              for fault in CHECKS[name](Path(sys.argv[1]).resolve())]
    print(*faults, f"{len(PAGES)} pages, {len(faults)} faults.", sep="\n")
    sys.exit(bool(faults))
