"""Everything that a user can choose about a run, declared once.

The flags, the keyword arguments, their checks, the warnings about options without effect, the
record's settings and the result cache's key all follow from this table.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from . import declaration as checks
from .declaration import Door, flag_of, option, options_of
from .errors import ClspError, suggest
from .sets_spec import as_sets_spec

METHODS = ("auto", "vote", "none", "truth")
SEARCHES = ("auto", "exact", "approximate", "faiss", "faiss-gpu")
DEFAULT_MAX_ERROR = 0.005
DEFAULT_CONFIDENCE = 0.95
# The share of true labels lost from which a run warns, unless the user accepts more.
WORRYING_LOSS = 0.02
# The same for one class.
WORRYING_CLASS_LOSS = 0.25
DEFAULT_EXTRACTOR = "dinov2"
DEFAULT_PROMPT = "this is a photo of a {}"
BUILT_IN_STEP = "clsp"

_PRUNING = ("auto", "vote")
# prune() takes arrays, runs the built-in step and writes nothing.
_WITH_FILES = (Door.PRUNE_DATASET, Door.COMMAND, Door.FLAG)
_ONLY_THE_FLAG = (Door.FLAG,)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A value for every option."""

    method: str = option(
        None,
        str,
        "|".join(METHODS),
        "how to prune (default auto); none is the baseline arm, and truth its ceiling",
        check=checks.one_of(*METHODS),
    )
    max_error: float = option(
        None,
        checks.share_or_percent,
        "SHARE",
        "true labels that auto may lose (default 0.005); vote only warns beyond it (default 0.02)",
        check=checks.as_budget,
        methods=_PRUNING,
    )
    k: int | None = option(
        None,
        int,
        "K",
        "neighbors that vote; implies vote",
        check=checks.whole_number(1),
        methods=["vote"],
    )
    tau: float | None = option(
        None,
        float,
        "TAU",
        "share of each set that vote may remove; implies vote",
        check=checks.as_share,
        methods=["vote"],
    )
    verified: Any = option(
        None,
        Path,
        "FILE",
        "the true labels of a random sample (see `clsp sample`), for a guarantee",
        check=checks.as_path_or_data,
        methods=["auto"],
    )
    confidence: float = option(
        DEFAULT_CONFIDENCE,
        checks.share_or_percent,
        "LEVEL",
        f"of that guarantee (default {DEFAULT_CONFIDENCE})",
        check=checks.as_confidence,
        methods=["auto"],
        needs="verified",
    )
    corrections: Any = option(
        None,
        Path,
        "FILE",
        "labels fixed by hand, as the page of `clsp review` saves them; may be repeated",
        check=checks.as_paths_or_data,
        affects_result=False,
        methods=_PRUNING,
        repeats=True,
    )
    restore: bool = option(
        False,
        bool,
        "",
        "also add a likely true label that a set lacks",
        check=checks.as_switch,
        methods=_PRUNING,
    )
    annotations: Any = option(
        None,
        Path,
        "FILE",
        "(n, voters) class numbers, with -1 or NaN for no vote",
        check=checks.as_path_or_data,
        affects_result=False,
        methods=["auto"],
    )
    counts: Any = option(
        None,
        Path,
        "FILE",
        "(n, C) counts or shares of votes",
        check=checks.as_path_or_data,
        affects_result=False,
        methods=["auto"],
        replaced_by="annotations",
    )
    scores: Any = option(
        None,
        Path,
        "FILE",
        "(n, C) logits or probabilities of a model that was not trained on these sets",
        check=checks.as_path_or_data,
        affects_result=False,
        methods=["auto"],
    )
    zero_shot: str | None = option(
        None,
        str,
        "MODEL",
        "score the class names with siglip, clip, hf:REPO or open_clip:ARCH/TAG",
        check=checks.as_name,
        doors=_WITH_FILES,
        affects_result=False,
        methods=["auto"],
    )
    prompt: str = option(
        DEFAULT_PROMPT,
        str,
        "TEXT",
        f'for that model, with {{}} for the name (default "{DEFAULT_PROMPT}")',
        check=checks.as_template,
        doors=_WITH_FILES,
        affects_result=False,
        methods=["auto"],
        needs="zero_shot",
    )
    extractor: str = option(
        None,
        str,
        "NAME",
        "the feature model (default dinov2); see `clsp plugins`",
        check=checks.as_name,
        doors=_WITH_FILES,
        affects_result=False,
        methods=_PRUNING,
    )
    features: Any = option(
        None,
        Path,
        "FILE",
        "ready features (.npy or .npz), one row per training example",
        check=checks.as_path_or_data,
        doors=(Door.PRUNE_DATASET, Door.FLAG),  # the command reads them with its input
        affects_result=False,
        methods=_PRUNING,
    )
    search: str = option(
        "auto",
        str,
        "|".join(SEARCHES),
        "for neighbors (default: exact unless the data is huge)",
        check=checks.one_of(*SEARCHES),
        methods=_PRUNING,
        replaced_by="neighbors",
    )
    neighbors: Any = option(
        None,
        Path,
        "FILE",
        "your own (n, k) nearest rows (.npy or .npz), instead of a search",
        check=checks.as_path_or_data,
        methods=_PRUNING,
    )
    device: str | None = option(
        None,
        str,
        "NAME",
        "where extraction and search run: cpu, cuda:N or mps (default: a GPU if there is one)",
        check=checks.as_device,
        methods=_PRUNING,
    )
    candidates: Path | None = option(
        None,
        Path,
        "FILE",
        "start from saved sets (a record, .npz or .npy), not the script's own",
        check=checks.as_path,
        doors=_ONLY_THE_FLAG,
        affects_result=False,
    )
    data: str | None = option(
        None,
        str,
        "SOURCE",
        "train on this instead: cifar10[:ROOT] and the like, a folder of class folders, or a file",
        check=checks.as_name,
        doors=_ONLY_THE_FLAG,
        affects_result=False,
    )
    test_data: str | None = option(
        None,
        str,
        "SOURCE",
        "and test on this (default: that data's test split, or a fifth of it)",
        check=checks.as_name,
        doors=_ONLY_THE_FLAG,
        affects_result=False,
    )
    sets: str | None = option(
        None,
        str,
        "SPEC",
        "draw the sets as the paper does: uniform:0.4, label-dependent, hierarchical:0.5 or "
        "instance-dependent; add ,long-tailed:50 for a long tail",
        check=as_sets_spec,
        doors=_ONLY_THE_FLAG,
        affects_result=False,
    )
    weights: Path | None = option(
        None,
        Path,
        "PATH",
        "the weights that the repo makes candidates with, or their folder",
        check=checks.as_path,
        doors=_ONLY_THE_FLAG,
        affects_result=False,
    )
    plugins: tuple[str, ...] = option(
        (BUILT_IN_STEP,),
        partial(checks.as_names, "plugins"),
        "A,B",
        "the pruning steps, in order, and any plugins that give scores (default clsp)",
        check=checks.as_names,
        doors=_WITH_FILES,
        affects_result=False,
        methods=_PRUNING,
    )
    adapter: str | None = option(
        None,
        str,
        "NAME|FILE.py",
        "use this adapter instead of detecting one; a file need not be installed",
        check=checks.as_name,
        doors=_ONLY_THE_FLAG,
        affects_result=False,
    )
    seed: int | None = option(
        None,
        int,
        "N",
        "seed Python, numpy and torch for paired runs",
        check=checks.whole_number(0, 2**31 - 1),
        doors=_ONLY_THE_FLAG,
        affects_result=False,
    )
    out: Path | None = option(
        None,
        Path,
        "DIR",
        "where the record goes (default: a new folder in clsp-runs)",
        check=checks.as_path,
        doors=_WITH_FILES,
        affects_result=False,
    )
    names_extractor: bool | None = None
    """No option: whether the user named one, even if it is the default."""

    def __post_init__(self) -> None:
        values = vars(self)
        for name, declared in OPTIONS.items():
            if values[name] is not None:
                values[name] = declared.check(name, values[name])
        if self.names_extractor is None:  # a copy made by `replace` keeps the original's answer
            values["names_extractor"] = self.extractor is not None
        if self.extractor is None:
            values["extractor"] = DEFAULT_EXTRACTOR
        wants_vote = self.k is not None or self.tau is not None
        values["method"] = self.method or ("vote" if wants_vote else "auto")
        if self.max_error is None:
            values["max_error"] = WORRYING_LOSS if self.method == "vote" else DEFAULT_MAX_ERROR

        if self.method == "auto" and wants_vote:
            raise ClspError("k and tau belong to the method vote. For auto, set max_error instead.")
        if self.method == "vote" and self.verified is not None:
            raise ClspError("Only the method auto uses verified rows. Leave out method, k and tau.")
        if not self.plugins:
            raise ClspError("The list of plugins is empty. For a baseline, use the method none.")
        if self.sets and self.candidates:
            raise ClspError("Both sets and candidates replace the script's sets. Give one of them.")
        if self.test_data and not self.data:
            raise ClspError("test_data needs data, whose classes it follows. Try data cifar10.")
        if self.data and (self.verified is not None or self.neighbors is not None):
            raise ClspError(
                "verified and neighbors do not work beside data, whose rows a script may split. "
                "Give them to `clsp prune`, and its record to candidates with the method none."
            )

    @property
    def prunes(self) -> bool:
        return self.method in _PRUNING

    def without_effect(self) -> list[str]:
        """A warning for each option that was set and does nothing in this run."""
        defaults, found = vars(Settings(method=self.method)), []
        for name, declared in OPTIONS.items():
            value = getattr(self, name)
            if value is None or (defaults[name] is not None and value == defaults[name]):
                continue
            if declared.methods and self.method not in declared.methods:
                found.append(f"The option {name} has no effect with the method {self.method}.")
            elif declared.needs and getattr(self, declared.needs) is None:
                found.append(f"The option {name} has no effect without {declared.needs}.")
            elif declared.replaced_by and getattr(self, declared.replaced_by) is not None:
                found.append(f"The option {name} has no effect beside {declared.replaced_by}.")
        return found

    def files(self) -> list[tuple[str, Path]]:
        """Those to read, each with its option."""
        return [
            (name, one)
            for name, value in vars(self).items()
            for one in (value if isinstance(value, tuple) else [value])
            if isinstance(one, Path) and name != "out"
        ]

    def affecting_the_result(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name, one in OPTIONS.items() if one.affects_result}

    def for_the_record(self) -> dict[str, Any]:
        """As JSON values. Data that was passed in Python stands as "given"."""
        return {name: _plain(getattr(self, name)) for name in OPTIONS}


