#!/usr/bin/env python3
"""Compares decoding, resizing and COCO masks with independent libraries.

Needs numpy, pillow, opencv-python-headless, pycocotools, pypng, tifffile and scipy.
"""
import argparse
import json
import math
import pathlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator

import cv2
import numpy as np
import png
import scipy.io
import tifffile
from PIL import Image, ImageDraw, ImageOps
from pycocotools.coco import COCO

ROOT = pathlib.Path(__file__).resolve().parents[2]
VOC_IN_COCO = [0, 5, 2, 16, 9, 44, 6, 3, 17, 62, 21, 67, 18, 19, 4, 1, 64, 20, 63, 7, 72]
random = np.random.default_rng(1)


def ask(*words):
    print(*words, sep="\t", file=probe.stdin, flush=True)
    header = probe.stdout.buffer.readline().decode()
    if header.startswith("!"):
        raise ValueError(header)
    shape = [int(word) for word in header.split()]
    return np.frombuffer(probe.stdout.buffer.read(2 * int(np.prod(shape))), "u2").reshape(shape)


def gap(ours, theirs):
    return int(np.abs(ours.astype(int) - np.atleast_3d(np.asarray(theirs)).astype(int)).max())


def noise(*shape, top=256, dtype="u1"):
    return random.integers(0, top, shape).astype(dtype)


def pngsuite(folder):
    for path in sorted(folder.glob("*.png")):
        width, height, rows, info = png.Reader(filename=str(path)).read()
        values = np.array(list(rows), int).reshape(height, width, -1)
        yield gap(ask("stored", path), values)
        if values.shape[2] == 1:
            yield gap(ask("mask", path), values)
        white = 2 ** info["bitdepth"] - 1
        if values.shape[2] == 1 and not info["greyscale"]:
            rgb = np.array([entry[:3] for entry in info["palette"]])[values[..., 0]]
        else:
            rgb = np.round(values[..., [0, 0, 0] if info["greyscale"] else [0, 1, 2]] * 255 / white)
        shown = Image.fromarray(rgb.astype("u1"))
        shown.info = Image.open(path).info
        yield gap(ask("image", path, 3), ImageOps.exif_transpose(shown))


def damaged_pngs(folder):
    """0 for each cut or changed copy that is refused or gives the same pixels, else 255."""
    for path in sorted(folder.glob("*.png")):
        whole, data = ask("stored", path), path.read_bytes()
        copies = [data[:at] for at in random.integers(0, len(data), 5)]
        copies += [data[:at] + bytes([data[at] ^ 16]) + data[at + 1:] for at in random.integers(0, len(data), 20)]
        for copy in copies:
            (scratch / "a.png").write_bytes(copy)
            try:
                yield 0 if np.array_equal(ask("stored", scratch / "a.png"), whole) else 255
            except ValueError:
                yield 0


def coco(root, split):
    api = COCO(root / f"annotations/instances_{split}2017.json")
    kept = 0
    for id, image in api.imgs.items():
        mask = np.zeros((image["height"], image["width"]), int)
        for annotation in api.imgToAnns[id]:
            if annotation["category_id"] in VOC_IN_COCO:
                label = VOC_IN_COCO.index(annotation["category_id"])
                mask[(mask == 0) & (api.annToMask(annotation) > 0)] = label
        if np.count_nonzero(mask) > 1000:
            yield gap(ask("coco", root, split, kept), mask)
            kept += 1
    try:
        ask("coco", root, split, kept)
        yield 255  # We kept an image too many.
    except ValueError:
        pass


