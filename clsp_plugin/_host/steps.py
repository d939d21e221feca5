"""What a training step shows of its data: the loader that served it, and what its loss reads."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, NamedTuple

import wrapt

# The operations by which a loss weighs or masks its terms, with the operands that they keep.
_MASKS = {
    "Mul": ("_saved_other", "_saved_self"),
    "Where": ("_saved_condition",),
    "MaskedFill": ("_saved_mask",),
    "BinaryCrossEntropy": ("_saved_target",),
    "BinaryCrossEntropyWithLogits": ("_saved_target",),
    "MseLoss": ("_saved_target",),
    "SoftMarginLoss": ("_saved_target",),
}
# Beyond these lies the network, whose dropout masks would pass for sets.
_LAYERS = ("Addmm", "Mm", "Bmm", "Conv", "Linear", "Native", "Cudnn")
_MOST_OPERATIONS = 100


@dataclass(frozen=True, eq=False)
class Step:
    """One backward pass."""

    losses: Any
    dataset: Any = None
    sampler: Any = None
    batch: Any = None
    """These three are None unless a DataLoader has served since the step before."""

    @property
    def rows(self) -> int | None:
        """How many the loader goes through."""
        sampler = getattr(self.sampler, "sampler", self.sampler)  # that of a BatchSampler
        with suppress(TypeError):
            return len(getattr(sampler, "indices", self.dataset))
        return None

    @cached_property
    def masks(self) -> list[Any]:
        """The constant tables by which the loss weighs its terms. The batch's sets are one."""
        found = []
        for name, node, rows in _operations(self.losses):
            for operand in _MASKS.get(name, ()):
                with suppress(AttributeError, RuntimeError, IndexError):
                    mask = getattr(node, operand)
                    if mask.ndim == 2 and not mask.requires_grad:
                        if mask.is_floating_point() and mask.max() <= 0:  # -sets * log_p
                            mask = -mask
                        found.append(mask[rows.taken] if rows and rows.of == len(mask) else mask)
        return found


class _Rows(NamedTuple):
    """A loss over all rows, of which only some count, as in `losses[train].mean()`."""

    taken: Any
    of: int


def _rows_taken_by(name: str, node: Any) -> _Rows | None:
    with suppress(AttributeError, RuntimeError):
        if name == "Index" and len(index := node._saved_indices) == 1 and index[0].ndim == 1:
            taken = index[0]
        elif name == "IndexSelect" and node._saved_dim == 0:
            taken = node._saved_index
        elif name == "Slice" and node._saved_dim == 0:
            # torch gives a negative bound as an unsigned number.
            bounds = (node._saved_start or 0, node._saved_end, node._saved_step)
            taken = slice(*((bound + 2**63) % 2**64 - 2**63 for bound in bounds))
        else:
            return None
        shape = getattr(node, "_saved_self_sym_sizes", None) or node._saved_self_sizes
        return _Rows(taken, shape[0])
    return None


def _operations(losses: Any) -> Iterator[tuple[str, Any, _Rows | None]]:
    """Of torch's graph, those nearest to the loss, each with the rows of it that count."""
    losses = losses if isinstance(losses, list | tuple) else [losses]
    queue: deque[Any] = deque((getattr(loss, "grad_fn", None), None) for loss in losses)
    seen: set[Any] = {None}
    while queue and len(seen) < _MOST_OPERATIONS:
        node, rows = queue.popleft()
        if node not in seen:
            seen.add(node)
            yield (name := type(node).__name__.partition("Backward")[0]), node, rows
            if not name.startswith(_LAYERS):
                rows = _rows_taken_by(name, node) or rows
                queue.extend((earlier, rows) for earlier, _ in node.next_functions)


def before_each_step(torch: ModuleType, look: Callable[[Step], None]) -> None:
    served: list[Any] = []

    def serve(real: Callable[[], Any], iterator: Any, *_: Any) -> Any:
        batch = real()
        served[:] = vars(iterator)["_dataset"], vars(iterator)["_index_sampler"], batch
        return batch

    def backward(real: Callable[..., Any], _: Any, args: Any, kwargs: Any) -> Any:
        step = Step(args[0] if args else kwargs["tensors"], *served)
        served.clear()
        look(step)
        return real(*args, **kwargs)

    wrapt.wrap_function_wrapper(torch.utils.data.dataloader, "_BaseDataLoaderIter.__next__", serve)
    wrapt.wrap_function_wrapper(torch.autograd, "backward", backward)
