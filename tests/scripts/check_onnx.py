#!/usr/bin/env python3
"""Usage: check_onnx.py models build/bin [WORD...]
       check_onnx.py layers FOLDER

Runs exported files through onnx.checker and ONNX Runtime, and compares their results with the
library's. Files of one size also run in OpenCV.
`models` exports networks with random weights through the programs; words choose cases
by name. `layers` reads what the tests in tests/io/onnx/ leave in ENCODING_ONNX_CASES.
It needs onnx, onnxruntime, OpenCV 4, safetensors and Pillow.
"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy
import onnx
import onnxruntime
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

TOLERANCE = 1e-4
# The share of classes that may differ, where fp32 rounding decides a near tie.
TIES = 2e-3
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
    "--model unet --backbone tf_efficientnet_b0",
    "--model light --backbone convnext_tiny --output-stride 16",
    "--model light --backbone dinov2_small",
]
CLASSIFIERS = [
    "--model resnet18",
    "--model deepten --backbone resnet18",
    "--model resnest50_fast --rectify",
    "--model resnext50_32x4d",
    "--model efficientnet_b0",
    "--model dinov2_small",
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


def runtimes(path):
    """Functions from the input to the output: ONNX Runtime's, and for one size OpenCV's too."""
    session, _ = open_model(path)
    source = session.get_inputs()[0]
    found = [lambda values: session.run(None, {source.name: values})[0]]
    if all(isinstance(side, int) for side in source.shape):
        net = cv2.dnn.readNetFromONNX(str(path))

        def in_opencv(values):
            net.setInput(values)
            return net.forward().reshape(session.get_outputs()[0].shape)
        found.append(in_opencv)
    return found


def report_ties(name, pairs):
    assert all(got.shape == wanted.shape for got, wanted in pairs), f"{name}: the shapes differ"
    share = max((got != wanted).mean() for got, wanted in pairs)
    print(f"{name}: {share:.3%} differ", flush=True)
    return share <= TIES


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


def variant(program, weights, *flags):
    """The runtimes of another export of the weights."""
    path = weights.with_name("variant.onnx")
    run(program, "export", "--weights", weights, "--out", path, *flags)
    return runtimes(path)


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
    pictures = [save_image(folder / f"in/{i}.png", size) for i, size in enumerate(SIZES)]
    images = [normalized(pixels, card) for pixels in pictures]
    run(program, "predict", "--weights", weights, folder / "in", "--logits", "--native-size",
        "--out", folder / "out")
    got = [logits(image)[0] for image in images[:-1]] + [last_of_three(logits, images[-1])]
    pairs = [(own, numpy.load(folder / f"out/{i}.npy")) for i, own in enumerate(got)]
    size = ("--input-size", f"{SIZES[0][1]}x{SIZES[0][0]}")
    pairs += [(fixed(images[0])[0], pairs[0][1]) for fixed in variant(program, weights, *size)]

    run(program, "predict", "--weights", weights, folder / "in", "--out", folder / "masks")
    masks = [numpy.asarray(Image.open(folder / f"masks/{i}.png")) for i in range(len(SIZES))]
    [free] = variant(program, weights, "--with-preprocessing")
    classes = [(free(numpy.stack([255 - pixels, pixels]))[1], mask)
               for pixels, mask in zip(pictures, masks, strict=True)]
    classes += [(fixed(pictures[0][None])[0], masks[0])
                for fixed in variant(program, weights, "--with-preprocessing", *size)]
    return pairs, classes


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
    for fixed in variant(program, weights, "--input-size", str(side)):
        got = fixed(image)[0]
        pairs.append((got - got.mean(), wanted - wanted.mean()))

    pixels = save_image(folder / "in.png", SIZES[0])[None]
    printed = run(program, "predict", "--weights", weights, folder / "in.png", "--json")
    best = numpy.array([json.loads(printed)["predictions"][0]["top"][0]["class"]])
    size = ("--input-size", f"{SIZES[0][1]}x{SIZES[0][0]}")
    return pairs, [(classes(pixels), best) for more in ((), size)
                   for classes in variant(program, weights, "--with-preprocessing", *more)]


def check_models(programs, words):
    for check, program, cases in ((check_segmenter, "encoding-segment", SEGMENTERS),
                                  (check_classifier, "encoding-classify", CLASSIFIERS)):
        for flags in cases:
            name = f"{program} {flags}"
            if any(word in name for word in words):
                with tempfile.TemporaryDirectory() as folder:
                    logits, classes = check(programs / program, flags, Path(folder))
                    yield report(name, logits)
                    yield report_ties("  with preprocessing", classes)


def results_of(path, element):
    """Each runtime's output for each stored input, with the library's."""
    arrays = load_file(path.with_suffix(".safetensors"))  # inputs and results by turns
    return [(runtime(arrays[str(i)].astype(element)), arrays[str(i + 1)])
            for runtime in runtimes(path) for i in range(0, len(arrays), 2)]


def check_layers(folder):
    for path in sorted(folder.glob("*.onnx")):
        yield report(path.stem, [(got, wanted if got.ndim == 4 else wanted.squeeze((2, 3)))
                                 for got, wanted in results_of(path, numpy.float32)])
    for path in sorted(folder.glob("views/*.onnx")):
        yield report(f"view {path.stem}", results_of(path, numpy.uint8))


def main():
    if len(sys.argv) < 3 or sys.argv[1] not in ("models", "layers"):
        sys.exit(__doc__)
    folder = Path(sys.argv[2])
    results = list(check_models(folder, sys.argv[3:] or [""]) if sys.argv[1] == "models"
                   else check_layers(folder))
    sys.exit(0 if results and all(results) else 1)


if __name__ == "__main__":
    main()
