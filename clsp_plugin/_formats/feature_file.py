"""Features in a file of their own."""

from pathlib import Path
from typing import Any

from .._core.errors import ClspError
from . import arrays, tables
from .arrays import bundle as known
from .from_arrays import load_features
from .matching import COUNTERS, Columns, match
from .numbers import read_vectors
from .options import ReadOptions
from .roles import feature_columns, name_column
from .source import Source
from .tables import headings
from .text import as_number

# A numeric column of true labels must never pass for a feature.
_NO_FEATURES = {*map(headings.key, (*headings.NAMES, *headings.TRUE, *headings.SETS)), *COUNTERS}
_MOST_KEYS = 20


def read_feature_array(path: Path, options: ReadOptions) -> Any:
    bundle = arrays.read_bundle(path)
    name = bundle.require(options.features_in, known.FEATURES, "Give --features-in.")
    return load_features(bundle, name)


def order_feature_array(
    path: Path, features: Any, options: ReadOptions, source: Source
) -> tuple[Any, str]:
    """The features in the order of the source's examples, and what they were matched by."""
    bundle = arrays.read_bundle(path)
    named_in = bundle.find(None, known.NAMES)
    if len(bundle.texts(named_in) or features) != len(features):
        raise ClspError(f"{path} must name each of its {len(features)} rows once.")
    theirs = bundle.vectors(len(features), [bundle.find(None, known.TRUE_LABELS)])
    rows, used = _match(path, theirs, named_in, options, source)
    return features if rows is None else features[rows], _by(used, named_in)


def read_feature_table(path: Path, options: ReadOptions, source: Source) -> tuple[Any, str]:
    """The same for a table."""
    table = tables.read_table(path, ReadOptions(features_in=options.features_in))
    columns, header = feature_columns(table, options.features_in), table.header
    named_in = None if (column := name_column(table, None)) is None else header[column]
    ours = set(map(headings.key, source.keys()))

    def may_name(column: int) -> bool:
        some = table.sample_texts(column)
        is_unique = len(set(some)) == len(some) and not any((as_number(x) or 0) % 1 for x in some)
        return is_unique or header[column] == named_in or headings.key(header[column]) in ours

    possible = [c for c in range(len(header)) if c not in columns and may_name(c)][:_MOST_KEYS]
    theirs = {header[column]: table.texts(column) for column in possible}
    rows, used = _match(path, theirs, named_in, options, source)
    taken = {named_in, options.names_in, *used}
    columns = columns or [
        place
        for place, heading in enumerate(header)
        if headings.key(heading) not in _NO_FEATURES and heading not in taken
    ]
    if not columns:
        raise ClspError(f"Found no features in {path}. Name their columns with --features-in.")
    rows = list(range(len(table.lines))) if rows is None else rows
    source.feature_headings = table.named(columns)
    return read_vectors(table, columns, rows), _by(used, named_in)


def _match(
    path: Path, theirs: Columns, named_in: str | None, options: ReadOptions, source: Source
) -> tuple[list[int] | None, list[str]]:
    if options.names_in == "none" or not theirs:
        return None, []
    ours = source.keys()
    own = next((heading for heading, texts in ours.items() if texts == source.names), None)
    if own is not None and options.names_in is not None:  # the user has chosen
        chosen = (one for one in theirs if headings.key(one) == headings.key(options.names_in))
        named_in, ours = next(chosen, named_in), {own: ours[own]}
        theirs = theirs if named_in is None else {named_in: theirs[named_in]}
    return match(ours, theirs, (own, named_in), path)


def _by(used: list[str], named_in: str | None) -> str:
    return "name" if named_in in used else repr(used[0]) if used else "position"
