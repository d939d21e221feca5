"""Everything a user can choose about a run. The flags are generated from this one table."""

import re
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from .errors import ClspError, suggest

METHODS = ("auto", "vote", "none")
SEARCHES = ("auto", "exact", "approximate", "faiss", "faiss-gpu")
DEFAULT_MAX_ERROR = 0.005
DEFAULT_CONFIDENCE = 0.95
# The share of true labels lost from which a run warns, unless the user accepts more.
WORRYING_LOSS = 0.02
# The same for one class.
WORRYING_CLASS_LOSS = 0.25
DEFAULT_EXTRACTOR = "dinov2"
BUILT_IN_STEP = "clsp"


def option(default: Any, parse: Any, metavar: str, text: str) -> Any:
    """A dataclass field that carries its own command-line flag."""
    return field(default=default, metadata={"type": parse, "metavar": metavar, "help": text})


def flags_of(options: type, prefix: str = "--") -> dict[str, Field[Any]]:
    """The fields of a dataclass of options, by flag."""
    return {prefix + one.name.replace("_", "-"): one for one in fields(options)}


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())


@dataclass(frozen=True, kw_only=True)
class Settings:
    method: str | None = option(
        None, str, "|".join(METHODS), "how to prune (default auto); none is the baseline arm"
    )
    max_error: float = option(
        None,
        float,
        "SHARE",
        "true labels that auto may lose (default 0.005); vote only warns beyond it (default 0.02)",
    )
    k: int | None = option(None, int, "K", "neighbors that vote; implies vote")
    tau: float | None = option(
        None, float, "TAU", "share of each set that vote may remove; implies vote"
    )
    extractor: str = option(
        DEFAULT_EXTRACTOR, str, "NAME", "the feature model (default dinov2); see `clsp plugins`"
    )
    features: Path | None = option(
        None, Path, "FILE", "ready features (.npy or .npz), one row per training example"
    )
    search: str = option(
        "auto", str, "|".join(SEARCHES), "for neighbors (default: exact unless the data is huge)"
    )
    device: str | None = option(
        None, str, "NAME", "where extraction and search run: cpu, cuda:N or mps (default: a GPU)"
    )
    neighbors: Path | None = option(
        None, Path, "FILE", "your own (n, k) nearest rows (.npy or .npz), instead of a search"
    )
    candidates: Path | None = option(
        None, Path, "FILE", "start from saved sets (a record, .npz or .npy), not the script's own"
    )
    weights: Path | None = option(
        None, Path, "PATH", "the weights that the repo makes candidates with, or their folder"
    )
    plugins: tuple[str, ...] = option(
        (BUILT_IN_STEP,), _names, "A,B", "the pruning steps, in order (default clsp)"
    )
    adapter: str | None = option(None, str, "NAME", "use this adapter instead of detecting one")
    seed: int | None = option(None, int, "N", "seed Python, numpy and torch for paired runs")
    out: Path | None = option(
        None, Path, "DIR", "where the record goes (default: a new folder in clsp-runs)"
    )

    def __post_init__(self) -> None:
        wants_vote = self.k is not None or self.tau is not None
        if self.method is None:
            object.__setattr__(self, "method", "vote" if wants_vote else "auto")
        if self.method == "auto" and wants_vote:
            raise ClspError("k and tau belong to the method vote. For auto, set max_error instead.")
        if self.max_error is None:
            default = WORRYING_LOSS if self.method == "vote" else DEFAULT_MAX_ERROR
            object.__setattr__(self, "max_error", default)
        require_budget(self.max_error)
        if self.method not in METHODS:
            raise ClspError(f"Unknown method {self.method!r}. {suggest(str(self.method), METHODS)}")
        if self.search not in SEARCHES:
            raise ClspError(
                f"Unknown search {self.search!r}. {suggest(str(self.search), SEARCHES)}"
            )
        if self.device is not None:
            object.__setattr__(self, "device", _as_device(self.device))
        if self.k is not None:
            require_range("k", self.k, Integral, 1)
        if self.tau is not None:
            require_range("tau", self.tau, Real, 0, 1)
        if self.seed is not None:
            require_range("seed", self.seed, Integral, 0, 2**31 - 1)
        if not self.plugins:
            raise ClspError("The list of plugins is empty. For a baseline, use the method none.")


def _as_device(device: Any) -> str | None:
    """A name, a torch.device, or the number of a CUDA GPU."""
    name = str(device).strip().lower().replace("mps:0", "mps")
    name = f"cuda:{name}" if name.isdecimal() else name
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]+)?", name):
        raise ClspError(f"Unknown device {device!r}. Write cpu, cuda, cuda:N or mps.")
    return None if name == "auto" else name


def to_settings(options: Mapping[str, Any]) -> Settings:
    """Settings from JSON values or keyword arguments."""
    parsers = {one.name: one.metadata["type"] for one in fields(Settings)}
    values = {name: value for name, value in options.items() if value is not None}
    for name, value in values.items():
        if name not in parsers:
            raise ClspError(f"Unknown option {name!r}. {suggest(name, parsers)}")
        if parsers[name] is Path:
            values[name] = Path(value)
        elif parsers[name] is _names:
            values[name] = _names(value) if isinstance(value, str) else tuple(value)
    return Settings(**values)


def require_budget(max_error: Any) -> None:
    try:
        require_range("max_error", max_error, Real, 0, 1)
    except ClspError as error:
        raise ClspError(f"{error} It is a fraction: for 1%, write 0.01.") from None


def require_range(name: str, value: Any, kind: type, low: float, high: float | None = None) -> None:
    is_number = isinstance(value, kind) and not isinstance(value, bool)
    if not (is_number and low <= value and (high is None or value <= high)):
        number = "a whole number" if kind is Integral else "a number"
        span = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise ClspError(f"{name} must be {number} {span}, got {value!r}.")
