#!/usr/bin/env python3
"""Usage: docs/annotate_picture.py BUILD_DIR

Makes docs/annotate.png: the labelling page with a proposal, after six of sixteen generated pictures
got their true masks. Needs Chromium, Pillow, encoding-interact and example-make_shapes.
"""

import json
import runpy
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

from PIL import Image

PICTURE = Path(__file__).with_name("annotate.png")
Browser = runpy.run_path(str(PICTURE.parent.parent / "tests/cli/browser.py"))["Browser"]


def save_true_masks(url: str, masks: Path, count: int) -> None:
    with urllib.request.urlopen(url + "folder") as reply:
        pictures = json.load(reply)["pictures"]
    for picture in pictures[:count]:
        labels = Image.open(masks / picture["name"]).tobytes()
        headers = {"X-Version": "none", "Content-Type": "application/octet-stream"}
        request = urllib.request.Request(f"{url}pictures/{picture['id']}/labels", labels, headers)
        urllib.request.urlopen(request).close()


def photograph(url: str, profile: Path) -> None:
    page = Browser("chromium", profile)
    try:
        page.call("Page.navigate", url=url)
        page.wait_for("window.learned?.textContent == 'Learned from 6 masks'")
        page.press("n")
        page.wait_for("!proposal.hidden && !document.body.className")
        page.value("new Promise(done => setTimeout(done, 20000))")  # for SAM's encoder
        page.screenshot(str(PICTURE))
    finally:
        page.close()
    Image.open(PICTURE).convert("RGB").quantize(96).save(PICTURE, optimize=True)


def main(build: Path, scratch: Path) -> None:
    subprocess.run(
        [build / "examples/make_shapes", scratch / "truth", "16", "1", "420"], check=True
    )
    folder = shutil.copytree(scratch / "truth/images/train", scratch / "shapes")
    shutil.copy(scratch / "truth/classes.txt", folder)
    command = [f"{build}/bin/encoding-interact", "annotate", str(folder), "--port=0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout is not None
            url = json.loads(server.stdout.readline())["url"]
            save_true_masks(url, scratch / "truth/masks/train", 6)
            photograph(url, scratch / "profile")
        finally:
            server.terminate()


if len(sys.argv) != 2:
    sys.exit(__doc__)
with tempfile.TemporaryDirectory() as temporary:
    main(Path(sys.argv[1]), Path(temporary))
