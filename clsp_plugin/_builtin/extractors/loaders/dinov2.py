"""The default extractor. It loads through timm, which runs on older torch than transformers."""

from math import isqrt
from pathlib import Path

import timm
from huggingface_hub import hf_hub_download
from timm.layers import resample_abs_pos_embed

from ..network import Network
from ..preprocessing import IMAGENET, Preprocessing
from .checkpoints import hub_revision, load_strictly, read_weights

_ARCHITECTURE = "vit_small_patch14_dinov2"
_REPO = f"timm/{_ARCHITECTURE}.lvd142m"
_PATCH = 14


def load(size: int) -> Network:
    file = Path(hf_hub_download(_REPO, "model.safetensors"))
    weights = read_weights(file)
    model = timm.create_model(_ARCHITECTURE, img_size=size, num_classes=0)
    # timm would antialias, which gives other features than the model's own code (cosine 0.95).
    grid = isqrt(weights["pos_embed"].shape[1] - 1)
    weights["pos_embed"] = resample_abs_pos_embed(
        weights["pos_embed"], [size // _PATCH] * 2, [grid] * 2, antialias=False
    )
    load_strictly(model, weights, file, "DINOv2-small")
    steps = Preprocessing([size], [size, size], *IMAGENET)
    return Network(model, steps, checkpoint=_REPO, revision=hub_revision(_REPO))
