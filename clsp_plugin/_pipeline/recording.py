"""Save a run: its record and its report."""

import io
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .._core.cache import KEY_BYTES
from .._core.errors import ClspError
from .._core.files import atomic_write
from .._features.images import Images
from .._records import findings
from .._records.folders import REPORT, set_aside
from .._records.record import Evidence, Record, write_record
from .._records.report import write_report
from .run import Run

THUMBNAIL_SIDE = 112


def save_run(
    folder: Path,
    run: Run,
    summary: dict[str, Any],
    row_names: list[str] | None = None,
    write_output: Callable[[BinaryIO], None] | None = None,
) -> None:
    """`write_output` fills the file that the summary names as its "output"."""
    record = Record(
        summary=summary,
        sets=run.sets,
        kept=run.kept,
        evidence=_evidence(run),
        true_labels=run.true_labels,
        row_names=row_names,
    )
    if run.dataset.images is not None:
        record = replace(record, thumbnails=make_thumbnails(record, run.dataset.images))
    keys = run.dataset._row_keys()
    row_keys = np.frombuffer(b"".join(keys), np.uint8).reshape(-1, KEY_BYTES) if keys else None
    try:
        set_aside(folder)
        if write_output:
            with atomic_write(folder / summary["output"]) as file:
                write_output(file)
        write_report(folder / REPORT, record)
        write_record(folder, record, row_keys)
    except OSError as error:
        raise ClspError(f"Cannot write the record to {folder}: {error}. Choose another.") from error


def _evidence(run: Run) -> Evidence | None:
    if (result := run.result) is None:
        return None
    seen = run.sets.among(result._sets)
    probabilities, votes = np.zeros(len(seen), np.float32), np.full(len(seen), -1, np.int32)
    probabilities[seen], votes[seen] = result._probabilities, result._votes
    verified = run.dataset._verified
    return Evidence(
        probabilities=probabilities,
        votes=votes,
        k=result.k,
        neighbors=result.neighbors[:, : findings.SHOWN_NEIGHBORS],
        verified_rows=verified.rows if verified else np.arange(0),
        verified_labels=verified.labels if verified else None,
    )


def make_thumbnails(record: Record, images: Images) -> dict[int, bytes]:
    rows = findings.riskiest_rows(record) + findings.most_suspect_rows(record)
    rows += [near for row in rows for near in findings.example(record, row).neighbors]
    thumbnails = {}
    for row in sorted(set(rows)):
        # Beside ready features, nothing else has needed the image.
        with suppress(ClspError), io.BytesIO() as jpeg:
            images.thumbnail(row, THUMBNAIL_SIDE).save(jpeg, "JPEG", quality=85)
            thumbnails[row] = jpeg.getvalue()
    return thumbnails
