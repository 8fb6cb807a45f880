"""Times the benchmark's network in PyTorch, ONNX Runtime or OpenVINO, and prints each step's seconds as JSON."""

import argparse
import json
import time
from collections.abc import Callable

CLASSES = 21
TIMM_NAMES = {"resnest50": "resnest50d", "resnet50": "resnet50"}
SMP_NAMES = {
    "resnet18": "resnet18",
    "efficientnet_b0": "tu-efficientnet_b0",
    "convnext_tiny": "tu-convnext_tiny",
}


def make_network(backbone: str):
    """DeepLabV3 at output stride 8, with the auxiliary head."""
    import timm
    import torch
    from torch import nn
    from torch.nn import functional

    def unit(inputs: int, outputs: int, kernel: int = 1, rate: int = 1) -> nn.Module:
        padding = rate * (kernel // 2)
        conv = nn.Conv2d(inputs, outputs, kernel, padding=padding, dilation=rate, bias=False)
        return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(True))

    def classifier(inputs: int) -> nn.Module:
        return nn.Sequential(unit(inputs, 256, 3), nn.Dropout(0.1), nn.Conv2d(256, CLASSES, 1))

    class DeepLab(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.body = timm.create_model(
                TIMM_NAMES[backbone], features_only=True, output_stride=8, out_indices=(3, 4)
            )
            self.rates = nn.ModuleList(
                [unit(2048, 256)] + [unit(2048, 256, 3, rate) for rate in (12, 24, 36)]
            )
            self.pooled = unit(2048, 256)
            self.head = nn.Sequential(unit(1280, 256), nn.Dropout2d(0.5), classifier(256))
            self.aux = classifier(1024)

        def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
            c3, c4 = self.body(images)
            whole = self.pooled(c4.mean((2, 3), keepdim=True)).expand(-1, -1, *c4.shape[2:])
            outputs = [self.head(torch.cat([branch(c4) for branch in self.rates] + [whole], 1))]
            if self.training:
                outputs.append(self.aux(c3))
            size = images.shape[2:]
            return [
                functional.interpolate(output, size, mode="bilinear", align_corners=True)
                for output in outputs
            ]

    return DeepLab()


def make_unet(backbone: str):
    """segmentation_models.pytorch's U-Net. Like DeepLab here, it gives a list of outputs."""
    import segmentation_models_pytorch as smp
    from torch import Tensor

    class Unet(smp.Unet):
        def forward(self, x: Tensor) -> list[Tensor]:
            return [super().forward(x)]

    return Unet(SMP_NAMES[backbone], encoder_weights=None, classes=CLASSES)


def make_light(_backbone: str):
    """transformers' DINOv2-S under the head `light`."""
    import torch
    from torch import nn
    from transformers import Dinov2Backbone, Dinov2Config

    class Light(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            config = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518, out_indices=[6, 9, 12])
            self.body = Dinov2Backbone(config)
            self.head = nn.Sequential(
                nn.Dropout2d(0.2),
                nn.Conv2d(3 * 384, 128, 1),
                nn.GELU(),
                nn.Conv2d(128, 4 * CLASSES, 3, padding=1),
                nn.PixelShuffle(2),
            )

        def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
            logits = self.head(torch.cat(self.body(images).feature_maps, 1))
            return [nn.functional.interpolate(logits, images.shape[2:], mode="bilinear")]

    return Light()


SEGMENTERS = {"deeplab": make_network, "unet": make_unet, "light": make_light}


def make_classifier(backbone: str):
    import timm

    return timm.create_model(TIMM_NAMES[backbone])


def torch_step(options: argparse.Namespace) -> Callable[[], object]:
    import torch
    from torch.nn import functional

    torch.set_num_threads(options.threads)
    torch.manual_seed(1)
    classifies = options.task == "classify"
    net = (make_classifier if classifies else SEGMENTERS[options.model])(options.backbone)
    net.train(options.job == "train")
    images = torch.randn(options.batch, 3, options.crop, options.crop)
    labels = torch.randint(CLASSES, (options.batch, options.crop, options.crop))
    targets = torch.randn(options.batch, 1000).softmax(1)
    if options.job == "export":
        return lambda: torch.onnx.export(net, (images,), options.onnx, dynamo=False)
    if options.mode != "eager":
        net = net.to(memory_format=torch.channels_last)
        images = images.contiguous(memory_format=torch.channels_last)

    def forward() -> torch.Tensor:
        with torch.autocast("cpu", enabled=options.precision == "bf16"):
            outputs = net(images)
            if classifies:
                return functional.cross_entropy(outputs, targets)
            if options.job == "infer":
                return outputs[0].argmax(1)
            main, *aux = (functional.cross_entropy(output, labels) for output in outputs)
            return main + 0.2 * aux[0] if aux else main

    run = torch.compile(forward) if options.mode == "compile" else forward
    if options.job == "infer":
        return torch.no_grad()(run)
    sgd = torch.optim.SGD(net.parameters(), lr=1e-3, momentum=0.9, weight_decay=1e-4)

    def train() -> None:
        sgd.zero_grad()
        run().backward()
        sgd.step()

    return train


def onnxruntime_step(options: argparse.Namespace) -> Callable[[], object]:
    import numpy
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = options.threads
    runtime = onnxruntime.InferenceSession(options.onnx, settings, ["CPUExecutionProvider"])
    shape = (options.batch, 3, options.crop, options.crop)
    images = numpy.random.default_rng(1).standard_normal(shape, numpy.float32)
    # It stops at the logits: its slow ArgMax would flatter us.
    return lambda: runtime.run(None, {runtime.get_inputs()[0].name: images})


def openvino_step(options: argparse.Namespace) -> Callable[[], object]:
    import numpy
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": options.threads}
    compiled = openvino.Core().compile_model(options.onnx, "CPU", settings)
    shape = (options.batch, 3, options.crop, options.crop)
    images = numpy.random.default_rng(1).standard_normal(shape, numpy.float32)
    # It stops at the logits too, and leaves them in its own buffer.
    return lambda: compiled(images, share_inputs=True, share_outputs=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["train", "infer", "export"])
    parser.add_argument("mode", choices=["eager", "channels-last", "compile", "onnxruntime", "openvino"])
    parser.add_argument("--task", choices=["segment", "classify"], default="segment")
    parser.add_argument("--model", choices=[*SEGMENTERS], default="deeplab")
    parser.add_argument("--backbone", choices=[*TIMM_NAMES, *SMP_NAMES, "dinov2_small"], default="resnest50")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--onnx", help="the file that export writes and the runtimes read")
    for name, default in (("batch", 2), ("crop", 480), ("steps", 4), ("threads", 2)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()

    runtimes = {"onnxruntime": onnxruntime_step, "openvino": openvino_step}
    step = runtimes.get(options.mode, torch_step)(options)
    seconds = []
    for _ in range(options.steps):
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main()
