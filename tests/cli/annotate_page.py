"""Usage: annotate_page.py BIN_DIR [unittest's options]

Works in the page of `encoding-interact annotate` with a mouse and keys, and checks what is saved.
"""

import itertools
import json
import math
import os
import shutil
import struct
import sys
import tempfile
import unittest
import zlib
from fractions import Fraction

sys.dont_write_bytecode = True
from annotate_server import MACHINE, MARKUP, SIDE, TINY_SAM, WORK, ServerTest, run  # noqa: E402
from browser import Browser  # noqa: E402

WIDTH, HEIGHT = 96, 64
PIXELS = [(x, y) for y in range(HEIGHT) for x in range(WIDTH)]
NO_MODEL = ["--no-model"]
SAM = [f"--weights={TINY_SAM}", *MACHINE]
CTRL, SHIFT = 2, 8

# It runs before the page's scripts. It lists the JSON that they post, and lets a test delay, lose
# or replace an answer, as a slow model or a broken connection would.
NETWORK_TAP = """{
  window.posted = [];
  window.beforeAnswer = async () => {};
  const realFetch = fetch;
  window.fetch = async (path, options) => {
    const name = (options.method ?? 'GET') + ' ' + path.split('/').at(-1);
    if (/clicks|view/.test(name)) posted.push([name, JSON.parse(options.body)]);
    const response = await realFetch(path, options);
    return await beforeAnswer(name) || response;
  };
  addEventListener('securitypolicyviolation', event => { throw new Error(event.blockedURI); });
}"""


def colour_of(x: int, y: int) -> list[int]:
    return [2 * x, 3 * y, 200 * ((x + y) % 2)]


def png(width: int, rows: list[bytes], is_grey: bool = False) -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", width, len(rows), 8, 0 if is_grey else 2, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + data) + chunk(b"IEND")


PICTURE = png(WIDTH, [bytes(value for x in range(WIDTH) for value in colour_of(x, y))
                      for y in range(HEIGHT)])


def stroke(diameter: int, *path: tuple[int, int]) -> set:
    """The pixels within half the diameter of the path."""

    def is_near(x, y, x0, y0, x1, y1) -> bool:
        dx, dy = x1 - x0, y1 - y0
        share = min(max(Fraction((x - x0) * dx + (y - y0) * dy, dx * dx + dy * dy or 1), 0), 1)
        return 4 * ((x0 + share * dx - x) ** 2 + (y0 + share * dy - y) ** 2) <= diameter ** 2

    lines = list(itertools.pairwise([*path, path[-1]]))
    return {pixel for pixel in PIXELS if any(is_near(*pixel, *a, *b) for a, b in lines)}


def polygon(*corners: tuple[int, int]) -> set:
    """The pixels whose centres have an odd number of sides on them or to their left."""

    def sides_before(x: Fraction, y: Fraction) -> int:
        return sum((y0 < y) != (y1 < y) and x0 + (y - y0) * (x1 - x0) / (y1 - y0) <= x
                   for (x0, y0), (x1, y1) in itertools.pairwise([*corners, corners[0]]))

    half = Fraction(1, 2)
    return {(x, y) for x, y in PIXELS if sides_before(x + half, y + half) % 2}


def labels(*coats: tuple[int, set]) -> dict:
    """The pixels that are not background, after each class has been painted on its pixels."""
    painted = {pixel: label for label, pixels in coats for pixel in pixels}
    return {pixel: label for pixel, label in painted.items() if label}


@unittest.skipUnless(shutil.which("chromium") or "ENCODING_REQUIRE_BROWSER" in os.environ,
                     "Chromium is not installed")
