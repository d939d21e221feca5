"""The page on which a person checks rows: one HTML file that needs no server and no network."""

import base64
import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Any

from .._core.files import atomic_write
from .._core.verified import NONE_OF_THEM
from .._formats.text import defused, fold
from .folders import require_ours

_TITLE = "<title>Check the labels</title>"


@dataclass(frozen=True, kw_only=True)
class Page:
    identity: str
    """Under which the browser keeps the answers."""
    classes: list[str]
    header: list[str]
    """Of the CSV that it saves. The last column gets the answer."""
    file_name: str
    cards: list[dict[str, Any]]
    """Each has its `cells` in that CSV, a `name`, an `image` or a `text`, and its `choices`."""
    neighbors: dict[int, dict[str, Any]] = field(default_factory=dict)
    done: list[list[Any]] = field(default_factory=list)
    """Lines of the CSV that were answered earlier."""
    is_sample: bool = False
    """Then every row needs an answer."""


def as_url(jpeg: bytes | None) -> str | None:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}" if jpeg else None


def write_page(path: Path, page: Page) -> None:
    require_ours(path, _TITLE)

    def safe(cells: list[Any]) -> list[str]:
        return [defused(str(cell)) for cell in cells]

    data = vars(page) | {
        "cards": [card | {"cells": safe(card["cells"])} for card in page.cards],
        "done": [*map(safe, page.done)],
        "spellings": {name: defused(name) for name in page.classes if defused(name) != name},
        "none": NONE_OF_THEM[NONE_OF_THEM[0] in map(fold, page.classes)],
    }
    here = Path(__file__).parent
    script = (here / "review.js").read_text(encoding="utf-8")
    html = Template((here / "review.html").read_text(encoding="utf-8")).substitute(
        # No name can end the element that holds them.
        data=json.dumps(data).replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with atomic_write(path) as file:
        file.write(html.encode())
