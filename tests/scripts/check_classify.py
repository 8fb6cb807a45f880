"""Holds encoding-classify against timm on a folder of photographs, with the same resize and crop."""

import argparse
import json
import subprocess
import sys

import timm
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file
from torchvision import transforms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the built encoding-classify")
    parser.add_argument("model", help="timm's name, such as resnet50")
    parser.add_argument("weights", help="its model.safetensors")
    parser.add_argument("photographs", help="a folder")
    options = parser.parse_args()

    net = timm.create_model(options.model).eval()
    net.load_state_dict(load_file(options.weights))
    agree = True
    for name in ("bilinear", "bicubic"):
        prepare = transforms.Compose([
            transforms.Resize(256, transforms.InterpolationMode(name)),
            transforms.CenterCrop(224),
            transforms.ToTensor(),
            transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ])
        command = [options.program, "predict", "--weights", options.weights, options.photographs]
        output = subprocess.run([*command, "--interpolation", name, "--json"], check=True,
                                stdout=subprocess.PIPE).stdout
        for ours in json.loads(output)["predictions"]:
            image = ImageOps.exif_transpose(Image.open(ours["file"])).convert("RGB")
            with torch.no_grad():
                wanted = net(prepare(image)[None])[0].softmax(0)
            same = [entry["class"] for entry in ours["top"]] == wanted.topk(5).indices.tolist()
            gap = max(abs(entry["probability"] - wanted[entry["class"]].item()) for entry in ours["top"])
            print(f"{ours['file']}, {name}: top five {'equal' if same else 'DIFFER'}, gap {gap:.5f}")
            agree = agree and same and gap <= 0.01
    sys.exit(not agree)


if __name__ == "__main__":
    main()
