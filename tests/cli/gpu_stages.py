"""The logic of bench/gpu.sh's stages, in a made-up checkout whose programs are gpu_stand_in.py."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
STAND_INS = (
    "path/nvidia-smi",
    "path/peer",
    "cmake/setup.sh",
    "build/bench/gpu_step",
    "build/bin/encoding-segment",
    "build/examples/make_shapes",
)
OFF = "overlapped_buckets=0,captured_collectives=0"
ON = "overlapped_buckets=1,captured_collectives=1"
OVERLAPPED = "overlapped_buckets=1,captured_collectives=0"
CAPTURED = "overlapped_buckets=0,captured_collectives=1"


class Stages(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.root)
        shutil.copytree(HERE / "../../bench", self.root / "bench")
        (self.root / "notes").mkdir()
        for name in STAND_INS:
            program = self.root / name
            program.parent.mkdir(parents=True, exist_ok=True)
            program.write_text(f"#!{sys.executable} -S\n{(HERE / 'gpu_stand_in.py').read_text()}")
            program.chmod(0o755)

    def run_stage(
        self, stage: str, status: int | None, limits: tuple[int, int] = (300, 30), **given: object
    ) -> str:
        """The stage's page. `limits` are the seconds for the stage and for a run."""
        usual = {"gpus": 1, "peer": False, "real": False, "faults": {}}
        environment = os.environ | {
            "STAND_IN": json.dumps(usual | given | {"notes": str(self.root / "notes")}),
            "PATH": f"{self.root}/path:{os.environ['PATH']}",
            "PEER_PYTHON": "peer",
            "ENCODING_BUILD_DIR": str(self.root / "build"),
            "GPU_STAGE_SECONDS": str(limits[0]),
            "GPU_RUN_SECONDS": str(limits[1]),
        }
        for name in ("CUDA_VISIBLE_DEVICES", "ENCODING_CUDA_SWITCHES"):
            environment.pop(name, None)
        command = [self.root / "bench/gpu.sh", stage]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        if status is not None:
            self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        self.report = (self.root / "build/report.md").read_text()
        for note in (self.root / "notes").glob("hung-*"):
            process = Path("/proc", note.name.removeprefix("hung-"))
            self.assertFalse(process.exists(), "a process was left running")
        page = self.root / f"build/{stage}.md"
        return page.read_text() if page.exists() else ""

    def assert_rows(self, page: str, heading: str, *rows: str) -> None:
        """Each row is a pattern for the start of a line under that heading."""
        section = page.split(f"# {heading}\n")[1].split("\n#")[0]
        for row in rows:
            self.assertRegex(section, "(?m)^\\| " + row.replace("|", "\\|"))

    def test_variants_are_timed_alone_and_tabled(self) -> None:
        page = self.run_stage("variants", 0, peer=True)
        self.assert_rows(
            page,
            "tf32",
            "default | 20.00 | .0.00 | 1.50× | 1000 | 3.7000 | 2.0000 |  |",
            "all off | 21.00 |",
            "all on | 22.00 | .2.00 | 1.36× | 1001 | 3.7000 | 2.0100 |  |",
            "fast off | 21.00 |",
            "slow on | 22.00 |",
            "PyTorch | 30.00 | .10.00 | 1.00× | 3000 |",
        )
        self.assert_rows(page, "bf16", "default | 10.00 | .0.00 | 1.20× |")
        self.assert_rows(
            page,
            "bf16 by layer",
            "launch | default | all off | all on | fast off | slow on |",
            r"`Convolution 3x3 forward` | 1.000 \(2\) | 1.000 \(2\) | \*\*3.000 \(2\)\*\* |",
            r"`Plain` |  | \*\*1.005 \(4\)\*\* |  |",
            r"total | 1.005 \(3\) | 2.005 \(6\) |",
        )
        self.assertNotIn("| overlapped_buckets", page)
        self.assertIn("variants: passed", self.report)

    def test_the_ranks_switches_are_timed_on_several_gpus(self) -> None:
        page = self.run_stage("variants", 0, gpus=4)
        self.assertIn("PyTorch was not timed", page)
        self.assert_rows(
            page,
            "tf32 on 4 GPUs",
            "default | 25.00 | .0.00 | 0.80× |",
            "overlapped_buckets on | 24.00 | -1.00 |",
            "captured_collectives on | 23.00 |",
            "all on | 22.00 |",
        )

    def test_a_bad_variant_fails_and_the_others_are_timed(self) -> None:
        faults = {"crash": "fast=1,slow=1", "hang": "", "first loss": "fast=0"}
        page = self.run_stage("variants", 1, (300, 3), faults=faults)
        self.assert_rows(
            page,
            "bf16",
            "default |.* FAILED: no end within 3 s",
            "all on |.* FAILED: exit 1: error: an illegal memory access",
            "fast off | 11.00 .* FAILED: the first loss differs",
            "slow on | 12.00 .* 2.0100 |  |",
        )
        self.assertIn("variants: FAILED", self.report)

    def test_a_wrong_last_loss_alone_fails(self) -> None:
        page = self.run_stage("variants", 1, faults={"last loss": "slow=1"})
        self.assert_rows(page, "tf32", "slow on | 22.00 .* FAILED: the last loss differs")

    def test_a_stage_that_runs_out_of_time_leaves_its_rows(self) -> None:
        page = self.run_stage("variants", 1, (5, 100), faults={"hang": "fast=0,slow=0"})
        self.assert_rows(
            page, "tf32", "default | 20.00", "all off |.* cut off", "slow on |.* not run"
        )

    def test_a_failed_build_leaves_no_old_table(self) -> None:
        (self.root / "build/variants.md").write_text("old")
        self.assertEqual(self.run_stage("variants", 1, faults={"build": ""}), "")
        self.assertIn("the compiler gave up", self.report)

    def test_without_a_gpu_the_stages_are_skipped(self) -> None:
        for stage in ("variants", "nccl"):
            self.run_stage(stage, 0, gpus=0)
            self.assertIn(f"{stage}: skipped", self.report)

    def test_ranks_are_compared_and_killed(self) -> None:
        page = self.run_stage("nccl", 0)
        variants = ("both off", "both on", "overlapped_buckets", "captured_collectives")
        self.assert_rows(
            page,
            "Two NCCL ranks",
            *(f"resnet18 | two processes | {variant} | passed" for variant in variants),
            *(f".* killed | {each} | passed | .* rank 1 is gone" for each in variants[:2]),
        )
        self.assertNotIn("threads", page)
        self.assertEqual(self.run_stage("nccl", 0, gpus=2).count("| two threads |"), 6)

    def test_each_fault_of_the_ranks_is_named(self) -> None:
        faults = {
            "losses": ON,
            "hang": OVERLAPPED,
            "crash": CAPTURED,
            "outlives": OFF,
            "quiet end": ON,
        }
        self.assert_rows(
            self.run_stage("nccl", 1, (300, 3), faults=faults),
            "Two NCCL ranks",
            "resnet18 | two processes | both off | passed",
            "resnet18 | two processes | both on | FAILED | step 6 is off .* at most 3.0e-02",
            "resnest50 | two processes | both on | passed",
            "resnet18 | two processes | overlapped_buckets | FAILED | no end within 3 s",
            "resnet18 | two processes | captured_collectives | FAILED | exit 1: error: NCCL found",
            ".* killed | both off | FAILED | rank 0 still ran 2 s after",
            ".* killed | both on | FAILED | rank 0 should end with an error, but gave status 0",
        )

    def test_a_wrong_first_loss_fails_on_either_backbone(self) -> None:
        page = self.run_stage("nccl", 1, faults={"first loss": ON})
        self.assertEqual(page.count("| both on | FAILED | step 1 is off"), 2)

    def test_the_real_trainer_takes_the_flags_and_meets_the_tolerance(self) -> None:
        # Only ResNet-18 with both switches off really trains, so other rows fail.
        page = self.run_stage("nccl", None, (2000, 900), real=True)
        self.assert_rows(page, "Two NCCL ranks", "resnet18 | two processes | both off | passed")


if __name__ == "__main__":
    unittest.main()
