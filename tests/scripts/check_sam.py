#!/usr/bin/env python3
"""Compares `encoding-interact predict --logits` with transformers' SAM, on the hub's weights.

Usage: check_sam.py BIN_DIR PICTURE
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import SamImageProcessorPil, SamModel

NAME, TOLERANCE = "facebook/sam-vit-base", 1e-3


@torch.no_grad()
def main(folder, path):
    picture = Image.open(path).convert("RGB")
    sam, processor = (
        SamModel.from_pretrained(NAME).eval(),
        SamImageProcessorPil.from_pretrained(NAME),
    )
    given = processor(picture, return_tensors="pt")
    embedding = sam.get_image_embeddings(given["pixel_values"])
    size = np.array(picture.size)
    scale = given["reshaped_input_sizes"][0].flip(0) / torch.tensor(size)
    on, off, box = size // 2, size // 5, np.concatenate([size // 4, size * 3 // 4])
    cases = {
        "a click": ([on], None),
        "two clicks": ([on, off], None),
        "a box": ([], box),
        "a box and a click": ([on], box),
    }
    worst = 0
    for name, (clicks, corners) in cases.items():
        words = [
            f"{flag}={x},{y}"
            for flag, (x, y) in zip(("--click", "--negative"), clicks, strict=False)
        ]
        prompts = {"multimask_output": len(clicks) == 1 and corners is None}
        if clicks:
            prompts |= {
                "input_points": (torch.tensor(np.array(clicks)) * scale)[None, None],
                "input_labels": torch.tensor([[[1, 0][: len(clicks)]]]),
            }
        if corners is not None:
            words.append("--box=" + ",".join(map(str, corners)))
            prompts["input_boxes"] = (torch.tensor(corners) * scale.repeat(2))[None, None]
        out = sam(image_embeddings=embedding, **prompts)
        wanted = processor.post_process_masks(
            out.pred_masks, given["original_sizes"], given["reshaped_input_sizes"], binarize=False
        )[0][0, out.iou_scores.argmax()].numpy()
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run(
                [
                    folder / "encoding-interact",
                    "predict",
                    path,
                    *words,
                    f"--logits={scratch}/x.npy",
                ],
                check=True,
                stderr=subprocess.DEVNULL,
            )
            error = np.abs(np.load(f"{scratch}/x.npy") - wanted).max()
        print(f"{name}: logits up to {np.abs(wanted).max():.1f} differ by at most {error:.1e}")
        worst = np.maximum(worst, error)
    return 0 if worst <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])) if len(sys.argv) == 3 else __doc__)
