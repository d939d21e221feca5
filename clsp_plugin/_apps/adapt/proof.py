"""At the first step of a run with the new adapter: does training have the pruned sets?"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._host import reach
from ..._host.run_state import RunState
from ..._host.steps import Step
from .messages import Outcome, at_first_step


def start(folder: str, root: str) -> None:
    """The run's own guard comes first. It refuses stale copies and a split after the seam."""
    faults: list[str] = []

    def look(step: Step) -> Outcome | None:
        if not ((state := RunState.inherited()) and (records := state.records_of_job())):
            return None
        if not faults:  # later steps may have changed the sets
            faults.append(_fault(records, step.batch, Path(root)))
        return Outcome(fault=faults[0], is_final=bool(faults[0] or state.events("checked")))

    at_first_step(folder, look)


def _fault(folders: list[Path], batch: Any, root: Path) -> str:
    from ..._host.stale import Change
    from ..._record.record import read_record

    *earlier, record = map(read_record, folders)  # a script may prepare all its folds first
    if record.summary["mended"]:
        return f"It leaves out copies of the sets: {record.summary['mended']}."
    if record.before.equals(record.after):
        return "Nothing could be removed, so nothing is proved. Try larger candidate sets."
    places = reach.walk(reach.of_script(root), root)
    if not any(Change(record.after, record.before, None).stale_among(places, ())):
        return "At its first step the script no longer has the pruned sets."
    old, new = ({row.tobytes() for row in sets.dense()} for sets in (record.before, record.after))
    new |= {row.tobytes() for one in earlier for row in one.after.dense()}
    for rows in _sets_in(batch, record.before.shape[1], root):
        if rows <= old and not rows <= new:
            return "The batches still hold the unpruned sets, from a copy that we cannot see."
    return ""


def _sets_in(batch: Any, classes: int, root: Path) -> Iterator[set[bytes]]:
    from ..._data.inputs import to_numpy
    from ..._host.matrix_views import is_array

    for place in reach.walk([reach.Place("", batch)], root):
        if is_array(place.value) and tuple(place.value.shape[1:]) == (classes,):
            sets = to_numpy(place.value) > 0
            if sets.sum(axis=1).max() > 1:  # not one-hot truth
                yield {row.tobytes() for row in sets}
