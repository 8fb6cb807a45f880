"""Labels a copy of a data set's training pictures in `annotate`, and scores its proposals on val.

    cmake/setup.sh encoding-interact && python bench/simulate_labelling.py CAMVID --ignore-index 11

The simulated user opens the picture that is offered, saves its true mask, and opens the next.
There it clicks until the refit is done. It needs numpy and pillow.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image


class User:
    def __init__(self, url: str, root: Path, ignored: int) -> None:
        self.url, self.root, self.ignored = url, root, ignored
        folder = self.json("folder")
        self.classes = len(folder["classes"])
        self.names = {each["id"]: Path(each["name"]) for each in folder["pictures"]}

    def ask(self, path: str, body: bytes | None = None) -> bytes:
        headers = {"X-Version": "none", "Content-Type": "application/octet-stream"}
        with urllib.request.urlopen(
            urllib.request.Request(self.url + path, body, headers)
        ) as reply:
            return bytes(reply.read())

    def json(self, path: str) -> Any:
        return json.loads(self.ask(path))

    def truth(self, picture: str) -> Any:
        name = self.names[picture]
        mask = np.array(Image.open(self.root / "masks" / name.parent.name / f"{name.stem}.png"))
        return np.where(mask == self.ignored, 255, mask).astype(np.uint8).ravel()

    def open_offered(self) -> str:
        picture: str = self.json("offered")[0]
        self.ask(f"pictures/{picture}/pixels")
        self.ask(f"pictures/{picture}/proposal")
        return picture

    def click(self, picture: str) -> float:
        start = time.perf_counter()
        self.ask(f"pictures/{picture}/clicks", b'{"clicks": [{"x": 9, "y": 9, "positive": true}]}')
        return time.perf_counter() - start

    def label(self, count: int, think: float) -> None:
        picture = self.open_offered()
        first_clicks, clicks, refits = [], [], []
        for _ in range(count):
            self.ask(f"pictures/{picture}/labels", self.truth(picture).tobytes())
            start = time.perf_counter()
            picture = self.open_offered()
            first_clicks.append(self.click(picture))
            while self.json("progress")["learning"]["fitting"]:
                clicks.append(self.click(picture))
                time.sleep(1)
            refits.append(time.perf_counter() - start)
            time.sleep(max(think - refits[-1], 0))
        for name, seconds in (
            ("from a save to the new head", refits),
            ("a click meanwhile", clicks),
            ("a picture's first click", first_clicks),
        ):
            print(
                f"{name}: median {statistics.median(seconds):.2f} s, at most {max(seconds):.2f} s"
            )

    def score_val(self) -> float:
        confusion = np.zeros(self.classes**2)
        for picture in (key for key, name in self.names.items() if name.parent.name == "val"):
            truth = self.truth(picture).astype(int)
            guess = np.frombuffer(self.ask(f"pictures/{picture}/proposal"), np.uint8)
            confusion += np.bincount(
                (truth * self.classes + guess)[truth != 255], minlength=self.classes**2
            )
        table = confusion.reshape(self.classes, self.classes)
        both = table.diagonal()
        return float(np.nanmean(both / (table.sum(0) + table.sum(1) - both)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("root", type=Path, help="with images/, masks/ and classes.txt")
    parser.add_argument("--ignore-index", type=int, default=255)
    parser.add_argument("--labels", type=int, default=20)
    parser.add_argument("--think", type=float, default=0, help="the least seconds on a picture")
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "set"
        shutil.copytree(options.root / "images/train", folder / "images/train")
        shutil.copy(options.root / "classes.txt", folder)
        # The embeddings' cache starts empty, while the hub's stays where it is.
        caches = os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")
        environment = {
            "HF_HOME": f"{caches}/huggingface",
            **os.environ,
            "XDG_CACHE_HOME": scratch,
        }
        command = [
            options.build / "bin/encoding-interact",
            "annotate",
            folder,
            "--port=0",
            "--json",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as server:
            try:
                assert server.stdout is not None
                url = json.loads(server.stdout.readline())["url"]
                User(url, options.root, options.ignore_index).label(options.labels, options.think)
                # val comes only now, so that none of it was offered.
                shutil.copytree(options.root / "images/val", folder / "images/val")
                score = User(url, options.root, options.ignore_index).score_val()
                print(f"mIoU of the proposals on val: {score:.3f}")
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