OPTIONS = options_of(Settings)


def _plain(value: Any) -> Any:
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, tuple) and all(isinstance(one, str | Path) for one in value):
        return list(map(str, value))
    return str(value) if isinstance(value, Path) else "given"


def flags_at(door: Door, prefix: str = "--") -> dict[str, str]:
    """The name of each option of a command line, by flag."""
    return {flag_of(name, prefix): name for name in options_of(Settings, door)}


def to_settings(given: Mapping[str, Any], door: Door = Door.FLAG) -> Settings:
    """Settings from keyword arguments, parsed flags or JSON. None stands for the default."""
    for name in given:
        if name not in OPTIONS:
            raise ClspError(f"Unknown option {name!r}. {suggest(name, options_of(Settings, door))}")
        if door not in (doors := OPTIONS[name].doors):
            raise ClspError(f"{name} only applies to {' or '.join(one.value for one in doors)}.")
    settings = Settings(**{name: value for name, value in given.items() if value is not None})
    if settings.method == "none" and door in (Door.PRUNE, Door.COMMAND):
        raise ClspError(
            f"The method none is a training run's baseline; {door.value} has no use for it."
        )
    if settings.method == "truth" and door is not Door.FLAG:
        raise ClspError(
            f"The method truth is a training run's ceiling; {door.value} has no use for it."
        )
    return settings
