#!/usr/bin/env python3
"""Usage: check_onnx_hub.py build/bin [WORD...]

Exports networks on the hub's weights of EfficientNet-B0, ConvNeXt-T and DINOv2-S, and compares
ONNX Runtime's and OpenCV's logits with those of timm, smp and transformers at odd sizes. Words
choose cases by name. It needs those three besides check_onnx.py's packages.
"""

import sys
import tempfile
from pathlib import Path

import numpy
import timm
import torch
from check_models import TOLERANCE, file_name, light, smp_unet
from check_onnx import run, runtimes

SHAPES = [(2, 3, 131, 206), (1, 3, 225, 67)]


def classifier(name: str, _: Path) -> tuple[torch.nn.Module, str, str | Path]:
    return timm.create_model(name, pretrained=True), "encoding-classify", f"timm/{name}"


def segmenter(name: str, scratch: Path) -> tuple[torch.nn.Module, str, str | Path]:
    """The backbone is the hub's, and the head is seeded."""
    model = (light if name.startswith("dinov2") else smp_unet)(f"{name} real")[0]
    state = {file_name(key): value for key, value in model.state_dict().items()}
    torch.save({"state_dict": state}, scratch / "theirs.pth")
    return model, "encoding-segment", scratch / "theirs.pth"


CASES = [
    (classifier, "efficientnet_b0.ra_in1k"),
    (classifier, "convnext_tiny.in12k_ft_in1k"),
    (segmenter, "tu-efficientnet_b0"),
    (segmenter, "tu-convnext_tiny"),
    (segmenter, "dinov2_small"),
]


def errors_of(model: torch.nn.Module, command: list[str | Path], path: Path) -> list[float]:
    """ONNX Runtime's at each shape, and then its and OpenCV's with the last one as `input_size`."""
    errors = []
    fixed = ["--input-size", f"{SHAPES[-1][3]}x{SHAPES[-1][2]}"]
    for flags, shapes in (([], SHAPES), (fixed, SHAPES[-1:])):
        run(*command, "--out", path, *flags)
        for runtime in runtimes(path):
            for images in map(torch.randn, shapes):
                wanted = model(images).numpy()
                difference = runtime(images.numpy()) - wanted
                errors.append(float(numpy.linalg.norm(difference) / numpy.linalg.norm(wanted)))
    return errors


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    torch.set_grad_enabled(False)
    passed = []
    for make, name in CASES:
        if any(word in name for word in sys.argv[2:] or [""]):
            torch.manual_seed(1)
            with tempfile.TemporaryDirectory() as scratch:
                model, program, weights = make(name, Path(scratch))
                command = [Path(sys.argv[1], program), "export", "--weights", weights]
                errors = errors_of(model.eval(), command, Path(scratch, "model.onnx"))
            print(f"{name}: errors", *(f"{error:.1e}" for error in errors), flush=True)
            passed.append(all(error <= TOLERANCE for error in errors))
    sys.exit(0 if passed and all(passed) else 1)


if __name__ == "__main__":
    main()
