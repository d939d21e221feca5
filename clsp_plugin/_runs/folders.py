"""The folders that records live in. Imported before the host starts, so without numpy."""

import os
import time
import uuid
from pathlib import Path

SUMMARY = "summary.json"
CANDIDATES = "candidates.npz"


def run_name() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"


def obstacle_to_writing(folder: Path) -> Path | None:
    """The existing path, if any, that keeps `folder` from being created or written."""
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    return None if nearest.is_dir() and os.access(nearest, os.W_OK) else nearest


def set_aside(folder: Path) -> None:
    """Move old records to earlier/: they may be the only copy of the sets behind a result."""
    earlier = folder / "earlier" / run_name()
    old = [folder / SUMMARY, folder / CANDIDATES]
    number = 2
    while (folder / SUMMARY).exists() and (folder / str(number) / SUMMARY).exists():
        old += [folder / str(number) / SUMMARY, folder / str(number) / CANDIDATES]
        number += 1
    for file in filter(Path.exists, old):
        target = earlier / file.relative_to(folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)
