"""ALBEF's image encoder: a plain ViT, of which the paper takes the class token."""

from math import isqrt
from pathlib import Path

import torch
from timm.layers import resample_abs_pos_embed
from timm.models.vision_transformer import VisionTransformer

from ..._core.errors import ClspError, say
from ..network import Network
from ..preprocessing import CLIP, Preprocessing
from .checkpoints import count_blocks, load_strictly, read_weights, under, wrong_layout

URL = "https://storage.googleapis.com/sfr-pcl-data-research/ALBEF/ALBEF.pth"

_PATCH = 16
_HEAD_WIDTH = 64


def load(file: Path | None, size: int | None) -> Network:
    file, side = file or _download(), size or 224
    whole = read_weights(file)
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


def _download() -> Path:
    file = Path(torch.hub.get_dir()) / "checkpoints" / "ALBEF.pth"
    if not file.exists():
        say(f"downloading {URL} to {file}")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(URL, str(file))
        except OSError as error:
            raise ClspError(
                f"Cannot download {URL} ({error}). Fetch it another way and give albef:FILE."
            ) from error
    return file
