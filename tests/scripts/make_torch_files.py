#!/usr/bin/env python3
"""Usage: make_torch_files.py tests/io/torch_files

Has PyTorch write the small files that tests/io/read_weights_test.cpp reads.
"""

import argparse
import collections
import sys
from pathlib import Path

import numpy
import torch


class Hook:
    """Would leave a file behind if a reader ran what the pickle asks for."""

    def __reduce__(self):
        return open, ("pickle-was-executed", "w")


def weights():
    base = torch.arange(12.0)
    return collections.OrderedDict([
        ("conv.weight", base.view(2, 3, 2, 1)),
        ("transposed", base.view(3, 4).t()),
        ("slice", base[5:11:2]),
        ("expanded", base[7:8].expand(2, 2)),
        ("half", torch.tensor([1.5, -2.0]).half()),
        ("bfloat", torch.tensor([0.25]).bfloat16()),
        ("double", torch.nn.Parameter(torch.tensor(3.0).double())),
        ("empty", torch.zeros(0, 3)),
        ("bn.num_batches_tracked", torch.tensor(9)),
    ])


def checkpoint():
    loop = []
    loop.append(loop)
    return {
        "epoch": 3,
        "best": torch.tensor(0.5),
        "score": numpy.float64(0.5),
        "history": numpy.arange(3),
        "others": [argparse.Namespace(lr=0.1), Hook(), {1, 2}, b"\xff", 2**80, loop],
        "meta": {"CLASSES": ("road", "道路"), "PALETTE": [[1, 2, 3]], "config": "a = -1\n",
                 "dataset_meta": {"rate": -0.125, "seed": -70000, "flip": True, "none": None}},
        "optimizer": {"state": {0: {"momentum_buffer": torch.ones(5)}}, "lr": 0.1},
        "state_dict": {"module." + name: tensor for name, tensor in weights().items()},
    }


def model():
    net = torch.nn.Sequential(torch.nn.Identity(), torch.nn.BatchNorm2d(1))
    net.register_buffer("scratch", torch.ones(1), persistent=False)
    return net


folder = Path(sys.argv[1])
torch.serialization.register_package(0, lambda storage: "cuda:1", lambda storage, location: None)
torch.save(weights(), folder / "plain.pth")
torch.save(checkpoint(), folder / "checkpoint.pth")
torch.save(checkpoint(), folder / "protocol5.pth", pickle_protocol=5)
torch.save(checkpoint(), folder / "legacy.pth", _use_new_zipfile_serialization=False)
torch.save(model(), folder / "model.pth")
torch.save({"student": weights(), "teacher": weights()}, folder / "two.pth")
torch.save((weights(), {"lr": 0.1}), folder / "tuple.pth")
