"""What the stages of gpu.sh share: processes under time limits, and a page of results."""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

# These switches change only what ranks exchange, so they do nothing on one.
RANK_SWITCHES = ("overlapped_buckets", "captured_collectives")


class RunFailed(Exception):
    """Why one run has no result. The stage notes it and goes on."""


class Process:
    """A program with its output in a file. It leads a group, so signals reach its children too."""

    def __init__(self, command: Sequence[object], log: Path, settings: Mapping[str, str]) -> None:
        self.log = log
        with log.open("w") as output:
            self.child = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**os.environ, **settings},
                preexec_fn=os.setpgrp,
            )

    def is_running(self) -> bool:
        return self.child.poll() is None

    def send(self, number: signal.Signals) -> None:
        if self.is_running():
            os.killpg(self.child.pid, number)

    def kill(self) -> None:
        self.send(signal.SIGKILL)
        self.child.wait()

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def last_words(self) -> str:
        """The line that best says why it ended: its last error, or else its last line."""
        lines = self.output().strip().splitlines() or ["no output"]
        return ([line for line in lines if line.startswith("error")] or lines)[-1]

    def check(self) -> None:
        """Raises if it has ended with anything but success."""
        code = self.child.poll()
        if code:
            how = f"exit {code}" if code > 0 else f"signal {-code}"
            raise RunFailed(f"{how}: {self.last_words()} (see {self.log.name})")


class Stage:
    """Keeps the time that is left, and every process that was started, so that none outlives it."""

    def __init__(self, name: str, options: argparse.Namespace) -> None:
        self.build: Path = options.build
        self.gpus: int = options.gpus
        self.run_seconds: float = options.run_seconds
        self.logs = self.build / name
        self.page = self.build / f"{name}.md"
        self._make: list[str] = options.make
        self._deadline: float = time.monotonic() + options.stage_seconds
        self._processes: list[Process] = []
        self.logs.mkdir(parents=True, exist_ok=True)
        self.page.unlink(missing_ok=True)  # An old table must not pass for this run's.

    def make(self, *targets: str) -> None:
        if subprocess.run([*self._make, *targets], check=False).returncode != 0:
            sys.exit(f"Building {' and '.join(targets)} failed.")

    def start(self, name: str, command: Sequence[object], settings: Mapping[str, str]) -> Process:
        if time.monotonic() >= self._deadline:
            raise RunFailed("not run: the stage's time was up (raise GPU_STAGE_SECONDS)")
        log = self.logs / f"{name.replace(' ', '-')}.log"
        self._processes.append(Process(command, log, settings))
        return self._processes[-1]

    def wait_until(self, holds: Callable[[], bool], seconds: float) -> bool:
        """Whether it came to hold within so many seconds. Raises at the stage's own deadline."""
        limit = time.monotonic() + seconds
        while not holds():
            if time.monotonic() >= self._deadline:
                raise RunFailed("cut off: the stage's time was up (raise GPU_STAGE_SECONDS)")
            if time.monotonic() >= limit:
                return False
            time.sleep(0.02)
        return True

    def finish(self, processes: Sequence[Process], seconds: float) -> None:
        """Waits until all have succeeded. Otherwise it ends them, and raises."""

        def have_ended() -> bool:
            ended = not any(process.is_running() for process in processes)
            for process in processes:
                process.check()
            return ended

        try:
            if not self.wait_until(have_ended, seconds):
                raise RunFailed(f"no end within {seconds:g} s (see {processes[0].log.name})")
        finally:
            for process in processes:
                process.kill()

    def write(self, sections: Iterable[str]) -> None:
        """Replaces the page at once, so that a cut at any moment leaves a whole one."""
        draft = self.page.with_suffix(".draft")
        draft.write_text("\n\n".join(sections) + "\n")
        draft.replace(self.page)

    def kill_all(self) -> None:
        for process in self._processes:
            process.kill()


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    padded = ([*cells, *[""] * (len(header) - len(cells))] for cells in lines)
    escaped = ([cell.replace("|", "\\|") for cell in cells] for cells in padded)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in escaped)


def stage_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("--gpus", type=int, required=True)
    parser.add_argument("--stage-seconds", type=float, required=True, help="build included")
    parser.add_argument("--run-seconds", type=float, required=True, help="for one of our runs")
    parser.add_argument("make", nargs="+", help="after --, the command that builds targets")
    return parser


def run_stage(name: str, options: argparse.Namespace, body: Callable[[Stage], bool]) -> None:
    """Runs `body`, which says whether all went well, and exits accordingly."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    with contextlib.ExitStack() as stack:
        stage = Stage(name, options)
        stack.callback(stage.kill_all)
        passed = body(stage)
    print(f"The results are in {stage.page}, and each run's output in {stage.logs}")
    sys.exit(0 if passed else 1)