def random_polygons():
    root = scratch / "coco"
    (root / "annotations").mkdir(parents=True)
    (root / "train2017").mkdir()
    Image.new("RGB", (70, 60)).save(root / "train2017/a.jpg")
    images = [{"id": i, "file_name": "a.jpg", "height": 60, "width": 70} for i in range(1000)]
    annotations = [{"id": i, "image_id": i // 3, "category_id": [1, 3, 18][i % 3], "segmentation": [
        random.uniform(-40, 110, 2 * random.integers(3, 9)).round(i % 4).tolist()
        for _ in range(1 + i % 2)]} for i in range(3000)]
    categories = [{"id": 1, "name": "person"}, {"id": 3, "name": "car"}, {"id": 18, "name": "dog"}]
    (root / "annotations/instances_train2017.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return coco(root, "train")


def labelme_shapes(kind: str, count: int = 5000) -> Iterator[int]:
    """Small and large shapes, some beyond the image, through the calls that LabelMe makes."""
    for trial in range(count):
        corners = {"polygon": random.integers(3, 12), "linestrip": random.integers(2, 6), "point": 1}.get(kind, 2)
        spread = [3, 12, 60, 200, 3000][trial % 5]
        points = random.uniform(-5, 75, 2) + random.uniform(-spread, spread, (corners, 2))
        xy = [tuple(point) for point in points.round(trial % 3 * 3).tolist()]
        expected = Image.new("L", (70, 60))
        pen = ImageDraw.Draw(expected)
        if kind in ("circle", "point"):
            (x, y), (rim_x, rim_y) = xy[0], xy[-1]
            radius = 5 if kind == "point" else math.sqrt((x - rim_x) ** 2 + (y - rim_y) ** 2)
            pen.ellipse([x - radius, y - radius, x + radius, y + radius], outline=1, fill=1)
        elif kind == "rectangle":
            pen.rectangle([*np.min(xy, 0), *np.max(xy, 0)], outline=1, fill=1)
        elif kind == "polygon":
            pen.polygon(xy, outline=1, fill=1)
        else:
            pen.line(xy, fill=1, width=10)
        (scratch / "a.json").write_text(json.dumps(
            {"imageHeight": 60, "imageWidth": 70, "shapes": [{"label": "a", "shape_type": kind, "points": xy}]}))
        yield gap(ask("labelme", scratch / "a.json"), expected)


def resizes(verb, filter, reference):
    for _ in range(300):
        height, width, new_height, new_width = (int(n) for n in random.integers(1, 150, 4))
        source = noise(height, width, 3) if verb == "resize" else noise(height, width)
        Image.fromarray(source).save(scratch / "a.png", compress_level=0)
        top, left = random.integers(new_height), random.integers(new_width)
        whole = np.asarray(reference(source, (new_width, new_height)))
        for y, x in (0, 0), (top, left):
            yield gap(ask(verb, scratch / "a.png", filter, new_height, new_width, y, x,
                          new_height - y, new_width - x), whole[y:, x:])


def pillow(kind):
    """Across and then down; left to itself, a recent Pillow takes the cheaper order."""
    return lambda array, size: Image.fromarray(array).resize((size[0], len(array)), kind).resize(size, kind)


def opencv(kind):
    return lambda array, size: cv2.resize(array, size, interpolation=kind)


def hue_turns():
    rgb = noise(200, 200, 3)
    Image.fromarray(rgb).save(scratch / "a.png")
    for turn in 0, 17, 162:
        hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)
        hsv[..., 0] = (hsv[..., 0].astype(int) + turn) % 180
        differences = ask("hsv", scratch / "a.png", turn).astype(int) - cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
        yield int(np.percentile(np.abs(differences), 99))  # A tie may round to the next hue.


def photographs(extension, modes, **options):
    smooth = Image.fromarray(noise(3, 4, 3)).resize((75, 53), Image.BICUBIC)
    path = scratch / f"photograph.{extension}"
    for mode in modes:
        for orientation in range(1, 9):
            exif = Image.Exif()
            exif[0x112] = orientation
            smooth.convert(mode).save(path, exif=exif, **options)
            with open(path, "rb") as file:
                yield gap(ask("image", path, 3), ImageOps.exif_transpose(Image.open(file)).convert("RGB"))


def lossless_photographs():
    yield from photographs("png", ["1", "L", "LA", "P", "RGB", "RGBA"])
    yield from photographs("bmp", ["1", "L", "P", "RGB", "RGBA"])
    yield from photographs("gif", ["L", "P"])
    yield from photographs("webp", ["RGB", "RGBA"], lossless=True)
    yield from photographs("ppm", ["1", "L", "RGB"])
    yield from photographs("jp2", ["L", "LA", "RGB", "RGBA"])
    yield from photographs("tga", ["L", "P", "RGB", "RGBA"], rle=True)
    for compression in "raw", "tiff_lzw", "packbits":
        yield from photographs("tif", ["1", "L", "P", "RGB", "RGBA"], compression=compression)


def lossy_photographs():
    for progressive in False, True:
        yield from photographs("jpg", ["L", "RGB", "CMYK"], progressive=progressive)
    for extension in "webp", "avif":
        yield from photographs(extension, ["L", "RGB", "RGBA"])
    yield from photographs("tif", ["CMYK"])
    yield from photographs("tif", ["RGB", "YCbCr"], compression="jpeg")


