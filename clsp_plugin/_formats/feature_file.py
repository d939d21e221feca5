"""Features in a file of their own."""

from pathlib import Path
from typing import Any

from .._core.errors import ClspError, listing
from . import arrays, tables
from .arrays import bundle as known
from .from_arrays import load_features
from .numbers import read_vectors
from .options import ReadOptions
from .roles import feature_columns, name_column
from .source import Source
from .tables import headings
from .tables.table import Table
from .text import as_number, plain

# A numeric column of true labels must never pass for a feature.
_NO_FEATURES = {*map(headings.key, (*headings.NAMES, *headings.TRUE, *headings.SETS))}
# pandas numbers rows like this, and two files may or may not have kept the same numbers.
_COUNTERS = {"", "row", "index", "unnamed:0"}


def read_feature_array(path: Path, options: ReadOptions) -> tuple[Any, list[str] | None]:
    """The features, and the names of their rows if the file has any."""
    bundle = arrays.read_bundle(path)
    name = bundle.require(options.features_in, known.FEATURES, "Give --features-in.")
    return load_features(bundle, name), bundle.texts(bundle.find(None, known.NAMES))


def read_feature_table(path: Path, options: ReadOptions, source: Source) -> tuple[Any, str]:
    """The features in the order of the source's examples, and what they were matched by."""
    table = tables.read_table(path, ReadOptions(features_in=options.features_in))
    columns = feature_columns(table, options.features_in)
    keys = _keys(table, columns, source)
    named_in = table.find(None, [options.names_in] if options.names_in else [])
    named_in = name_column(table, None) if named_in is None else named_in
    taken = {named_in, *(column for column in keys if _is_sure(table, column, keys[column][0]))}
    columns = columns or [
        place
        for place, heading in enumerate(table.header)
        if headings.key(heading) not in _NO_FEATURES | _COUNTERS and place not in taken
    ]
    if not columns:
        raise ClspError(f"Found no features in {path}. Name their columns with --features-in.")

    if options.names_in == "none":
        rows, by = list(range(len(table.lines))), "position"
    elif (
        source.names and named_in is not None and (named_in in keys or not keys or options.names_in)
    ):
        rows, by = order_by_name(table.texts(named_in), source.names, path), "name"
    else:
        rows, by = _order_by_keys(table, keys)
    return read_vectors(table, columns, rows), by


def _keys(table: Table, features: list[int], source: Source) -> dict[int, tuple[str, list[int]]]:
    """The columns that have a value for each example, with the label table's heading for those
    values, and each example's row."""
    ours, found = source.keys() | ({"name": source.names} if source.names else {}), {}
    distinct = {
        h: keys for h, texts in ours.items() if len(set(keys := [*map(plain, texts)])) == len(texts)
    }
    for column, heading in enumerate(table.header):
        some = [] if column in features else table.sample_texts(column)
        if not some or len(set(some)) < len(some) or any((as_number(x) or 0) % 1 for x in some):
            continue
        rows = {plain(text): row for row, text in enumerate(table.texts(column))}
        for own, keys in distinct.items():
            is_shared = headings.key(own) == headings.key(heading)
            if is_shared and headings.key(own) not in _COUNTERS:
                if 2 * sum(key in rows for key in keys) > len(keys) or as_number(some[0]) is None:
                    found[column] = own, order_by_name(table.texts(column), ours[own], table.path)
                    break
            elif len(rows) == len(table.lines) and all(key in rows for key in keys):
                found.setdefault(column, (own, [rows[key] for key in keys]))
    return found


def _order_by_keys(table: Table, keys: dict[int, tuple[str, list[int]]]) -> tuple[list[int], str]:
    by_position = list(range(len(table.lines)))
    sure = {c: key for c, key in keys.items() if _is_sure(table, c, key[0])}
    orders = {tuple(rows) for _, rows in (sure or keys).values()}
    if sure and len(orders) == 1:
        own, rows = next(iter(sure.values()))
        return rows, repr(own)
    if not sure and orders <= {tuple(by_position)}:
        return by_position, "position"
    shared = listing(
        [f"{table.header[c]!r} (as {own!r})" for c, (own, _) in (sure or keys).items()]
    )
    raise ClspError(
        f"The rows of {table.path} could be matched to the examples by {shared}, in another order "
        "than they stand. Give that column one heading in both files and say --names-in HEADING, "
        "or say --names-in none to match them by position."
    )


def _is_sure(table: Table, column: int, own: str) -> bool:
    """Names do not coincide by chance, but two columns may both count the rows."""
    is_shared = headings.key(own) == headings.key(table.header[column])
    is_text = as_number(table.sample_texts(column)[0]) is None
    return is_text or (is_shared and headings.key(own) not in _COUNTERS)


def order_by_name(have: list[str], wanted: list[str], path: Path) -> list[int]:
    if have == wanted:
        return list(range(len(have)))
    rows = {plain(name): row for row, name in enumerate(have)}
    if len(rows) != len(have):
        raise ClspError(f"{path} must name each of its {len(have)} rows once.")
    if absent := [name for name in wanted if plain(name) not in rows]:
        raise ClspError(
            f"{path} has no features for {listing(absent)}. Use the same names in both."
        )
    return [rows[plain(name)] for name in wanted]
