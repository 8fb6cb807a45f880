"""f-BRS's network in plain PyTorch, under the names of its state dict, on ResNet-18 or -34."""

import torch
import torch.nn.functional as F
import torchvision
from torch import nn


def holder(**parts: nn.Module) -> nn.Module:
    return nn.ModuleDict(parts)


def unit(inputs: int, outputs: int, kernel: int = 1, dilation: int = 1) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel, 1, dilation * (kernel // 2), dilation, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


def wrapped(name: str, *layers: nn.Module) -> nn.Module:
    outer = nn.Sequential()
    outer.add_module(name, nn.Sequential(*layers))
    return outer


def stack(name: str, inputs: int, width: int, outputs: int) -> nn.Module:
    def separable(a: int, b: int) -> nn.Module:
        return wrapped("body", nn.Conv2d(a, a, 3, padding=1, groups=a, bias=False), *unit(a, b))
    return wrapped(name, separable(inputs, width), separable(width, width), nn.Conv2d(width, outputs, 1))


def dilated_resnet(name: str) -> nn.Module:
    net = torchvision.models.get_model(name)
    del net.fc
    for layer, dilation in ((net.layer3, 2), (net.layer4, 4)):
        for convolution in (each for block in layer for each in (block.conv1, block.conv2)):
            own = dilation // 2 if convolution is layer[0].conv1 else dilation
            convolution.dilation = convolution.padding = (own, own)
        layer[0].conv1.stride = layer[0].downsample[0].stride = (1, 1)
    return net


def resized(x: torch.Tensor, size) -> torch.Tensor:
    return F.interpolate(x, tuple(size), mode="bilinear", align_corners=True)


def click_maps(clicks: list[tuple[float, float, bool]], size) -> torch.Tensor:
    """2 x height x width, from clicks of (row, column, positive)."""
    rows, columns = torch.arange(size[0])[:, None], torch.arange(size[1])[None]
    maps = torch.ones(2, *size)
    for row, column, positive in clicks:
        if row >= 0 or column >= 0:
            own = torch.tanh(torch.hypot(rows - float(row), columns - float(column)) / 130)
            maps[1 - positive] = torch.minimum(maps[1 - positive], own)
    return maps


class Fbrs(nn.Module):
    def __init__(self, backbone: str = "resnet34") -> None:
        super().__init__()
        self.rgb_conv = nn.Sequential(nn.Conv2d(5, 8, 1), nn.LeakyReLU(0.2), nn.BatchNorm2d(8),
                                      nn.Conv2d(8, 3, 1))
        branches = [nn.Sequential(*unit(512, 128))]
        branches += [nn.Sequential(*unit(512, 128, 3, dilation)) for dilation in (12, 24, 36)]
        branches += [wrapped("gap", nn.AdaptiveAvgPool2d(1), *unit(512, 128))]
        self.feature_extractor = holder(
            backbone=dilated_resnet(backbone), head=stack("block", 160, 128, 128),
            skip_project=wrapped("skip_project", *unit(64, 32)),
            aspp=holder(concurent=nn.ModuleList(branches), project=nn.Sequential(*unit(640, 128))))
        self.head = stack("layers", 128, 64, 1)

    def forward(self, images, maps, change=lambda point, x: x) -> torch.Tensor:
        """`change` may alter the features at the points "a", "b" and "c"."""
        parts, net = self.feature_extractor, self.feature_extractor.backbone
        x = self.rgb_conv(torch.cat([images, maps], 1))
        early = net.layer1(net.maxpool(net.relu(net.bn1(net.conv1(x)))))
        x = change("a", net.layer4(net.layer3(net.layer2(early))))
        x = torch.cat([branch(x).expand(-1, -1, *x.shape[2:]) for branch in parts.aspp.concurent], 1)
        x = torch.cat([resized(parts.aspp.project(x), early.shape[2:]), parts.skip_project(early)], 1)
        return resized(self.head(change("c", parts.head(change("b", x)))), images.shape[2:])
