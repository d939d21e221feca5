"""ALBEF's image encoder: a plain ViT, of which the paper takes the class token."""

import sys
from contextlib import redirect_stdout
from math import isqrt
from pathlib import Path

import torch
from timm.layers import resample_abs_pos_embed
from timm.models.vision_transformer import VisionTransformer

from ...._util.errors import ClspError
from ..network import Network
from ..preprocessing import CLIP, Preprocessing
from .checkpoints import (
    Weights,
    count_blocks,
    load_strictly,
    read_weights,
    under,
    weights_in,
    wrong_layout,
)

URL = "https://storage.googleapis.com/sfr-pcl-data-research/ALBEF/ALBEF.pth"

_PATCH = 16
_HEAD_WIDTH = 64


def load(file: Path | None, size: int | None) -> Network:
    file, whole = (file, read_weights(file)) if file else _published()
    side = size or 224
    # With the dot, which leaves out the momentum copy visual_encoder_m.
    weights = under("visual_encoder.", whole)
    if "pos_embed" not in weights:
        raise wrong_layout(file, whole, "albef", "it has no visual_encoder.pos_embed")
    _, tokens, width = weights["pos_embed"].shape
    model = VisionTransformer(
        img_size=side,
        patch_size=_PATCH,
        num_classes=0,
        embed_dim=width,
        depth=count_blocks("blocks.", weights),
        num_heads=max(1, width // _HEAD_WIDTH),
    )
    # It was trained at 256 pixels, and the paper's features resize this without antialiasing.
    weights["pos_embed"] = resample_abs_pos_embed(
        weights["pos_embed"].float(), [side // _PATCH] * 2, [isqrt(tokens - 1)] * 2, antialias=False
    )
    load_strictly(model, weights, file, "ALBEF's ViT")
    steps = Preprocessing([side, side], [side, side], *CLIP)
    return Network(model, steps, checkpoint=URL)


def _published() -> tuple[Path, Weights]:
    file = Path(torch.hub.get_dir(), "checkpoints", "ALBEF.pth")
    try:
        # Old torch has no weights_only here, so safe_unpickling is what keeps code from running.
        with redirect_stdout(sys.stderr):  # new torch announces the download on stdout
            saved = torch.hub.load_state_dict_from_url(URL, map_location="cpu", file_name=file.name)
    except Exception as error:  # a damaged pickle can raise anything
        if not file.exists():
            raise ClspError(
                f"Cannot download {URL} ({error}). Fetch it another way and give albef:FILE."
            ) from error
        raise ClspError(
            f"{file} is unreadable or damaged, or holds more than tensors; pickled objects are "
            "never loaded. Delete it to download it again, or give albef:FILE."
        ) from error
    return file, weights_in(saved, file)