def bands_and_masks():
    path = scratch / "a.tif"
    for layout in {}, {"tile": (16, 32)}, {"rowsperstrip": 5, "byteorder": ">"}, {"bigtiff": True, "compression": "zlib"}:
        bands = noise(37, 45, 6, top=65536, dtype="u2")
        for planes, array in ("contig", bands), ("separate", bands.transpose(2, 0, 1)):
            tifffile.imwrite(path, array, photometric="minisblack", planarconfig=planes, **layout)
            yield gap(ask("image", path, 6), np.round(bands / 257))
        tifffile.imwrite(path, bands.transpose(2, 0, 1), photometric="minisblack", **layout)  # A page each.
        yield gap(ask("image", path, 6), np.round(bands / 257))
        for dtype in "u1", "u2", "i2", "i4", "i8", "f4":
            mask = noise(37, 45, top=200, dtype=dtype)
            tifffile.imwrite(path, mask, **layout)
            yield gap(ask("mask", path), mask)
    for mode in "L", "P":
        for extension in "bmp", "gif":
            mask = Image.fromarray(noise(37, 45, top=5)).convert(mode)
            if mode == "P":
                mask.putpalette(noise(768).tolist())
            mask.save(scratch / f"mask.{extension}", optimize=False)
            yield gap(ask("mask", scratch / f"mask.{extension}"), mask)
    for compressed in False, True:
        mask = noise(37, 45, top=460, dtype="u2")
        for content in {"LabelMap": mask}, {"GTcls": {"Boundaries": [[1.0]], "Segmentation": mask}}:
            scipy.io.savemat(scratch / "a.mat", content, do_compression=compressed)
            yield gap(ask("mask", scratch / "a.mat"), mask)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--coco", type=pathlib.Path, help="a folder in COCO's layout")
parser.add_argument("--pngsuite", type=pathlib.Path, help="a folder of valid PNG files")
parser.add_argument("--probe", help="data_probe.cpp, if it is built already")
arguments = parser.parse_args()
temporary = tempfile.TemporaryDirectory()
scratch = pathlib.Path(temporary.name)
if not arguments.probe:
    arguments.probe = scratch / "probe"
    subprocess.run(["c++", "-std=c++20", "-O2", "-march=native", f"-I{ROOT}/include", "-o", arguments.probe,
                    ROOT / "tests/scripts/data_probe.cpp", "-ljpeg", "-lspng", "-ltiff", "-lwebpdemux", "-lwebp",
                    "-lavif", "-lopenjp2", "-lgif", "-lz", "-licuuc", "-lyaml", "-pthread"], check=True)
probe = subprocess.Popen([arguments.probe], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

comparisons = [  # name, the largest difference allowed, differences
    ("Pillow bilinear", 0, resizes("resize", 0, pillow(Image.BILINEAR))),
    ("Pillow bicubic", 0, resizes("resize", 1, pillow(Image.BICUBIC))),
    ("Pillow nearest", 0, resizes("resize-mask", 0, pillow(Image.NEAREST))),
    ("OpenCV bilinear", 1, resizes("resize", 2, opencv(cv2.INTER_LINEAR))),
    ("OpenCV nearest", 0, resizes("resize-mask", 2, opencv(cv2.INTER_NEAREST))),
    ("OpenCV hue, 99th percentile", 1, hue_turns()),
    ("lossless photographs", 0, lossless_photographs()),
    ("JPEG, WebP, AVIF and CMYK photographs", 0, lossy_photographs()),
    ("TIFF bands; TIFF, BMP, GIF and MAT masks", 0, bands_and_masks()),
    ("random polygons", 0, random_polygons()),
    *((f"LabelMe's {kind}", 0, labelme_shapes(kind))
      for kind in ("polygon", "rectangle", "circle", "line", "linestrip", "point")),
]
if arguments.pngsuite:
    comparisons.append(("PNG files", 0, pngsuite(arguments.pngsuite)))
    comparisons.append(("damaged copies of them", 0, damaged_pngs(arguments.pngsuite)))
if arguments.coco:
    comparisons += [(f"COCO {split}", 0, coco(arguments.coco, split)) for split in ("train", "val")]
failed = False
for name, allowed, differences in comparisons:
    differences = list(differences)
    failed |= max(differences) > allowed
    print("FAILED" if max(differences) > allowed else "ok    ",
          f"{name}: {len(differences)} cases, largest difference {max(differences)}")
sys.exit(failed)
