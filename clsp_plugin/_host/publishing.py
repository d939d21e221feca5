"""Write a host run's record once, however many ranks reach the seam."""

import os
from pathlib import Path
from typing import Any

import filelock

from .._api.recording import save_run
from .._api.run import Run
from .._api.summary import describe, summarize
from .._util.cache import digest
from . import local
from .detection import Repo
from .process import distributed_rank
from .run_state import RunState

_RANKS_DIFFER = (
    "The ranks of this job drew different candidate sets, so one example has another set on each. "
    "Each rank's were pruned and recorded apart. Fix the script's seed, or pass --clsp-seed."
)


def publish(state: RunState, run: Run, repo: Repo, facts: dict[str, Any]) -> tuple[Path, list[str]]:
    """Record the run. Gives its folder, and the lines to print: none if another rank has."""
    out = run.dataset.settings.out or Path(state.default_out)
    before, after = run.result.before, run.result.after
    event: dict[str, Any] = {
        "out": str(out),
        "sets": digest(before.rows, before.labels).hex(),
        "content": digest(
            before.rows, before.labels, after.rows, after.labels, state.command
        ).hex(),
        "parent": os.getppid(),
        "rank": distributed_rank(),
    }
    Path(state.folder).mkdir(parents=True, exist_ok=True)
    # The soft kind works on every filesystem, and a stale one goes with the run's temporary folder.
    with filelock.SoftFileLock(Path(state.folder, "lock")):
        earlier = [one for one in state.events("pruned") if one["out"] == event["out"]]
        folders = {one["content"]: Path(one["record"]) for one in earlier}
        lines = []
        if (folder := folders.get(event["content"])) is None:
            # Further trainings of a driver, or unseeded ranks, each have sets of their own.
            folder = out / str(len(folders) + 1) if folders else out
            summary = summarize(
                run,
                adapter=repo.adapter.name,
                adapter_file=local.for_the_record(),
                command=state.command,
                commit=repo.commit(),
                **facts,
            )
            summary["warnings"] += [_RANKS_DIFFER] * _differs_from_other_ranks(event, earlier)
            save_run(folder, run, summary)
            source = f" ({file['path']} loaded)" if (file := summary["adapter_file"]) else ""
            repairs = "; ".join(summary["repairs"]) or "none"
            lines = [
                f"adapter {repo.adapter.name}{source}, repairs: {repairs}",
                *describe(summary),
                f"record and report in {folder}",
            ]
        state.note("pruned", record=str(folder), **event)
    return folder, lines


def _differs_from_other_ranks(event: dict[str, Any], earlier: list[dict[str, Any]]) -> bool:
    """Ranks have one parent. Each rank's first sets are compared, then its second, and so on."""
    by_rank: dict[int | None, list[str]] = {}
    for one in earlier:
        if one["parent"] == event["parent"]:
            by_rank.setdefault(one["rank"], []).append(one["sets"])
    turn = len(by_rank.pop(event["rank"], []))
    return any(len(sets) > turn and sets[turn] != event["sets"] for sets in by_rank.values())
