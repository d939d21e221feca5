"""Stop a watched script at its first backward pass, knowing where its batch came from."""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import wrapt

from .._host.process import exit_now
from .messages import Outcome, send


@dataclass
class Served:
    """The latest that any DataLoader gave."""

    dataset: Any = None
    batch: Any = None


def at_first_step(folder: str, look: Callable[[Served], Outcome | None]) -> None:
    """`look` returns None to let the script go on to its next step."""
    served = Served()

    def note(serve: Callable[[], Any], iterator: Any, *_: Any) -> Any:
        served.batch, served.dataset = serve(), vars(iterator)["_dataset"]
        return served.batch

    def install(torch: ModuleType) -> None:
        wrapt.wrap_function_wrapper(
            torch.utils.data.dataloader, "_BaseDataLoaderIter.__next__", note
        )
        backward = torch.autograd.backward

        @functools.wraps(backward)
        def stopping(*args: Any, **kwargs: Any) -> Any:
            if outcome := look(served):
                send(folder, outcome)
                # The command is killed meanwhile. An exit would let a driver start its next script.
                time.sleep(10)
                exit_now(1)
            return backward(*args, **kwargs)

        torch.autograd.backward = stopping

    wrapt.register_post_import_hook(install, "torch")
