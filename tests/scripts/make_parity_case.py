#!/usr/bin/env python3
"""Usage: make_parity_case.py NAME... FOLDER

Writes the named parity cases of `CASES` into FOLDER, from each library's own network in float64.
tests/parity/cases/README.md gives the formulas. It needs torch, safetensors, and that library:
segmentation-models-pytorch, timm, transformers, or mmengine, mmsegmentation and mmcv-lite.
"""

import json
import sys
from functools import partial
from pathlib import Path

import numpy
import torch
from check_models import SCALES, TOKENS, file_name, light, mmsegmentation, smp_unet
from safetensors.numpy import save_file
from torch.nn import functional

CLASSES = 19
SHAPE = (4, 3, 65, 81)


def noise(name, count):
    key = 0xCBF29CE484222325
    for byte in name.encode():
        key = (key ^ byte) * 0x100000001B3 % 2**64
    word = numpy.uint64
    z = word(key) + numpy.arange(1, count + 1, dtype=word) * word(0x9E3779B97F4A7C15)
    z = (z ^ z >> word(30)) * word(0xBF58476D1CE4E5B9)
    z = (z ^ z >> word(27)) * word(0x94D049BB133111EB)
    return ((z ^ z >> word(31)) >> word(40)) / 2**23 - 1


def rounded(values):
    return torch.from_numpy(values.astype(numpy.float32)).double()


def sample(tensor, most):
    values = tensor.detach().flatten().numpy()
    if values.size <= most:
        return values
    return values[(1000003 * numpy.arange(most) + 7) % values.size]


def centre_and_spread(name, tensor):
    if name.endswith(SCALES):
        return 0.3, 0.2
    if name.endswith(TOKENS):
        return 0, 0.5
    if tensor.dim() > 1:
        return 0, (3 / tensor[0].numel()) ** 0.5
    return (1, 0.25) if name.endswith(("weight", "running_var")) else (0, 0.1)


def inputs():
    n, c, y, x = numpy.indices(SHAPE)
    u = noise("input", n.size).reshape(SHAPE)
    wave = numpy.sin(0.05 * (n + 1) * x + 0.11 * (c + 1) * y + n)
    images = 0.25 * (n + 1) * u + wave + 0.3 * (c - 1) * (n - 1.5)
    labels = numpy.where((x + 2 * y) % 17 <= n, -1, (y // 16 + x // 24 + n) % (CLASSES - n % 3))
    return rounded(images).requires_grad_(), torch.from_numpy(labels[:, 0])


def mmseg_case():
    model = mmsegmentation("deeplabv3plus_r18-d8_4xb2-80k_cityscapes-512x1024")[0].double()
    model.decode_head.dropout = model.auxiliary_head.dropout = None

    def logits(images):
        features = model.backbone(images)
        return [functional.interpolate(head(features), SHAPE[2:], mode="bilinear")
                for head in (model.decode_head, model.auxiliary_head)]

    return model, logits, {"model": "mmseg_deeplabv3plus", "backbone": "resnet18_v1c"}


def smp_case(encoder, backbone):
    model = smp_unet(encoder)[0].double()
    model.encoder._drop_connect_rate = 0  # Only smp's own EfficientNet has one.
    return model, lambda images: [model(images)], {"model": "unet", "backbone": backbone}


def light_case():
    model = light("dinov2_small")[0].double()
    return model, lambda images: [model(images)], {"model": "light", "backbone": "dinov2_small"}


def timm_case(name):
    import timm

    model = timm.create_model(name, num_classes=CLASSES).double()
    return model, lambda images: [model(images)], {"backbone": name}


def dinov2_case():
    from transformers import Dinov2Config, Dinov2ForImageClassification

    config = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518,
                          num_labels=CLASSES)
    model = Dinov2ForImageClassification(config).double()
    return model, lambda images: [model(images).logits], {"backbone": "dinov2_small"}


CASES = {
    "mmseg-deeplabv3plus-resnet18": mmseg_case,
    "smp-unet-resnet18": partial(smp_case, "resnet18", "resnet18"),
    "smp-unet-efficientnet_b0": partial(smp_case, "tu-efficientnet_b0", "efficientnet_b0"),
    "smp-unet-smp_efficientnet_b0": partial(smp_case, "efficientnet-b0", "smp_efficientnet_b0"),
    "smp-unet-convnext_tiny": partial(smp_case, "tu-convnext_tiny", "convnext_tiny"),
    "light-dinov2_small": light_case,
    "classify-tf_efficientnet_b0": partial(timm_case, "tf_efficientnet_b0"),
    "classify-convnext_tiny": partial(timm_case, "convnext_tiny"),
    "classify-dinov2_small": dinov2_case,
}


def write_case(case, folder):
    model, logits, options = CASES[case]()
    state = {file_name(name): tensor for name, tensor in model.state_dict().items()
             if tensor.dim() > 0}
    rows = []
    for name, tensor in state.items():
        centre, spread = centre_and_spread(name, tensor)
        tensor.copy_(rounded(centre + spread * noise(name, tensor.numel())).reshape(tensor.shape))
        rows.append([name, list(tensor.shape), centre, spread])
    images, labels = inputs()
    if "model" not in options:
        labels = torch.arange(len(images))

    model.eval()
    results = {"eval.logits": sample(logits(images)[0], 2048)}
    model.train()
    main_logits, *auxiliary = logits(images)
    loss = functional.cross_entropy(main_logits, labels, ignore_index=-1)
    for aux_logits in auxiliary:
        loss = loss + 0.2 * functional.cross_entropy(aux_logits, labels, ignore_index=-1)
        results["train.aux_logits"] = sample(aux_logits, 2048)
    loss.backward()
    # A parameter that the network never reads counts as a buffer.
    trained = {file_name(name): parameter for name, parameter in model.named_parameters()
               if parameter.grad is not None}
    rows = [[*row, row[0] in trained] for row in rows]
    gradients = [trained[name].grad for name in state if name in trained]
    buffers = [tensor for name, tensor in state.items() if name not in trained]
    results |= {
        "train.logits": sample(main_logits, 2048),
        "train.loss": sample(loss, 1),
        "train.input_grad": sample(images.grad, 512),
        "train.grad_samples": numpy.concatenate([sample(each, 16) for each in gradients]),
        "train.grad_norms": numpy.array([each.norm().item() for each in gradients]),
    }
    if buffers:
        results["train.buffer_samples"] = numpy.concatenate([sample(each, 16) for each in buffers])

    stem = folder / case
    save_file({name: values.astype(numpy.float32) for name, values in results.items()},
              stem.with_suffix(".safetensors"))
    stem.with_suffix(".json").write_text(json.dumps(
        {"options": options, "classes": CLASSES, "input": SHAPE, "state": rows}) + "\n")


def main():
    if len(sys.argv) < 3 or not set(sys.argv[1:-1]) <= CASES.keys():
        sys.exit(__doc__)
    for case in sys.argv[1:-1]:
        write_case(case, Path(sys.argv[-1]))


if __name__ == "__main__":
    main()
