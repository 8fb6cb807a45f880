#!/usr/bin/env python3
"""Times SECOND's sparse encoder beside spconv's CPU build, on the same voxels and weights.

    cmake/setup.sh bench-sparse_encoder
    pip install torch spconv safetensors
    bench/sparse_peer.py kitti/training/velodyne/000008.bin

Both sides find their index pairs in every pass. It fails if their results differ.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import spconv.pytorch as spconv
import torch
from safetensors.torch import load_file

GRID = [41, 1600, 1408]
# Kernel, stride and padding of the strided layers, by their place in middle_conv.
STRIDED = {6: (3, 2, 1), 15: (3, 2, 1), 27: (3, 2, (0, 1, 1)), 39: ((3, 1, 1), (2, 1, 1), 0)}


def peer_encoder(state):
    layers = []
    for place in range(0, 42, 3):
        weight = state[f"middle_conv.{place}.weight"]
        inputs, outputs = weight.shape[3:]
        if place in STRIDED:
            conv = spconv.SparseConv3d(inputs, outputs, *STRIDED[place], bias=False)
        else:
            level = sum(strided < place for strided in STRIDED)
            conv = spconv.SubMConv3d(inputs, outputs, 3, bias=False, indice_key=f"level{level}")
        conv.weight.data = weight.permute(4, 0, 1, 2, 3).contiguous()
        norm = torch.nn.BatchNorm1d(outputs, eps=1e-3)
        for name in ("weight", "bias", "running_mean", "running_var"):
            getattr(norm, name).data = state[f"middle_conv.{place + 1}.{name}"]
        layers += [conv, norm, torch.nn.ReLU()]
    return spconv.SparseSequential(*layers).eval()


@torch.no_grad()
def time_peer(state, passes):
    encoder = peer_encoder(state)
    indices = state["indices"].int()
    report = {"seconds": [], "cpu_seconds": []}
    for _ in range(passes):
        start, ticks = time.perf_counter(), time.process_time()
        dense = encoder(spconv.SparseConvTensor(state["features"], indices, GRID, 1)).dense()
        report["cpu_seconds"].append(time.process_time() - ticks)
        report["seconds"].append(time.perf_counter() - start)
    return report, dense[0].flatten(0, 1).permute(1, 2, 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scan")
    parser.add_argument("--program", default=Path(__file__).parents[1] / "build/bench/sparse_encoder")
    parser.add_argument("--max-voxels", type=int, default=10**8, help="default: the whole scan")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--passes", type=int, default=7, help="of which the first is not counted")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "encoder.safetensors"
        words = [options.program, options.scan, options.max_voxels, options.threads, options.passes,
                 file]
        ours = json.loads(subprocess.check_output([str(word) for word in words]))
        state = load_file(file)
        peer, result = time_peer(state, options.passes)
        error = float((result - state["map"]).abs().max() / result.abs().max())

    print(f"sites at each resolution: {ours['sites']}; threads: {options.threads}")
    for clock in ("seconds", "cpu_seconds"):
        own, other = (statistics.median(side[clock][1:]) for side in (ours, peer))
        print(f"{clock}: Encoding {own:.3f}, spconv {other:.3f}, ratio {other / own:.2f}")
    print(f"largest difference, as a share of the largest value: {error:.1e}")
    if not error < 1e-4:
        sys.exit("the results differ")


if __name__ == "__main__":
    main()
