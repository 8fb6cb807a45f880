#!/usr/bin/env python3
"""Follows the guides on training and deploying your own model, word for word, in an empty folder.

A code block's first line names its file, or says "Add to FILE". Each sh block is run.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GUIDES = ("own-model.md", "deploying.md")
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def follow(folder: Path) -> None:
    environment = os.environ | {"ENCODING": str(ROOT), "CXXFLAGS": "-Wall -Wextra -Werror"}
    for guide in GUIDES:
        for language, code in BLOCK.findall((ROOT / "docs" / guide).read_text()):
            if language != "sh":
                with (folder / code.partition("\n")[0].split()[-1]).open("a") as file:
                    file.write(code)
                continue
            result = subprocess.run(["bash", "-euxc", code], cwd=folder, env=environment, text=True,
                                    stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
            if result.returncode != 0:
                sys.exit(f"{result.stdout}docs/{guide}: the last command failed")
    needed = subprocess.check_output(["readelf", "--dynamic", folder / "build/deploy"], text=True)
    if found := re.findall(r"lib(?:tiff|jpeg|spng|webp|avif|openjp2|gif|zip|curl|icu)\S*", needed):
        sys.exit(f"deploy links {found}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        follow(Path(scratch))
    print("Both guides work as they are written.")
