#!/usr/bin/env python3
"""Usage: check_torch_files.py build/examples/convert_weights [FOLDER]

Compares reading and exporting with PyTorch (needs torch, torchvision and safetensors), on a
ResNet-18 saved in many ways and on every checkpoint in the folder. PyTorch executes what is in
those, so give it only files that you trust.
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import safetensors.torch
import torch
import torchvision


def check(name, path, expected, model=None):
    expected = {key.removeprefix("module."): value.float() for key, value in expected.items()
                if not key.endswith("num_batches_tracked")}
    for out, load in [(scratch / "out.safetensors", safetensors.torch.load_file),
                      (scratch / "out.pth", lambda file: torch.load(file, weights_only=True)),
                      (scratch / "out.pt", lambda file: torch.load(file, mmap=True))]:
        subprocess.run([sys.argv[1], path, out], check=True)
        state = load(out)
        counters = {key for key in state if key.endswith("num_batches_tracked")}
        assert state.keys() - counters == expected.keys(), name
        assert all(torch.equal(state[key], value) for key, value in expected.items()), name
        assert all(state[key].dtype == torch.int64 for key in counters), name
        if model:
            assert state.keys() == model.state_dict().keys(), name
            model.load_state_dict(state, strict=True)
    print(f"{name}: {len(expected)} tensors equal")


with tempfile.TemporaryDirectory() as folder:
    scratch = Path(folder)
    file = scratch / "in.pth"
    target = torchvision.models.resnet18()
    net = torchvision.models.resnet18()
    net(torch.randn(2, 3, 32, 32))
    net.to(memory_format=torch.channels_last)

    for dtype in (torch.float32, torch.float16, torch.bfloat16, torch.float64):
        saved = net.to(dtype).state_dict()
        for zipped in (True, False):
            torch.save({"state_dict": saved}, file, _use_new_zipfile_serialization=zipped)
            check(f"{dtype}, {'zip' if zipped else 'older format'}", file, saved, target)
        safetensors.torch.save_file({key: value.contiguous() for key, value in saved.items()}, file)
        check(f"{dtype}, safetensors", file, saved, target)

    saved = net.float().state_dict()
    for zipped in (True, False):
        torch.save(torch.nn.DataParallel(net), file, _use_new_zipfile_serialization=zipped)
        check(f"whole model, {'zip' if zipped else 'older format'}", file, saved, target)

    torch.save(saved, file)
    with zipfile.ZipFile(file) as source, \
            zipfile.ZipFile(scratch / "packed", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        for entry in source.namelist():
            packed.writestr(entry, source.read(entry))
    check("compressed", scratch / "packed", saved, target)

    torch.serialization.set_crc32_options(False)
    torch.save(saved, file)
    check("no checksums", file, saved, target)

    for given in sorted(Path(sys.argv[2]).iterdir()) if len(sys.argv) > 2 else []:
        content = torch.load(given, map_location="cpu", weights_only=False)
        check(given.name, given, content.get("state_dict", content))
