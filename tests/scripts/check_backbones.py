#!/usr/bin/env python3
"""Usage: check_backbones.py PROBE [WORD...]

Compares the feature maps and the classifiers of EfficientNet, ConvNeXt and DINOv2 with timm's,
smp's and transformers', at an odd size, and each classifier's export with its source. PROBE is
backbone_probe.cpp, built against encoding::cpu and encoding::io. Words choose cases by name.

The library fetches each model from the hub by its name. Where the hub lacks one, and for the cases
"mock/...", seeded weights with random norms, scales and positions come from a hub on this machine.
"""

import functools
import http.server
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy
import timm
import torch
from check_models import TOLERANCE, randomize, whole_patches
from PIL import Image
from safetensors.torch import load_file, save_file

Results = dict[str, torch.Tensor]
# A model with its results, the output strides among those, and a function that saves it.
Case = tuple[Any, Callable[[], Results], list[int], Callable[[Path], None]]


def named_maps(stride: int, maps: list[torch.Tensor]) -> Results:
    first = 5 - len(maps)
    return {f"{stride}.c{first + i}": each.permute(0, 2, 3, 1) for i, each in enumerate(maps)}


def timm_model(name: str, images: torch.Tensor, is_real: bool) -> Case:
    architecture = name.partition("/")[2]
    is_vit = architecture.startswith("vit_")
    settings: dict[str, Any] = {"in_chans": images.shape[1]}
    if is_vit and not is_real:
        settings["num_classes"] = 7
    model: Any = timm.create_model(architecture, pretrained=is_real, **settings)
    dilates = architecture.partition(".")[0].endswith(("_b0", "_tiny"))
    strides = [14] if is_vit else [32, 16, 8] if dilates else [32]

    def results() -> Results:
        found = {"logits": model(images)} if model.num_classes else {}
        if is_vit:
            maps = model.get_intermediate_layers(images, [2, 5, 8, 11], reshape=True, norm=True)
            return found | named_maps(14, maps) | {"hidden": model.forward_features(images)}
        for stride in strides:
            dilated: Any = timm.create_model(architecture, output_stride=stride, **settings).eval()
            dilated.load_state_dict(model.state_dict())
            found |= named_maps(stride, dilated.forward_intermediates(images)[1])
        return found

    def save(folder: Path) -> None:
        timm.models._hub.save_for_hf(model, folder, safe_serialization=True)

    return model, results, strides, save


def smp_encoder(name: str, images: torch.Tensor, is_real: bool) -> Case:
    from segmentation_models_pytorch.encoders import get_encoder

    encoder = name.partition("/")[2].removesuffix(".imagenet")
    model = get_encoder(encoder, weights="imagenet" if is_real else None)

    def save(folder: Path) -> None:
        save_file(model.state_dict(), folder / "model.safetensors")

    return model, lambda: named_maps(32, model(images)[1:]), [32], save


