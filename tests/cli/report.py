"""Usage: report.py BIN_DIR

Trains on classes and files whose names are markup, goes back to an earlier checkpoint, and checks
what Chromium and TensorBoard make of the run. Exits with 77 if neither is installed.
"""

import importlib.util
import json
import os
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
from browser import Browser  # noqa: E402

CLASSES = ["<script>document.title='run'</script>", "\"><img src=x onerror=alert(1)>",
           "</title></svg></section>&amp;'", "道路 <!--"]
FILE = "<i onclick='a'>&lt;\"x"


def train(programs: Path, work: Path) -> list:
    """Returns the lines of the log."""
    def segment(*words: str) -> None:
        subprocess.run([programs / "encoding-segment", "train", "--threads", "1", "--ranks", "2",
                        "--out", "run", *words], cwd=work, check=True)

    data = work / "data"
    subprocess.run([programs.parent / "examples/make_shapes", data, "4", "5", "40"], check=True)
    (data / "classes.txt").write_text("\n".join(CLASSES), encoding="utf-8")
    for kind in ("images", "masks"):
        (data / kind / "val/0.png").rename(data / kind / f"val/{FILE}.png")
    segment(*"--data-root data --model fcn --backbone resnet18 --output-stride 16 --base-size 40"
            " --crop-size 32 --batch-size 1 --epochs 2 --max-steps 1".split())
    shutil.copy(work / "run/checkpoint.safetensors", work / "early.safetensors")
    segment("--resume", "early.safetensors", "--lr", "0.1", "--no-val")
    segment("--resume", "early.safetensors", "--max-steps", "2", "--overwrite")
    segment("--resume", "run/checkpoint.safetensors", "--max-steps", "3")
    return [json.loads(line) for line in (work / "run/log.jsonl").read_text().splitlines()]


def check_page(browser: Browser, page: Path, log: list) -> None:
    def each(selector: str, expression: str = "e.textContent") -> list:
        return browser.value(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    browser.call("Page.navigate", url=page.as_uri())
    browser.wait_for("location.protocol == 'file:' && document.readyState == 'complete'")
    assert browser.value("document.title") == "fcn on resnet18, 4 classes"
    assert not each("script, [onerror], [onclick], [href], [src]:not([src^='data:'])")
    assert each(".chart b") == ["Training loss", "Pixel accuracy", "mIoU", "Validation loss",
                                "Learning rate", "Seconds a step"]
    assert each(".chart", "e.querySelector('polyline').points.length") == [3, 1, 1, 1, 3, 3]
    assert each("#iou bdi") == CLASSES
    assert each(".matrix tbody th div", "e.title") == CLASSES
    ious = [float(cell.rstrip("%")) for cell in each("#iou td:nth-child(2)")]
    assert abs(sum(ious) / 400 - log[2]["miou"]) < 0.0005
    assert sum(int(words.split()[-2]) for words in each(".matrix title")) == log[2]["pixels"]
    assert sorted(each(".example b")) == ["1", "2", "3", "4", FILE]
    assert each(".example img", "e.naturalWidth") == [40] * 15

    backgrounds = set()
    for width, scheme in ((1100, "light"), (360, "dark")):
        browser.call("Emulation.setDeviceMetricsOverride", width=width, height=760, deviceScaleFactor=1,
                     mobile=width < 500)
        browser.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        assert browser.value("document.documentElement.scrollWidth") <= width
        backgrounds.add(browser.value("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2 and not browser.errors


def check_events(run: Path, log: list) -> None:
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    def single(value: float) -> float:
        return struct.unpack("f", struct.pack("f", value))[0]

    events = EventAccumulator(str(run)).Reload()
    for key in ("loss", "lr"):
        assert [(event.step, event.value) for event in events.Scalars(f"train/{key}")] == [
            (line["step"], single(line[key])) for line in log if "step" in line]
    assert [(event.step, event.value) for event in events.Scalars("val/miou")] == [(2, single(log[2]["miou"]))]


def main() -> int:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    has_tensorboard = importlib.util.find_spec("tensorboard") is not None
    assert (chromium and has_tensorboard) or "ENCODING_REQUIRE_BROWSER" not in os.environ
    if not chromium and not has_tensorboard:
        return 77
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        work = Path(folder)
        log = train(Path(sys.argv[1]).resolve(), work)
        if has_tensorboard:
            check_events(work / "run", log)
            print("TensorBoard reads the run.")
        if chromium:
            browser = Browser(chromium, work / "profile")
            try:
                check_page(browser, work / "run/report.html", log)
            finally:
                browser.close()
            print("Chromium shows the report.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
