"""One vector per image from a transformers model, chosen by what its output turns out to be."""

from collections.abc import Callable
from math import isqrt
from typing import Any, NamedTuple

import torch

# What the models that have a class token call it.
_CLASS_TOKENS = ("cls_token", "class_embedding", "class_token")


class Pooling(NamedTuple):
    name: str
    apply: Callable[[Any], torch.Tensor]


def choose_pooling(model: torch.nn.Module, output: Any) -> Pooling | None:
    """`output` is the model's for one square image. None if we cannot tell what it is."""
    if isinstance(output, torch.Tensor):
        return Pooling("image embedding", lambda same: same) if output.ndim == 2 else None
    if _is_vector(getattr(output, "image_embeds", None)):
        return Pooling("image embedding", lambda out: out.image_embeds)
    has_class_token = any(
        token in name for name, _ in model.named_parameters() for token in _CLASS_TOKENS
    )
    # A pooler with a layer of its own was rarely trained, even where the checkpoint has it.
    has_own_layer = hasattr(getattr(model, "pooler", None), "dense")
    if _is_vector(getattr(output, "pooler_output", None)) and not has_own_layer:
        return Pooling("pooled output", lambda out: out.pooler_output)

    hidden = getattr(output, "last_hidden_state", None)
    if not isinstance(hidden, torch.Tensor):
        return None
    if hidden.ndim == 3 and has_class_token:
        return Pooling("class token", lambda out: out.last_hidden_state[:, 0])
    if hidden.ndim == 3 and isqrt(hidden.shape[1]) ** 2 == hidden.shape[1]:
        return Pooling("mean of the patches", lambda out: out.last_hidden_state.mean(dim=1))
    if hidden.ndim == 4 and (grid := _grid_axes(hidden.shape)):
        return Pooling("mean of the feature map", lambda out: out.last_hidden_state.mean(dim=grid))
    return None


def _is_vector(value: Any) -> bool:
    """(batch, d), or (batch, d, 1, 1) as a convolutional network pools it."""
    return isinstance(value, torch.Tensor) and value.ndim > 1 and value.shape[2:].numel() == 1


def _grid_axes(shape: torch.Size) -> tuple[int, int] | None:
    """The two equal sides of a square image's map. Channels come first unless they cannot."""
    if shape[2] == shape[3]:
        return 2, 3
    return (1, 2) if shape[1] == shape[2] else None
