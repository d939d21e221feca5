"""The built-in step's methods: search, estimate, and decide by a rule."""

from dataclasses import astuple
from itertools import starmap
from pathlib import Path

import numpy as np

from .._core.errors import ClspError
from .._core.estimate import Estimate, RowGuesses
from .._core.inputs import Ints, Mask, read_only
from .._core.keys import digest
from .._core.result import PruneResult
from .._core.sets import Sets
from .._model import constants, label_model, unlabelled
from .._model.order import shuffled_rows
from .._model.scaling import standardized
from .._model.terms import Scores, default_terms, quick_terms
from .._rules import budget, cautions, guarantee, vote
from .._rules.presets import CAUTIOUS
from .._search import neighbors
from .._search.graph import Graph
from .dataset import PartialLabelDataset
from .evidence import FurtherEvidence

# Raise auto's whenever its results change, through the model or the rule. vote's never do.
REVISIONS = {"auto": 5, "vote": 1}
# With this many columns and hardly any other zero, a row of zeros is a failed extraction.
_EMBEDDING_WIDTH = 16


def require_feasible(dataset: PartialLabelDataset) -> None:
    """Refuse all that can be refused before the slow extraction."""
    if dataset.feature_source.are_ready:
        _ = dataset.features  # a mismatch with the sets would explain any other fault
    settings, graph, verified = dataset.settings, dataset.given_graph, dataset.verified
    neighbors.require_enough_rows(settings.k, len(dataset))
    if graph and (settings.k or 0) > (most := graph.neighbors.shape[1]):
        raise ClspError(f"k is {settings.k}, but some rows have {most} neighbors. Lower k.")
    if verified:
        rows, checked = (
            len(dataset.sets.labelled),
            np.count_nonzero(dataset.sets.sizes[verified.rows]),
        )
        guarantee.require_enough(rows, int(checked), settings.max_error, verified.confidence)


def result_key(dataset: PartialLabelDataset, data_key: bytes) -> bytes:
    # A file counts by what was read from it, or else by its bytes, never by its name.
    options = dataset.settings.affecting_the_result() | {
        "verified": dataset.verified and digest(*astuple(dataset.verified)),
        "neighbors": dataset.given_graph and digest(dataset.given_graph.neighbors),
    }
    values = [one.read_bytes() if isinstance(one, Path) else one for one in options.values()]
    names = dataset.class_names, dataset.row_names  # the warnings use them
    return digest(data_key, neighbors.REVISION, names, list(options), *values)


def key_of_the_data(dataset: PartialLabelDataset, evidence: FurtherEvidence) -> bytes:
    sets = dataset.sets
    return digest(dataset.features, sets.rows, sets.labels, sets.shape, evidence.key(), REVISIONS)


