"""A random sample to check, as a table and as a page. Neither shows the model's opinion."""

from typing import Any

from .._core.keys import digest
from .._core.verified import NO_CLASS, NONE_OF_THEM
from .._features.images import Images
from .._formats.checked_rows import TRUE, set_text
from .._formats.source import Source
from .._formats.verified import DRAWN_FROM, population
from .pictures import LARGE, picture
from .record import MOST_CHARACTERS
from .review_page import Page, as_url


def sample_columns(source: Source, labels: dict[int, int | None]) -> dict[str, Any]:
    classes, rows = source.classes.names, list(labels)
    none = NONE_OF_THEM[source.classes.named(NONE_OF_THEM[0]) is not None]
    return {
        "row": rows,
        **({"name": [source.names[row] for row in rows]} if source.names else {}),
        "candidates": [set_text(source.sets, row, classes) for row in rows],
        TRUE: ["" if x is None else none if x == NO_CLASS else classes[x] for x in labels.values()],
        DRAWN_FROM: [population(len(source.sets), source.names)] * len(rows),
    }


def sample_page(source: Source, columns: dict[str, Any], file_name: str) -> Page:
    images, sets = None if source.images is None else Images(source.images), source.sets
    header = [*(name for name in columns if name != TRUE), TRUE]
    lines = [list(line) for line in zip(*(columns[name] for name in header), strict=True)]
    cards = [
        {
            "cells": cells,
            "name": source.names[row] if source.names else f"row {row}",
            "image": as_url(picture(images, row, LARGE)) if images else None,
            "text": source.texts[row][:MOST_CHARACTERS] if source.texts else None,
            "choices": [
                {"label": source.classes.names[label]}
                for label in sets.labels[sets.span(slice(row, row + 1))]
            ],
        }
        for *cells, answer in lines
        if not answer and (row := cells[0]) is not None
    ]
    return Page(
        identity=digest(cards, source.classes.names).hex(),
        classes=source.classes.names,
        header=header,
        file_name=file_name,
        cards=cards,
        done=[line for line in lines if line[-1]],
        is_sample=True,
    )
