"""Exact search on a GPU: through faiss-gpu if that is installed and works, else through torch."""

from __future__ import annotations

import shutil
import sys
from importlib import metadata
from typing import TYPE_CHECKING

import numpy as np

from ..._data.errors import say
from ..._data.inputs import Floats, Ints
from ..._work import team
from . import faiss_routes
from .recall import Sample

if TYPE_CHECKING:
    import torch

# With fewer rows, the CPU is done before a GPU has started.
FEWEST_ROWS = 10_000
_MOST_CELLS = 2**28
_GROUP = 64


def is_available() -> bool:
    # Importing torch takes seconds, and is no use without a driver.
    if "torch" not in sys.modules and not any(map(shutil.which, ("nvidia-smi", "rocm-smi"))):
        return False
    import torch

    return torch.cuda.is_available()


def nearest(unit: Floats, k: int) -> Ints:
    parts = team.share(_nearest_for, unit, k)
    neighbors = np.empty((len(unit), k), np.int32)
    for rank, found in enumerate(parts):
        neighbors[rank :: len(parts)] = found
    return neighbors


def _has_faiss_gpu() -> bool:
    return any(
        (one.name or "").replace("_", "-").startswith("faiss-gpu")
        for one in metadata.distributions()
    )


def _nearest_for(part: team.Part, unit: Floats, k: int) -> Ints:
    import torch

    rows = np.arange(part.rank, len(unit), part.ranks)
    if _has_faiss_gpu():
        try:
            found = faiss_routes.exact_on_gpu(unit, rows, k, torch.cuda.current_device())
            sample = Sample(unit, rows, k)
            if (recall := sample.recall(found[sample.places])) > 0.99:
                return found
            reason = f"it found only {recall:.0%} of the true neighbors"
        except Exception as error:  # a broken build can raise anything
            reason = str(error).strip().partition("\n")[0]
        say(f"warning: torch searches instead of faiss: {reason}")
    try:
        return with_torch(unit, rows, k, "cuda")
    finally:
        torch.cuda.empty_cache()  # training comes next


def with_torch(unit: Floats, rows: Ints, k: int, device: str) -> Ints:
    import torch

    # Autocast and TF32, which a training script may have switched on, would blur the order.
    precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        with torch.autocast(device, enabled=False):
            points = torch.from_numpy(unit).to(device)
            cells = (
                _MOST_CELLS
                if device == "cpu"
                else min(_MOST_CELLS, torch.cuda.mem_get_info()[0] // 64)
            )
            blocks = torch.from_numpy(rows).to(device).split(max(cells // len(unit), 1))
            return np.concatenate([_block(points, some, k).int().cpu().numpy() for some in blocks])
    finally:
        torch.set_float32_matmul_precision(precision)


def _block(points: torch.Tensor, some: torch.Tensor, k: int) -> torch.Tensor:
    similarity = (points[some] @ points.T).scatter_(1, some[:, None], -float("inf"))
    values, columns = _top(similarity, k + 1)
    # topk leaves ties to chance, and the earlier row must win them.
    columns, tied_at_cut = columns[:, :k], values[:, k - 1] == values[:, k]
    if tied_at_cut.any():
        ranked = similarity[tied_at_cut].sort(dim=1, descending=True, stable=True).indices
        columns[tied_at_cut] = ranked[:, :k]
    columns = columns.sort(dim=1).values
    order = similarity.gather(1, columns).sort(dim=1, descending=True, stable=True).indices
    return columns.gather(1, order)


def _top(similarity: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """topk in one pass: the best values lie in the groups of columns with the best maxima."""
    import torch

    lines, width = similarity.shape
    groups = width // _GROUP
    if groups < 4 * count:
        return tuple(similarity.topk(count, dim=1))  # type: ignore[return-value]
    whole = groups * _GROUP
    best = similarity[:, :whole].unflatten(1, (_GROUP, groups)).amax(dim=1).topk(count).indices
    members = best[:, :, None] + torch.arange(0, whole, groups, device=best.device)
    rest = torch.arange(whole, width, device=best.device).expand(lines, -1)
    columns = torch.cat([members.flatten(1), rest], dim=1)
    values, places = similarity.gather(1, columns).topk(count, dim=1)
    return values, columns.gather(1, places)