class PageTest(ServerTest):
    width, height = WIDTH, HEIGHT

    def open_pictures(self, flags: list[str], names: str = "ab") -> None:
        for name in names:
            (self.folder / f"{name}.png").write_bytes(PICTURE)
        self.serve(flags)
        self.open_page()

    def open_page(self) -> None:
        self.page = Browser("chromium", tempfile.mkdtemp(dir=WORK))
        self.addCleanup(self.page.close)
        self.addCleanup(lambda: self.assertEqual(self.page.errors, []))
        self.page.call("Page.enable")
        self.page.call("Page.addScriptToEvaluateOnNewDocument", source=NETWORK_TAP)
        self.load("Page.navigate", url=self.url)

    def load(self, method: str, **params) -> None:
        self.page.value("window.isStale = true")
        self.page.call(method, **params)
        self.page.wait_for("!window.isStale && document.querySelector('#hint')?.textContent")
        self.settle()

    def wait_for(self, condition: str) -> None:
        """The page shows a change in its next frame."""
        self.page.wait_for(f"new Promise(requestAnimationFrame).then(() => !!({condition}))")

    def settle(self) -> None:
        self.wait_for("!document.body.className && "
                      "!document.querySelector('#status').textContent.startsWith('Saving')")

    def each(self, selector: str, expression: str = "e.textContent") -> list:
        self.settle()
        return self.page.value(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    def text(self, selector: str) -> str:
        return self.each(selector)[0]

    def wait_for_status(self, start: str) -> None:
        self.wait_for(f"document.querySelector('#status').textContent.startsWith('{start}')")

    def on_screen(self, *pixels: tuple[float, float], offset: float = 0.5) -> list:
        self.wait_for("true")
        box = self.page.box_of("#frame")
        scale = box["width"] / self.width
        return [(box["x"] + (x + offset) * scale, box["y"] + (y + offset) * scale)
                for x, y in pixels]

    def drag(self, *pixels: tuple[int, int], button: str = "left") -> None:
        self.page.drag(self.on_screen(*pixels), button)

    def click_corners(self, *corners: tuple[int, int]) -> None:
        for point in self.on_screen(*corners, offset=0):
            self.page.drag([point])

    def choose_size(self, diameter: int) -> None:
        while (size := int(self.text("#size-text").split()[1])) != diameter:
            self.page.press("[" if size > diameter else "]")

    def all_pixels(self) -> list:
        return [(x, y) for y in range(self.height) for x in range(self.width)]

    def colours(self, canvas: str, pixels: list) -> list:
        """What a canvas shows at the centres of the picture's pixels, as RGBA."""
        self.settle()
        return self.page.value(f"""{{
            const canvas = document.querySelector('{canvas}');
            const {{left, top}} = canvas.getBoundingClientRect();
            const {{width, height}} = canvas;
            const {{data}} = canvas.getContext('2d').getImageData(0, 0, width, height);
            const index = (x, y) => Math.floor((y - top) * devicePixelRatio) * width +
                                    Math.floor((x - left) * devicePixelRatio);
            {json.dumps(self.on_screen(*pixels))}
                .map(([x, y]) => [...data.subarray(4 * index(x, y), 4 * index(x, y) + 4)]);
        }}""")

    def tinted(self) -> set:
        pixels = self.all_pixels()
        colours = self.colours("#overlay", pixels)
        return {pixel for pixel, colour in zip(pixels, colours, strict=True) if colour[3]}

    def on_disk(self, position: int = 0) -> dict:
        self.settle()
        mask = self.ask(self.paths()[position] + "labels")
        return {pixel: label for pixel, label in zip(self.all_pixels(), mask, strict=True) if label}

    def saved(self) -> dict:
        self.page.press("s")
        self.assertEqual(self.text("#status"), "Saved")
        return self.on_disk()

    def states(self) -> list[str]:
        return self.each("[role=option]", "e.className")

    def assert_predicted(self, name: str, picture, *prompts: str) -> None:
        self.settle()
        wanted = WORK / f"wanted-{self.folder.name}.png"
        run("encoding-interact", "predict", picture, *prompts, f"--out={wanted}", *self.model)
        self.assertEqual((self.folder / f"masks/train/{name}.png").read_bytes(),
                         wanted.read_bytes())


class Drawing(PageTest):
    def setUp(self) -> None:
        super().setUp()
        self.open_pictures(NO_MODEL)

    def test_with_no_model_the_brush_comes_first(self) -> None:
        self.page.press("m")
        self.assertEqual(self.each("#tools [aria-pressed=true]", "e.id"), ["brush"])
        self.assertEqual(self.each("#tools :disabled", "e.id"), ["model"])
        self.choose_size(3)
        self.drag((10, 20))
        self.assertEqual(self.saved(), {(x, y): 1 for x in (9, 10, 11) for y in (19, 20, 21)})
        self.assertEqual(self.page.value("posted"), [])
        self.assertEqual(self.states(), ["saved", "unlabelled"])
        self.assertEqual(self.text("#tally"), "1 of 2 saved")

    def test_fast_strokes_of_the_brush_and_the_eraser(self) -> None:
        wide, thin = [(5, 5), (90, 30), (40, 68), (2, 50)], [(0, 63), (95, 0), (80, 60)]
        self.drag(*wide)
        self.page.press("2")
        self.choose_size(1)
        self.drag(*thin)
        self.choose_size(5)
        self.drag((20, 2), (20, 60), button="right")
        self.page.press("e")
        self.drag((3, 25), (93, 25))
        wanted = labels((1, stroke(15, *wide)), (2, stroke(1, *thin)),
                        (0, stroke(5, (20, 2), (20, 60))), (0, stroke(5, (3, 25), (93, 25))))
        self.assertEqual(self.tinted(), set(wanted))
        self.wait_for_status("Saved")  # by itself
        self.assertEqual(self.on_disk(), wanted)

    def test_polygons(self) -> None:
        self.page.press("p")
        self.click_corners((2, 3), (6, 3), (6, 5), (2, 5), (2, 3))
        rectangle = {(x, y) for x in range(2, 6) for y in range(3, 5)}
        self.assertEqual(self.on_disk(), labels((1, rectangle)))

        crossed = [(10, 10), (90, 50), (80, -2), (50, 66), (30, 30)]
        self.click_corners(*crossed, (5, 60))
        self.drag((50, 50), button="right")
        self.page.press("2", "Enter")
        wanted = labels((1, rectangle), (2, polygon(*crossed)))
        self.assertEqual(self.on_disk(), wanted)

        self.click_corners((1, 40), (20, 40))
        self.page.press("Enter")
        self.assertIn("three corners", self.text("#status"))
        self.click_corners((20, 60))
        self.assertEqual(self.tinted(), set(wanted) | polygon((1, 40), (20, 40), (20, 60)))
        self.page.press("Escape")
        self.assertEqual((self.text("#status"), self.tinted()), ("Saved", set(wanted)))

    def test_a_double_click_or_leaving_finishes_a_polygon(self) -> None:
        self.page.press("p")
        first, second = [(5, 5), (40, 5), (40, 40)], [(5, 5), (40, 40), (5, 40)]
        self.click_corners(*first[:2])
        (last,) = self.on_screen(first[2], offset=0)
        for kind in ("mousePressed", "mouseReleased") * 2:
            self.page.mouse(kind, last, "left", clickCount=1, timestamp=2e9)
        self.assertEqual(self.on_disk(), labels((1, polygon(*first))))
        self.page.press("2")
        self.click_corners(*second)
        self.page.press("ArrowRight")
        both = self.on_disk()
        self.assertEqual(both, labels((2, polygon(*second)), (1, polygon(*first))))
        self.assertEqual(len(both), 35 * 35)

    def test_drawing_under_zoom_and_pan(self) -> None:
        self.page.call("Emulation.setDeviceMetricsOverride", width=1100, height=700,
                       deviceScaleFactor=1.5, mobile=False)
        self.wait_for("innerHeight == 700")
        pixels = [(60, 20), (61, 20)]
        fitted = self.on_screen(*pixels)
        self.page.mouse("mouseWheel", fitted[0], deltaX=0, deltaY=-900)
        self.page.press("+", "+")
        zoomed = self.on_screen(*pixels)
        self.assertAlmostEqual(math.dist(*zoomed) / math.dist(*fitted), 4, places=3)
        self.assertLess(math.dist(zoomed[0], fitted[0]), 4)  # Wheel events have whole coordinates.

        self.page.drag([(500, 400), (430, 440)], "middle")
        self.page.key("keyDown", " ")
        self.page.drag([(500, 400), (480, 415)])
        self.page.key("keyUp", " ")
        panned = self.on_screen(pixels[0])[0]
        self.assertLess(math.dist(panned, (zoomed[0][0] - 90, zoomed[0][1] + 55)), 0.01)
        near = [(x, y) for x in range(55, 66) for y in range(15, 26)]
        self.assertEqual(self.colours("#picture", near), [[*colour_of(*at), 255] for at in near])

        self.choose_size(3)
        self.drag((56, 16), (64, 21))
        self.page.press("p", "2")
        self.click_corners((57, 19), (63, 24), (56, 25))
        self.page.press("Enter")
        wanted = labels((1, stroke(3, (56, 16), (64, 21))),
                        (2, polygon((57, 19), (63, 24), (56, 25))))
        self.assertEqual(self.on_disk(), wanted)
        self.assertEqual([colour[3] > 0 for colour in self.colours("#overlay", near)],
                         [pixel in wanted for pixel in near])
        self.page.press("f")
        self.assertEqual((self.on_screen(*pixels), self.tinted()), (fitted, set(wanted)))

    def test_undo_and_redo(self) -> None:
        scribble, triangle = [(10, 10), (80, 40), (15, 12)], [(20, 5), (70, 10), (40, 60)]
        coats = [(1, stroke(15, *scribble)), (2, polygon(*triangle)),
                 (0, stroke(15, (40, 2), (45, 60)))]
        self.drag(*scribble)
        self.page.press("p", "2")
        self.click_corners(*triangle)
        self.page.press("Enter", "e")
        self.drag((40, 2), (45, 60))
        self.page.press("z")
        self.assertEqual(self.saved(), labels(*coats[:2]))
        self.page.press("z")
        self.assertEqual(len(self.each("#marks .corner")), 3)
        self.page.press("z", "z", "z")
        self.assertEqual((self.saved(), self.tinted()), (labels(coats[0]), coats[0][1]))
        self.page.press("z", "z", modifiers=CTRL)
        self.assertEqual((self.saved(), self.each("#undo", "e.disabled")), ({}, [True]))

        self.page.press("1", "y", "y", "y", "y")  # A finished polygon keeps its own class.
        self.page.press("Z", modifiers=CTRL | SHIFT)
        self.page.click("#redo")
        self.wait_for_status("Saved")
        self.assertEqual((self.on_disk(), self.tinted()), (labels(*coats), set(labels(*coats))))
        self.page.press("z", "b")
        self.drag((85, 55))
        self.page.press("y")
        self.assertEqual(self.saved(), labels(*coats[:2], (1, stroke(15, (85, 55)))))

    def test_the_history_is_bounded(self) -> None:
        depths = self.page.value("""import('./undo_history.js').then(({UndoHistory}) =>
            [[2000, 12], [20, 2 ** 24], [3, 2 ** 30]].map(([count, bytes]) => {
              const steps = new UndoHistory();
              for (let i = 0; i < count; ++i) steps.add({bytes});
              let depth = 0;
              for (; steps.canUndo; ++depth) steps.undo();
              return depth;
            }))""")
        self.assertEqual(depths, [1000, 8, 1])

    def test_work_outlives_the_server(self) -> None:
        self.stop()
        self.drag((10, 10), (50, 30))
        self.wait_for_status("The server does not answer")
        self.page.press("ArrowRight")
        self.assertEqual(self.text("#name"), "a.png (1/2)")
        self.start()
        self.wait_for_status("Saved")
        wanted = stroke(15, (10, 10), (50, 30))
        self.assertEqual(self.on_disk(), labels((1, wanted)))

        self.stop()
        self.page.press("ArrowRight")
        self.assertIn("does not answer", self.text("#status"))
        self.assertEqual((self.states(), self.tinted()), (["saved", "unlabelled"], wanted))
        self.start()
        self.page.press("ArrowRight")
        self.assertEqual(self.text("#name"), "b.png (2/2)")

    def test_a_save_whose_answer_is_lost(self) -> None:
        self.page.value("""beforeAnswer = async name => {
            if (name !== 'POST labels' || window.isLost) return;
            window.isLost = true;
            throw new TypeError('Failed to fetch');
        }""")
        self.drag((10, 10))
        self.wait_for("window.isLost")
        self.drag((50, 30))
        self.assertEqual(self.saved(), labels((1, stroke(15, (10, 10)) | stroke(15, (50, 30)))))

    def test_drawing_goes_on_while_a_save_and_a_poll_hang(self) -> None:
        self.page.value("""{
            const gate = new Promise(resolve => { window.answer = resolve; });
            window.held = new Set();
            beforeAnswer = name => held.add(name) && gate;
        }""")
        self.drag((10, 10))
        self.wait_for("held.has('POST labels') && held.has('GET progress')")
        self.page.press("z")  # The picture is now as it was read, but the mask on disk is not.
        self.drag((50, 30))
        self.wait_for("document.querySelector('#place').textContent.startsWith('cat')")
        self.page.press("z")
        self.wait_for("document.querySelector('#place').textContent.startsWith('background')")
        self.page.value("answer()")
        self.page.press("ArrowRight")
        self.assertEqual((self.text("#name"), self.on_disk()), ("b.png (2/2)", {}))

    def test_a_mask_that_another_has_saved_is_kept(self) -> None:
        self.ask(self.paths()[0] + "labels", b"\2" * len(PIXELS), {"X-Version": "none"})
        self.drag((10, 10))
        self.page.press("ArrowRight")
        self.assertIn("has changed", self.text("#status"))
        self.assertEqual(self.text("#name"), "a.png (1/2)")
        self.assertEqual((self.on_disk(), self.tinted()),
                         (labels((2, PIXELS)), stroke(15, (10, 10))))


class BadFiles(PageTest):
    def test_damaged_pictures_are_marked_and_passed_over(self) -> None:
        for name in "ace":
            (self.folder / f"{name}.png").write_bytes(PICTURE[:100])
        self.open_pictures(NO_MODEL, "bd")
        names = [self.text("#name")]
        self.drag((10, 10))
        for key in ("ArrowRight", "ArrowRight", "ArrowLeft", "ArrowLeft"):
            self.page.press(key)
            names.append(self.text("#name"))
        self.assertEqual([name[0] for name in names], list("bddbb"))
        self.assertEqual(self.on_disk(1), labels((1, stroke(15, (10, 10)))))
        self.assertEqual(self.states(), ["damaged", "saved", "damaged", "unlabelled", "damaged"])
        reason = self.ask(self.paths()[0] + "pixels", status=400).decode()
        self.assertEqual(self.text(".damaged p"), reason)

        self.page.click(".damaged")
        self.assertEqual((self.text("#name"), self.text("#status")), ("a.png (1/5)", reason))
        (self.folder / "a.png").write_bytes(PICTURE)
        self.page.click(".damaged")
        self.assertEqual(self.text("#status"), "")
        self.drag((30, 30))
        self.assertEqual(self.saved(), labels((1, stroke(15, (30, 30)))))

    def test_a_folder_of_damaged_pictures(self) -> None:
        (self.folder / "a.png").write_bytes(PICTURE[:100])
        self.open_pictures(NO_MODEL, "")
        self.page.press("s", "z", "f", "ArrowRight")
        self.assertIn("Every picture is damaged", self.text("#status"))
        self.assertEqual(self.states(), ["damaged"])

    def test_a_folder_that_cannot_be_read(self) -> None:
        self.open_pictures(NO_MODEL, "a")
        (self.folder / "a.png").unlink()
        self.load("Page.reload")
        self.page.press("1", "s", "ArrowRight")
        self.assertIn(self.ask("/folder", status=400).decode(), self.text("#status"))

    def test_a_bad_mask_is_reported_and_kept(self) -> None:
        self.open_pictures(NO_MODEL)
        for path in self.paths():
            self.ask(path + "labels", b"\1" * len(PIXELS), {"X-Version": "none"})
        second = self.paths()[1]
        mask = self.folder / "masks/train/b.png"
        too_small = png(2, [b"\0\1", b"\1\0"], is_grey=True)
        mask.write_bytes(too_small)
        self.page.press("ArrowRight")
        self.assertEqual(self.text("#name"), "b.png (2/2)")
        self.page.drag([(500, 300), (550, 350)])
        self.page.press("Enter", "s")
        self.assertEqual(self.text("#status"), self.ask(second + "labels", status=400).decode())
        self.assertNotIn("damaged", self.states())
        self.page.press("ArrowLeft")
        self.assertEqual((self.text("#name"), mask.read_bytes()), ("a.png (1/2)", too_small))


class Sam(PageTest):
    def setUp(self) -> None:
        super().setUp()
        self.open_pictures(SAM)

    def posted(self, name: str) -> list:
        self.settle()
        return [body for each, body in self.page.value("posted") if each == f"POST {name}"]

    def test_a_box_and_clicks(self) -> None:
        self.drag((5, 5), (30, 30))
        self.drag((40, 30))
        self.drag((80, 67), (50, 40), (20, 10))  # It replaces the first, and ends at the rim.
        self.drag((25, 50), button="right")
        self.assertEqual(self.on_disk(), {})
        shown = self.tinted()
        self.assertTrue(0 < len(shown) < len(PIXELS))
        self.page.press("Enter")
        self.assertEqual(self.on_disk(), labels((1, shown)))
        self.assert_predicted("a", self.folder / "a.png", "--box=20,10,80,63", "--click=40,30",
                              "--negative=25,50")

    def test_escape_drops_the_object_even_from_the_saved_mask(self) -> None:
        self.drag((20, 10), (80, 50))
        found = self.saved()
        self.assertTrue(found)
        self.page.press("Escape")
        self.wait_for_status("Saved")
        self.assertEqual((self.on_disk(), self.tinted(), self.each("#marks *")), ({}, set(), []))
        self.page.press("z", "2")
        self.assertEqual(self.saved(), labels((2, found)))

    def test_a_stroke_waits_its_turn_behind_a_slow_box_and_mends_the_object(self) -> None:
        self.drag((20, 10), (80, 50))
        found = self.tinted()
        self.page.press("z")
        self.page.value("""{
            const gate = new Promise(resolve => { window.answer = resolve; });
            beforeAnswer = name => name === 'POST clicks' && gate;
        }""")
        self.drag((20, 10), (80, 50))
        path = [min(found), max(found)]
        self.page.press("e")
        self.drag(*path)
        self.wait_for("document.querySelector('#marks polyline.pending')")
        self.page.value("answer()")
        self.assertEqual(self.saved(), labels((1, found), (0, stroke(15, *path))))
        self.page.press("z")
        self.assertEqual(self.saved(), labels((1, found)))

    def test_an_object_keeps_the_view_in_which_it_was_begun(self) -> None:
        self.page.press("+", "+", "+", "+")
        self.settle()
        stage, frame = self.page.box_of("#stage"), self.page.box_of("#frame")
        view = [math.floor((stage[side] - frame[start]) * WIDTH / frame["width"])
                for side, start in zip(("left", "top", "right", "bottom"), "xyxy", strict=True)]
        self.wait_for(f"posted.some(([, body]) => String(body.view) == {view})")
        self.assertEqual(self.posted("view")[-1], {"view": view})
        self.drag((48, 32))
        self.page.press("f")
        self.drag((50, 30), button="right")
        self.page.press("Enter")
        self.drag((10, 10))
        self.assertEqual([body["view"] for body in self.posted("clicks")],
                         [view, view, [0, 0, WIDTH - 1, HEIGHT - 1]])

    def test_the_list_shows_what_is_ready(self) -> None:
        self.wait_for("document.querySelectorAll('[role=option] small').length == 2")
        self.assertEqual(self.each("[role=option]", "e.title"),
                         [f"{name}.png: unlabelled, ready for the model" for name in "ab"])

    def test_what_the_encoder_reports_is_shown(self) -> None:
        report = {"ready": [], "damaged": {self.paths()[1].split("/")[2]: MARKUP}, "encoding": True}
        self.page.value(f"""{{
            const gate = new Promise(resolve => {{ window.answer = resolve; }});
            beforeAnswer = name => name === 'GET progress' ? Response.json({json.dumps(report)}) :
                                                             name === 'POST clicks' && gate;
        }}""")
        self.wait_for("document.querySelector('.damaged')")
        self.page.press("ArrowRight")
        self.assertEqual((self.text("#name"), self.text(".damaged p")), ("a.png (1/2)", MARKUP))
        self.drag((40, 30))
        self.wait_for_status("Waiting for the model")
        self.page.value("answer()")
        self.assertEqual(self.each("#marks circle", "e.classList.value"), ["positive"])
        self.assertNotIn("Waiting", self.text("#status"))


class Fbrs(PageTest):
    width = height = SIDE

    def shown(self) -> dict:
        return {"name": self.text("#name"), "status": self.text("#status"),
                "dots": self.each("#marks circle", "e.classList.value"), "painted": self.tinted()}

    def click(self, x: int, y: int, button: str = "left") -> dict:
        self.drag((x, y), button=button)
        return self.shown()

    def test_the_page_in_a_browser(self) -> None:
        self.serve_shapes_with_fbrs()
        self.open_page()
        page = self.page
        self.assertEqual(self.text("#name"), f"{MARKUP}.png (1/3)")
        self.assertEqual(page.value("document.images.length"), 0)
        self.drag((20, 24), (40, 40))  # f-BRS takes no box, so this is a click.
        before = self.click(30, 22)
        self.assertEqual(before["status"], "Not saved")
        self.assertTrue(0 < len(before["painted"]) < SIDE * SIDE)
        removed = self.click(18, 20, "right")
        self.assertEqual(removed["dots"], ["positive", "positive", "negative"])
        self.assertNotEqual(removed["painted"], before["painted"])
        page.click("#undo")
        self.assertEqual(self.shown(), before)

        self.restart()
        last = self.click(4, 40, "right")
        self.assertTrue(last["painted"])
        page.press("s")  # The object is unfinished.
        self.assertEqual(self.text("#status"), "Saved")
        self.assert_predicted(MARKUP, self.sources[0], "--click=20,24", "--click=30,22",
                              "--negative=4,40")
        self.load("Page.reload")
        self.assertEqual(self.shown(), last | {"status": "Saved", "dots": []})

        page.press("ArrowRight")
        self.assertEqual(self.text("#name"), "b.png (2/3)")
        page.click("#new-class")
        page.call("Input.insertText", text="<b>owl</b>")
        page.click("#add button")
        self.click(20, 24)
        self.click(30, 22)
        page.click("#previous")  # Leaving saves.
        self.assertEqual(self.tinted(), last["painted"])
        self.assertEqual(self.on_disk(1), labels((3, before["painted"])))
        self.assertIn("3 <b>owl</b>", self.text("#classes"))
        self.assertEqual((self.folder / "classes.txt").read_text(),
                         "background\ncat\ndog\n<b>owl</b>\n")

        page.press("0")  # The background erases.
        self.click(20, 24)
        self.click(30, 22)
        page.press("Enter")
        erased = self.shown()
        self.assertEqual((erased["status"], erased["dots"]), ("Saved", []))
        self.assertEqual(erased["painted"], last["painted"] - before["painted"])


if __name__ == "__main__":
    unittest.main()
