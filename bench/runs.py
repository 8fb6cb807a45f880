"""Runs the trainer, our inference and the peers as processes, and times them alike."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy
from PIL import Image

CLASSES = 21


@dataclass(frozen=True)
class Workload:
    backbone: str = "resnest50"
    batch: int = 2
    crop: int = 480
    precision: str = "fp32"
    task: str = "segment"
    model: str = "deeplab"


@dataclass
class Timing:
    """Of one or more processes. Each one's first step is left out of `steps`."""

    steps: list[float] = field(default_factory=list)
    peak_mb: float = 0
    data_seconds: float = 0
    starts: list[float] = field(default_factory=list)  # from the launch to the first step's end

    @property
    def seconds(self) -> float:
        return statistics.median(self.steps)

    def __add__(self, other: "Timing") -> "Timing":
        return Timing(
            self.steps + other.steps,
            max(self.peak_mb, other.peak_mb),
            self.data_seconds + other.data_seconds,
            self.starts + other.starts,
        )


def make_data(root: Path, samples: int) -> Path:
    """640 x 480 JPEG files with blocky masks, in the `folder` layout. Past 16 they repeat."""
    if root.exists():
        return root
    random = numpy.random.default_rng(1)
    images, masks = root / "images/train", root / "masks/train"
    images.mkdir(parents=True)
    masks.mkdir(parents=True)
    (root / "classes.txt").write_text("".join(f"class{i}\n" for i in range(CLASSES)))
    for i in range(min(samples, 16)):
        colours = Image.fromarray(random.integers(256, size=(120, 160, 3), dtype=numpy.uint8))
        colours.resize((640, 480), Image.BICUBIC).save(images / f"{i}.jpg", quality=90)
        labels = Image.fromarray(random.integers(CLASSES, size=(6, 8), dtype=numpy.uint8))
        labels.resize((640, 480), Image.NEAREST).save(masks / f"{i}.png")
    for i in range(16, samples):
        os.link(images / f"{i % 16}.jpg", images / f"{i}.jpg")
        os.link(masks / f"{i % 16}.png", masks / f"{i}.png")
    return root


def make_class_folders(root: Path) -> Path:
    """1,000 classes of one 500 x 375 JPEG file each, as large as ImageNet's. Past 16 they repeat."""
    if root.exists():
        return root
    random = numpy.random.default_rng(1)
    for i in range(1000):
        (root / f"train/{i}").mkdir(parents=True)
        if i < 16:
            colours = Image.fromarray(random.integers(256, size=(125, 167, 3), dtype=numpy.uint8))
            colours.resize((500, 375), Image.BICUBIC).save(root / f"train/{i}/0.jpg", quality=90)
        else:
            os.link(root / f"train/{i % 16}/0.jpg", root / f"train/{i}/0.jpg")
    return root


class Runner:
    def __init__(self, build: Path, folder: Path, threads: int, steps: int) -> None:
        self.build = build
        self.folder = folder
        self.threads = threads
        self.steps = steps

    def process(self, *words: object, poll: Callable[[], None] = lambda: None) -> tuple[str, float]:
        """The standard output and the peak resident memory in MB."""
        command = [str(word) for word in words]
        environment = os.environ | {"XDG_CACHE_HOME": str(self.folder / "cache")}
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
            child = subprocess.Popen(command, stdout=out, stderr=errors, env=environment)
            while (ended := os.wait4(child.pid, os.WNOHANG))[0] == 0:
                poll()
                time.sleep(0.05)
            child.returncode = os.waitstatus_to_exitcode(ended[1])
            out.seek(0)
            errors.seek(0)
            if child.returncode != 0:
                sys.exit(f"{errors.read()}\nfailed: {' '.join(command)}")
            return out.read(), ended[2].ru_maxrss / 1024

    def listed_steps(self, *words: object) -> Timing:
        output, peak_mb = self.process(*words)
        return Timing(json.loads(output.splitlines()[-1])[1:], peak_mb)

    def task_flags(self, work: Workload, samples: int) -> tuple:
        if work.task == "classify":
            return (
                *("--dataset", "imagenet", "--data-root", make_class_folders(self.folder / "classes")),
                *("--no-check", "--model", work.backbone, "--lr", 0.001, "--rand-aug", "--mixup", 0.2),
                *("--label-smoothing", 0.1, "--no-bn-wd"),
            )
        return (
            *("--dataset", "folder", "--data-root", make_data(self.folder / f"data{samples}", samples)),
            *("--model", work.model, "--backbone", work.backbone, "--no-recipe"),
            "--aux" if work.model == "deeplab" else "--no-aux",
            *("--base-size", work.crop * 13 // 12),
        )

    def train(self, work: Workload, ranks: int = 1, samples: int = 200, extra: tuple = ()) -> Timing:
        program = self.build / f"bin/encoding-{work.task}"
        flags = self.task_flags(work, samples)
        with tempfile.TemporaryDirectory(dir=self.folder) as parent:
            log = Path(parent) / "run/log.jsonl"
            start = time.perf_counter()
            starts = []

            def note_first_step() -> None:
                if not starts and log.exists() and '"loss"' in log.read_text():
                    starts.append(time.perf_counter() - start)

            _, peak_mb = self.process(
                *(program, "train", *flags, "--device", "cpu", "--precision", work.precision),
                *("--crop-size", work.crop, "--no-val"),
                *("--ranks", ranks, "--batch-size", work.batch // ranks),
                *("--threads", self.threads // ranks, "--max-steps", self.steps),
                *("--out", log.parent, *extra),
                poll=note_first_step,
            )
            lines = [json.loads(line) for line in log.read_text().splitlines()]
        steps = [line for line in lines if "loss" in line][1:]
        waited = sum(step["data_seconds"] for step in steps)
        return Timing([step["seconds"] for step in steps], peak_mb, waited, starts)

    def infer(self, work: Workload, extra: tuple = ()) -> Timing:
        program = self.build / "bench/inference"
        sizes = (work.batch, work.crop, self.threads, self.steps)
        return self.listed_steps(program, work.model, work.backbone, *sizes, *extra)

    def peer(self, job: str, mode: str, work: Workload) -> Timing:
        onnx = self.folder / f"{work.model}-{work.backbone}-{work.batch}-{work.crop}.onnx"
        script = (sys.executable, Path(__file__).with_name("peer.py"))
        flags = ("--task", work.task, "--backbone", work.backbone, "--batch", work.batch, "--crop", work.crop)
        flags += ("--precision", work.precision, "--threads", self.threads, "--onnx", onnx)
        flags += ("--model", work.model)
        if mode in ("onnxruntime", "openvino") and not onnx.exists():
            self.process(*script, "export", "eager", *flags, "--steps", 1)
        return self.listed_steps(*script, job, mode, *flags, "--steps", self.steps)
