"""Vision models of the transformers library, BLIP-2 among them."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from ..._data.errors import ClspError, listing
from ..network import Network
from ..preprocessing import CLIP, RAW, Preprocessing
from .checkpoints import read_weights


def load(source: str | Path, file: Path | None, size: int | None) -> Network:
    config = _config(source)
    if isinstance(source, Path) and not any(source.glob("*processor_config.json")):
        raise ClspError(
            f"{source} has no preprocessor_config.json. Save the model's image processor there "
            "too, with its save_pretrained."
        )
    processor = transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    whole, missing = _model(transformers.MODEL_MAPPING[type(config)], config, source, file)
    model = getattr(whole, "vision_model", whole)
    # A pooler with weights of its own is often absent from the checkpoint, and so random.
    skip_pooler = hasattr(getattr(model, "pooler", None), "dense")
    tower = "" if model is whole else "vision_model."
    unused = ("pooler.dense.", "mask_token")
    needed = [key for key in missing if key.startswith(tower) and not any(u in key for u in unused)]
    _require_all(needed, file or source, config.model_type)
    options = _resizing(model, size)

    def forward(batch: torch.Tensor) -> torch.Tensor:
        output = model(pixel_values=batch, **options)
        if skip_pooler or "pooler_output" not in output:
            return output.last_hidden_state[:, 0]
        return output.pooler_output

    return Network(model, _preprocessing(processor).at(size), forward)


def load_blip2(source: str | Path, file: Path | None, size: int | None) -> Network:
    """The Q-Former's first query, before the projection. No output of the class holds it."""
    if not hasattr(transformers, "Blip2VisionModelWithProjection"):
        raise ClspError("blip2 needs a newer transformers: pip install 'transformers>=4.45'")
    config = _config(source)
    if config.model_type != "blip-2":
        raise ClspError(f"{source} holds a {config.model_type} model, not BLIP-2. Use hf:{source}.")
    model, missing = _model(transformers.Blip2VisionModelWithProjection, config, source, file)
    needed = [key for key in missing if not key.startswith("vision_projection.")]
    _require_all(needed, file or source, "BLIP-2")
    options = _resizing(model.vision_model, size)

    def forward(batch: torch.Tensor) -> torch.Tensor:
        patches = model.vision_model(pixel_values=batch, **options).last_hidden_state
        queries = model.query_tokens.expand(len(batch), -1, -1)
        # The Q-Former is meant to run in float32, and is a small part of the work.
        with torch.autocast(batch.device.type, enabled=False):
            output = model.qformer(query_embeds=queries, encoder_hidden_states=patches.float())
        return output.last_hidden_state[:, 0]

    sides = [size or config.vision_config.image_size] * 2
    return Network(model, Preprocessing(sides, sides, *CLIP), forward)


def _config(source: str | Path) -> Any:
    if not transformers.is_torch_available():
        raise ClspError(
            f"transformers {transformers.__version__} does not support this torch. Install a "
            "release of the same age, such as 'transformers==4.33.*' for torch 1.13 to 2.1."
        )
    return transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)


def _model(kind: Any, config: Any, source: str | Path, file: Path | None) -> tuple[Any, list[str]]:
    """The model, and the weights of it that the checkpoint did not fill."""
    given = {"state_dict": read_weights(file)} if file else {}
    try:
        with _quiet():
            model, report = kind.from_pretrained(
                None if file else str(source),
                config=config,
                output_loading_info=True,
                ignore_mismatched_sizes=True,
                **given,
            )
    except Exception:
        # transformers words a damaged or unsafe file in many ways. Let ours name it.
        if isinstance(source, Path) and not file:
            for saved in [*source.glob("model*.safetensors"), *source.glob("pytorch_model*.bin")]:
                read_weights(saved)
        raise
    misshapen = [key if isinstance(key, str) else key[0] for key in report["mismatched_keys"]]
    return model, sorted([*report["missing_keys"], *misshapen])


@contextmanager
def _quiet() -> Iterator[None]:
    """Drop the warnings about heads that we do not use: we judge the missing weights ourselves."""
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)


def _require_all(missing: list[str], source: str | Path, wanted: str) -> None:
    if missing:
        raise ClspError(
            f"{source} does not fit the {wanted} model of its config.json (missing or of another "
            f"shape: {listing(missing, 3)}). Use the weights that were saved with it."
        )


def _resizing(model: Any, size: int | None) -> dict[str, bool]:
    can_resize = "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
    return {"interpolate_pos_encoding": True} if size and can_resize else {}


def _preprocessing(processor: Any) -> Preprocessing:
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
    mean, std = (config["image_mean"], config["image_std"]) if normalized else RAW
    interpolation = "bilinear" if config.get("resample") == 2 else "bicubic"
    return Preprocessing(resize, crop, mean, std, interpolation)
