"""Run a torch network on raw images, with the preprocessing it was trained with."""

import copy
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from .._data.errors import say
from .batches import BATCH
from .pixels import Pixels
from .preprocessing import Preprocessing

# A GPU's batch holds about as many pixels as 256 images of 224 x 224.
_GPU_PIXELS = 256 * 224 * 224
_GPU_BATCHES = range(BATCH, 1025, BATCH)
# A GPU idles between calls, so a call queues several batches.
_QUEUED = 4


class Network:
    """An `Encode` on torch's current GPU in half precision, or else on the CPU."""

    def __init__(
        self,
        model: torch.nn.Module,
        preprocess: Preprocessing,
        forward: Callable[[torch.Tensor], Any] | None = None,
    ) -> None:
        self.half = gpu = torch.cuda.is_available()
        self.device = torch.device(f"cuda:{torch.cuda.current_device()}" if gpu else "cpu")
        self.preprocess = preprocess
        self.side = max(preprocess.resize)
        fitting = [size for size in _GPU_BATCHES if size * self.side**2 <= _GPU_PIXELS]
        self.batch = max(fitting, default=BATCH) if gpu else BATCH
        self.images_per_call = self.batch * (_QUEUED if gpu else 1)
        self._forward = forward or model
        model.eval().float().to(self.device)
        # Or the download's connection would close at exit, logging into the host's output.
        getattr(sys.modules.get("huggingface_hub"), "close_session", lambda: None)()

    def __call__(self, images: Sequence[Pixels]) -> torch.Tensor:
        # A lone image gains nothing from half precision, and the cache's probe is one: its
        # features must be the same on every device.
        if self.half and len(images) > 1:
            features = self._run(images, half=True)
            if np.isfinite(features.numpy()).all():
                return features
            say("half precision overflows with this extractor; continuing in float32")
            self.half = False
        return self._run(images, half=False)

    def for_files(self) -> "Network":
        """The same model for photos, whose size would otherwise hold up a CPU."""
        network = copy.copy(self)
        network.preprocess = replace(self.preprocess, in_bytes=True)
        return network

    def forward(self, inputs: torch.Tensor, half: bool) -> torch.Tensor:
        """The model alone. Its weights stay in float32, so falling back loses nothing."""
        # Entered either way, to override an autocast of the script that we run in.
        precision = {"dtype": torch.float16} if half else {}
        with torch.no_grad(), torch.autocast(self.device.type, enabled=half, **precision):  # type: ignore[arg-type]
            # A copy, since a class token is a view that would keep all the tokens alive.
            return self._forward(inputs).flatten(1).to(torch.float32, copy=True)

    def _run(self, images: Sequence[Pixels], half: bool) -> torch.Tensor:
        order = sorted(range(len(images)), key=lambda i: images[i].shape)
        by_shape = [images[i] for i in order]
        parts = [
            self.forward(inputs, half)
            for start in range(0, len(order), self.batch)
            for inputs in self.preprocess(by_shape[start : start + self.batch], self.device)
        ]
        return torch.from_numpy(torch.cat(parts).cpu().numpy()[np.argsort(order)])
