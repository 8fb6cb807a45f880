"""Usage: annotate.py BIN_DIR [unittest's options]"""

import http.client
import json
import math
import os
import shutil
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from urllib.parse import urlsplit

sys.dont_write_bytecode = True
from browser import Browser  # noqa: E402

BIN = Path(sys.argv.pop(1)).resolve()
SCRATCH = tempfile.TemporaryDirectory()
WORK = Path(SCRATCH.name)
os.environ["XDG_STATE_HOME"] = str(WORK / "state")
SIDE = 48
MARKUP = "<img src=x onerror=\"document.title='run'\"> & 道路"
MACHINE = ["--device=cpu", "--threads=1"]
MODEL = [f"--weights={WORK}/run/model_best.safetensors", "--mode=nobrs", "--no-flip", "--zoom-size=48",
         *MACHINE]


def run(program: str, *words, code: int = 0) -> str:
    done = subprocess.run([BIN / program, *words], cwd=WORK, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done.stderr


def setUpModule() -> None:
    run("../examples/make_shapes", "data", "4", "1", str(SIDE))
    run("encoding-interact", "train", "--data-root=data", "--backbone=resnet18", "--width=16",
        "--output-stride=32", "--crop-size=48", "--batch-size=4", "--iters=4", "--lr=1e-4",
        "--checkpoint-steps=4", "--no-val", "--out=run", *MACHINE)
    # So poor a model shows an object only if the threshold lies among its probabilities.
    run("encoding-interact", "predict", "data/images/train/0.png", "--click=20,24", "--click=30,22",
        "--logits=0.npy", *MODEL)
    logits = struct.unpack(f"{SIDE * SIDE}f", (WORK / "0.npy").read_bytes()[-4 * SIDE * SIDE:])
    MODEL.append(f"--threshold={1 / (1 + math.exp(-statistics.median(logits)))}")


class Annotation(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=WORK))
        self.sources = sorted((WORK / "data/images/train").iterdir())
        for name in (MARKUP, "b", "c"):
            shutil.copy(self.sources[0], self.folder / f"{name}.png")
        (self.folder / "outside.png").symlink_to(self.sources[3])
        self.port = 0
        self.start()

    def start(self) -> None:
        self.server = subprocess.Popen(
            [BIN / "encoding-interact", "annotate", self.folder, f"--port={self.port}", "--json",
             "--add-classes=cat,dog", *MODEL], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        for step in (self.server.stdout.close, self.server.wait, self.server.kill):
            self.addCleanup(step)
        self.url = json.loads(self.server.stdout.readline())["url"]
        self.port = urlsplit(self.url).port
        self.prefix = urlsplit(self.url).path.removesuffix("/")

    def restart(self) -> None:
        self.server.kill()
        self.server.wait()
        self.start()

    def ask(self, path: str, body=None, headers=None, status: int = 200) -> bytes:
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("GET" if body is None else "POST", self.prefix + path, body, headers or {})
        response = connection.getresponse()
        content = response.read()
        self.headers = response.headers
        connection.close()
        self.assertEqual(response.status, status, content)
        return content

    def paths(self) -> list[str]:
        return [f"/pictures/{each['id']}/" for each in json.loads(self.ask("/folder"))["pictures"]]

    def test_only_its_own_page_and_folder_are_served(self) -> None:
        for header in ({"Host": "example.test"}, {"Origin": "http://example.test"}, {"Origin": "null"},
                       {"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "cross-site"}):
            self.ask("/folder", None, header, 403)
            self.ask("/classes", b"", header, 403)
        self.ask("/folder", None, {"Host": "localhost:9", "Origin": "http://localhost:9"})
        listeners = [line.split()[1] for line in Path("/proc/net/tcp").read_text().splitlines()
                     if line.split()[3] == "0A" and line.split()[1].endswith(f":{self.port:04X}")]
        self.assertEqual(listeners, [f"0100007F:{self.port:04X}"])
        for path in ("/b.png", "/../data/classes.txt", "/pictures/..%2F..%2Fdata/pixels"):
            self.ask(path, status=404)
        self.assertEqual(len(self.paths()), 3)
        (self.folder / "masks").symlink_to(WORK / "data/masks")
        self.assertIn(b"leads out of", self.ask(self.paths()[0] + "labels", status=400))
        self.assertIn("--port", run("encoding-interact", "annotate", self.folder, f"--port={self.port}", *MODEL, code=2))
        self.server.send_signal(signal.SIGINT)
        self.assertEqual(self.server.wait(), 0)

    def test_nothing_is_served_without_the_secret(self) -> None:
        url, secret, picture = self.url, self.prefix[1:], self.paths()[0]
        self.assertRegex(url, r"^http://127.0.0.1:\d+/[0-9a-f]{32}/$")
        self.assertEqual(self.headers["Referrer-Policy"], "no-referrer")
        self.assertNotIn(secret.encode(), self.ask("/folder", None, {"Host": "example.test"}, 403))
        for self.prefix in ("", "/" + secret[:-1], "/" + secret[::-1], "/" + secret + "0"):
            for path in ("/", "/page.js", "/folder", picture + "pixels"):
                self.assertNotIn(secret, self.ask(path, status=403).decode() + str(self.headers))
            self.ask("/classes", b"", status=403)
        self.restart()
        self.assertEqual(self.url, url)
        holders = [file for file in WORK.rglob("*") if file.is_file() and file.stat().st_size < 1000
                   and secret.encode() in file.read_bytes()]
        self.assertEqual([(file.parent, file.stat().st_mode & 0o777) for file in holders],
                         [(WORK / "state/encoding", 0o600)])

    def test_a_class_list_that_is_edited_meanwhile(self) -> None:
        target = self.paths()[0] + "labels"
        headers = {"X-Version": "none", "X-Numbering": json.loads(self.ask("/classes"))["numbering"]}
        classes = self.folder / "classes.txt"
        classes.write_text("background\ndog\ncat\n")
        self.assertIn(b"reordered", self.ask(target, b"\1" * SIDE * SIDE, headers, 400))
        self.restart()
        self.assertIn(b"has changed", self.ask(target, b"\1" * SIDE * SIDE, headers, 400))
        classes.write_text("# ours\nbackground\ncat\ndog\nowl\n")
        self.ask(target, b"\1" * SIDE * SIDE, headers)
        self.assertEqual(json.loads(self.ask("/classes", b"owl", headers))["added"], 3)
        self.assertEqual(json.loads(self.ask("/classes", b"fox"))["added"], 4)
        self.assertEqual(classes.read_text(), "# ours\nbackground\ncat\ndog\nowl\nfox\n")

    def test_saved_work_outlives_bad_requests_and_a_kill_and_trains(self) -> None:
        first, second, _ = self.paths()
        labels = bytes(i % 3 for i in range(SIDE * SIDE))
        fresh = {"X-Version": "none"}
        for path in (first, second):
            self.ask(path + "labels", labels, fresh)
        self.assertIn(b"has changed", self.ask(first + "labels", bytes(len(labels)), fresh, 400))
        third = self.paths()[2]
        self.assertIn(b"48x48", self.ask(third + "labels", labels[1:], fresh, 400))
        self.assertIn(b"no class 7", self.ask(third + "labels", b"\7" * len(labels), fresh, 400))
        self.assertIn(b"48x48", self.ask(first + "clicks", '[{"x": 48, "y": 0, "positive": true}]', status=400))
        for clicks in ("", "[]", "[1]"):
            self.ask(first + "clicks", clicks, status=400)
        for name in ("", "cat", "a\nb"):
            self.ask("/classes", name, status=400)
        self.restart()
        self.assertEqual(self.paths(), [first, second, third])
        self.assertEqual(self.ask(first + "labels"), labels)
        self.assertIn("3 classes; 2 images", run(
            "encoding-segment", "train", f"--data-root={self.folder}", "--model=fcn", "--backbone=resnet18",
            "--crop-size=32", "--base-size=32", "--epochs=1", "--no-val", "--out=segmenter", *MACHINE))

    def test_another_picture_of_the_same_name_and_size_is_no_copy(self) -> None:
        copy = self.folder / "images/train/b.png"
        copy.parent.mkdir(parents=True)
        copy.write_bytes((self.folder / "b.png").read_bytes()[::-1])
        self.assertIn("would share the mask", run(
            "encoding-interact", "annotate", self.folder, "--port=0", *MODEL, code=2))

    @unittest.skipUnless(shutil.which("chromium") or "ENCODING_REQUIRE_BROWSER" in os.environ,
                         "Chromium is not installed")
    def test_the_page_in_a_browser(self) -> None:
        page = Browser("chromium", WORK / "profile")
        self.addCleanup(page.close)

        def shown() -> dict:
            page.wait_for("document.querySelector('#name')?.textContent && !document.body.className && !window.stale")
            return page.value("""({
                name: document.querySelector('#name').textContent,
                status: document.querySelector('#status').textContent,
                dots: [...document.querySelectorAll('#clicks i')].map(dot => dot.className),
                painted: [...overlay.getContext('2d').getImageData(0, 0, overlay.width, overlay.height).data]
                    .filter((_, i) => i % 4 == 3).map(alpha => alpha / 255)})""")

        def click(x: int, y: int, button: str = "left") -> dict:
            page.click("#stage", (x + 0.5) / SIDE, (y + 0.5) / SIDE, button)
            return shown()

        page.call("Page.navigate", url=self.url)
        self.assertEqual(shown()["name"], f"{MARKUP}.png (1/3)")
        self.assertEqual(page.value("document.images.length"), 0)
        click(20, 24)
        before = click(30, 22)
        self.assertEqual((before["status"], set(before["painted"])), ("Not saved", {0, 1}))
        removed = click(18, 20, "right")
        self.assertEqual(removed["dots"], ["positive", "positive", ""])
        self.assertNotEqual(removed["painted"], before["painted"])
        page.click("#undo")
        self.assertEqual(shown(), before)

        self.restart()
        last = click(4, 40, "right")
        self.assertIn(1, last["painted"])
        page.press("s")  # The object is unfinished.
        self.assertEqual(shown()["status"], "Saved")
        run("encoding-interact", "predict", self.sources[0], "--click=20,24", "--click=30,22",
            "--negative=4,40", "--out=wanted.png", *MODEL)
        self.assertEqual((self.folder / f"masks/train/{MARKUP}.png").read_bytes(), (WORK / "wanted.png").read_bytes())
        page.value("window.stale = true")
        page.call("Page.reload")
        self.assertEqual(shown(), last | {"status": "Saved", "dots": []})

        page.press("ArrowRight")
        self.assertEqual(shown()["name"], "b.png (2/3)")
        page.click("#new-class")
        page.call("Input.insertText", text="<b>owl</b>")
        page.click("#add button")
        click(20, 24)
        click(30, 22)
        page.click("#previous")  # Leaving saves.
        self.assertEqual(shown()["painted"], last["painted"])
        self.assertEqual(list(self.ask(self.paths()[1] + "labels")), [3 * each for each in before["painted"]])
        self.assertIn("3 <b>owl</b>", page.value("document.querySelector('#classes').textContent"))
        self.assertEqual((self.folder / "classes.txt").read_text(), "background\ncat\ndog\n<b>owl</b>\n")

        page.press("0")  # The background erases.
        click(20, 24)
        click(30, 22)
        page.press("Enter")
        erased = shown()
        self.assertEqual((erased["status"], erased["dots"]), ("Saved", []))
        self.assertEqual(erased["painted"], [int(a > b) for a, b in zip(last["painted"], before["painted"])])
        self.assertEqual(page.errors, [])


if __name__ == "__main__":
    unittest.main()
