"""The extractors that we ship. Each imports its library only when it has to load."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from .._data.errors import ClspError
from .extractor import Encode, Extractor

# Part of every identity. Raise it when preprocessing changes, so old features are not reused.
_REVISION = 1

PRESETS = {
    "dinov2": "hf:facebook/dinov2-small@98",
    "resnet18": "timm:resnet18.a1_in1k@128",
}


def factories() -> dict[str, Callable[[str], Extractor]]:
    families: dict[str, Callable[[str], Extractor]] = {
        "hf": partial(_network, "hf", _load_hugging_face),
        "timm": partial(_network, "timm", _load_timm),
        "pixels": _pixels,
    }

    def preset(name: str, argument: str) -> Extractor:
        family, _, model = PRESETS[name].partition(":")
        size = _size_only(name, argument)
        return families[family](f"{model.partition('@')[0]}@{size}" if size else model)

    return families | {name: partial(preset, name) for name in PRESETS}


def _split_size(argument: str) -> tuple[str, int | None]:
    match = re.fullmatch(r"(.*)@([1-9]\d{0,3})", argument)
    return (match[1], int(match[2])) if match else (argument, None)


def _size_only(name: str, argument: str) -> int | None:
    rest, size = _split_size(argument)
    if rest:
        raise ClspError(f"The extractor {name} takes only a size, like {name}@64; got {argument}.")
    return size


def _network(family: str, load: Callable[[str, int | None], Encode], argument: str) -> Extractor:
    name, size = _split_size(argument)
    if not name:
        raise ClspError(f"Name a model after '{family}:', like {' or '.join(PRESETS.values())}.")
    identity = f"{family}:{argument} r{_REVISION}"
    if Path(name).is_dir():
        files = sorted(file for file in Path(name).resolve().iterdir() if file.is_file())
        identity += str([(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files])
    return Extractor(identity, partial(load, name, size))


def _pixels(argument: str) -> Extractor:
    side = _size_only("pixels", argument) or 16

    def encode(images: Sequence[Any]) -> Any:
        import numpy as np
        from PIL import Image

        small = [
            Image.fromarray(image).convert("RGB").resize((side, side), Image.Resampling.BILINEAR)
            for image in images
        ]
        # The offset gives a black image a direction.
        return (np.stack([np.asarray(image, np.float32).ravel() for image in small]) + 1) / 256

    return Extractor(f"pixels@{side} r{_REVISION}", lambda: encode)


def _load_timm(name: str, size: int | None) -> Encode:
    import timm

    from .network import Preprocessing, encoder

    model = timm.create_model(name, pretrained=True, num_classes=0)
    if size and model.pretrained_cfg.get("fixed_input_size"):
        model = timm.create_model(name, pretrained=True, num_classes=0, img_size=size)
    config = timm.data.resolve_model_data_config(model)
    crop = config["input_size"][1:]
    resize = [int(side / config["crop_pct"]) for side in crop]
    if config["crop_mode"] != "squash" and crop[0] == crop[1]:
        resize = resize[:1]
    steps = Preprocessing(resize, crop, config["mean"], config["std"], config["interpolation"])
    return encoder(model, steps.at(size))


def _load_hugging_face(name: str, size: int | None) -> Encode:
    import inspect

    import transformers

    from .network import encoder

    if not transformers.is_torch_available():
        raise ClspError(
            f"transformers {transformers.__version__} does not support this torch. Install a "
            "release of the same age, such as 'transformers==4.33.*' for torch 1.13 to 2.1."
        )
    steps = _hugging_face_preprocessing(transformers.AutoImageProcessor.from_pretrained(name))
    model = transformers.AutoModel.from_pretrained(name)
    model = getattr(model, "vision_model", model)
    can_resize = "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
    options = {"interpolate_pos_encoding": True} if size and can_resize else {}

    def forward(batch: Any) -> Any:
        output = model(pixel_values=batch, **options)
        # A pooler with weights of its own is often absent from the checkpoint, and so random.
        if hasattr(getattr(model, "pooler", None), "dense") or "pooler_output" not in output:
            return output.last_hidden_state[:, 0]
        return output.pooler_output

    return encoder(model, steps.at(size), forward)


def _hugging_face_preprocessing(processor: Any) -> Any:
    from .network import Preprocessing

    config = processor.to_dict()
    size = config["size"]
    if side := size.get("shortest_edge"):
        resize, crop = [side], [side, side]
        if config.get("crop_pct"):  # ConvNeXt's processor, which the ResNets use too
            resize = [int(side / config["crop_pct"])] if side < 384 else crop
    else:
        resize = crop = [size["height"], size["width"]]
    if config.get("do_center_crop"):
        crop = [config["crop_size"]["height"], config["crop_size"]["width"]]
    normalized = config.get("do_normalize", True)
    mean, std = (config["image_mean"], config["image_std"]) if normalized else ([0.0], [1.0])
    interpolation = "bilinear" if config.get("resample") == 2 else "bicubic"
    return Preprocessing(resize, crop, mean, std, interpolation)
