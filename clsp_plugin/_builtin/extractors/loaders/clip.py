"""The image embeddings of open_clip's models."""

from pathlib import Path
from typing import Any

from ...._util.errors import ClspError, import_extra, suggest
from ..network import Network
from ..preprocessing import Preprocessing
from .checkpoints import hub_revision, read_weights, wrong_layout


def load(name: str, tag: str | None, size: int | None) -> Network:
    """An architecture and the tag of its weights, or a name that stands for both."""
    if tag is None:
        return _from_hub(_network(name, size), name, name.removeprefix("hf-hub:"))
    open_clip = _library(name)
    if not (weights := open_clip.get_pretrained_cfg(name, tag)):
        known = suggest(tag, open_clip.list_pretrained_tags_by_model(name))
        raise ClspError(f"open_clip has no weights called {tag!r} for {name}. {known}")
    # Left alone, open_clip only warns when the weights need the other activation.
    quick_gelu = weights.get("quick_gelu", False)
    network = _network(name, size, pretrained=tag, force_quick_gelu=quick_gelu)
    return _from_hub(network, f"{name}/{tag}", weights.get("hf_hub"))


def _from_hub(network: Network, checkpoint: str, repo: str | None) -> Network:
    network.checkpoint, network.revision = checkpoint, hub_revision(repo)
    return network


def load_file(name: str, file: Path, size: int | None) -> Network:
    _library(name)
    weights = read_weights(file)
    try:
        return _network(name, size, pretrained=str(file))
    except (RuntimeError, AssertionError) as error:
        if isinstance(error, RuntimeError) and "state_dict" not in str(error):
            raise
        raise wrong_layout(file, weights, f"open_clip's {name}", "keys or shapes differ") from error


def load_folder(folder: Path, size: int | None) -> Network:
    if not any(file.suffix in (".safetensors", ".bin", ".pth") for file in folder.iterdir()):
        raise ClspError(f"{folder} has no weights. Put its open_clip_model.safetensors there.")
    return _network(f"local-dir:{folder}", size)


def _library(architecture: str) -> Any:
    open_clip = import_extra("open_clip", "clip")
    if architecture not in (known := open_clip.list_models()):
        raise ClspError(
            f"open_clip has no architecture called {architecture!r}. {suggest(architecture, known)}"
        )
    return open_clip


def _network(name: str, size: int | None, **options: Any) -> Network:
    model = import_extra("open_clip", "clip").create_model(
        name, force_image_size=size, require_pretrained=True, **options
    )
    config = model.visual.preprocess_cfg
    crop = [config["size"]] * 2 if isinstance(config["size"], int) else list(config["size"])
    mode = config["resize_mode"]
    steps = Preprocessing(
        resize=crop[:1] if mode == "shortest" and crop[0] == crop[1] else crop,
        crop=crop,
        mean=config["mean"],
        std=config["std"],
        interpolation="bilinear" if config["interpolation"] == "bilinear" else "bicubic",
        pad=mode == "longest",
    )
    return Network(model, steps, model.encode_image)
