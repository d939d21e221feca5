from collections.abc import Callable, Sequence
from typing import Any

from clsp_plugin import Extractor, hookimpl


def encode(images: Sequence[Any]) -> Any:
    import numpy as np

    return np.array([np.bincount(image.ravel() // 16, minlength=16) for image in images])


@hookimpl
def register_extractors() -> dict[str, Callable[[str], Extractor]]:
    return {"histogram": lambda argument: Extractor("histogram 1", load=lambda: encode)}
