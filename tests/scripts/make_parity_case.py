#!/usr/bin/env python3
"""Usage: make_parity_case.py NAME FOLDER

Writes the parity case mmseg-deeplabv3plus-resnet18 or smp-unet-resnet18 into FOLDER, from that
library's own network in float64. tests/parity/cases/README.md gives the formulas. It needs torch,
safetensors, and segmentation-models-pytorch or mmengine, mmsegmentation and mmcv-lite.
"""

import json
import sys
from pathlib import Path

import numpy
import torch
from check_models import mmsegmentation, smp_unet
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
    if tensor.dim() == 4:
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


def smp_case():
    model = smp_unet("resnet18")[0].double()
    return model, lambda images: [model(images)], {"model": "unet", "backbone": "resnet18"}


CASES = {"mmseg-deeplabv3plus-resnet18": mmseg_case, "smp-unet-resnet18": smp_case}


def main():
    if len(sys.argv) != 3 or sys.argv[1] not in CASES:
        sys.exit(__doc__)
    model, logits, options = CASES[sys.argv[1]]()
    trained = dict(model.named_parameters())
    state = {name: tensor for name, tensor in model.state_dict().items() if tensor.dim() > 0}
    rows = []
    for name, tensor in state.items():
        centre, spread = centre_and_spread(name, tensor)
        tensor.copy_(rounded(centre + spread * noise(name, tensor.numel())).reshape(tensor.shape))
        rows.append([name, list(tensor.shape), centre, spread, name in trained])
    images, labels = inputs()

    model.eval()
    results = {"eval.logits": sample(logits(images)[0], 2048)}
    model.train()
    main_logits, *auxiliary = logits(images)
    loss = functional.cross_entropy(main_logits, labels, ignore_index=-1)
    for aux_logits in auxiliary:
        loss = loss + 0.2 * functional.cross_entropy(aux_logits, labels, ignore_index=-1)
        results["train.aux_logits"] = sample(aux_logits, 2048)
    loss.backward()
    gradients = [trained[name].grad for name in state if name in trained]
    buffers = [tensor for name, tensor in state.items() if name not in trained]
    results |= {
        "train.logits": sample(main_logits, 2048),
        "train.loss": sample(loss, 1),
        "train.input_grad": sample(images.grad, 512),
        "train.grad_samples": numpy.concatenate([sample(each, 16) for each in gradients]),
        "train.grad_norms": numpy.array([each.norm().item() for each in gradients]),
        "train.buffer_samples": numpy.concatenate([sample(each, 16) for each in buffers]),
    }

    stem = Path(sys.argv[2]) / sys.argv[1]
    save_file({name: values.astype(numpy.float32) for name, values in results.items()},
              stem.with_suffix(".safetensors"))
    stem.with_suffix(".json").write_text(json.dumps(
        {"options": options, "classes": CLASSES, "input": SHAPE, "state": rows}) + "\n")


if __name__ == "__main__":
    main()
