#!/usr/bin/env python3
"""Usage: check_models.py build/bin/encoding-segment [WORD...]

Saves networks of mmsegmentation, torchvision, timm, smp and transformers with random weights and
statistics, compares their logits with encoding-segment's, and loads its export back with strict=True.
Cases that end in "real" start from a backbone's weights on the hub. Words choose cases by name. It
needs those packages; mmcv-lite will do for mmcv.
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
from torch.nn import functional

import plain_models

CLASSES = 19
TOLERANCE = 2e-4
# How the names of layer scales end, and those of a transformer's class token and positions.
SCALES = ("gamma", "lambda1", "layer_scale_parameter")
TOKENS = ("cls_token", "pos_embed", "position_embeddings")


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
    """NAME is an encoder, and may end in " sigmoid" for one output, " narrow" or " real"."""
    import segmentation_models_pytorch as smp

    encoder, _, kind = name.partition(" ")
    widths = (96, 48, 24, 12, 6) if kind == "narrow" else (256, 128, 64, 32, 16)
    model = smp.Unet(encoder, encoder_weights=True if kind == "real" else None,
                     decoder_channels=widths, classes=1 if kind == "sigmoid" else CLASSES)

    def logits(images):
        scores = model(images)
        return torch.cat([0 * scores, scores], 1) if kind == "sigmoid" else scores

    # No tensor tells this one from timm's own EfficientNet.
    flags = ["--backbone", encoder[3:]] if encoder.startswith("tu-tf_") else []
    return model, logits, {}, flags


def whole_patches(images):
    return functional.interpolate(images, [-(-side // 14) * 14 for side in images.shape[2:]],
                                  mode="bicubic")


def file_name(name):
    """transformers' files have other names for DINOv2's attention than its modules have."""
    for letter, part in zip("qkvo", ("attention.query", "attention.key", "attention.value",
                                     "output.dense")):
        name = name.replace(f".{letter}_proj.", f".{part}.")
    return name


class LightOnDinov2(nn.Module):
    def __init__(self, backbone):
        super().__init__()
        width = backbone.config.hidden_size
        project = nn.ModuleDict({f"c{i}": nn.Linear(width, 128, bias=False) for i in (2, 3, 4)})
        project.bias = nn.Parameter(torch.randn(128))
        self.pretrained = backbone
        self.head = nn.ModuleDict({"project": project,
                                   "classifier": nn.Conv2d(128, 4 * CLASSES, 3, padding=1)})

    def forward(self, images):
        joined = torch.cat(self.pretrained(whole_patches(images)).feature_maps, 1)
        weight = torch.cat([layer.weight for layer in self.head.project.values()], 1)
        hidden = functional.conv2d(joined, weight[..., None, None], self.head.project.bias)
        logits = functional.pixel_shuffle(self.head.classifier(functional.gelu(hidden)), 2)
        return functional.interpolate(logits, images.shape[2:], mode="bilinear")


def light(name):
    from transformers import Dinov2Backbone, Dinov2Config

    blocks = {"out_indices": [6, 9, 12]}
    config = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518, **blocks)
    model = LightOnDinov2(Dinov2Backbone.from_pretrained("facebook/dinov2-small", **blocks)
                          if name.endswith("real") else Dinov2Backbone(config))
    return model, model, {}, []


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
                                    "resnet18 narrow", "tu-efficientnet_b0", "efficientnet-b0",
                                    "efficientnet-b3", "tu-tf_efficientnet_b0", "tu-convnext_tiny",
                                    "tu-efficientnet_b0 real", "tu-convnext_tiny real")),
    (light, "dinov2_small"),
    (light, "dinov2_small real"),
    *((plain, name) for name in plain_models.NAMES),
]


def randomize(model, logits, images):
    """Statistics near the true ones keep every layer's values of a size at which errors show."""
    for name, parameter in model.named_parameters():
        if name.endswith(SCALES):
            parameter.uniform_(0.1, 0.5)
        elif name.endswith(TOKENS):
            parameter.normal_(0, 0.5)
    for module in model.modules():
        if isinstance(module, nn.LayerNorm):
            module.weight.uniform_(0.5, 1.5)
            module.bias.uniform_(-0.3, 0.3)
        if isinstance(module, (nn.BatchNorm2d, nn.SyncBatchNorm)):
            module.weight.uniform_(0.2, 0.6)
            module.bias.uniform_(0, 0.5)
            module.momentum = 0.9
    if any(isinstance(module, (nn.BatchNorm2d, nn.SyncBatchNorm)) for module in model.modules()):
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
    if not name.endswith("real"):
        randomize(model, logits, images)
    model.eval()
    wanted = logits(images)[0].numpy()
    state = {file_name(key): value for key, value in model.state_dict().items()}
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
    module_names = dict(zip(state, model.state_dict()))
    model.load_state_dict({module_names.get(key, key): value for key, value in exported.items()},
                          strict=True)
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
