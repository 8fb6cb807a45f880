"""Cuts the labelled regions of a `folder` segmentation set out, into class folders."""

import argparse
from pathlib import Path

import numpy
from PIL import Image
from scipy import ndimage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="with images/, masks/ and classes.txt")
    parser.add_argument("out", type=Path)
    parser.add_argument("--least-side", type=int, default=24, help="of a region's box")
    parser.add_argument("--every", type=int, default=1, help="take each Nth image")
    options = parser.parse_args()

    names = (options.root / "classes.txt").read_text().splitlines()
    for split in ("train", "val"):
        for file in sorted((options.root / "images" / split).iterdir())[:: options.every]:
            image = Image.open(file)
            mask = numpy.asarray(Image.open(options.root / "masks" / split / f"{file.stem}.png"))
            for label, name in enumerate(names):
                regions, _ = ndimage.label(mask == label)
                for number, (rows, columns) in enumerate(ndimage.find_objects(regions)):
                    if min(mask[rows, columns].shape) < options.least_side:
                        continue
                    folder = options.out / split / name
                    folder.mkdir(parents=True, exist_ok=True)
                    box = (columns.start, rows.start, columns.stop, rows.stop)
                    image.crop(box).save(folder / f"{file.stem}-{number}.jpg", quality=95)


if __name__ == "__main__":
    main()
