# mypy: disable-error-code="import-not-found"
"""Trains a tuned U-Net in PyTorch for a given time, on a data set in the `folder` layout.

The network is segmentation_models.pytorch's, on timm/resnet18.a1_in1k. It prints one JSON line with
the steps, and the last weights' scores on the whole images of `val`.
"""

import argparse
import json
import math
import random
import time
from pathlib import Path

import numpy as np
import segmentation_models_pytorch as smp
import torch
import torch.nn.functional as F
from PIL import Image

MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
IGNORED, CROP, BATCH = 255, 192, 4
Pair = tuple[Image.Image, Image.Image]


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


def fit(net: torch.nn.Module, train: list[Pair], seconds: float) -> int:
    """AdamW on cross-entropy and Dice, with a cosine that ends with the time. Returns the steps."""
    rest = [*net.decoder.parameters(), *net.segmentation_head.parameters()]
    peaks = (1e-3, 3e-3)
    optimiser = torch.optim.AdamW([{"params": net.encoder.parameters()}, {"params": rest}])
    dice = smp.losses.DiceLoss("multiclass", ignore_index=IGNORED)
    start, steps = time.time(), 0
    while (done := (time.time() - start) / seconds) < 1:
        for group, peak in zip(optimiser.param_groups, peaks, strict=True):
            group["lr"] = peak * min(1, 0.1 + 20 * done) * (1 + math.cos(math.pi * done)) / 2
        crops = [random_crop(*random.choice(train)) for _ in range(BATCH)]
        images, truth = map(torch.stack, zip(*crops, strict=True))
        logits = net(images.contiguous(memory_format=torch.channels_last)).contiguous()
        optimiser.zero_grad()
        (F.cross_entropy(logits, truth, ignore_index=IGNORED) + dice(logits, truth)).backward()
        optimiser.step()
        steps += 1
    return steps


def class_ious(net: torch.nn.Module, val: list[Pair], classes: int) -> list[float]:
    confusion = torch.zeros(classes * classes)
    net.eval()
    with torch.no_grad():
        for image, mask in val:
            margins = (0, -image.width % 32, 0, -image.height % 32)
            logits = net(F.pad(pixels(image)[None], margins, mode="replicate"))
            truth, guess = labels(mask), logits[0, :, : image.height, : image.width].argmax(0)
            pairs = (truth * classes + guess)[truth != IGNORED]
            confusion = confusion.double() + torch.bincount(pairs, minlength=classes * classes)
    confusion = confusion.reshape(classes, classes)
    hits = confusion.diagonal()
    return [float(iou) for iou in hits / (confusion.sum(0) + confusion.sum(1) - hits)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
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
    net = smp.Unet("tu-resnet18.a1_in1k", classes=classes).to(memory_format=torch.channels_last)
    steps = fit(net, train, 60 * options.minutes)
    print(json.dumps({"steps": steps, "iou": class_ious(net, val, classes)}))


if __name__ == "__main__":
    main()
