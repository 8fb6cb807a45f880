#!/usr/bin/env python3
"""Writes an annotation file the size of COCO's train2017, and empty images, for bench/data.cpp.

usage: bench/make_coco.py FOLDER
"""
import json
import math
import pathlib
import random
import sys

IMAGES, ANNOTATIONS, WIDTH, HEIGHT = 118_287, 860_001, 640, 480
CATEGORIES = {1: "person", 3: "car", 8: "truck", 18: "dog", 47: "cup", 62: "chair", 84: "book"}


def polygon():
    radius = min(random.lognormvariate(3.2, 0.9), 230)
    x, y = random.uniform(radius, WIDTH - radius), random.uniform(radius, HEIGHT - radius)
    count = random.randint(5, 42)
    points = []
    for i in range(count):
        reach, angle = radius * random.uniform(0.7, 1), 2 * math.pi * i / count
        points += [round(x + reach * math.cos(angle), 2), round(y + reach * math.sin(angle), 2)]
    return [points]


def crowd():
    counts = [random.randint(1, 470) for _ in range(600)]
    return {"counts": counts + [WIDTH * HEIGHT - sum(counts)], "size": [HEIGHT, WIDTH]}


def main(root):
    random.seed(1)
    shapes = [json.dumps(crowd() if i % 90 == 0 else polygon()) for i in range(9000)]
    for folder in "annotations", "train2017":
        (root / folder).mkdir(parents=True, exist_ok=True)
    images = []
    for i in range(IMAGES):
        name = f"{i:012}.jpg"
        (root / "train2017" / name).touch()
        images.append({"license": 1, "file_name": name, "coco_url": f"train2017/{name}",
                       "height": HEIGHT, "width": WIDTH, "id": i})
    with open(root / "annotations/instances_train2017.json", "w") as file:
        file.write(f'{{"images": {json.dumps(images)}, "annotations": [')
        ids = list(CATEGORIES)
        for i in range(ANNOTATIONS):
            file.write(f'{"," if i else ""}{{"segmentation": {random.choice(shapes)},'
                       f'"area": 2765.1486500000005,"iscrowd": 0,'
                       f'"image_id": {random.randrange(IMAGES)},'
                       f'"bbox": [199.84,200.46,77.71,70.88],'
                       f'"category_id": {random.choice(ids)},"id": {i}}}')
        categories = [{"id": id, "name": name} for id, name in CATEGORIES.items()]
        file.write(f'], "categories": {json.dumps(categories)}}}')
        print(f"{file.tell() / 1e6:.0f} MB")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(pathlib.Path(sys.argv[1]))
