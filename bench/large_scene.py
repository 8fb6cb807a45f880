"""Times check, train and predict on two generated GeoTIFFs, one with ten times the pixels.

It needs numpy and rasterio, and 4 bytes of disk for each pixel.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy
import rasterio  # type: ignore[import-untyped]
from rasterio.windows import Window  # type: ignore[import-untyped]

PATTERN = 512
# A small network that sees the scene shrunk four times, so that reading and writing count.
TRAINING = (
    "--model fcfpn --backbone resnet18 --pipeline patches --img-scale 256 --crop-size 64 "
    "--batch-size 4 --rare-crops 0.5 --iters 40 --optimizer adamw --lr 0.001 --no-val"
)


def make_scene(root: Path, side: int, tiled: bool) -> None:
    """Two int16 bands of noise, which are lower in the squares of class 1."""
    random = numpy.random.default_rng(1)
    labels = random.integers(2, size=(1, 8, 8)).repeat(PATTERN // 8, 1).repeat(PATTERN // 8, 2)
    bands = random.normal(-1000 - 900 * labels, 300, size=(2, PATTERN, PATTERN))
    place = rasterio.Affine(10, 0, 500_000, 0, -10, 4_100_000)
    common = {"width": side, "height": side, "crs": "EPSG:32633", "transform": place}
    for folder, values, options in (
        ("images", bands.astype("int16"), {"nodata": -32768}),
        ("masks", labels.astype("int8"), {"compress": "deflate"}),
    ):
        (root / folder).mkdir(parents=True)
        rows = numpy.tile(values, (1, 1, side // PATTERN + 1))[:, :, :side]
        kind = {"count": len(rows), "dtype": rows.dtype, "tiled": tiled, "BIGTIFF": "YES"}
        with rasterio.open(root / folder / "scene.tif", "w", **common, **kind, **options) as file:
            for top in range(0, side, PATTERN):
                height = min(PATTERN, side - top)
                file.write(rows[:, :height], window=Window(0, top, side, height))


def measure(command: list[object], cache: Path) -> tuple[float, float]:
    """The seconds and the peak megabytes of a command."""
    start = time.perf_counter()
    words = [str(word) for word in command]
    settings = {**os.environ, "XDG_CACHE_HOME": str(cache)}
    with tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen(words, stdout=output, stderr=output, env=settings)
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            output.seek(0)
            raise SystemExit(output.read())
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("build/bin/encoding-segment"))
    parser.add_argument("--side", type=int, default=40_000, help="of the larger scene")
    parser.add_argument("--strips", action="store_true", help="store strips, not tiles")
    options = parser.parse_args()
    results: dict[str, list[tuple[float, float]]] = {"check": [], "train": [], "predict": []}
    sides = (round(options.side / 10**0.5), options.side)
    for side in sides:
        with tempfile.TemporaryDirectory() as name:
            root = Path(name)
            make_scene(root / "data", side, not options.strips)
            os.sync()  # Or writing the scene to the disk would be timed as well.
            weights = root / "run/model_best.safetensors"
            flags: dict[str, list[object]] = {
                "check": ["--data-root", root / "data", "--no-val"],
                "train": ["--data-root", root / "data", *TRAINING.split(), "--out", root / "run"],
                "predict": ["--weights", weights, root / "data/images", "--out", root / "maps"],
            }
            for command, own in flags.items():
                results[command].append(measure([options.program, command, *own], root / "cache"))
    print(f"| | {sides[0]} a side | {sides[1]} a side | ratio of times |\n|---|---|---|---|")
    for command, (small, large) in results.items():
        cells = " | ".join(f"{seconds:.1f} s, {peak:.0f} MB" for seconds, peak in (small, large))
        print(f"| `{command}` | {cells} | {large[0] / small[0]:.1f} |")


if __name__ == "__main__":
    main()
