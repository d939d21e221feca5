"""The options of feature extraction. Without numpy."""

from pathlib import Path

from ..._core.options import ALL_BUT_PRUNE, Door, Option
from ..._util import checks

EXTRACTORS = (
    *("dinov2", "resnet18", "pixels", "hf", "timm", "open_clip"),
    *("resnet-i", "resnet-s", "simclr", "clip", "albef", "blip2"),  # the paper's
)
DEFAULT_EXTRACTOR = "dinov2"
DEFAULT_PROMPT = "this is a photo of a {}"

OPTIONS = [
    Option(
        "extractor",
        DEFAULT_EXTRACTOR,
        "the feature model (default dinov2); see `clsp plugins`",
        metavar="NAME",
        check=checks.as_name,
        doors=ALL_BUT_PRUNE,
        affects_result=False,
    ),
    Option(
        "features",
        None,
        "ready features (.npy or .npz), one row per training example",
        type=Path,
        metavar="FILE",
        check=checks.as_path_or_data,
        doors=(Door.PRUNE_DATASET, Door.FLAG),  # the command reads them with its input
        affects_result=False,
    ),
    Option(
        "zero_shot",
        None,
        "score the class names with siglip, clip, hf:REPO or open_clip:ARCH/TAG",
        metavar="MODEL",
        check=checks.as_name,
        doors=ALL_BUT_PRUNE,
        affects_result=False,
        methods=["auto"],
    ),
    Option(
        "prompt",
        DEFAULT_PROMPT,
        f'for that model, with {{}} for the name (default "{DEFAULT_PROMPT}")',
        metavar="TEXT",
        check=checks.as_template,
        doors=ALL_BUT_PRUNE,
        affects_result=False,
        methods=["auto"],
        needs="zero_shot",
    ),
]
