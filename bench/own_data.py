"""Trains on a data set for some minutes, with the recipe and then in PyTorch, and scores both.

Both are scored with their last weights, so `val` chooses nothing. Our time includes checking the
data and any validation; the peer's is all training.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any


def json_of(*words: object) -> Any:
    done = subprocess.run([str(word) for word in words], stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        sys.exit(done.returncode)
    return json.loads(done.stdout.splitlines()[-1])


def print_row(name: str, seconds: float, steps: int, ious: list[float | None]) -> None:
    scored = [iou for iou in ious if iou is not None and not math.isnan(iou)]
    dice = f"{2 * scored[1] / (1 + scored[1]):.4f}" if len(ious) == len(scored) == 2 else ""
    print(f"| {name} | {seconds:.0f} | {steps} | {statistics.mean(scored):.4f} | {dice} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run.sh own-data", description=__doc__)
    parser.add_argument("root", type=Path, help="with images/, masks/ and classes.txt")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--ignore-index", type=int)
    parser.add_argument("--no-val", action="store_true", help="for a set whose val is its test set")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    shared = ["--threads", options.threads]
    if options.ignore_index is not None:
        shared += ["--ignore-index", options.ignore_index]

    program = options.build / "bin/encoding-segment"
    ours = [*shared, "--data-root", options.root, "--device", "cpu", "--json"]
    with tempfile.TemporaryDirectory() as run:
        flags = ["--minutes", options.minutes, "--out", run, *(["--no-val"] * options.no_val)]
        start = time.perf_counter()
        steps = json_of(program, "train", *ours, *flags)["step"]
        seconds = time.perf_counter() - start
        scores = json_of(program, "eval", *ours, "--weights", f"{run}/checkpoint.safetensors")
    script = Path(__file__).with_name("own_data_peer.py")
    peer = json_of(sys.executable, script, options.root, *shared, "--minutes", options.minutes)

    print("| | seconds | steps | mIoU | Dice of class 1 |\n|---|---|---|---|---|")
    print_row("Encoding, no flags", seconds, steps, scores["iou"])
    print_row("PyTorch, a tuned U-Net", 60 * options.minutes, peer["steps"], peer["iou"])


if __name__ == "__main__":
    main()
