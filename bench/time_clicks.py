"""Times a click on a 400 x 400 zoom, with flip, beside PyTorch's forward pass on two such images.

    cmake/setup.sh bench-click && python bench/time_clicks.py

It needs torch and torchvision. The two sides take turns, on the same weights and threads.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import torch

from fbrs_peer import Fbrs, click_maps

LAYOUTS = {"default layout": torch.contiguous_format, "channels-last": torch.channels_last}
PASSES = 3


def time_peer(net: Fbrs, images: torch.Tensor, maps: torch.Tensor, layout, clock) -> list[float]:
    net, images, maps = (each.to(memory_format=layout) for each in (net, images, maps))
    times = []
    with torch.inference_mode():
        for _ in range(1 + PASSES):
            start = clock()
            net(images, maps)
            times.append(clock() - start)
    return times[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="for one thread of a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter

    torch.set_num_threads(options.threads)
    torch.manual_seed(1)
    net = Fbrs()
    images = torch.randn(2, 3, 400, 400)
    maps = click_maps([(200, 200, True), (90, 60, False)], (400, 400)).repeat(2, 1, 1, 1)
    for layer in net.modules():  # Statistics that fit keep the logits where they have a gradient.
        if isinstance(layer, torch.nn.BatchNorm2d) and layer is not net.feature_extractor.aspp.concurent[4].gap[2]:
            layer.momentum = 1
    with torch.no_grad():
        net(images[..., ::4, ::4], maps[..., ::4, ::4])
    net.eval()

    times: dict[str, list[float]] = {}
    with tempfile.NamedTemporaryFile(suffix=".pth") as weights:
        torch.save(net.state_dict(), weights.name)
        for _ in range(options.rounds):
            command = [options.build / "bench/click", weights.name, str(options.threads), str(PASSES)]
            for click in json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout):
                times.setdefault(click["name"], []).append(click["cpu" if options.cpu_time else "wall"])
            for name, layout in LAYOUTS.items():
                times.setdefault("PyTorch, " + name, []).extend(time_peer(net, images, maps, layout, clock))

    peer = min(statistics.median(times["PyTorch, " + name]) for name in LAYOUTS)
    print(f"PyTorch {torch.__version__}, threads: {options.threads}\n")
    print("| | seconds | of PyTorch's faster layout |\n|---|---|---|")
    for name, own in times.items():
        median = statistics.median(own)
        print(f"| {name} | {median:.2f} ({min(own):.2f}–{max(own):.2f}) | {median / peer:.2f} |")


if __name__ == "__main__":
    main()
