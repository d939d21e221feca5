"""Stop a watched script at its first backward pass, or as soon after as we know enough."""

import time
from collections.abc import Callable

import wrapt

from .._host.process import exit_now
from .._host.steps import Step, before_each_step
from .messages import Outcome, send


def at_first_step(folder: str, look: Callable[[Step], Outcome | None]) -> None:
    """`look` returns None to let the script go on to its next step."""

    def stopping(step: Step) -> None:
        if outcome := look(step):
            send(folder, outcome)
            if outcome.is_final:
                # The command is killed meanwhile. An exit would let a driver start its next script.
                time.sleep(10)
                exit_now(1)

    wrapt.register_post_import_hook(lambda torch: before_each_step(torch, stopping), "torch")
