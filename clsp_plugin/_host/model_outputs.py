"""Notice a model that was built for another number of classes."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any


class ModelOutputs:
    """The widths of all tables that modules return, until it is asked."""

    def __init__(self, torch: ModuleType) -> None:
        self._widths: list[int] = []
        self._hook = torch.nn.modules.module.register_module_forward_hook(self._note)

    def _note(self, _module: Any, _inputs: Any, output: Any) -> None:
        self._widths += [width for width in _widths(output) if width not in self._widths]

    def fault(self, classes: int) -> str | None:
        self._hook.remove()
        if classes in self._widths:
            return None
        widths = " or ".join(map(str, self._widths)) or "no"
        return (
            f"The data has {classes} classes, and the script's model has {widths} outputs. Add the "
            "place of its class count to the adapter's `other_data`."
        )


def _widths(output: Any) -> Iterator[int]:
    if isinstance(output, tuple | list | dict):
        for part in output.values() if isinstance(output, dict) else output:
            yield from _widths(part)
    elif getattr(output, "ndim", 0) == 2 and getattr(output, "requires_grad", False):
        yield output.shape[1]
