#!/usr/bin/env python3
"""Usage: docs/demo_picture.py DEMO_FOLDER

Makes docs/demo.png from what examples/demo.sh leaves: the first validation pictures, each above its
predicted overlay. Needs Pillow.
"""

import sys
from pathlib import Path

from PIL import Image

COUNT = 8
GAP = 4

if len(sys.argv) != 2:
    sys.exit(__doc__)
demo = Path(sys.argv[1])
rows = [[Image.open(demo / name.format(i)) for i in range(COUNT)]
        for name in ("data/images/val/{}.png", "predictions/{}.overlay.png")]
step = rows[0][0].width + GAP
sheet = Image.new("RGB", (COUNT * step - GAP, len(rows) * step - GAP), "white")
for y, row in enumerate(rows):
    for x, picture in enumerate(row):
        sheet.paste(picture, (x * step, y * step))
sheet.quantize(64).save(Path(__file__).with_name("demo.png"), optimize=True)
