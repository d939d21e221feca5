"""Which rows of a record a person should check, and what the page shows of each."""

from typing import Any

import numpy as np

from .._core.errors import ClspError
from .._core.inputs import Floats, Ints
from .._core.keys import digest
from .._features.images import Images
from .._formats.checked_rows import CORRECTED, set_text
from . import findings
from .pictures import LARGE, SMALL, Size, picture
from .record import Details, Record
from .review_page import Page, as_url

DEFAULT_SIZE = 300
_NEIGHBORS = 3
_NEIGHBOR_CHARACTERS = 200


def rows_to_review(record: Record, size: int) -> list[int]:
    """Those whose best label is likeliest to be wrong, and that nobody has checked."""
    if (details := record.details) is None:
        return []
    order = np.argsort(_best(record, details)[1], kind="stable")
    checked = np.union1d(details.verified_rows, details.corrected_rows)
    return order[~np.isin(order, checked)][:size].tolist()


def _best(record: Record, details: Details) -> tuple[Ints, Floats]:
    if details.best_labels is not None and details.best_probabilities is not None:
        return details.best_labels, details.best_probabilities
    # Records of 933e057 name suspect rows, and have no best labels.
    best = record.before.largest(details.probabilities)
    is_suspect = np.isin(np.arange(len(record.before)), record.summary["suspect_rows"] or ())
    return record.before.labels[best], details.probabilities[best] * np.where(is_suspect, 0.5, 1)


def shown_neighbors(record: Record, row: int) -> list[int]:
    neighbors = record.details.neighbors if record.details else None
    return [] if neighbors is None else neighbors[row, :_NEIGHBORS].tolist()


def review_page(record: Record, size: int, images: Images | None) -> Page:
    """`images` are all rows' own, where they are at hand. Else the record's few are shown."""
    if (details := record.details) is None:
        raise ClspError("This record has no probabilities to choose rows by. Prune with auto.")
    labels, probabilities = _best(record, details)
    classes = [record.class_name(label) for label in range(record.before.shape[1])]

    def look(row: int, size: Size) -> dict[str, Any]:
        jpeg = (images and picture(images, row, size)) or record.thumbnails.get(row)
        name = record.row_names[row] if record.row_names else f"row {row}"
        return {"name": name, "image": as_url(jpeg), "text": record.texts and record.texts[row]}

    cards: list[dict[str, Any]] = []
    for row in rows_to_review(record, size):
        one = findings.example(record, row)
        choices = [
            {"label": c.name, "removed": not c.remains, "votes": c.votes} for c in one.candidates
        ]
        if (best := classes[labels[row]]) not in (c.name for c in one.candidates):
            choices.insert(0, {"label": best, "outside": True})
        cards.append(
            look(row, LARGE)
            | {
                "cells": [
                    row,
                    *[one.name] * bool(record.row_names),
                    set_text(record.before, row, classes),
                ],
                "choices": choices,
                "guess": {"label": best, "chance": round(float(probabilities[row]), 2)},
                "neighbors": shown_neighbors(record, row),
            }
        )
    neighbors = {row: look(row, SMALL) for card in cards for row in card["neighbors"]}
    for row, neighbor in neighbors.items():
        neighbor["label"] = classes[labels[row]]
        neighbor["text"] = neighbor["text"] and neighbor["text"][:_NEIGHBOR_CHARACTERS]
    sets = record.before
    return Page(
        identity=digest(sets.rows, sets.labels, probabilities, record.row_names, classes).hex(),
        classes=classes,
        header=["row", *["name"] * bool(record.row_names), "candidates", CORRECTED],
        file_name="corrections.csv",
        cards=cards,
        neighbors=neighbors,
    )
