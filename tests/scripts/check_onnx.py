#!/usr/bin/env python3
"""Usage: check_onnx.py models build/bin [WORD...]
       check_onnx.py layers FOLDER

Runs exported files through onnx.checker and ONNX Runtime, and compares their results with the
library's. `models` exports networks with random weights through the programs; words choose cases
by name. `layers` reads what tests/io/onnx/export_test.cpp leaves in ENCODING_ONNX_CASES.
It needs onnx, onnxruntime, safetensors and Pillow.
"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy
import onnx
import onnxruntime
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

TOLERANCE = 1e-4
CLASSES = ["sky", "road", "<tree>", "café", "sign"]
SIZES = [(75, 131), (112, 48), (31, 29)]
SEGMENTERS = [
    *(f"--model {model} --backbone resnet18" for model in (
        "fcn", "psp", "atten", "fcfpn", "upernet", "mmseg_fcn", "mmseg_psp", "mmseg_deeplabv3",
        "mmseg_deeplabv3plus", "unet")),
    "--model unet --backbone wideresnet38 --output-stride 8",
    "--model encnet --backbone resnet18 --lateral --se-loss --aux",
    "--model deeplab --backbone resnest50",
    "--model fcn --backbone resnet18d --rectify --output-stride 16",
    "--model fcn --backbone xception65 --output-stride 16",
    "--model fcn --backbone wideresnet38 --output-stride 32",
]
CLASSIFIERS = [
    "--model resnet18",
    "--model deepten --backbone resnet18",
    "--model resnest50_fast --rectify",
    "--model resnext50_32x4d",
]
random = numpy.random.default_rng(1)


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))}: {done.stderr}")
    return done.stdout


def open_model(path):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return session, lambda images: session.run(["logits"], {"images": images})[0]


def report(name, pairs):
    assert all(got.shape == wanted.shape for got, wanted in pairs), f"{name}: the shapes differ"
    error = numpy.max([abs(got - wanted).max() for got, wanted in pairs])
    largest = max(abs(wanted).max() for _, wanted in pairs)
    print(f"{name}: error {error:.1e} in values up to {largest:.3g}", flush=True)
    return error <= TOLERANCE


def save_image(path, size):
    """Noise on coarse patches, so that pooled features differ from place to place."""
    patches = Image.fromarray(random.integers(0, 192, (4, 4, 3), numpy.uint8)).resize(size[::-1])
    pixels = numpy.asarray(patches).clip(0, 191) + random.integers(0, 64, (*size, 3), numpy.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return pixels


def normalized(pixels, card):
    values = (pixels / 255 - card["mean"]) / card["deviation"]
    return values.transpose(2, 0, 1)[None].astype(numpy.float32)


def random_tensor(name, shape):
    """Of a size that keeps every layer's values near 1, where errors show."""
    leaf = name.rpartition(".")[2]
    if leaf == "weight" and len(shape) > 1:
        high = math.sqrt(6 / math.prod(shape[1:]))
        low = -high
    else:
        low, high = {"weight": (0.5, 0.9), "running_var": (0.75, 1.25), "codewords": (0, 0.6),
                     "scale": (-0.05, -0.01)}.get(leaf, (-0.1, 0.1))
    return low + (high - low) * random.random(shape, numpy.float32)


def export(program, flags, folder):
    """One training step lists the tensors. Gives the weights, the exported model and its card."""
    run(program, "train", "--dataset", "folder", "--data-root", folder / "data", *flags.split(),
        "--base-size", "40", "--crop-size", "32", "--batch-size", "2", "--max-steps", "1",
        "--no-val", "--out", folder / "run")
    key = "encoding.segmenter" if program.name.endswith("segment") else "encoding.classifier"
    with safe_open(folder / "run/checkpoint.safetensors", "numpy") as file:
        metadata = {name: file.metadata()[name] for name in ("encoding.format", key)}
        tensors = {name: random_tensor(name, file.get_slice(name).get_shape())
                   for name in file.keys() if not name.startswith("optimizer.")}
    weights = folder / "random.safetensors"
    save_file(tensors, weights, metadata)
    run(program, "export", "--weights", weights, "--out", folder / "model.onnx")
    session, logits = open_model(folder / "model.onnx")
    card = json.loads(session.get_modelmeta().custom_metadata_map[key])
    assert sorted(card["class_names"]) == sorted(CLASSES)
    return weights, logits, card


def last_of_three(logits, image):
    return logits(numpy.concatenate([-image, image[..., ::-1], image]))[2]


def check_segmenter(program, flags, folder):
    for name in ("train/a", "train/b", "val/a"):
        save_image(folder / f"data/images/{name}.png", (40, 40))
        mask = folder / f"data/masks/{name}.png"
        mask.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, len(CLASSES), (40, 40), numpy.uint8)).save(mask)
    (folder / "data/classes.txt").write_text("\n".join(CLASSES), encoding="utf-8")
    weights, logits, card = export(program, flags, folder)
    images = [normalized(save_image(folder / f"in/{i}.png", size), card)
              for i, size in enumerate(SIZES)]
    run(program, "predict", "--weights", weights, folder / "in", "--logits", "--native-size",
        "--out", folder / "out")
    got = [logits(image)[0] for image in images[:-1]] + [last_of_three(logits, images[-1])]
    return [(own, numpy.load(folder / f"out/{i}.npy")) for i, own in enumerate(got)]


def check_classifier(program, flags, folder):
    """The program prints probabilities, which give the logits but for their mean."""
    for name in CLASSES:
        for split in ("train", "val"):
            save_image(folder / "data" / split / name / "a.png", (40, 40))
    weights, logits, card = export(program, flags, folder)
    pairs = []
    for side in (75, 48):
        image = normalized(save_image(folder / "in.png", (side, side)), card)
        printed = run(program, "predict", "--weights", weights, folder / "in.png", "--json", "--top",
                      str(len(CLASSES)), "--base-size", str(side), "--crop-size", str(side))
        top = sorted(json.loads(printed)["predictions"][0]["top"], key=lambda entry: entry["class"])
        wanted = numpy.log([entry["probability"] for entry in top])
        got = last_of_three(logits, image)
        pairs.append((got - got.mean(), wanted - wanted.mean()))
    return pairs


def check_models(programs, words):
    for check, program, cases in ((check_segmenter, "encoding-segment", SEGMENTERS),
                                  (check_classifier, "encoding-classify", CLASSIFIERS)):
        for flags in cases:
            name = f"{program} {flags}"
            if any(word in name for word in words):
                with tempfile.TemporaryDirectory() as folder:
                    yield report(name, check(programs / program, flags, Path(folder)))


def check_layers(folder):
    for path in sorted(folder.glob("*.onnx")):
        _, logits = open_model(path)
        arrays = load_file(path.with_suffix(".safetensors"))  # inputs and results by turns
        pairs = [(logits(arrays[str(i)]), arrays[str(i + 1)]) for i in range(0, len(arrays), 2)]
        yield report(path.stem, [(got, wanted if got.ndim == 4 else wanted.squeeze((2, 3)))
                                 for got, wanted in pairs])


def main():
    if len(sys.argv) < 3 or sys.argv[1] not in ("models", "layers"):
        sys.exit(__doc__)
    folder = Path(sys.argv[2])
    results = list(check_models(folder, sys.argv[3:] or [""]) if sys.argv[1] == "models"
                   else check_layers(folder))
    sys.exit(0 if results and all(results) else 1)


if __name__ == "__main__":
    main()
