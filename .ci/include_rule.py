#!/usr/bin/env python3
"""Checks that each folder of include/encoding includes only what its layer may see."""

import re
import sys
from pathlib import Path

LAYERS = ["core", "kernels", "tensor", "comm", "autograd", "ops", "nn", "io", "models", "data",
          "inference", "train"]
TASKS = ["interactive", "detection"]
BACK_ENDS = ["backend/cpu", "backend/cuda"]

# Each outside library, and the only places that may bring it in, directly or not.
FILES = ("io", "data", "train", "cli", "cpu_precompiled_models", *TASKS)
LIBRARIES = {
    r"nlohmann/|zlib": (*FILES, "models/recognition", "inference"),
    r"rapidjson/|protozero/|stb|spng|tiff|jpeg|zip\.h|curl/|unicode/": FILES,
    r"webp/|avif/|openjpeg|gif_lib|yaml\.h$": FILES,
    r"oneapi/|dnnl|omp\.h": ("backend/cpu", "cpu.hpp", "cpu_precompiled", "cli"),
    r"cuda|cudnn|nccl|thrust/|cub/": ("backend/cuda", "cuda.hpp"),
    r"dlpack/": ("io/dlpack.hpp", "dlpack.hpp"),
    r"mpi\.h": ("comm/mpi_", "mpi.hpp", "cli", "cpu_precompiled_models"),
    r"CLI/|toml|httplib": ("cli", "cpu_precompiled_models"),
    r"doctest": (),
}
INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)', re.MULTILINE)


def folder_of(header):
    parts = header.split("/")[:-1]
    return "/".join(parts[:2] if parts[:1] == ["backend"] else parts[:1])


def visible_from(folder):
    if folder in LAYERS:
        return LAYERS[:LAYERS.index(folder) + 1]
    if folder in TASKS:
        return LAYERS + [folder]
    if folder == "cli":  # Also mpi.hpp and cpu.hpp, where the build has them.
        return LAYERS + TASKS + ["cli", ""]
    if folder in BACK_ENDS:
        return LAYERS[:LAYERS.index("comm") + 1] + [folder]
    return None


def problems(root):
    own, outside = {}, {}
    for path in sorted(root.rglob("*.*")):
        header = path.relative_to(root).as_posix()
        own[header], outside[header] = [], []
        for quote, name in INCLUDE.findall(path.read_text()):
            if name.startswith("encoding/"):
                own[header].append(name.removeprefix("encoding/"))
            elif quote == '"':
                yield f'{header}: write "{name}" as "encoding/FOLDER/NAME.hpp"'
            else:
                outside[header].append(name)

    for header in own:
        folder = folder_of(header)
        visible = visible_from(folder)
        if folder and not visible:
            yield f"{header}: {folder}/ has no place among the layers"
        elif folder:
            yield from (f"{header}: {folder}/ may not include {other}"
                        for other in own[header] if folder_of(other) not in visible)

        reached = [header]
        for each in reached:
            reached += [other for other in own.get(each, []) if other not in reached]
        for pattern, places in LIBRARIES.items():
            if not header.startswith(places):
                yield from (f"{header}: may not bring in <{name}> (through {each})"
                            for each in reached for name in outside.get(each, [])
                            if re.match(pattern, name))


if __name__ == "__main__":
    found = list(problems(Path(sys.argv[1])))
    print("\n".join(found) or "Every header keeps to its layer.")
    sys.exit(bool(found))