def apply_method(
    dataset: PartialLabelDataset, evidence: FurtherEvidence, data_key: bytes
) -> PruneResult:
    sets, settings, verified = dataset.sets, dataset.settings, dataset.verified
    is_vote = settings.method == "vote"
    k = (settings.k or CAUTIOUS.k) if is_vote else label_model.NEIGHBORS
    graph = dataset.given_graph or _search(dataset, k)
    opened = unlabelled.with_every_label(sets)
    of_all_rows = _estimate(dataset, opened, graph, evidence, data_key)
    estimate = unlabelled.narrowed(of_all_rows, opened, sets)
    nearest = graph.neighbors[:, :k]
    votes = vote.down_votes(sets, nearest)

    tau = CAUTIOUS.tau if settings.tau is None else settings.tau
    kept = vote.keep_by_vote(sets, votes, tau) if is_vote else _keep_by_auto(dataset, estimate)
    blank = np.arange(0) if verified else _blank_rows(dataset)
    kept |= np.isin(sets.rows, blank)
    risks = budget.risks(sets, kept, estimate.chances, verified.rows if verified else ())
    guesses, names = RowGuesses.of(opened, of_all_rows, verified), dataset.class_names
    doubts = cautions.doubts(sets, estimate, names) + cautions.doubts_about_scores(
        sets, evidence.scores
    )
    warnings = [
        *(
            cautions.about_sample(sets, estimate, verified, settings, dataset.row_names)
            if verified
            else cautions.about_estimate(doubts, sets, estimate, risks, settings)
        ),
        *cautions.about_trust(estimate, evidence.scores),
        *cautions.about_blank_rows(blank, dataset.row_names),
        *cautions.about_missing_labels(sets, estimate, settings),
        *cautions.about_losses(sets, risks, estimate, settings, names),
    ]
    return PruneResult(
        method=settings.method,
        revision=REVISIONS[settings.method],
        before=sets,
        after=sets.where(kept),
        estimated_error=budget.expected_error(sets, risks),
        worst_error=budget.worst_error(sets, risks),
        reliable=not doubts,
        suspect_rows=read_only(guesses.suspect_rows),
        estimate=estimate,
        guesses=guesses,
        candidate_votes=votes,
        k=nearest.shape[1],
        tau=tau if is_vote else None,
        max_error=None if is_vote else settings.max_error,
        guarantee=verified,
        neighbors=read_only(nearest),
        search=graph.route,
        recall=graph.recall,
        warnings=tuple(warnings),
    )


def _search(dataset: PartialLabelDataset, k: int) -> Graph:
    """The paper's rule compares the features as they are, and auto standardises them."""
    where = dataset.settings.search, dataset.device, dataset.cache
    if dataset.settings.method == "vote":
        depth = neighbors.depth_for_votes(k, len(dataset))
        return neighbors.graph_of(dataset.features, neighbors.unit_rows, depth, *where)
    order = shuffled_rows(dataset.features, unlabelled.with_every_label(dataset.sets))
    return neighbors.graph_of(dataset.features, standardized, k, *where, order)


def _estimate(
    dataset: PartialLabelDataset,
    sets: Sets,
    graph: Graph,
    evidence: FurtherEvidence,
    data_key: bytes,
) -> Estimate:
    quick = dataset.settings.method == "vote" and len(sets) > constants.MOST_ROWS_WITHOUT_HURRY
    restore = dataset.settings.restore
    nearest: Ints = graph.neighbors[:, : label_model.NEIGHBORS]
    key = digest(data_key, nearest, quick, restore)
    with dataset.cache.slot("estimates", Estimate, key) as slot:
        if slot.value is None:
            terms = quick_terms() if quick else default_terms()
            terms += starmap(Scores, evidence.scores.items())
            model = label_model.LabelModel(terms, quick=quick, expects_missing=restore)
            slot.value = model.fit(
                dataset.features, sets, nearest, evidence.votes, evidence.known
            ).estimate
        return slot.value


def _keep_by_auto(dataset: PartialLabelDataset, estimate: Estimate) -> Mask:
    sets, max_error = dataset.sets, dataset.settings.max_error
    if dataset.verified:  # the sample settles what the explanations dispute
        order, _ = budget.removal_order(sets, estimate.chances[:1], max_error)
        return guarantee.keep_certified(sets, order, dataset.verified, max_error)
    if not estimate.informative:
        return np.ones(len(sets.rows), dtype=bool)
    return budget.keep_within_budget(sets, estimate.chances, max_error)


def _blank_rows(dataset: PartialLabelDataset) -> Ints:
    """Rows of zeros that say nothing. In a table or a bag of words, zero is a value like any."""
    features = dataset.features
    blank = np.flatnonzero(~features.any(axis=1))
    if dataset.settings.method == "vote" or not len(blank):  # a cosine needs a direction
        return blank
    zeros = features.size - np.count_nonzero(features)
    is_embedding = features.shape[1] >= _EMBEDDING_WIDTH and zeros < 1.5 * features[blank].size
    return blank if is_embedding else blank[:0]
