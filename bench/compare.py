"""Times Encoding and its peers in turn, on the same threads, and prints ratios with their spread."""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from runs import Runner, Timing, Workload

HEADLINE = Workload()
RESNET = Workload("resnet50", 4, 321)
UNET = Workload("resnet18", 4, 256, model="unet")
DINOV2 = Workload("dinov2_small", 2, 518, model="light")
TORCH_MODES = ["eager", "channels-last", "compile"]


def timed(name: str, run: Callable[[], Timing]) -> Timing:
    timing = run()
    print(f"  {name}: {timing.seconds:.2f} s, {timing.peak_mb:.0f} MB", file=sys.stderr, flush=True)
    return timing


def row(measure: str, ours: str, other: str, result: str) -> None:
    print(f"| {measure} | {ours} | {other} | {result} |", flush=True)


def ratio(slow: Timing, fast: Timing) -> str:
    """Of the medians, and of the steps that are least and most in favour of `fast`."""
    low, high = min(slow.steps) / max(fast.steps), max(slow.steps) / min(fast.steps)
    return f"{slow.seconds / fast.seconds:.2f}× ({low:.2f}–{high:.2f})"


class Benchmark:
    def __init__(self, runner: Runner, rounds: int, modes: list[str], trained: list[str]) -> None:
        self.runner = runner
        self.rounds = rounds
        self.modes = modes
        self.trained = trained  # ResNet-50's weights and a picture, or nothing

    def in_turn(self, runs: dict[str, Callable[[], Timing]], peers: list[str]) -> dict[str, Timing]:
        """Of the `peers`, only the fastest goes on after the first round."""
        timings = {name: timed(name, run) for name, run in runs.items()}
        fastest = min(peers, key=lambda name: timings[name].seconds, default=None)
        for _ in range(self.rounds - 1):
            for name, run in runs.items():
                if name == fastest or name not in peers:
                    timings[name] += timed(name, run)
        return timings

    def report_speed(self, measure: str, timings: dict[str, Timing], peers: list[str]) -> None:
        name = min(peers, key=lambda peer: timings[peer].seconds)
        peer = timings[name]
        for key, note in (("ours", ""), ("pretrained", ", pretrained")):
            if ours := timings.get(key):
                row(measure + note, f"{ours.seconds:.3g} s", f"{peer.seconds:.3g} s, {name}", ratio(peer, ours))

    def training(self, title: str, work: Workload) -> Timing:
        runs = {"ours": partial(self.runner.train, work)}
        if work == RESNET and self.trained:
            runs["pretrained"] = partial(self.runner.train, work, extra=("--pretrained", self.trained[0]))
        runs |= {mode: partial(self.runner.peer, "train", mode, work) for mode in self.modes}
        timings = self.in_turn(runs, self.modes)
        self.report_speed(f"train step, {title}", timings, self.modes)
        name = min(self.modes, key=lambda mode: timings[mode].peak_mb)
        ours, peer = timings["ours"].peak_mb, timings[name].peak_mb
        row(f"peak memory, {title}", f"{ours:.0f} MB", f"{peer:.0f} MB, {name}", f"{ours / peer:.2f}×")
        return timings["ours"]

    def fp32(self) -> None:
        self.runner.train(replace(HEADLINE, crop=32))  # has the data checked
        ours = self.training("fp32", HEADLINE)
        start = statistics.median(ours.starts)
        row("start to the first step's end", f"{start:.1f} s", "", f"a step + {start - ours.seconds:.1f} s")
        row("waiting for the loader", "", "", f"{ours.data_seconds / sum(ours.steps):.2%}")

    def bf16(self) -> None:
        if "avx512_bf16" in Path("/proc/cpuinfo").read_text():
            self.training("bf16", replace(HEADLINE, precision="bf16"))
        else:
            row("train step, bf16", "", "", "this processor has no bf16")

    def resnet(self) -> None:
        self.training("ResNet-50, 4 × 321 × 321", RESNET)
        self.inference("ResNet-50, 4 × 321 × 321", RESNET)

    def unet(self) -> None:
        self.training("U-Net on ResNet-18, 4 × 256 × 256", UNET)
        self.inference("U-Net on ResNet-18, 512 × 512", replace(UNET, batch=1, crop=512), "openvino")

    def efficientnet(self) -> None:
        self.training("U-Net on EfficientNet-B0, 4 × 256 × 256", replace(UNET, backbone="efficientnet_b0"))

    def convnext(self) -> None:
        self.training("U-Net on ConvNeXt-T, 4 × 256 × 256", replace(UNET, backbone="convnext_tiny"))

    def dinov2(self) -> None:
        self.training("DINOv2-S, 2 × 518 × 518", DINOV2)
        self.inference("DINOv2-S, 518 × 518", replace(DINOV2, batch=1))

    def classify(self) -> None:
        work = Workload(batch=16, crop=224, task="classify")
        ours = self.training("ResNeSt-50 classifier, 16 × 224 × 224", work)
        row("waiting for the classifier's loader", "", "", f"{ours.data_seconds / sum(ours.steps):.2%}")
        # With no workers the step makes its own batch, and the wait is all of that work.
        alone = self.runner.train(replace(work, backbone="resnet18"), extra=("--workers", 0))
        rate = work.batch * len(alone.steps) / alone.data_seconds
        row("that loader, on one thread", f"{rate:.0f} images/s", "", "")

    def inference(self, title: str = "fp32", work: Workload = HEADLINE, runtime: str = "onnxruntime") -> None:
        runs = {"ours": partial(self.runner.infer, work)}
        if work == RESNET and self.trained:
            runs["pretrained"] = partial(self.runner.infer, work, tuple(self.trained))
        for mode in [*self.modes, runtime]:
            runs[mode] = partial(self.runner.peer, "infer", mode, work)
        timings = self.in_turn(runs, self.modes)
        self.report_speed(f"inference, {title}", timings, self.modes)
        self.report_speed(f"inference, {title}", timings, [runtime])

    def against_ourselves(self, measure: str, base: str, work: Workload, **change: object) -> None:
        runs = {
            measure: partial(self.runner.train, change.pop("to", work), **change),
            base: partial(self.runner.train, work),
        }
        changed, plain = self.in_turn(runs, []).values()
        row(
            measure,
            f"{changed.seconds:.2f} s, {changed.peak_mb:.0f} MB",
            f"{plain.seconds:.2f} s, {plain.peak_mb:.0f} MB, {base}",
            f"time {ratio(changed, plain)}, memory {changed.peak_mb / plain.peak_mb:.2f}×",
        )

    def ranks(self) -> None:
        if self.runner.threads % 2 == 0:
            self.against_ourselves("2 ranks", "1 rank", HEADLINE, ranks=2)
        else:
            row("2 ranks", "", "", "needs an even number of threads")

    def recompute(self) -> None:
        self.against_ourselves("--recompute-blocks", "without", HEADLINE, extra=("--recompute-blocks",))

    def scaling(self) -> None:
        small = replace(HEADLINE, crop=152)
        self.against_ourselves("10× the pixels", "152 × 152", small, to=HEADLINE)
        few, many = (self.runner.train(small, samples=samples) for samples in (300, 3000))
        row(
            "10× the samples: check and first step",
            f"{many.starts[0]:.1f} s, {many.peak_mb:.0f} MB",
            f"{few.starts[0]:.1f} s, {few.peak_mb:.0f} MB, 300 samples",
            f"time {many.starts[0] / few.starts[0]:.2f}×, memory {many.peak_mb / few.peak_mb:.2f}×",
        )


PARTS = [
    *("fp32", "bf16", "resnet", "unet", "efficientnet", "convnext", "dinov2"),
    *("classify", "inference", "ranks", "recompute", "scaling"),
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run.sh", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default, all")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3, help="turns of each program")
    parser.add_argument("--steps", type=int, default=4, help="of a turn; the first is not timed")
    parser.add_argument("--peers", nargs="+", choices=TORCH_MODES, default=TORCH_MODES)
    parser.add_argument(
        "--pretrained",
        nargs=2,
        default=[],
        metavar=("WEIGHTS", "PICTURE"),
        help="in resnet, also time us with this trained ResNet-50, whose inference sees the picture",
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)}; choose from {', '.join(PARTS)}")
    if options.steps < 2 or options.rounds < 1 or options.threads < 1:
        parser.error("--steps must be at least 2, and --rounds and --threads at least 1")

    peers = f"PyTorch {version('torch')}, ONNX Runtime {version('onnxruntime')}"
    print(f"{options.threads} threads; {peers}\n")
    row("measure", "Encoding", "against", "ratio (spread)")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(options.build, Path(folder), options.threads, options.steps)
        benchmark = Benchmark(runner, options.rounds, options.peers, options.pretrained)
        for part in options.parts or PARTS:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
