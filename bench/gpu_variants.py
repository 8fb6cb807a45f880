"""Times the headline step with each switch on and off, beside PyTorch. gpu.sh starts it."""

import math
import signal
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from gpu_stage import RANK_SWITCHES, Process, RunFailed, Stage, run_stage, stage_parser
from gpu_variants_page import ALL_OFF, DEFAULT, PEER, Comparison, Timing, sections

BATCH = 2


def variants_of(defaults: dict[str, bool], names: list[str]) -> dict[str, str]:
    """The value of ENCODING_CUDA_SWITCHES for each variant of the named switches."""
    variants = {DEFAULT: ""}
    variants[ALL_OFF] = ",".join(f"{name}=0" for name in names)
    variants["all on"] = ",".join(f"{name}=1" for name in names)
    for name in names:
        variants[f"{name} {'off' if defaults[name] else 'on'}"] = f"{name}={not defaults[name]:d}"
    return variants


class Variants:
    def __init__(self, stage: Stage, precisions: list[str], peer_python: str | None) -> None:
        self.stage = stage
        self.program = stage.build / "bench/gpu_step"
        self.peer_python = peer_python
        self.alone = [Comparison(precision, 1) for precision in precisions]
        self.together = [Comparison(each, stage.gpus) for each in precisions if stage.gpus > 1]
        self.notes: list[str] = []
        if peer_python is None:
            self.notes.append("PyTorch was not timed: PEER_PYTHON must have torch and timm.")
        if stage.gpus == 1:
            self.notes.append(f"With one GPU, {' and '.join(RANK_SWITCHES)} were not timed.")

    def record(self, comparison: Comparison, variant: str, measure: Callable[[], Timing]) -> None:
        try:
            comparison.timings[variant] = measure()
            result = f"{comparison.timings[variant].milliseconds:.2f} ms"
        except RunFailed as failure:
            comparison.failures[variant] = result = str(failure)
        print(f"{comparison.precision} on {comparison.gpus}, {variant}: {result}", flush=True)
        self.stage.write(sections(self.alone + self.together, self.notes))

    def time_ours(self, comparison: Comparison, variant: str, switches: str) -> Timing:
        mode = "layers" if comparison.gpus == 1 else f"ranks={comparison.gpus}"
        process = self.stage.start(
            f"{comparison.precision} on {comparison.gpus} {variant}",
            [self.program, comparison.precision, BATCH, mode],
            {"ENCODING_CUDA_SWITCHES": switches},
        )
        self.stage.finish([process], self.stage.run_seconds)
        return Timing.parse(process.output())

    def time_switches(self, comparisons: list[Comparison], are_of_ranks: bool) -> None:
        listing = subprocess.check_output([self.program, "switches"], text=True).split()
        defaults = {line.partition("=")[0]: line.endswith("=1") for line in listing}
        names = [name for name in defaults if (name in RANK_SWITCHES) == are_of_ranks]
        for variant, switches in variants_of(defaults, names).items():
            for each in comparisons:
                self.record(each, variant, partial(self.time_ours, each, variant, switches))

    def start_peer(self, name: str, precision: str, *flags: str) -> Process:
        script = Path(__file__).with_name("gpu_peer.py")
        command = [self.peer_python, script, precision, BATCH, "compile-graphs", *flags]
        # With one cache for all, a paused compiler could hold a lock that another needs.
        cache = {"TORCHINDUCTOR_CACHE_DIR": str(self.stage.logs / f"torch-{precision}")}
        return self.stage.start(f"{precision} {name}", command, cache)

    def time_peer(self, precision: str, compilers: dict[str, Process]) -> Timing:
        # The compilers shared the GPU while cuDNN timed its algorithms for them. So a new process
        # is timed, which finds their code in PyTorch's cache and chooses its algorithms alone.
        for compiler in compilers.values():
            compiler.send(signal.SIGCONT)
        try:
            self.stage.finish([compilers[precision]], math.inf)
        finally:
            for compiler in compilers.values():
                compiler.send(signal.SIGSTOP)
        process = self.start_peer(PEER, precision)
        self.stage.finish([process], math.inf)
        return Timing.parse(process.output())

    def run(self) -> bool:
        # PyTorch compiles while we build, and is paused whenever something is timed.
        compilers = {
            each.precision: self.start_peer("compiling", each.precision, "--warm-up=1", "--steps=1")
            for each in self.alone
            if self.peer_python is not None
        }
        self.stage.make("bench-gpu_step")
        for compiler in compilers.values():
            compiler.send(signal.SIGSTOP)
        self.time_switches(self.alone, are_of_ranks=False)
        for each in self.alone if compilers else []:
            self.record(each, PEER, partial(self.time_peer, each.precision, compilers))
        self.time_switches(self.together, are_of_ranks=True)

        faults = [
            f"FAILED: {each.precision} on {each.gpus}, {variant}: {fault}"
            for each in self.alone + self.together
            for variant, fault in each.faults().items()
        ]
        for fault in faults:
            print(fault)
        return not faults


def main() -> None:
    parser = stage_parser(__doc__)
    parser.add_argument("--precisions", nargs="+", required=True)
    parser.add_argument("--peer-python", help="with torch and timm; without it, no PyTorch")
    options = parser.parse_args()
    run_stage(
        "variants",
        options,
        lambda stage: Variants(stage, options.precisions, options.peer_python).run(),
    )


if __name__ == "__main__":
    main()
