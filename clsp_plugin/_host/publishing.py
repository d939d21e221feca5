"""Write a host run's record once, however many ranks reach the seam."""

from pathlib import Path

import filelock

from .._core.keys import digest
from .._pipeline.recording import save_run
from .._pipeline.run import Run
from .._pipeline.summary import describe, summarize
from .detection import Repo
from .ledger import Ledger


def publish(ledger: Ledger, run: Run, repo: Repo, repairs: list[str]) -> list[str]:
    """Record the run and return the lines to print: none if another rank already has."""
    out = run.dataset.settings.out or Path(ledger.default_out)
    before, after = run.result.before, run.result.after
    place = f"{digest(str(out)).hex()}:"
    content = digest(before.rows, before.labels, after.rows, after.labels, ledger.command)
    identity = place + content.hex()
    Path(ledger.folder).mkdir(parents=True, exist_ok=True)
    # The soft kind works on every filesystem, and a stale one goes with the ledger's folder.
    with filelock.SoftFileLock(Path(ledger.folder, "lock")):
        seen = {e["text"] for e in ledger.events("pruned") if e["text"].startswith(place)}
        lines = []
        if identity not in seen:
            # Further trainings of a driver, or unseeded ranks, each have sets of their own.
            folder = out / str(len(seen) + 1) if seen else out
            summary = summarize(
                run,
                adapter=repo.adapter.name,
                command=ledger.command,
                commit=repo.commit(),
                repairs=repairs,
            )
            save_run(folder, run, summary)
            lines = [
                f"adapter {repo.adapter.name}, repairs: {'; '.join(repairs) or 'none'}",
                *describe(summary),
                f"record and report in {folder}",
            ]
        ledger.note("pruned", identity)
    return lines
