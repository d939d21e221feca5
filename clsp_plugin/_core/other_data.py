"""How an adapter lets its repo train on data and sets that are not its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._util.errors import ClspError


@dataclass(frozen=True, kw_only=True, eq=False)
class Request:
    """A call of the repo that a detour answers."""

    arguments: Mapping[str, Any]
    """By parameter name, defaults included."""
    proceed: Callable[..., Any]
    """Calls the repo's function after all. Keywords replace its arguments."""
    classes: int | None
    """How many the user's data has. None if the script keeps its own data."""
    labels: Any
    """Of the user's training rows, or None."""
    has_sets: bool
    """True if the run brings its own sets, so that the repo need not draw any."""


@dataclass(frozen=True)
class Detour:
    """What happens instead of a function of the repo, under --clsp-data or --clsp-sets."""

    target: str
    """As for a seam."""
    instead: Callable[[Request], Any]
    note: str | None = None
    """Told to the user if the detour is taken."""

    @classmethod
    def generator(
        cls,
        target: str,
        labels: Callable[[Mapping[str, Any]], Any] = lambda arguments: arguments["train_labels"],
        *,
        returns: Callable[[Any], Any] = lambda sets: sets,
        can_draw: Callable[[Request], bool] = lambda request: True,
    ) -> "Detour":
        """For the function that draws the repo's sets. It is skipped if the run has its own.

        `labels` finds the true labels among its arguments. `returns` makes its result from a
        float tensor of zeros and ones. `can_draw` says whether it works on the user's data.
        """

        def instead(request: Request) -> Any:
            if request.has_sets:
                return returns(_provisional_sets(labels(request.arguments), request.classes))
            if not can_draw(request):
                raise ClspError(
                    f"The repo's generator {target} is made for its own data. Draw the sets with "
                    "--clsp-sets, such as --clsp-sets uniform:0.3."
                )
            return request.proceed()

        return cls(target, instead)

    @classmethod
    def refusal(cls, target: str) -> "Detour":
        """For the loader of a data set that other data cannot stand in for."""

        def instead(request: Request) -> Any:
            if request.classes is not None:
                raise ClspError(
                    f"Other data cannot stand in for the data set of {target}. With the script's "
                    "own arguments, choose CIFAR or one of the MNIST family."
                )
            return request.proceed()

        return cls(target, instead)


def _provisional_sets(labels: Any, classes: int | None) -> Any:
    """They are replaced at the seam. Being random, a stale copy of them can be recognised."""
    import torch

    labels = torch.as_tensor(labels).cpu()
    if labels.ndim == 2:
        labels, classes = labels.argmax(dim=1), labels.shape[1]
    shape = len(labels), classes or int(labels.max()) + 1
    sets = torch.rand(shape, generator=torch.Generator().manual_seed(0)) < 0.3
    sets[torch.arange(len(labels)), labels.long()] = True
    return sets.float()


@dataclass(frozen=True, kw_only=True)
class OtherData:
    """Where a repo's picture of its data lives. torchvision's CIFAR and MNIST need no mention."""

    class_count: Sequence[str] = ()
    """Each is an option ("args.num_class"), a global variable of the script
    ("__main__:num_classes") or a local one of a function ("utils.data:load.num_classes")."""
    row_counts: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """By function, the numbers of rows that it reshapes to."""
    readers: Sequence[str] = ()
    """The repo's own copies of torchvision's CIFAR and MNIST classes, as "module:Class"."""
    detours: Sequence[Detour] = ()
    least_classes: int = 2
