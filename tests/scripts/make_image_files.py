#!/usr/bin/env python3
"""Writes the small images of tests/io/image_files.

Beside each NAME, NAME.pillow has a byte each for the width and the height, and Pillow's RGBA.
"""

from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

FOLDER = Path(__file__).resolve().parents[1] / "io/image_files"


def save(name: str, image: Image.Image, orientation: int = 1, **options: Any) -> None:
    if orientation != 1:
        options["exif"] = Image.Exif()
        options["exif"][0x112] = orientation
    image.save(FOLDER / name, **options)
    with Image.open(FOLDER / name) as saved:
        shown = ImageOps.exif_transpose(saved).convert("RGBA")
    (FOLDER / f"{name}.pillow").write_bytes(bytes(shown.size) + shown.tobytes())


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    rgba = Image.new("RGBA", (6, 9))
    rgba.putdata([(40 * x, 28 * y, 250 - 6 * x * y, 255 - 20 * x)
                  for y in range(9) for x in range(6)])
    rgb = rgba.convert("RGB")
    corner = Image.new("RGBA", rgba.size)
    corner.paste(rgb.crop((0, 0, 3, 4)), (2, 4))

    save("lossy.webp", rgb)
    save("lossless.webp", rgb, lossless=True)
    save("alpha_turned.webp", rgba, 6)
    save("animated.webp", corner, save_all=True, append_images=[rgba], lossless=True)
    save("alpha.avif", rgba)
    for orientation in range(2, 9):
        save(f"turned{orientation}.avif", rgb, orientation)
    save("alpha.jp2", rgba)
    save("signed_grey.j2k", rgb.convert("L"), signed=True)
    save("animated.gif", corner, save_all=True, append_images=[rgb])
    save("plain.tga", rgb)
    save("runs.tga", rgba, rle=True)


if __name__ == "__main__":
    main()
