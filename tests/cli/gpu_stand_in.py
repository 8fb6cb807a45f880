"""Stands in, under their names, for the programs that bench/gpu.sh starts.

STAND_IN is JSON with the number of GPUs, a folder for notes, and the faults to show.
"""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

SETTINGS = json.loads(os.environ["STAND_IN"])
NOTES = Path(SETTINGS["notes"])
SWITCHES = os.getenv("ENCODING_CUDA_SWITCHES", "")
WORDS = sys.argv[1:]
DEFAULTS = {"fast": 1, "slow": 0, "overlapped_buckets": 0, "captured_collectives": 0}


def has_fault(name: str) -> bool:
    """A fault shows under one value of the switches."""
    return SETTINGS["faults"].get(name) == SWITCHES


def flag(name: str) -> str:
    return WORDS[WORDS.index(name) + 1] if name in WORDS else ""


def hang() -> None:
    (NOTES / f"hung-{os.getpid()}").touch()
    time.sleep(120)


def nvidia_smi() -> None:
    for gpu in range(SETTINGS["gpus"]):
        print(f"GPU {gpu}: Stand-in" if WORDS == ["--list-gpus"] else "9.0")


def build() -> None:
    if has_fault("build"):
        sys.exit("the compiler gave up")
    limit = time.monotonic() + 30
    while SETTINGS["peer"] and len(list(NOTES.glob("compiling-*"))) < 2:
        assert time.monotonic() < limit, "PyTorch does not compile during the build"
        time.sleep(0.01)


def be_timed() -> None:
    def progress() -> list[int]:
        return [note.stat().st_size for note in sorted(NOTES.glob("compiling-*"))]

    (NOTES / "timing").mkdir()
    before = progress()
    time.sleep(0.05)
    assert progress() == before, "PyTorch compiles while something is timed"
    (NOTES / "timing").rmdir()


def peer() -> None:
    if WORDS[0] == "-c":
        sys.exit(not SETTINGS["peer"])
    precision = WORDS[1]
    if "--steps=1" in WORDS:
        for _ in range(50 if precision == "tf32" else 100):
            with (NOTES / f"compiling-{precision}").open("a") as note:
                note.write(".")
            time.sleep(0.01)
        (NOTES / f"compiled-{precision}").touch()
        return
    assert (NOTES / f"compiled-{precision}").exists()
    be_timed()
    print(f"{30 if precision == 'tf32' else 12} ms a step, 3000 MiB reserved (PyTorch 2)")


def gpu_step() -> None:
    if WORDS == ["switches"]:
        print(*(f"{name}={value}" for name, value in DEFAULTS.items()), sep="\n")
        return
    if has_fault("crash"):
        sys.exit("error: an illegal memory access")
    if has_fault("hang"):
        hang()
    on = DEFAULTS | {each[:-2]: int(each[-1]) for each in SWITCHES.split(",") if each}
    be_timed()
    time_taken = (21 if WORDS[0] == "tf32" else 11) - on["fast"] + 2 * on["slow"]
    if WORDS[2] != "layers":
        assert WORDS[2] == f"ranks={SETTINGS['gpus']}"
        time_taken += 5 - on["overlapped_buckets"] - 2 * on["captured_collectives"]
    first = 3.9 if has_fault("first loss") else 3.7
    last = 3 if has_fault("last loss") else 2 + on["slow"] / 100
    memory = 1000 + on["slow"]
    print(f"{time_taken} ms a step, {memory} MiB of tensors, loss from {first} to {last}")
    if WORDS[2] == "layers":
        print(f"Convolution 3x3 forward\t2\t{1 + 2 * on['slow']}")
        print("Fused\t1\t5e-03" if on["fast"] else "Plain\t4\t1.005")


def train_on_the_cpu(ranks: int) -> None:
    """The real program takes the same flags, with threads in place of the processes."""
    words = list(WORDS)
    for name in ("--device", "--ranks", "--world-size", "--rank", "--dist-url"):
        if name in words:
            del words[words.index(name) : words.index(name) + 2]
    program = Path(os.environ["REAL_PROGRAMS"]) / "encoding-segment"
    subprocess.run([program, *words, "--device", "cpu", "--ranks", str(ranks)], check=True)


def join() -> socket.socket:
    """Two processes meet as NCCL's would: only as two hosts, if they share a GPU."""
    host, port = flag("--dist-url").removeprefix("tcp://").split(":")
    assert host == "127.0.0.1" and os.environ["NCCL_SOCKET_IFNAME"] == "lo"
    assert os.environ["CUDA_VISIBLE_DEVICES"] == str(int(flag("--rank")) % SETTINGS["gpus"])
    own = os.environ["NCCL_HOSTID"].encode()
    if flag("--rank") == "0":
        other = socket.create_server((host, int(port))).accept()[0]
        assert other.recv(100) != own, "two ranks on one GPU"
        return other
    while (other := socket.socket()).connect_ex((host, int(port))) != 0:
        time.sleep(0.01)
    other.sendall(own)
    return other


def segment() -> None:
    other = join() if flag("--world-size") else None
    if other and flag("--rank") == "1":
        if has_fault("crash"):
            sys.exit("error: NCCL found no network")
        other.recv(1)
        return
    ranks = int(flag("--ranks")) * int(flag("--world-size") or 1)
    if ranks > 1 and (has_fault("hang") or has_fault("crash")):
        hang()
    is_plain = flag("--max-steps") and flag("--backbone") == "resnet18" and "=1" not in SWITCHES
    if SETTINGS["real"] and is_plain:
        train_on_the_cpu(ranks)
        return
    out = Path(flag("--out"))
    out.mkdir()
    with (out / "log.jsonl").open("w") as log:
        for step in range(int(flag("--max-steps") or 10)):
            drift = 0.06 if ranks > 1 and step > 4 and has_fault("losses") else 1e-6 * ranks
            drift += 0.001 if ranks > 1 and has_fault("first loss") else 0
            loss = 2 - step * float(flag("--lr")) * ranks + drift
            print(json.dumps({"loss": loss * int(flag("--batch-size")) * ranks}), file=log)
    if other and not flag("--max-steps"):
        other.recv(1)
        if has_fault("outlives"):
            hang()
        sys.exit(0 if has_fault("quiet end") else "error: rank 1 is gone")


def make_shapes() -> None:
    if SETTINGS["real"]:
        program = Path(os.environ["REAL_PROGRAMS"]) / "../examples/make_shapes"
        subprocess.run([program, *WORDS], check=True)


PROGRAMS = {
    "nvidia-smi": nvidia_smi,
    "setup.sh": build,
    "peer": peer,
    "gpu_step": gpu_step,
    "encoding-segment": segment,
    "make_shapes": make_shapes,
}

if __name__ == "__main__":
    PROGRAMS[Path(sys.argv[0]).name]()
