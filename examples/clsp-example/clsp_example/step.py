from typing import Any

from clsp_plugin import hookimpl


@hookimpl
def preprocess_candidates(dataset: Any) -> Any:
    """Drop the labels that none of a row's ten nearest neighbors has."""
    from sklearn.neighbors import kneighbors_graph  # heavy imports wait until the step runs

    neighbors = kneighbors_graph(dataset.features, min(10, len(dataset) - 1), metric="cosine")
    kept = dataset.candidates & (neighbors @ dataset.candidates > 0)
    emptied = ~kept.any(axis=1)
    kept[emptied] = dataset.candidates[emptied]
    return kept
