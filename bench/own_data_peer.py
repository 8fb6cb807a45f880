# mypy: disable-error-code="import-not-found"
"""Trains a network in PyTorch for a given time, on a data set in the `folder` layout.

  unet    segmentation_models.pytorch's U-Net on timm/resnet18.a1_in1k
  dinov2  a small head on the frozen, cached features of facebook/dinov2-small

It prints one JSON line with the steps, and the last weights' scores on the whole images of `val`.
"""

import argparse
import json
import math
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import segmentation_models_pytorch as smp
import torch
import torch.nn.functional as F
from PIL import Image
from transformers import Dinov2Backbone

MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
IGNORED, CROP, BATCH = 255, 192, 4
Pair = tuple[Image.Image, Image.Image]
Batch = list[list[torch.Tensor]]  # Each sample's input and labels.
Network = Callable[[torch.Tensor], torch.Tensor]
Predict = Callable[[Image.Image], torch.Tensor]


def load(root: Path, split: str, classes: int, ignore: int) -> list[Pair]:
    masks = {path.stem: path for path in (root / "masks" / split).iterdir()}
    pairs = []
    for path in sorted((root / "images" / split).iterdir()):
        mask = np.array(Image.open(masks[path.stem]))
        mask = (mask > 0) if classes == 2 else np.where(mask == ignore, IGNORED, mask)
        pairs.append((Image.open(path).convert("RGB"), Image.fromarray(mask.astype(np.uint8))))
    return pairs


def pixels(image: Image.Image) -> torch.Tensor:
    return ((torch.from_numpy(np.array(image)) / 255 - MEAN) / DEVIATION).permute(2, 0, 1)


def labels(mask: Image.Image) -> torch.Tensor:
    return torch.from_numpy(np.array(mask)).long()


def random_crop(image: Image.Image, mask: Image.Image) -> list[torch.Tensor]:
    side = min(CROP / random.uniform(0.75, 1.33), *image.size)
    x, y = random.uniform(0, image.width - side), random.uniform(0, image.height - side)
    box = (x, y, x + side, y + side)
    pair = [
        pixels(image.resize((CROP, CROP), Image.Resampling.BILINEAR, box)),
        labels(mask.resize((CROP, CROP), Image.Resampling.NEAREST, box)),
    ]
    return [part.flip(-1) for part in pair] if random.random() < 0.5 else pair


def fit(
    groups: list[dict[str, Any]], next_batch: Callable[[], Batch], net: Network, deadline: float
) -> int:
    """AdamW on cross-entropy and Dice, with a cosine that ends with the time. Returns the steps."""
    optimiser = torch.optim.AdamW(groups)
    peaks = [group["lr"] for group in optimiser.param_groups]
    dice = smp.losses.DiceLoss("multiclass", ignore_index=IGNORED)
    start, steps = time.time(), 0
    if start >= deadline:
        sys.exit("no time is left for the peer to train in; raise --minutes, or give --labels")
    while (done := (time.time() - start) / (deadline - start)) < 1:
        for group, peak in zip(optimiser.param_groups, peaks, strict=True):
            group["lr"] = peak * min(1, 0.1 + 20 * done) * (1 + math.cos(math.pi * done)) / 2
        inputs, truth = map(torch.stack, zip(*next_batch(), strict=True))
        logits = net(inputs).contiguous()
        optimiser.zero_grad()
        (F.cross_entropy(logits, truth, ignore_index=IGNORED) + dice(logits, truth)).backward()
        optimiser.step()
        steps += 1
    return steps


def train_unet(train: list[Pair], classes: int, seconds: float) -> tuple[Predict, int]:
    net = smp.Unet("tu-resnet18.a1_in1k", classes=classes).to(memory_format=torch.channels_last)
    rest = [*net.decoder.parameters(), *net.segmentation_head.parameters()]
    steps = fit(
        [{"params": net.encoder.parameters(), "lr": 1e-3}, {"params": rest, "lr": 3e-3}],
        lambda: [random_crop(*random.choice(train)) for _ in range(BATCH)],
        lambda images: net(images.contiguous(memory_format=torch.channels_last)),
        time.time() + seconds,
    )
    net.eval()

    def predict(image: Image.Image) -> torch.Tensor:
        margins = (0, -image.width % 32, 0, -image.height % 32)
        logits = net(F.pad(pixels(image)[None], margins, mode="replicate"))
        return logits[0, :, : image.height, : image.width]

    return predict, steps


def train_on_dinov2(train: list[Pair], classes: int, seconds: float) -> tuple[Predict, int]:
    body = Dinov2Backbone.from_pretrained("facebook/dinov2-small", out_indices=[6, 9, 12]).eval()
    deadline = time.time() + seconds

    def features(image: Image.Image) -> torch.Tensor:
        width, height = (14 * round(side * 630 / max(image.size) / 14) for side in image.size)
        resized = image.resize((width, height), Image.Resampling.BICUBIC)
        with torch.no_grad():
            return torch.cat(body(pixels(resized)[None]).feature_maps, 1)[0]

    # A batch has one size, so all pictures get that of the first.
    size = train[0][0].size
    half = (size[0] // 2, size[1] // 2)
    cached = [
        [features(image.resize(size)), labels(mask.resize(half, Image.Resampling.NEAREST))]
        for image, mask in train
    ]
    head = torch.nn.Sequential(
        torch.nn.Dropout2d(0.2),
        torch.nn.Conv2d(1152, 128, 1),
        torch.nn.GELU(),
        torch.nn.Conv2d(128, 4 * classes, 3, padding=1),
        torch.nn.PixelShuffle(2),
    )
    steps = fit(
        [{"params": head.parameters(), "lr": 2e-3}],
        lambda: random.choices(cached, k=BATCH),
        lambda maps: F.interpolate(head(maps), half[::-1], mode="bilinear"),
        deadline,
    )
    head.eval()

    def predict(image: Image.Image) -> torch.Tensor:
        return F.interpolate(head(features(image)[None]), image.size[::-1], mode="bilinear")[0]

    return predict, steps


def class_ious(predict: Predict, val: list[Pair], classes: int) -> list[float]:
    confusion = torch.zeros(classes * classes)
    with torch.no_grad():
        for image, mask in val:
            truth, guess = labels(mask), predict(image).argmax(0)
            pairs = (truth * classes + guess)[truth != IGNORED]
            confusion = confusion.double() + torch.bincount(pairs, minlength=classes * classes)
    confusion = confusion.reshape(classes, classes)
    hits = confusion.diagonal()
    return [float(iou) for iou in hits / (confusion.sum(0) + confusion.sum(1) - hits)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=("unet", "dinov2"))
    parser.add_argument("root", type=Path)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--ignore-index", type=int, default=IGNORED)
    parser.add_argument("--threads", type=int, required=True)
    options = parser.parse_args()
    random.seed(1)
    torch.manual_seed(1)
    torch.set_num_threads(options.threads)

    classes = len((options.root / "classes.txt").read_text().splitlines())
    train, val = (load(options.root, s, classes, options.ignore_index) for s in ("train", "val"))
    learn = train_unet if options.model == "unet" else train_on_dinov2
    predict, steps = learn(train, classes, 60 * options.minutes)
    print(json.dumps({"steps": steps, "iou": class_ious(predict, val, classes)}))


if __name__ == "__main__":
    main()
