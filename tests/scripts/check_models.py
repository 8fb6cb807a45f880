#!/usr/bin/env python3
"""Usage: check_models.py build/bin/encoding-segment [WORD...]

Saves networks of mmsegmentation, torchvision, timm and smp with random weights and statistics, compares
their logits with encoding-segment's, and loads its export back with strict=True. Words choose
cases by name. It needs those packages; mmcv-lite will do for mmcv.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import MagicMock

import numpy
import torch
from PIL import Image
from torch import nn

import plain_models

CLASSES = 19
TOLERANCE = 2e-4


def mmsegmentation(config_name):
    sys.modules["mmcv._ext"] = MagicMock(__spec__=None)  # compiled operations, of no use here
    sys.modules["mmcv.ops"] = MagicMock(__spec__=None)
    import mmengine
    import mmseg.models

    mmengine.init_default_scope("mmseg")
    configs = Path(mmseg.__file__).parent / ".mim" / "configs"
    config = mmengine.Config.fromfile(next(configs.glob(f"*/{config_name}.py")))
    config.model.pretrained = None
    model = mmseg.models.build_segmentor(config.model)
    meta = {"cfg": config.pretty_text,
            "dataset_meta": {"classes": tuple(f"class {i}" for i in range(CLASSES))}}

    def logits(images):
        return model.encode_decode(images, [{"img_shape": images.shape[2:]}])

    return model, logits, {"meta": meta}, []


def torchvision_model(name):
    import torchvision

    model = torchvision.models.get_model(name, weights_backbone=None, num_classes=CLASSES,
                                         aux_loss=True)
    return model, lambda images: model(images)["out"], {}, []


def timm_backbone(name):
    import timm

    backbone = timm.create_model(name, num_classes=0, global_pool="")
    model = plain_models.Segmenter(backbone, plain_models.FcnHead(2048, CLASSES))
    return model, model, {}, ["--output-stride", "32"]


def smp_unet(name):
    """NAME is an encoder, and may end in " sigmoid" for one output, or " narrow"."""
    import segmentation_models_pytorch as smp

    encoder, _, kind = name.partition(" ")
    widths = (96, 48, 24, 12, 6) if kind == "narrow" else (256, 128, 64, 32, 16)
    model = smp.Unet(encoder, encoder_weights=None, decoder_channels=widths,
                     classes=1 if kind == "sigmoid" else CLASSES)

    def logits(images):
        scores = model(images)
        return torch.cat([0 * scores, scores], 1) if kind == "sigmoid" else scores

    return model, logits, {}, []


def plain(name):
    model, flags = plain_models.build(name, CLASSES)
    return model, model, {}, flags


CASES = [
    (mmsegmentation, "pspnet_r50-d8_4xb2-40k_cityscapes-512x1024"),
    (mmsegmentation, "pspnet_r18-d8_4xb2-80k_cityscapes-769x769"),
    (mmsegmentation, "pspnet_r18b-d8_4xb2-80k_cityscapes-512x1024"),
    (mmsegmentation, "fcn_r18-d8_4xb2-80k_cityscapes-512x1024"),
    (mmsegmentation, "deeplabv3_r18-d8_4xb2-80k_cityscapes-512x1024"),
    (mmsegmentation, "deeplabv3plus_r50-d8_4xb2-40k_cityscapes-512x1024"),
    (mmsegmentation, "resnest_s101-d8_fcn_4xb2-80k_cityscapes-512x1024"),
    (torchvision_model, "deeplabv3_resnet50"),
    (torchvision_model, "fcn_resnet50"),
    (timm_backbone, "resnest50d"),
    (timm_backbone, "resnet50d"),
    (timm_backbone, "resnext50_32x4d"),
    *((smp_unet, name) for name in ("resnet18", "resnet34", "resnet50", "resnext50_32x4d",
                                    "tu-resnet18", "tu-resnest50d", "resnet34 sigmoid",
                                    "resnet18 narrow")),
    *((plain, name) for name in plain_models.NAMES),
]


def randomize(model, logits, images):
    """Statistics near the true ones keep every layer's values of a size at which errors show."""
    for module in model.modules():
        if isinstance(module, (nn.BatchNorm2d, nn.SyncBatchNorm)):
            module.weight.uniform_(0.2, 0.6)
            module.bias.uniform_(0, 0.5)
            module.momentum = 0.9
    model.train()
    logits(torch.cat([images[..., :96], 0.5 * images[..., -96:].flip(2) + 0.5]))
    model.eval()
    for module in model.modules():
        if isinstance(module, (nn.BatchNorm2d, nn.SyncBatchNorm)):
            module.running_var.add_(0.05 * module.running_var.mean() + 1e-2)


def check(program, make, name, scratch):
    torch.manual_seed(1)
    pixels = torch.randint(0, 256, (67, 301, 3), dtype=torch.uint8)
    Image.fromarray(pixels.numpy()).save(scratch / "image.png")
    images = (pixels / 255 - torch.tensor([.485, .456, .406])) / torch.tensor([.229, .224, .225])
    images = images.permute(2, 0, 1)[None]

    model, logits, extras, flags = make(name)
    randomize(model, logits, images)
    wanted = logits(images)[0].numpy()
    state = model.state_dict()
    torch.save({"state_dict": state, **extras}, scratch / "theirs.pth")

    def run(command, *arguments):
        done = subprocess.run([program, command, "--weights", scratch / "theirs.pth", *flags,
                               *arguments], capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{name}: {done.stderr}")

    run("predict", scratch / "image.png", "--logits", "--out", scratch / "out")
    got = numpy.load(scratch / "out" / "image.npy")
    error = numpy.linalg.norm(got - wanted) / numpy.linalg.norm(wanted)
    run("export", "--out", scratch / "ours.pth")
    exported = torch.load(scratch / "ours.pth", weights_only=True)
    same = exported.keys() == state.keys() and all(
        torch.equal(exported[key], value) for key, value in state.items() if value.dim() > 0)
    model.load_state_dict(exported, strict=True)
    print(f"{name}: error {error:.1e}, export {'equal' if same else 'DIFFERS'}", flush=True)
    return error <= TOLERANCE and same


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    torch.set_grad_enabled(False)
    words = sys.argv[2:] or [""]
    results = []
    for make, name in CASES:
        if any(word in f"{make.__name__} {name}" for word in words):
            with tempfile.TemporaryDirectory() as scratch:
                results.append(check(sys.argv[1], make, name, Path(scratch)))
    sys.exit(0 if results and all(results) else 1)


if __name__ == "__main__":
    main()
