"""A vision-language model's scores for the class names."""

import re
from collections.abc import Sequence

from sklearn.preprocessing import normalize

from ..._core.dataset import PartialLabelDataset
from ..._data.inputs import Floats
from ..._data.texts import Texts
from ..._util.errors import ClspError, listing
from .extract import extract
from .features import extract_named
from .text_models import ZERO_SHOT, zero_shot_towers

# Turns cosines into logits of about the usual size.
_SCALE = 100


def class_scores(dataset: PartialLabelDataset) -> Floats:
    model = dataset.settings.zero_shot
    if dataset.images is None:
        raise ClspError("zero_shot compares images with the class names, and there are no images.")
    names = readable(dataset.class_names or [str(label) for label in range(dataset.sets.shape[1])])
    prompts = Texts(dataset.settings.prompt.replace("{}", name) for name in names)
    for_prompts = zero_shot_towers(model)[1]
    # The prompts first: they are quick, and show a model that cannot do this.
    classes = extract(prompts, for_prompts, f"{model} (class names)", dataset.device).features
    images = extract_named(dataset.images, ZERO_SHOT + model, dataset.device).features
    return _SCALE * normalize(images) @ normalize(classes).T


def readable(names: Sequence[str]) -> list[str]:
    """From maple_tree, MapleTree or 017.Maple-tree."""
    words = [re.sub(r"^\d+[._-]\s*(?=\D)", "", name) for name in names]
    words = [re.sub(r"[_-]+|(?<=[a-z])(?=[A-Z][a-z])", " ", name).strip() for name in words]
    codes = [n for n in words if re.fullmatch(r"(?i)([a-z]|class|label)?[\s\d.+]*\d", n) or not n]
    if 2 * len(codes) > len(words):
        raise ClspError(
            f"zero_shot needs the classes' names, and these are only numbers: {listing(codes, 3)}. "
            "Name them with --classes or class_names, or in the adapter's TrainingSet."
        )
    return words
