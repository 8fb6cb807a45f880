"""What the tests of `encoding-interact annotate` share. It takes BIN_DIR off the command line."""

import functools
import http.client
import json
import math
import os
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from urllib.parse import urlsplit

BIN = Path(sys.argv.pop(1)).resolve()
SCRATCH = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
WORK = Path(SCRATCH.name)
os.environ["XDG_CACHE_HOME"] = str(WORK / "cache")
SIDE = 48
MARKUP = "<img src=x onerror=\"document.title='run'\"> & 道路"
MACHINE = ["--device=cpu", "--threads=1"]
TINY_SAM = Path(__file__).resolve().parents[1] / "parity/cases/sam-tiny.safetensors"


def run(program: str, *words, code: int = 0) -> str:
    done = subprocess.run([BIN / program, *words], cwd=WORK, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done.stderr


@functools.cache
def fbrs_flags() -> list[str]:
    """Trains a small f-BRS on shapes in WORK/data, and returns the flags that use it."""
    run("../examples/make_shapes", "data", "4", "1", str(SIDE))
    run("encoding-interact", "train", "--data-root=data", "--backbone=resnet18", "--width=16",
        "--output-stride=32", "--crop-size=48", "--batch-size=4", "--iters=4", "--lr=1e-4",
        "--checkpoint-steps=4", "--no-val", "--out=run", *MACHINE)
    flags = [f"--weights={WORK}/run/model_best.safetensors", "--mode=nobrs", "--no-flip",
             "--zoom-size=48", *MACHINE]
    # So poor a model shows an object only if the threshold lies among its probabilities.
    run("encoding-interact", "predict", "data/images/train/0.png", "--click=20,24",
        "--click=30,22", "--logits=0.npy", *flags)
    logits = struct.unpack(f"{SIDE * SIDE}f", (WORK / "0.npy").read_bytes()[-4 * SIDE * SIDE:])
    return [*flags, f"--threshold={1 / (1 + math.exp(-statistics.median(logits)))}"]


class ServerTest(unittest.TestCase):
    """A test with a folder of its own, which it fills and then serves."""

    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=WORK))
        self.port = 0

    def serve(self, flags: list[str]) -> None:
        self.model = flags
        # Proposals would download their backbone.
        is_settled = any(flag.startswith(("--no-model", "--proposal-backbone")) for flag in flags)
        self.flags = flags if is_settled else [*flags, "--no-proposals"]
        self.start()

    def serve_shapes_with_fbrs(self) -> None:
        flags = fbrs_flags()
        self.sources = sorted((WORK / "data/images/train").iterdir())
        for name in (MARKUP, "b", "c"):
            shutil.copy(self.sources[0], self.folder / f"{name}.png")
        (self.folder / "outside.png").symlink_to(self.sources[3])
        self.serve(flags)

    def start(self) -> None:
        self.server = subprocess.Popen(
            [BIN / "encoding-interact", "annotate", self.folder, f"--port={self.port}", "--json",
             "--add-classes=cat,dog", *self.flags],
            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.addCleanup(self.server.stdout.close)
        self.addCleanup(self.server.wait)
        self.addCleanup(self.server.kill)
        self.url = json.loads(self.server.stdout.readline())["url"]
        self.port = urlsplit(self.url).port
        self.prefix = urlsplit(self.url).path.removesuffix("/")

    def stop(self) -> None:
        self.server.kill()
        self.server.wait()

    def restart(self) -> None:
        self.stop()
        self.start()

    def ask(self, path: str, body=None, headers=None, status: int = 200) -> bytes:
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        method = "GET" if body is None else "POST"
        connection.request(method, self.prefix + path, body, headers or {})
        response = connection.getresponse()
        content = response.read()
        self.headers = response.headers
        connection.close()
        self.assertEqual(response.status, status, content)
        return content

    def paths(self) -> list[str]:
        return [f"/pictures/{each['id']}/" for each in json.loads(self.ask("/folder"))["pictures"]]
