"""The column names that we know, best first, and how to find the row that holds them."""

import re
from collections.abc import Sequence
from typing import Any

from ..options import ReadOptions
from ..text import as_number, as_text, fold

SETS = (
    *("candidates", "candidate labels", "candidate label set", "candidate set", "candidate sets"),
    *("label set", "label sets", "partial labels", "partial label", "partial target"),
    *("labels", "tags", "votes"),
)
VOTES = ("vote", "answer", "annotation", "response", "candidate", "tag", "label", "class")
VOTER_COLUMN = re.compile(r"(label|vote|answer|candidate|tag|annotator|rater|coder)\d+")
VOTERS = tuple(
    word + suffix
    for word in ("voter", "worker", "annotator", "rater", "coder", "labeler", "user")
    for suffix in ("", " id")
)
WEIGHTS = ("value", "present", "selected", "count", "weight", "confidence", "iscandidate")
CERTAINLY_TRUE = ("true label", "true labels", "true class", "ground truth", "truth", "gold")
# These are the true labels only if the candidates are somewhere else.
TRUE = (*CERTAINLY_TRUE, "label", "target", "class", "y")
NEVER_A_CLASS = (*CERTAINLY_TRUE[:-1], "label")
NAMES = (
    *("path", "image path", "file path", "file name", "image name", "image", "file", "img"),
    *("photo", "picture", "name", "image id", "image url", "url", "item", "item id", "task"),
    *("task id", "example", "id"),
)
FEATURE_LISTS = ("features", "embedding", "embeddings", "vector")
FEATURE_COLUMN = re.compile(r"(f|x|feat|features?|emb|embedding|dim|pc|pixel)\d+")
ROW = ("row",)

# How far below the top the header may be.
SEARCHED_ROWS = 50


def key(heading: Any) -> str:
    return re.sub(r"[-_. ]", "", fold(as_text(heading)))


def known_in(row: Sequence[Any], options: ReadOptions) -> int:
    """How many of a row's cells are headings that we know or were told."""
    given = options.candidates_in, options.features_in, options.names_in, options.truth_in
    told = [part for text in given if text for part in (text, *re.split("[,:]", text))]
    known = map(key, (*SETS, *VOTES, *TRUE, *NAMES, *FEATURE_LISTS, *ROW, *told))
    return len(set(known) & set(map(key, row)))


def filled(row: Sequence[Any]) -> int:
    return sum(bool(as_text(cell)) for cell in row)


def find_header(rows: Sequence[Sequence[Any]], options: ReadOptions) -> int | None:
    """Its place among rows that are not empty. None if the rows are all data."""
    top = rows[:SEARCHED_ROWS]
    # A title is narrower than the table, and the header may lack a name for an index column.
    widest = max(map(filled, top))
    ranks = [
        (known_in(row, options), filled(row) >= max(widest - 1, min(widest, 2))) for row in top
    ]
    place = ranks.index(max(ranks))
    numbers = [as_number(text.replace(",", ".")) for text in map(as_text, top[place]) if text]
    counting = [list(range(start, start + len(numbers))) for start in (0, 1)]
    return place if None in numbers or (numbers in counting and len(numbers) > 2) else None
