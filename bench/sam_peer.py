# mypy: disable-error-code="import-not-found, import-untyped"
"""transformers' SAM under the simulated clicker, on a folder in GrabCut's layout.

usage: sam_peer.py ROOT
Prints one JSON line with the keys of `encoding-interact eval --json`.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import distance_transform_edt
from torch.nn.functional import interpolate, pad
from transformers import SamModel

MEAN, DEVIATION, SIDE, MOST_CLICKS = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225], 1024, 20


def next_click(truth: Any, known: Any, guess: Any) -> tuple[int, int, int]:
    """The column and row that lie deepest in an error, and 1 if they are on the object."""
    missed, extra = (distance_transform_edt(np.pad(error & known, 1))[1:-1, 1:-1]
                     for error in (truth & ~guess, ~truth & guess))
    is_positive = missed.max() > extra.max()
    row, column = divmod(int((missed if is_positive else extra).argmax()), truth.shape[1])
    return column, row, int(is_positive)


def click_through(sam: Any, image: Any, mask: Any, seconds: dict[str, list[float]]) -> list[float]:
    """The IoU after each click."""
    start = time.perf_counter()
    width, height = (int(side * SIDE / max(image.size) + 0.5) for side in image.size)
    levels = np.array(image.resize((width, height), Image.Resampling.BILINEAR)) / 255
    pixels = torch.tensor((levels - MEAN) / DEVIATION).float().permute(2, 0, 1)[None]
    embedding = sam.get_image_embeddings(pad(pixels, (0, SIDE - width, 0, SIDE - height)))
    seconds["seconds_per_image"].append(time.perf_counter() - start)

    truth, known = mask > 128, mask != 128
    guess, last, points, signs = np.zeros_like(truth), None, [], []
    ious: list[float] = []
    while len(ious) < MOST_CLICKS and max(ious, default=0) < 0.9:
        column, row, sign = next_click(truth, known, guess)
        points.append([column * width / image.width, row * height / image.height])
        signs.append(sign)
        start = time.perf_counter()
        out = sam(image_embeddings=embedding, input_points=torch.tensor([[points]]).float(),
                  input_labels=torch.tensor([[signs]]), input_masks=last,
                  multimask_output=last is None)
        last = out.pred_masks[0, :, out.iou_scores.argmax()][None]
        seen = interpolate(last, (SIDE, SIDE), mode="bilinear")[..., :height, :width]
        guess = interpolate(seen, truth.shape, mode="bilinear")[0, 0].numpy() > 0
        seconds["seconds_per_click"].append(time.perf_counter() - start)
        ious.append((guess & truth & known).sum() / ((guess | truth) & known).sum())
    return ious


def main(root: Path) -> None:
    torch.set_grad_enabled(False)
    sam = SamModel.from_pretrained("facebook/sam-vit-base").eval()
    seconds: dict[str, list[float]] = {"seconds_per_image": [], "seconds_per_click": []}
    curves = [
        click_through(sam, Image.open(path).convert("RGB"),
                      np.array(Image.open(root / f"boundary_GT/{path.stem}.png").convert("L")),
                      seconds)
        for path in sorted((root / "data_GT").iterdir())]
    clicks = {f"noc{goal}": [next((i + 1 for i, iou in enumerate(curve) if iou >= goal / 100),
                                  MOST_CLICKS) for curve in curves] for goal in (85, 90)}
    print(json.dumps({key: np.mean(values) for key, values in (clicks | seconds).items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
