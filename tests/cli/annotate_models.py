"""Usage: annotate_models.py BIN_DIR [unittest's options]

What `encoding-interact annotate` computes in the background: SAM's embeddings, and proposals.
"""

import json
import os
import sys
import time
import unittest
from pathlib import Path
from unittest import mock

sys.dont_write_bytecode = True
from annotate_page import (  # noqa: E402
    HEIGHT,
    PICTURE,
    PIXELS,
    SAM,
    WIDTH,
    PageTest,
    colour_of,
    png,
    stroke,
)
from annotate_server import WORK, ServerTest, run  # noqa: E402


def picture_of(columns: range, rows: range) -> bytes:
    return png(
        len(columns), [bytes(value for x in columns for value in colour_of(x, y)) for y in rows]
    )


def await_progress(test: ServerTest, condition) -> dict:
    while not condition(progress := json.loads(test.ask("/progress"))):
        time.sleep(0.05)
    return progress


class EncodingAhead(ServerTest):
    def test_the_next_pictures_are_encoded_once_and_a_damaged_one_is_marked(self) -> None:
        for i, name in enumerate("abcdef"):
            (self.folder / f"{name}.png").write_bytes(picture_of(range(50 + i), range(30)))
        (self.folder / "c.png").write_bytes(PICTURE[:200])
        cache = Path(f"{self.folder}-cache")
        self.enterContext(mock.patch.dict(os.environ, XDG_CACHE_HOME=str(cache)))
        self.serve(SAM)
        entries = []
        for _ in range(2):
            ids = [path.split("/")[2] for path in self.paths()]
            self.ask(self.paths()[0] + "pixels")
            progress = await_progress(self, lambda now: not now["encoding"])
            self.assertEqual(set(progress["ready"]), {ids[0], ids[1], ids[3]})
            self.assertRegex(progress["damaged"][ids[2]], "^[^\n`]*c.png[^\n`]*$")
            entries.append({file: file.stat().st_ino for file in cache.rglob("*.embedding")})
            self.restart()
        self.assertEqual((len(entries[0]), entries[0]), (3, entries[1]))

    def test_a_zoomed_view_is_encoded_by_itself(self) -> None:
        (self.folder / "a.png").write_bytes(PICTURE)
        (self.folder / "part.png").write_bytes(picture_of(range(48, 72), range(6, 30)))
        self.serve(SAM)
        whole, part = self.paths()

        def mask(path: str, points: list, **more) -> bytes:
            clicks = [{"x": x, "y": y, "positive": True} for x, y in points]
            return self.ask(path + "clicks", json.dumps({"clicks": clicks, **more}))

        view = [50, 10, 65, 25]
        wanted = mask(part, [(7, 9)], box=[3, 5, 16, 18])
        zoomed = mask(whole, [(55, 15)], box=[51, 11, 64, 24], view=view)
        self.assertIn(1, wanted)
        self.assertEqual(
            [(x, y) for (x, y), value in zip(PIXELS, zoomed, strict=True) if value],
            [(48 + i % 24, 6 + i // 24) for i, value in enumerate(wanted) if value],
        )
        self.assertEqual(
            mask(whole, [(55, 15), (2, 60)], view=view), mask(whole, [(55, 15), (2, 60)])
        )
        self.assertIn(b"96x64", self.ask(whole + "clicks", '{"box": [0, 0, 96, 9]}', status=400))

    def test_without_a_network_the_page_is_served_for_drawing(self) -> None:
        (self.folder / "a.png").write_bytes(PICTURE)
        self.enterContext(
            mock.patch.dict(os.environ, HF_HUB_OFFLINE="1", HF_HUB_CACHE=f"{self.folder}-hub")
        )
        self.flags = []
        self.start()
        folder = json.loads(self.ask("/folder"))
        self.assertEqual((folder["model"], folder["learns"]), (None, False))
        self.assertIn(
            "--weights",
            run(
                "encoding-interact",
                "predict",
                self.folder / "a.png",
                "--click=1,1",
                "--out=x.png",
                code=1,
            ),
        )


class Proposals(PageTest):
    def proposal(self, position: int) -> dict:
        mask = self.ask(self.paths()[position] + "proposal")
        return {pixel: label for pixel, label in zip(PIXELS, mask, strict=True) if label}

    def test_from_a_first_mask_to_saved_weights(self) -> None:
        run("../examples/make_shapes", "seeds", "2", "1", "28")
        run(
            "encoding-segment",
            "train",
            "--data-root=seeds",
            "--model=light",
            "--pretrained=none",
            "--no-recipe",
            "--crop-size=28",
            "--base-size=28",
            "--iters=1",
            "--lr=1e-9",
            "--no-val",
            "--out=seeded",
            "--device=cpu",
        )
        self.open_pictures(
            [*SAM, f"--proposal-backbone={WORK}/seeded/model_best.safetensors"], "abc"
        )
        self.assertEqual(self.each("#proposal", "e.hidden"), [True])
        self.ask("/model", b"", status=400)
        self.page.press("p")
        self.click_corners((0, 0), (40, 0), (40, HEIGHT), (0, HEIGHT))
        self.page.press("Enter")
        self.wait_for("learned.textContent == 'Learned from 1 mask'")

        # All three are the same picture, so the proposal is nearly the first mask.
        self.page.press("n")
        self.assertEqual(self.each("#proposal", "e.hidden"), [False])
        shown = self.tinted()
        self.assertLess(len(shown ^ set(self.on_disk(0))), WIDTH * HEIGHT // 20)
        self.page.press("s")
        self.assertIn("accept it", self.text("#status"))
        self.page.press("n")
        position = "abc".index(self.text("#name")[0])
        self.page.press("x")
        self.assertEqual(self.tinted(), set())
        self.page.press("r", "b", "2")
        self.assertEqual(self.tinted(), shown)
        self.choose_size(9)
        self.drag((70, 10), (80, 50))
        self.page.press("ArrowLeft")
        self.assertIn("accept it", self.text("#status"))
        self.assertEqual([file.name for file in self.folder.glob("masks/*/*")], ["a.png"])

        self.page.click("#saveModel")
        self.assertIn("model-1.safetensors", self.text("#model-file"))
        proposed = self.proposal(position)
        self.page.press("a")
        self.assertEqual(
            self.on_disk(position), proposed | dict.fromkeys(stroke(9, (70, 10), (80, 50)), 2)
        )
        self.assertEqual(
            json.loads((self.folder / "proposals.jsonl").read_text()),
            {"mask": f"masks/train/{'abc'[position]}.png"},
        )
        self.wait_for("score.textContent.startsWith('Last 1 proposal: mIoU 0.6')")

        # The weights' mask of the last picture is put where the server reads it as labels.
        last = 3 - position
        run(
            "encoding-segment",
            "predict",
            self.folder / f"{'abc'[last]}.png",
            "--device=cpu",
            f"--weights={self.folder}/model-1.safetensors",
            "--out=predicted",
        )
        name = f"{'abc'[last]}.png"
        (self.folder / "masks/train" / name).write_bytes((WORK / "predicted" / name).read_bytes())
        self.assertLess(len(self.on_disk(last).items() ^ proposed.items()), WIDTH * HEIGHT // 200)


if __name__ == "__main__":
    unittest.main()
