"""For check_models.py: those parts of PyTorch-Encoding's networks that no parity case covers,
stated plainly in PyTorch under their state-dict names."""

from collections import OrderedDict

import torch
from torch import nn
from torch.nn import functional

NAMES = ["wideresnet50", "xception65-8", "xception65-16", "atten-mixtures"]


def conv(inputs, outputs, kernel=1, stride=1, dilation=1, groups=1):
    return nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, groups,
                     bias=False)


def unit(inputs, outputs, kernel):
    return [conv(inputs, outputs, kernel), nn.BatchNorm2d(outputs), nn.ReLU()]


def named(**layers):
    return nn.Sequential(OrderedDict(layers))


class Segmenter(nn.Module):
    def __init__(self, backbone, head):
        super().__init__()
        self.pretrained, self.head = backbone, head

    def forward(self, images):
        return functional.interpolate(self.head(self.pretrained(images)), images.shape[2:],
                                      mode="bilinear", align_corners=True)


class FcnHead(nn.Sequential):
    def __init__(self, inputs, classes):
        super().__init__()
        self.conv5 = nn.Sequential(*unit(inputs, inputs // 4, 3), nn.Dropout(0.1),
                                   nn.Conv2d(inputs // 4, classes, 1))


class WideBlock(nn.Module):
    def __init__(self, inputs, widths, stride, dilations):
        super().__init__()
        shapes = ([(3, stride, dilations[0]), (3, 1, dilations[1])] if len(widths) == 2 else
                  [(1, 1, 1), (3, stride, dilations[0]), (1, 1, 1)])
        for i, shape in enumerate(shapes):
            self.add_module(f"bn{i + 1}", nn.BatchNorm2d([inputs, *widths][i]))
            self.add_module(f"conv{i + 1}", conv([inputs, *widths][i], widths[i], *shape))
        self.depth = len(widths)
        projects = stride > 1 or inputs != widths[-1]
        self.downsample = nn.Sequential(conv(inputs, widths[-1], 1, stride)) if projects else None

    def forward(self, x):
        y = x
        for i in range(1, self.depth + 1):
            y = functional.leaky_relu(getattr(self, f"bn{i}")(y))
            if i == 1 and self.downsample:
                x = self.downsample(y)
            y = getattr(self, f"conv{i}")(y)
        return x + y


def dilated_wide_resnet50():
    def stage(blocks, inputs, widths, stride=1, first=1, later=1):
        return nn.Sequential(
            WideBlock(inputs, widths, stride, (first, later)),
            *(WideBlock(widths[-1], widths, 1, (later, later)) for _ in range(blocks - 1)))

    return named(mod1=conv(3, 64, 3), pool2=nn.MaxPool2d(3, 2, 1), mod2=stage(3, 64, [128, 128]),
                 pool3=nn.MaxPool2d(3, 2, 1), mod3=stage(3, 128, [256, 256]),
                 mod4=stage(6, 256, [512, 512], 2), mod5=stage(6, 512, [512, 1024], 1, 1, 2),
                 mod6=stage(3, 1024, [512, 1024, 2048], 1, 2, 4),
                 mod7=stage(1, 2048, [1024, 2048, 4096], 1, 4, 4),
                 bn_out=nn.BatchNorm2d(4096), activation=nn.LeakyReLU())


def separable(inputs, outputs, stride, dilation):
    return named(conv1=conv(inputs, inputs, 3, stride, dilation, inputs),
                 bn=nn.BatchNorm2d(inputs), pointwise=conv(inputs, outputs))


class XceptionBlock(nn.Module):
    def __init__(self, inputs, widths, stride, dilation=1, opens_with_relu=True):
        super().__init__()
        projects = stride > 1 or inputs != widths[2]
        self.skip = conv(inputs, widths[2], 1, stride) if projects else nn.Identity()
        self.skipbn = nn.BatchNorm2d(widths[2]) if projects else nn.Identity()
        layers = []
        for i, width in enumerate(widths):
            layers += [nn.ReLU(inplace=True),  # so the shortcut sees the first one
                       separable([inputs, *widths][i], width, stride if i == 2 else 1, dilation),
                       nn.BatchNorm2d(width)]
        self.rep = nn.Sequential(*layers[0 if opens_with_relu else 1:])

    def forward(self, x):
        return self.rep(x) + self.skipbn(self.skip(x))


def xception65(output_stride):
    stride, dilation = {8: (1, 2), 16: (2, 1)}[output_stride]
    middle = {f"block{i}": XceptionBlock(728, [728] * 3, 1, dilation) for i in range(4, 20)}
    last = {}
    for i, (inputs, outputs) in enumerate([(1024, 1536), (1536, 1536), (1536, 2048)], 3):
        last |= {f"conv{i}": separable(inputs, outputs, 1, 2 * dilation),
                 f"bn{i}": nn.BatchNorm2d(outputs), f"relu{i}": nn.ReLU()}
    return named(conv1=conv(3, 32, 3, 2), bn1=nn.BatchNorm2d(32), relu1=nn.ReLU(),
                 conv2=conv(32, 64, 3), bn2=nn.BatchNorm2d(64), relu2=nn.ReLU(),
                 block1=XceptionBlock(64, [128] * 3, 2, 1, False), relu_block1=nn.ReLU(),
                 block2=XceptionBlock(128, [256] * 3, 2, 1, False),
                 block3=XceptionBlock(256, [728] * 3, stride), midflow=named(**middle),
                 block20=XceptionBlock(728, [728, 1024, 1024], 1, dilation), relu=nn.ReLU(), **last)


class MixedAttention(nn.Module):
    def __init__(self, width, heads, mixtures):
        super().__init__()
        self.heads, self.mixtures = heads, mixtures
        self.conv_qs = self.conv_ks = nn.Conv2d(width, mixtures * width, 1)
        self.conv_vs = nn.Conv2d(width, width, 1)
        self.attention = nn.Linear(mixtures * width // heads, mixtures, bias=False)
        nn.init.normal_(self.attention.weight)
        self.conv, self.norm_layer = conv(width, width), nn.BatchNorm2d(width)

    def forward(self, x):
        pooled = functional.avg_pool2d(x, 3, 2, 1, count_include_pad=False)
        queries, keys, values = (y.flatten(2).unflatten(1, (self.heads, -1)) for y in
                                 (self.conv_qs(x), self.conv_ks(pooled), self.conv_vs(pooled)))
        shares = self.attention(queries.mean(3)).softmax(2)
        parts = [y.unflatten(2, (self.mixtures, -1)) for y in (queries, keys)]
        weights = (torch.einsum("nhmcq,nhmck->nhmqk", *parts) / queries.shape[2] ** 0.5).softmax(4)
        attended = torch.einsum("nhm,nhmqk,nhck->nhcq", shares, weights, values)
        return x + self.norm_layer(self.conv(attended.reshape(x.shape)))


def build(name, classes):
    """The network, and the flags for what its tensors do not tell."""
    if name == "wideresnet50":
        return Segmenter(dilated_wide_resnet50(), FcnHead(4096, classes)), []
    if name.startswith("xception65"):
        stride = name.split("-")[1]
        model = Segmenter(xception65(int(stride)), FcnHead(2048, classes))
        return model, ["--output-stride", stride]
    import timm

    head = named(conv5=nn.Sequential(*unit(512, 128, 3)), atten=MixedAttention(128, 8, 3),
                 conv6=nn.Sequential(nn.Dropout(0.1), nn.Conv2d(128, classes, 1)))
    backbone = timm.create_model("resnet18", num_classes=0, global_pool="")
    return Segmenter(backbone, head), ["--output-stride", "32"]
