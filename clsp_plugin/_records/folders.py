"""The folders that records live in. Imported before the host starts, so without numpy."""

import json
import os
import time
import uuid
from contextlib import suppress
from pathlib import Path

SUMMARY = "summary.json"
CANDIDATES = "candidates.npz"
EVIDENCE = "evidence.npz"
REPORT = "report.html"
RUNS = Path("clsp-runs")


def pruned_name(source: Path) -> str:
    """What `clsp prune` calls its copy of a file."""
    return f"{source.stem}.pruned{source.suffix}"


def record_files(folder: Path, output: str | None = None) -> list[Path]:
    """What a new record in this folder would move or replace, with `output` as its pruned copy."""
    names = {SUMMARY, CANDIDATES, EVIDENCE, REPORT, output}
    with suppress(OSError, ValueError, LookupError, TypeError):
        names.add(Path(json.loads((folder / SUMMARY).read_bytes())["output"]).name)
    return [folder / name for name in names if name and (folder / name).is_file()]


def run_name() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"


def obstacle_to_writing(folder: Path) -> Path | None:
    """The existing path, if any, that keeps `folder` from being created or written."""
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    return None if nearest.is_dir() and os.access(nearest, os.W_OK) else nearest


def set_aside(folder: Path, output: str | None = None) -> None:
    """Move old records to earlier/: they may be the only copy of the sets behind a result."""
    earlier = folder / "earlier" / run_name()
    old = record_files(folder, output)
    number = 2
    while (folder / SUMMARY).exists() and (folder / str(number) / SUMMARY).exists():
        old += record_files(folder / str(number))
        number += 1
    for file in old:
        target = earlier / file.relative_to(folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)
