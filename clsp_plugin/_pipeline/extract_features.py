"""Features without pruning."""

from typing import Any

from .._core.device import Device
from .._core.errors import ClspError
from .._core.inputs import Floats
from .._core.isolation import undisturbed
from .._core.options import DEFAULT_EXTRACTOR, Settings
from .._features.images import Images
from .._features.texts import Texts
from .._plugins.features import FeatureSource
from .examples import RawExamples, examples_in


def extract_features(
    examples: Any, *, extractor: str = DEFAULT_EXTRACTOR, device: Any = None
) -> Floats:
    """The (n, d) features that pruning would use, through the same cache.

    Args:
        examples: images or texts, in any form that `prune_dataset` takes.
        extractor: by default DINOv2 for images, and MiniLM for texts.
        device: "cpu", "cuda:N" or "mps". By default a GPU, if there is one.
    """
    settings = Settings(extractor=extractor, device=device)
    with undisturbed():
        if (found := examples_in(examples)).features is not None:
            raise ClspError("These are vectors already. Pass images or texts.")
        return features_of(found, settings)


def features_of(examples: RawExamples, settings: Settings) -> Floats:
    images = None if examples.images is None else Images(examples.images)
    texts = None if examples.texts is None else Texts(examples.texts)
    if not (rows := len(images or texts or ())):
        raise ClspError("There are no examples to extract features from.")
    return FeatureSource(rows, images, texts, None, settings, Device(settings.device)).features
