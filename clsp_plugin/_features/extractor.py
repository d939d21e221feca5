"""What a feature extractor is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

Encode = Callable[[Sequence[Any]], Any]


@dataclass(frozen=True)
class Extractor:
    """Turns images into feature vectors."""

    identity: str
    """The feature cache's key: it must change whenever the features would."""
    load: Callable[[], Encode]
    """Called only if an image is not cached. Returns a function from a batch of uint8 arrays,
    each (H, W) or (H, W, 3), to a (batch, d) array or tensor."""
