"""Runs SAM ViT-B under the simulated clicker, here and then in transformers, and compares them.

    cmake/setup.sh encoding-interact && python bench/time_sam.py GRABCUT

It needs torch, transformers, pillow and scipy.
"""

import argparse
import sys
from pathlib import Path

from own_data import json_of

ROWS = {"noc85": "NoC@85", "noc90": "NoC@90", "seconds_per_image": "seconds to encode",
        "seconds_per_click": "seconds a click"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("root", type=Path, help="with data_GT and boundary_GT")
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    options = parser.parse_args()
    ours = json_of(options.build / "bin/encoding-interact", "eval", "--device=cpu", "--json",
                   "--data-root", options.root)
    peer = json_of(sys.executable, Path(__file__).with_name("sam_peer.py"), options.root)
    print("| | Encoding | transformers | ratio |\n|---|---|---|---|")
    for key, name in ROWS.items():
        ratio = f"{peer[key] / ours[key]:.2f}× as fast" if key.startswith("seconds") else ""
        print(f"| {name} | {ours[key]:.3g} | {peer[key]:.3g} | {ratio} |")


if __name__ == "__main__":
    main()
