"""Trains on two NCCL ranks, compares them with one, and kills one of them. gpu.sh starts it."""

import json
import math
import os
import shutil
import socket
import subprocess
from collections.abc import Callable

from gpu_stage import RANK_SWITCHES, Process, RunFailed, Stage, run_stage, stage_parser, table

# A step is captured when it comes for the third time, so most of these replay a graph.
STEPS = 8
GLOBAL_BATCH = 16
GLOBAL_RATE = 0.001
# How far each step's loss may be from one rank's. Ranks change it only by rounding, but every step
# amplifies that: on a CPU, ResNet-18's reaches 4e-3, while halved gradients give 8e-3 at the second
# step and 9e-2 at the last. In a new ResNeSt, rounding soon matters as much as wrong gradients. It
# runs for its many collectives, and only its first loss is compared.
TOLERANCES = {"resnet18": [1e-4, *[5e-3] * 3, *[2e-2] * (STEPS - 4)], "resnest50": [1e-4]}

BOTH_OFF = "both off"
BOTH_ON = "both on"
SWITCHES_ON = {BOTH_OFF: (), BOTH_ON: RANK_SWITCHES} | {name: (name,) for name in RANK_SWITCHES}


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Trials:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.data = stage.logs / "data"
        self.out = stage.logs / "run"
        self.rank_timeout = stage.run_seconds / 3
        self.backbone = ""
        self.reference: list[float] = []  # one rank's losses on that backbone
        self.rows: list[list[str]] = []
        self.passed = True

    def start(
        self, name: str, variant: str, ranks: int, flags: list[object], settings: dict[str, str]
    ) -> Process:
        command = [
            *(self.stage.build / "bin/encoding-segment", "train", "--data-root", self.data),
            *("--device", "cuda", "--precision", "fp32", "--rank-timeout", self.rank_timeout),
            *("--model", "deeplab", "--backbone", self.backbone, "--aux", "--no-val"),
            *("--base-size", 80, "--crop-size", 64, "--epochs", 1000, "--out", self.out),
            *("--batch-size", GLOBAL_BATCH // ranks, "--lr", GLOBAL_RATE / ranks, *flags),
        ]
        switches = ",".join(f"{each}={each in SWITCHES_ON[variant]:d}" for each in RANK_SWITCHES)
        usual = {"ENCODING_CUDA_SWITCHES": switches, "NCCL_DEBUG": os.getenv("NCCL_DEBUG", "WARN")}
        return self.stage.start(f"{self.backbone} {name} {variant}", command, usual | settings)

    def start_processes(self, name: str, variant: str, *flags: object) -> list[Process]:
        """Two ranks that NCCL takes for two machines, which is what lets them share a GPU."""
        listed = os.getenv("CUDA_VISIBLE_DEVICES", "0,1").split(",")
        joining = ["--ranks", 1, "--world-size", 2, "--dist-url", f"tcp://127.0.0.1:{free_port()}"]
        processes = []
        for rank in range(2):
            settings = {
                "CUDA_VISIBLE_DEVICES": listed[rank % self.stage.gpus],
                "NCCL_HOSTID": f"encoding-machine-{rank}",
                "NCCL_SOCKET_IFNAME": "lo",
                "NCCL_IB_DISABLE": "1",
            }
            own = [*joining, "--rank", rank, *flags]
            processes.append(self.start(f"{name} {rank}", variant, 2, own, settings))
        return processes

    def losses(self) -> list[float]:
        log = self.out / "log.jsonl"
        whole_lines = log.read_text().split("\n")[:-1] if log.exists() else []
        steps = [line for line in map(json.loads, whole_lines) if "loss" in line]
        return [math.nan if step["loss"] is None else step["loss"] for step in steps]

    def losses_at_end(self, processes: list[Process]) -> list[float]:
        self.stage.finish(processes, self.stage.run_seconds)
        losses = self.losses()
        if len(losses) != STEPS or not all(map(math.isfinite, losses)):
            raise RunFailed(f"{STEPS} finite losses were expected, but it logged {losses}")
        return losses

    def compare(self, processes: list[Process]) -> str:
        losses = self.losses_at_end(processes)
        if not self.reference:
            raise RunFailed("it trained, but one rank gave no losses to compare with")
        gaps = [abs(got / wanted - 1) for got, wanted in zip(losses, self.reference, strict=True)]
        found = (
            f"last loss {losses[-1]:.7g}; off one rank's by {gaps[0]:.1e} at first, "
            f"and at most {max(gaps):.1e}"
        )
        for step, tolerance in enumerate(TOLERANCES[self.backbone]):
            if gaps[step] > tolerance:
                raise RunFailed(f"step {step + 1} is off by more than {tolerance:g}; {found}")
        return found

    def train_alone(self, variant: str) -> str:
        process = self.start("alone", variant, 1, ["--ranks", 1, "--max-steps", STEPS], {})
        self.reference = self.losses_at_end([process])
        return f"loss from {self.reference[0]:.7g} to {self.reference[-1]:.7g}"

    def train_processes(self, variant: str) -> str:
        return self.compare(self.start_processes("rank", variant, "--max-steps", STEPS))

    def train_threads(self, variant: str) -> str:
        flags: list[object] = ["--ranks", 2, "--max-steps", STEPS]
        return self.compare([self.start("threads", variant, 2, flags, {})])

    def kill_one(self, variant: str) -> str:
        survivor, victim = self.start_processes("kill rank", variant)

        def both_run() -> bool:
            return survivor.is_running() and victim.is_running()

        is_warm = self.stage.wait_until(
            lambda: len(self.losses()) >= STEPS or not both_run(), self.stage.run_seconds
        )
        survivor.check()
        victim.check()
        if not is_warm or not both_run():
            raise RunFailed(f"the ranks were not both training after {STEPS} steps")
        victim.kill()
        patience = 2 * self.rank_timeout
        if not self.stage.wait_until(lambda: not survivor.is_running(), patience):
            raise RunFailed(f"rank 0 still ran {patience:g} s after rank 1 was killed")
        code, words = survivor.child.returncode, survivor.last_words()
        if code <= 0 or not words.startswith("error"):
            raise RunFailed(f"rank 0 should end with an error, but gave status {code}: {words}")
        return f"rank 0 ended with exit {code}: {words}"

    def record(self, name: str, trial: Callable[[str], str], variant: str) -> None:
        try:
            row = [name, variant, "passed", trial(variant)]
        except RunFailed as failure:
            row = [name, variant, "FAILED", str(failure)]
            self.passed = False
        self.stage.kill_all()
        shutil.rmtree(self.out, ignore_errors=True)
        print(f"{self.backbone}, {name}, {variant}: {row[2]}; {row[3]}", flush=True)
        self.rows.append([self.backbone, *row])
        where = "share one GPU" if self.stage.gpus == 1 else "have a GPU each"
        self.stage.write(
            [
                "# Two NCCL ranks",
                f"{STEPS} steps of DeepLabV3 in fp32, on a global batch of "
                f"{GLOBAL_BATCH}. The processes {where}, and talk over loopback. The switches are "
                f"{' and '.join(RANK_SWITCHES)}.",
                table(["backbone", "ranks", "switches", "result", ""], self.rows),
            ]
        )

    def compare_variants(self, backbone: str, variants: list[str]) -> None:
        self.backbone, self.reference = backbone, []
        self.record("one rank", self.train_alone, BOTH_OFF)
        for variant in variants:
            self.record("two processes", self.train_processes, variant)
            if self.stage.gpus > 1:
                self.record("two threads", self.train_threads, variant)

    def run(self) -> bool:
        self.stage.make("encoding-segment", "example-make_shapes")
        shutil.rmtree(self.out, ignore_errors=True)
        make_shapes = self.stage.build / "examples/make_shapes"
        subprocess.run([make_shapes, self.data, str(STEPS * GLOBAL_BATCH), "1", "80"], check=True)

        self.compare_variants("resnet18", list(SWITCHES_ON))
        for variant in (BOTH_OFF, BOTH_ON):
            self.record("two processes, one killed", self.kill_one, variant)
        self.compare_variants("resnest50", [BOTH_OFF, BOTH_ON])
        return self.passed


if __name__ == "__main__":
    run_stage("nccl", stage_parser(__doc__).parse_args(), lambda stage: Trials(stage).run())
