"""What a training step shows of its data: the loader that served it, and what its loss reads."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import wrapt

# The operations by which a loss weighs or masks its terms, with the operands that they keep.
_MASKS = {
    "Mul": ("_saved_other", "_saved_self"),
    "Where": ("_saved_condition",),
    "MaskedFill": ("_saved_mask",),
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
        for name, node in _operations(self.losses):
            for operand in _MASKS.get(name, ()):
                with suppress(AttributeError, RuntimeError):
                    found.append(getattr(node, operand))
        return [one for one in found if getattr(one, "ndim", 0) == 2 and not one.requires_grad]


def _operations(losses: Any) -> Iterator[tuple[str, Any]]:
    """Of torch's graph, those nearest to the loss."""
    losses = losses if isinstance(losses, list | tuple) else [losses]
    queue: deque[Any] = deque(getattr(loss, "grad_fn", None) for loss in losses)
    seen: set[Any] = {None}
    while queue and len(seen) < _MOST_OPERATIONS:
        if (node := queue.popleft()) not in seen:
            seen.add(node)
            yield (name := type(node).__name__.partition("Backward")[0]), node
            if not name.startswith(_LAYERS):
                queue.extend(earlier for earlier, _ in node.next_functions)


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
