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
from .tables import headings
from .text import plain


def read_features(path: Path, options: ReadOptions) -> tuple[Any, list[str] | None]:
    """The features, and the names of their rows if the file has any."""
    if path.suffix.lower() in arrays.READERS:
        bundle = arrays.read_bundle(path)
        name = bundle.require(options.features_in, known.FEATURES, "Give --features-in.")
        return load_features(bundle, name), bundle.texts(bundle.find(None, known.NAMES))
    table = tables.read_table(path, ReadOptions(features_in=options.features_in))
    shared = table.find(None, [options.names_in] if options.names_in else [])
    named_in = name_column(table, None) if shared is None else shared
    # A numeric column of true labels must never pass for a feature.
    others = {
        "",
        *map(headings.key, (*headings.NAMES, *headings.TRUE, *headings.SETS, *headings.ROW)),
    }
    others |= {"index", "unnamed:0"}
    columns = feature_columns(table, options.features_in) or [
        place
        for place, heading in enumerate(table.header)
        if headings.key(heading) not in others and place != named_in
    ]
    if not columns:
        raise ClspError(f"Found no features in {path}. Name their columns with --features-in.")
    return read_vectors(table, columns), None if named_in is None else table.texts(named_in)


def in_order_of(features: Any, have: list[str], wanted: list[str], path: Path) -> Any:
    if have == wanted:
        return features
    rows = {plain(name): row for row, name in enumerate(have)}
    if len(rows) != len(features):
        raise ClspError(f"{path} must name each of its {len(features)} rows once.")
    if absent := [name for name in wanted if plain(name) not in rows]:
        raise ClspError(
            f"{path} has no features for {listing(absent)}. Use the same names in both."
        )
    return features[[rows[plain(name)] for name in wanted]]
