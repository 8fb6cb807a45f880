#!/usr/bin/env python3
"""Writes a tiny seeded SAM, and what transformers computes with it, into tests/parity/cases."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from torch.nn.functional import interpolate, pad
from transformers import SamConfig, SamModel

CASES = Path(__file__).parent.parent / "parity/cases"
SIDE, HEIGHT, WIDTH, SEEN_HEIGHT = 40, 37, 53, 28
CLICKS, LABELS, BOX = [[30, 11], [4, 33]], [1, 0], [7, 3, 44, 29]


def tiny_sam():
    """Its windows of 4 do not divide its grid of 10, so they are padded as ViT-B's are."""
    sam = SamModel(
        SamConfig(
            vision_config={
                "hidden_size": 24,
                "output_channels": 32,
                "num_hidden_layers": 2,
                "num_attention_heads": 3,
                "image_size": SIDE,
                "patch_size": 4,
                "window_size": 4,
                "global_attn_indexes": [1],
                "num_pos_feats": 16,
                "mlp_dim": 40,
            },
            prompt_encoder_config={"hidden_size": 32, "image_size": SIDE, "patch_size": 4},
            mask_decoder_config={"hidden_size": 32, "mlp_dim": 20, "iou_head_hidden_dim": 12},
        )
    )
    torch.manual_seed(1)
    for name, tensor in sam.named_parameters():
        is_product = (
            tensor.dim() > 1 and name.endswith("weight") and len(tensor) > 4 or "proj_out.w" in name
        )
        tensor.normal_(
            float("norm" in name and name.endswith("weight")),
            1.4 * tensor[0].numel() ** -0.5 if is_product else 0.3,
        )
        tensor.copy_(tensor.half())
    return sam.eval()


@torch.no_grad()
def main():
    sam = tiny_sam()
    save_file(
        {name: tensor.half() for name, tensor in sam.named_parameters()},
        CASES / "sam-tiny.safetensors",
    )
    sam.double()
    y, x, channel = np.indices((HEIGHT, WIDTH, 3))
    picture = Image.fromarray(
        ((x * x + 7 * y * (channel + 1) + 90 * channel) % 256).astype(np.uint8)
    )
    seen = np.array(picture.resize((SIDE, SEEN_HEIGHT), Image.BILINEAR)) / 255
    seen = torch.tensor((seen - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).permute(2, 0, 1)[
        None
    ]
    embedding = sam.get_image_embeddings(pad(seen, (0, 0, 0, SIDE - SEEN_HEIGHT)))
    scale = torch.tensor([SIDE / WIDTH, SEEN_HEIGHT / HEIGHT], dtype=torch.float64)

    def decode(clicks, box=False, earlier=None):
        prompts = {"input_boxes": (torch.tensor(BOX) * scale.repeat(2))[None, None]} if box else {}
        if clicks:
            prompts |= {
                "input_points": (torch.tensor(CLICKS[:clicks]) * scale)[None, None],
                "input_labels": torch.tensor([[LABELS[:clicks]]]),
            }
        out = sam(
            image_embeddings=embedding,
            input_masks=earlier,
            multimask_output=clicks == 1 and not box,
            **prompts,
        )
        return out.pred_masks[0, :, out.iou_scores.argmax()][None]

    def enlarged(logits):
        square = interpolate(logits, (SIDE, SIDE), mode="bilinear")
        return interpolate(square[..., :SEEN_HEIGHT, :], (HEIGHT, WIDTH), mode="bilinear")

    results = {
        "embedding": embedding.permute(0, 2, 3, 1),
        "click": enlarged(decode(1)),
        "box": enlarged(decode(0, True)),
        "box_and_clicks": enlarged(decode(2, True)),
        "second_click": decode(2, earlier=decode(1)),
    }
    for name, values in results.items():
        print(name, f"deviation {values.std():.2f}, {(values > 0).double().mean():.0%} positive")
    save_file(
        {name: values.float().contiguous() for name, values in results.items()},
        CASES / "sam-tiny-results.safetensors",
    )


if __name__ == "__main__":
    main()
