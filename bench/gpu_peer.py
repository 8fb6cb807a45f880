"""Times in PyTorch the step that gpu_step.cu times, with its uploads."""

import argparse
import time

import torch
from peer import CLASSES, make_light, make_network, make_unet
from torch._inductor import config as inductor
from torch.nn import functional

NETWORKS = {
    "headline": (make_network, "resnest50"),
    "efficientnet": (make_unet, "efficientnet_b0"),
    "convnext": (make_unet, "convnext_tiny"),
    "dinov2": (make_light, "dinov2_small"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("precision", choices=["fp32", "tf32", "bf16"])
    parser.add_argument("batch", type=int)
    parser.add_argument("mode", choices=["channels-last", "compile", "compile-graphs"])
    parser.add_argument("--network", choices=[*NETWORKS], default="headline")
    parser.add_argument("--device", default="cuda", help="cpu only tries out this script")
    for name, default in (("crop", 480), ("warm-up", 10), ("steps", 30)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    device, crop, on_gpu = options.device, options.crop, options.device == "cuda"

    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("highest" if options.precision == "fp32" else "high")
    torch.backends.cudnn.allow_tf32 = options.precision != "fp32"
    # Compiled code may come from the cache, but not launch settings that were timed on a busy GPU.
    inductor.autotune_local_cache = False
    make, backbone = NETWORKS[options.network]
    net = make(backbone).to(device, memory_format=torch.channels_last)
    sgd = torch.optim.SGD(net.parameters(), lr=1e-3, momentum=0.9, weight_decay=1e-4, fused=True)
    pixels = torch.randn(options.batch, crop, crop, 3, pin_memory=on_gpu).permute(0, 3, 1, 2)
    truth = torch.randint(CLASSES, (options.batch, crop, crop), pin_memory=on_gpu)

    def objective(images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        with torch.autocast(device, torch.bfloat16, enabled=options.precision == "bf16"):
            first, *aux = (functional.cross_entropy(output, labels) for output in net(images))
            return first + 0.2 * aux[0] if aux else first

    graphs = options.mode == "compile-graphs"
    loss_of = objective
    if options.mode != "channels-last":
        loss_of = torch.compile(objective, mode="reduce-overhead" if graphs else None)

    def run(steps: int) -> None:
        for _ in range(steps):
            sgd.zero_grad()
            loss = loss_of(*(host.to(device, non_blocking=True) for host in (pixels, truth)))
            loss.backward()
            sgd.step()
        if not loss.isfinite():  # This waits for the GPU.
            raise SystemExit("the loss is not finite")

    run(options.warm_up)
    if on_gpu:
        torch.cuda.empty_cache()  # cuDNN's search for algorithms is not charged.
        run(2)
        torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    run(options.steps)
    milliseconds = (time.perf_counter() - start) * 1000 / options.steps
    # The peak of tensors leaves out graphs' pools.
    measure = torch.cuda.max_memory_reserved if graphs else torch.cuda.max_memory_allocated
    memory = f"{measure() >> 20 if on_gpu else 0} MiB {'reserved' if graphs else 'of tensors'}"
    print(f"{milliseconds:.4g} ms a step, {memory} (PyTorch {torch.__version__})")


if __name__ == "__main__":
    main()
