"""The declarations that make up an adapter."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

from .._util.errors import ClspError

if TYPE_CHECKING:
    from .other_data import OtherData

SoftEffect = Literal["multiplies", "initializes", "penalizes", "ignores", "misreads"]


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingSet:
    """Where a host keeps its training rows. Pass the host's own objects, not copies."""

    candidates: Any
    """The (n, C) tensor, array or list of rows that training reads. It is overwritten in place."""
    copies: Sequence[Any] = ()
    """Other matrices that training reads, overwritten too. Each keeps its own form: normalised,
    transposed or as lists. `(matrix, rows)` stands for those rows of a larger one."""
    normalized: bool = False
    """True if each row sums to 1 instead of holding zeros and ones."""
    images: Any = None
    """Raw and un-augmented, in the order of `candidates`."""
    features: Any = None
    """For data that has no images."""
    true_labels: Any = None
    """Read by the report only."""
    class_names: Sequence[str] | None = None
    dataset: str | None = None
    generator: str | None = None
    """With `dataset`, selects the k and tau of `paper_setting`."""
    device: Any = None
    """Where the script will train, for one that does not call torch.cuda.set_device."""
    rows: Any = None
    """For a script that splits by row numbers: those that it trains on. All of the above then
    hold the whole data, and only these rows take part in the pruning."""
    soft_effect: SoftEffect | None = None
    """What this run's loss does with a weight between 0 and 1: it multiplies by it, takes only its
    first confidences from it, also penalizes by 1 - weight, ignores it, or misreads it."""
    soft_helps: bool = False
    """True if weights were measured to help this loss. It then gets them by default, and
    flatter ones if it penalizes."""
    masks: Sequence[Any] = ()
    """Those of `candidates` and `copies` that must never get weights."""


@dataclass(frozen=True, eq=False)
class Call:
    """A call of the wrapped function."""

    function: str
    """The seam's target, as in "utils.cifar10:load_cifar10"."""
    arguments: Mapping[str, Any]
    """By parameter name, defaults included."""
    result: Any
    """None for a seam that comes before its function."""
    variables: Mapping[str, Any] = field(default_factory=dict)
    """The caller's local and global variables, for a function that never sees the images."""
    line: str = ""
    """The caller's line of code, for a function that is called for the test rows too."""


@dataclass(frozen=True)
class Seam:
    """A function of the host at which the training sets exist and nothing has used them."""

    target: str
    """"module:function" or "module:Class.method", in the repo or in torch. The script itself is
    "__main__", or goes by its file's name."""
    read: Callable[[Call], TrainingSet | None]
    """Finds the training rows of a call. None leaves that call alone, as for a test split."""
    parameters: str | None = None
    """The function's parameter names, comma-separated. Any other signature stops the run."""
    when: Literal["after", "before"] = field(default="after", kw_only=True)
    """"before" prunes the function's arguments and then calls it, as for `fit(x, sets)`."""

    def __post_init__(self) -> None:
        if self.when not in ("after", "before"):
            raise ClspError(f'A seam\'s `when` must be "after" or "before", got {self.when!r}.')

    @property
    def module(self) -> str:
        return self.target.partition(":")[0]


@dataclass(frozen=True)
class Repair:
    """A fix that lets a repo run today. It applies to the baseline too and never prunes."""

    name: str
    module: str
    """`apply` gets this module right after its import."""
    apply: Callable[[ModuleType], object]
    """Returns False if there was nothing to fix."""
    in_effect: Callable[[], bool] = lambda: True
    """For a fix that can only tell later whether it is needed."""


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """Where a repo writes its results, for `clsp compare`.

    The patterns are regular expressions with one group, a number. Each match, in the console
    output or in `files`, is a point of a curve.
    """

    test_accuracy: str
    train_accuracy: str | None = None
    loss: str | None = None
    percent: bool = True
    """False if accuracies run from 0 to 1. Among few classes, that is noticed anyway."""
    files: str | None = None
    """A glob pattern, below the run's own output folder."""
    option: str | None = None
    """The script's option for its output folder."""
    folder: str | None = None
    """For a script without such an option: the fixed folder that it writes to. Either keeps
    a pruned run's results apart from an unpruned one's."""


@dataclass(frozen=True, kw_only=True)
class Adapter:
    """How to recognise a repo, and where its candidate sets are."""

    name: str
    markers: Mapping[str, str]
    """Files of the repo, each with a piece of text that it contains."""
    seams: Sequence[Seam]
    repairs: Sequence[Repair] = ()
    requires: Sequence[str] = ()
    """Modules that the repo imports, beyond torch, torchvision and numpy."""
    weights: str | None = None
    """A glob pattern for the files that the repo passes to torch.load and does not ship."""
    outputs: Outputs | None = None
    url: str = ""
    commit: str = ""
    """The commit that this adapter was verified on."""
    trains_before_loading: bool = False
    """True if the script trains a model before its seam, say to generate candidates. Otherwise
    a backward pass before pruning stops the run."""
    unread: Sequence[str] = ()
    """The names of variables or attributes that keep the unpruned sets and that training never
    reads. Any other such copy is pruned too, or stops the run."""
    other_data: OtherData | None = None
    """For --clsp-data, and to skip the repo's generator under --clsp-sets."""

    def recognizes(self, folder: Path) -> bool:
        try:
            return all(
                text.encode() in (folder / name).read_bytes() for name, text in self.markers.items()
            )
        except OSError:
            return False
