#!/usr/bin/env python3
"""Checks that messages name an option by its field in C++, and by its flag on the command line.

The library writes a field in backticks, and cli/flag_spelling.hpp turns that into the flag. So no
text outside cli/ may name a flag, each field there must be known to that file, and nothing under
examples/ may use `detail`.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADERS = ROOT / "include" / "encoding"
TOKEN = re.compile(r"""//.*|'(?:\\.|[^'\\\n])'|"((?:\\.|[^"\\\n])*)\"""")
# Weights store flags by their names, and an `Assumption` has one.
MAY_NAME_FLAGS = {"run_flags", "data_record_file", "segmenter_card_file", "detector_card",
                  "assumption", "recognize", "recognize_classifier", "fbrs_card"}
# These are only for C++ callers.
WITHOUT_FLAG = {"visit", "named", "make", "gradients", "data", "row_bytes", "sum_over_ranks",
                "compute", "one_hot"}


def literals(path: Path) -> list[str]:
    return [text for text in TOKEN.findall(path.read_text()) if text]


def faults() -> Iterator[str]:
    known = {text.partition(" = ")[0] for text in literals(HEADERS / "cli" / "flag_spelling.hpp")}
    for path in sorted(HEADERS.rglob("*.hpp")):
        name = path.relative_to(HEADERS)
        for text in literals(path) if name.parts[0] != "cli" else ():
            flag = re.search(r"(?<![^ ])--[a-z][a-z-]*", text)
            if flag and not (path.stem in MAY_NAME_FLAGS and flag[0] == text):
                yield f"{name}: name the field of {flag[0]}, in backticks"
            for field in set(re.findall(r"`([\w.:]+)(?:`| = )", text)) - known - WITHOUT_FLAG:
                yield f"{name}: cli/flag_spelling.hpp has no flag for `{field}`"
    for path in sorted((ROOT / "examples").rglob("*.*")):
        if re.search(r"\bdetail\b", path.read_text()):
            yield f"{path.relative_to(ROOT)} uses detail"


if __name__ == "__main__":
    found = list(faults())
    print("\n".join(found) or "Messages name fields, and each has a flag.")
    sys.exit(bool(found))