def transformers_dinov2(name: str, images: torch.Tensor, is_real: bool) -> Case:
    from transformers import Dinov2Config, Dinov2ForImageClassification, Dinov2Model

    config = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518, num_labels=7)
    model = Dinov2Model.from_pretrained(name) if is_real else Dinov2ForImageClassification(config)
    body = model if is_real else model.dinov2

    def results() -> Results:
        enlarged = whole_patches(images)
        states = body(enlarged, output_hidden_states=True).hidden_states
        grid = (len(images), enlarged.shape[2] // 14, enlarged.shape[3] // 14, -1)
        found = {f"14.c{i}": body.layernorm(states[3 * i])[:, 1:].reshape(grid)
                 for i in range(1, 5)}
        found["hidden"] = body(images).last_hidden_state
        return found if is_real else found | {"logits": model(images).logits}

    return model, results, [14], model.save_pretrained


def transformers_convnext(name: str, images: torch.Tensor, is_real: bool) -> Case:
    from transformers import ConvNextConfig, ConvNextForImageClassification

    kind = ConvNextForImageClassification
    model = kind.from_pretrained(name) if is_real else kind(ConvNextConfig(num_labels=7))

    def results() -> Results:
        output = model(images, output_hidden_states=True)
        return named_maps(32, list(output.hidden_states[-4:])) | {"logits": output.logits}

    return model, results, [32], model.save_pretrained


ODD = (2, 3, 131, 206)
SQUARE = (1, 3, 518, 518)  # timm and transformers agree on positions only at this size.
CASES = [
    *((timm_model, f"timm/{name}", ODD) for name in (
        "efficientnet_b0.ra_in1k", "efficientnet_b1.ft_in1k", "efficientnet_b2.ra_in1k",
        "efficientnet_b3.ra2_in1k", "efficientnet_b4.ra2_in1k", "tf_efficientnet_b0.ns_jft_in1k",
        "convnext_tiny.in12k_ft_in1k", "convnext_small.in12k_ft_in1k",
        "convnext_base.fb_in22k_ft_in1k")),
    (timm_model, "timm/vit_small_patch14_dinov2.lvd142m", SQUARE),
    (timm_model, "mock/vit_small_patch14_dinov2", SQUARE),
    (timm_model, "mock/efficientnet_b0", (2, 5, 131, 206)),
    (timm_model, "mock/convnext_tiny", (2, 1, 131, 206)),
    (smp_encoder, "smp-hub/efficientnet-b0.imagenet", ODD),
    *((smp_encoder, f"mock/efficientnet-b{number}", ODD) for number in range(1, 5)),
    (transformers_dinov2, "facebook/dinov2-small", ODD),
    (transformers_dinov2, "facebook/dinov2-base", ODD),
    (transformers_dinov2, "mock/dinov2-classifier", ODD),
    (transformers_convnext, "facebook/convnext-tiny-224", ODD),
]


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def mock_hub(root: Path) -> Iterator[dict[str, str]]:
    """Serves a folder, and gives the variables that make it the hub."""
    handler = functools.partial(QuietHandler, directory=str(root))
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1",
               "HF_HUB_CACHE": str(root / "cache"), "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
        server.shutdown()


def is_on_hub(name: str) -> bool:
    if name.startswith("mock/"):
        return False
    try:
        huggingface_hub.hf_hub_download(name, "model.safetensors")
    except OSError:
        return False
    return True


def picture(shape: tuple[int, ...]) -> torch.Tensor:
    """The manual's picture, with its mirror image. White noise will not do for trained weights: on
    that, DINOv2-B magnifies float32's rounding to about the tolerance."""
    path = Path(__file__).resolve().parents[2] / "docs" / "demo.png"
    pixels = numpy.array(Image.open(path).convert("RGB").resize((shape[3], shape[2])))
    image = (torch.from_numpy(pixels).permute(2, 0, 1) / 255 - 0.45) / 0.226
    return torch.stack([image, image.flip(2)][:shape[0]])


def settle_statistics(model: Any, images: torch.Tensor) -> None:
    """With any but the true statistics, the images fade away in EfficientNet's many norms."""
    norms = [module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
    if norms:
        model.train()(images)


def check(probe: str, make: Callable[..., Case], name: str, shape: tuple[int, ...],
          scratch: Path) -> bool:
    torch.manual_seed(1)
    is_real = is_on_hub(name)
    images = picture(shape) if is_real else torch.randn(shape)
    save_file({"images": images}, scratch / "images.safetensors")
    model, results, strides, save = make(name, images, is_real)
    served = scratch / name / "resolve" / "main"
    if not is_real:
        randomize(model, model, images)
        settle_statistics(model, images)
        served.mkdir(parents=True)
        save(served)
    model.eval()
    with mock_hub(scratch) as variables:
        done = subprocess.run([probe, name, scratch, *map(str, strides)], text=True, check=False,
                              env=os.environ | ({} if is_real else variables), capture_output=True)
    if done.returncode != 0:
        print(f"{name}: {done.stderr}")
        return False
    got, wanted = load_file(scratch / "results.safetensors"), results()
    errors = {key: float((got[key].flatten() - value.flatten()).norm() / value.norm())
              for key, value in wanted.items()}
    report = {"as": done.stdout.strip(), "weights": "real" if is_real else "seeded",
              "results": len(errors), "error": f"{max(errors.values()):.1e}"}
    # A classifier is exported for one library: timm, or for DINOv2, transformers.
    is_same = True
    if "logits" in wanted and make is not transformers_convnext and "vit_" not in name:
        exported = load_file(scratch / "export.safetensors")
        theirs = model.state_dict() if is_real else load_file(served / "model.safetensors")
        is_same = exported.keys() == theirs.keys() and all(
            torch.equal(exported[key], value) for key, value in theirs.items() if value.dim() > 0)
        report["export"] = "equal" if is_same else "DIFFERS"
    print(name, json.dumps(report), flush=True)
    return (is_same and got.keys() == wanted.keys()
            and all(error <= TOLERANCE for error in errors.values()))


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    torch.set_grad_enabled(False)
    passed = []
    for make, name, shape in CASES:
        if any(word in name for word in sys.argv[2:] or [""]):
            with tempfile.TemporaryDirectory() as scratch:
                passed.append(check(sys.argv[1], make, name, shape, Path(scratch)))
    sys.exit(0 if passed and all(passed) else 1)


if __name__ == "__main__":
    main()
