"""Run a torch network on raw images, with the preprocessing it was trained with."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torchvision.transforms import InterpolationMode
from torchvision.transforms import functional as transforms

from .extractor import Encode
from .pixels import Pixels


@dataclass(frozen=True)
class Preprocessing:
    resize: Sequence[int]
    """[shorter side] or [height, width]."""
    crop: Sequence[int]
    mean: Sequence[float]
    std: Sequence[float]
    interpolation: str = "bicubic"

    def at(self, size: int | None) -> "Preprocessing":
        """The same at another input size, with no margin cropped: small images have none spare."""
        if size is None:
            return self
        return replace(self, resize=[size] * len(self.resize), crop=[size, size])

    def __call__(self, images: Sequence[Pixels], device: str) -> torch.Tensor:
        if len({image.shape for image in images}) > 1:
            return torch.cat([self([image], device) for image in images])
        batch = torch.stack([torch.tensor(image.copy()) for image in images]).to(device)
        batch = batch[:, None] if batch.ndim == 3 else batch.permute(0, 3, 1, 2)
        mode = InterpolationMode(self.interpolation)
        batch = transforms.resize(batch.float(), list(self.resize), mode, antialias=True)
        batch = transforms.center_crop(batch, list(self.crop)).clamp(0, 255) / 255
        return transforms.normalize(batch.expand(-1, 3, -1, -1), list(self.mean), list(self.std))


def encoder(
    model: torch.nn.Module,
    preprocess: Preprocessing,
    forward: Callable[[torch.Tensor], Any] | None = None,
) -> Encode:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model.eval().float().to(device)
    # Or the download's connection would close at exit, logging into the host's output.
    getattr(sys.modules.get("huggingface_hub"), "close_session", lambda: None)()

    def encode(images: Sequence[Pixels]) -> torch.Tensor:
        with torch.no_grad():
            return (forward or model)(preprocess(images, device)).flatten(1)

    return encode
