"""Usage: annotate.py BIN_DIR [unittest's options]

Tests the server of `encoding-interact annotate`.
"""

import json
import signal
import sys
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
from annotate_server import MACHINE, SIDE, WORK, ServerTest, run  # noqa: E402


class Annotation(ServerTest):
    def setUp(self) -> None:
        super().setUp()
        self.serve_shapes_with_fbrs()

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
        self.assertIn("--port", run("encoding-interact", "annotate", self.folder, f"--port={self.port}", *self.flags, code=2))
        self.server.send_signal(signal.SIGINT)
        self.assertEqual(self.server.wait(), 0)

    def test_nothing_is_served_without_the_secret(self) -> None:
        url, secret, picture = self.url, self.prefix[1:], self.paths()[0]
        self.assertRegex(url, r"^http://127.0.0.1:\d+/[0-9a-f]{32}/$")
        self.assertEqual(self.headers["Referrer-Policy"], "no-referrer")
        self.assertNotIn(secret.encode(), self.ask("/folder", None, {"Host": "example.test"}, 403))
        for self.prefix in ("", "/" + secret[:-1], "/" + secret[::-1], "/" + secret + "0"):
            for path in ("/", "/start.js", "/folder", picture + "pixels"):
                self.assertNotIn(secret, self.ask(path, status=403).decode() + str(self.headers))
            self.ask("/classes", b"", status=403)
        self.restart()
        self.assertEqual(self.url, url)
        holders = [file for file in WORK.rglob("*") if file.is_file() and file.stat().st_size < 1000
                   and secret.encode() in file.read_bytes()]
        self.assertEqual([(file.parent, file.stat().st_mode & 0o777) for file in holders],
                         [(WORK / "cache/encoding", 0o600)])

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
        outside = {"clicks": [{"x": 48, "y": 0, "positive": True}], "box": None, "view": None}
        self.assertIn(b"48x48", self.ask(first + "clicks", json.dumps(outside), status=400))
        for clicks in ("", "[]", '{"clicks": [1]}', '{"clicks": [], "box": null, "view": null}'):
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
            "encoding-interact", "annotate", self.folder, "--port=0", *self.flags, code=2))


if __name__ == "__main__":
    unittest.main()
