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

PEERS = {"unet": "PyTorch, a tuned U-Net", "dinov2": "PyTorch, a head on frozen DINOv2-S"}


def json_of(*words: object) -> Any:
    done = subprocess.run([str(word) for word in words], stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        sys.exit(done.returncode)
    return json.loads(done.stdout.splitlines()[-1])


def print_row(name: str, seconds: float, steps: int, ious: list[float | None]) -> None:
    scored = [iou for iou in ious if iou is not None and not math.isnan(iou)]
    dice = f"{2 * scored[1] / (1 + scored[1]):.4f}" if len(ious) == len(scored) == 2 else ""
    print(f"| {name} | {seconds:.0f} | {steps} | {statistics.mean(scored):.4f} | {dice} |")


def with_fewer_labels(root: Path, count: int, folder: Path) -> Path:
    """Makes a set of links to `count` training pictures, evenly spaced by name, and all of val."""
    images = sorted((root / "images/train").iterdir())
    if not 0 < count <= len(images):
        sys.exit(f"--labels is {count}, but must be from 1 to {len(images)}")
    chosen = {images[i * len(images) // count].stem for i in range(count)}
    for kind in ("images", "masks"):
        (folder / kind / "train").mkdir(parents=True)
        (folder / kind / "val").symlink_to(root / kind / "val")
        for path in (root / kind / "train").iterdir():
            if path.stem in chosen:
                (folder / kind / "train" / path.name).symlink_to(path)
    (folder / "classes.txt").symlink_to(root / "classes.txt")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run.sh own-data", description=__doc__)
    parser.add_argument("root", type=Path, help="with images/, masks/ and classes.txt")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--labels", type=int, help="train on so many pictures, evenly spaced")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=["unet"])
    parser.add_argument("--ignore-index", type=int)
    parser.add_argument("--no-val", action="store_true", help="for a set whose val is its test set")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    shared = ["--threads", options.threads]
    if options.ignore_index is not None:
        shared += ["--ignore-index", options.ignore_index]

    program = options.build / "bin/encoding-segment"
    script = Path(__file__).with_name("own_data_peer.py")
    with tempfile.TemporaryDirectory() as scratch:
        root, run = options.root.resolve(), Path(scratch, "run")
        if options.labels is not None:
            root = with_fewer_labels(root, options.labels, Path(scratch, "data"))
        ours = [*shared, "--data-root", root, "--device", "cpu", "--json"]
        flags = ["--minutes", options.minutes, "--out", run, *(["--no-val"] * options.no_val)]
        start = time.perf_counter()
        steps = json_of(program, "train", *ours, *flags)["step"]
        seconds = time.perf_counter() - start
        scores = json_of(program, "eval", *ours, "--weights", run / "checkpoint.safetensors")
        peers = {
            name: json_of(sys.executable, script, name, root, *shared, "--minutes", options.minutes)
            for name in options.peers
        }

    print("| | seconds | steps | mIoU | Dice of class 1 |\n|---|---|---|---|---|")
    print_row("Encoding, no flags", seconds, steps, scores["iou"])
    for name, peer in peers.items():
        print_row(PEERS[name], 60 * options.minutes, peer["steps"], peer["iou"])


if __name__ == "__main__":
    main()
