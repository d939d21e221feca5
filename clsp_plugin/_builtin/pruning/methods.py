"""The built-in step's methods: search, estimate, and decide by a rule."""

from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..._core.dataset import PartialLabelDataset
from ..._data.inputs import Ints, Mask, read_only
from ..._data.sets import Sets
from ..._search import neighbors
from ..._search.graph import Graph
from ..._util.cache import digest
from ..._util.errors import ClspError
from . import budget, diagnostics, soft, vote
from .estimate import FEATURES, Estimate, RowPredictions
from .model import constants, label_model, preparation
from .model.base_learners import Scores, default_learners, quick_learners
from .model.ensemble import BaseLearner
from .model.preparation import shuffled_rows, standardized
from .result import PruneResult
from .side_information import SideInformation
from .supervision import supervision_of
from .vote import CAUTIOUS

# Raise auto's whenever its results change, through the model or the rule. vote's never do.
REVISIONS = {"auto": 8, "vote": 1}
# With this many columns and hardly any other zero, a row of zeros is a failed extraction.
_EMBEDDING_WIDTH = 16


def require_feasible(dataset: PartialLabelDataset) -> None:
    """Refuse all that can be refused before the slow extraction."""
    if dataset.has_ready_features:
        _ = dataset.features  # a mismatch with the sets would explain any other fault
    settings, supervision = dataset.settings, supervision_of(dataset)
    graph, verified = supervision.graph, supervision.verified
    neighbors.require_enough_rows(settings.k, len(dataset))
    if graph and (settings.k or 0) > (most := graph.neighbors.shape[1]):
        raise ClspError(f"k is {settings.k}, but some rows have {most} neighbors. Lower k.")
    if verified:
        from .guarantee import require_enough

        checked = int(np.count_nonzero(dataset.sets.sizes[verified.rows]))
        rows, option = len(dataset.sets.labelled), settings.spelled("max_error")
        require_enough(rows, checked, settings.max_error, verified.confidence, option)


def goes_by_votes_alone(dataset: PartialLabelDataset) -> bool:
    if dataset.has_ready_features or dataset.images is not None or dataset.texts is not None:
        return False
    return dataset.settings.method == "auto" and supervision_of(dataset).votes is not None


def _features(dataset: PartialLabelDataset) -> Any:
    return np.empty((len(dataset), 0)) if goes_by_votes_alone(dataset) else dataset.features


def result_key(dataset: PartialLabelDataset, data_key: bytes) -> bytes:
    # A file counts by what was read from it, or else by its bytes, never by its name.
    verified, graph = supervision_of(dataset).verified, supervision_of(dataset).graph
    options = dataset.settings.affecting_the_result() | {
        "verified": verified and digest(*astuple(verified)),
        "neighbors": graph and digest(graph.neighbors),
    }
    values = [
        one.read_bytes() if isinstance(one, Path) and one.is_file() else one
        for one in options.values()
    ]
    # The warnings depend on these.
    names = dataset.class_names, dataset.context.row_names
    wording = names, dataset.settings.spelled("k"), dataset.has_ready_features
    return digest(data_key, neighbors.REVISION, wording, list(options), *values)


def key_of_the_data(dataset: PartialLabelDataset, side: SideInformation) -> bytes:
    sets = dataset.sets
    return digest(_features(dataset), sets.rows, sets.labels, sets.shape, side.key(), REVISIONS)


def apply_method(
    dataset: PartialLabelDataset, side: SideInformation, data_key: bytes
) -> PruneResult:
    sets, settings, verified = dataset.sets, dataset.settings, supervision_of(dataset).verified
    is_vote = settings.method == "vote"
    k = (settings.k or CAUTIOUS.k) if is_vote else label_model.NEIGHBORS
    graph = supervision_of(dataset).graph or _search(dataset, k)
    opened = preparation.with_every_label(sets)
    of_all_rows = _estimate(dataset, opened, graph, side, data_key)
    estimate = preparation.narrowed(of_all_rows, opened, sets)
    nearest = graph.neighbors[:, :k]
    is_alone = goes_by_votes_alone(dataset)
    votes = np.arange(0) if is_alone else vote.down_votes(sets, nearest)

    tau = CAUTIOUS.tau if settings.tau is None else settings.tau
    kept = vote.keep_by_vote(sets, votes, tau) if is_vote else _keep_by_auto(dataset, estimate)
    blank = np.arange(0) if verified else _blank_rows(dataset)
    kept |= np.isin(sets.rows, blank)
    weights = None
    if not is_vote and estimate.informative:
        weights = soft.weights(sets, kept, estimate)
        weights[np.isin(sets.rows[kept], blank)] = 1
    chances = budget.stressed(sets, estimate)
    risks = budget.risks(sets, kept, chances, verified.rows if verified else ())
    names = dataset.class_names
    warnings = unreliable = diagnostics.estimate_warnings(sets, estimate, risks, settings, names)
    if verified:
        from .guarantee import sample_warnings
        from .recalibration import recalibrated

        warnings = sample_warnings(sets, estimate, verified, settings, dataset.context.row_names)
        # Only now, since a sample that changed the order of removal would prove nothing.
        of_all_rows = recalibrated(opened, of_all_rows, verified)
        estimate = preparation.narrowed(of_all_rows, opened, sets)
    guesses = RowPredictions.of(opened, of_all_rows, verified)
    warnings = [
        *warnings,
        *diagnostics.trust_warnings(estimate, side.scores, dataset.has_ready_features),
        *diagnostics.blank_row_warnings(blank, dataset.context.row_names),
        *diagnostics.missing_label_warnings(sets, estimate, settings),
        *diagnostics.loss_warnings(sets, risks, estimate, settings, names),
    ]
    return PruneResult(
        method=settings.method,
        revision=REVISIONS[settings.method],
        before=sets,
        after=sets.where(kept),
        soft=weights,
        estimated_error=budget.expected_error(sets, risks),
        worst_error=budget.worst_error(sets, risks),
        reliable=not unreliable,
        suspect_rows=read_only(guesses.suspect_rows),
        estimate=estimate,
        guesses=guesses,
        down_votes=None if is_alone else votes,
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
    if goes_by_votes_alone(dataset):
        return Graph(np.empty((len(dataset), 0), np.int32), "")
    where = dataset.settings.search, dataset.device, dataset.context.cache
    if dataset.settings.method == "vote":
        depth = neighbors.depth_for_votes(k, len(dataset))
        return neighbors.graph_of(dataset.features, neighbors.unit_rows, depth, *where)
    order = shuffled_rows(dataset.features, preparation.with_every_label(dataset.sets))
    return neighbors.graph_of(dataset.features, standardized, k, *where, order)


def _estimate(
    dataset: PartialLabelDataset,
    sets: Sets,
    graph: Graph,
    side: SideInformation,
    data_key: bytes,
) -> Estimate:
    quick = dataset.settings.method == "vote" and len(sets) > constants.MOST_ROWS_WITHOUT_HURRY
    restore = dataset.settings.restore
    nearest: Ints = graph.neighbors[:, : label_model.NEIGHBORS]
    key = digest(data_key, nearest, quick, restore)

    def fit(learners: list[BaseLearner], quick: bool) -> label_model.LabelModel:
        model = label_model.LabelModel(learners, quick=quick, expects_missing=restore)
        return model.fit(_features(dataset), sets, nearest, side.votes, side.known)

    with dataset.context.cache.slot("estimates", Estimate, key) as slot:
        if slot.value is None:
            leaks: list[str] = []
            if trained := {name: one for name, one in side.scores.items() if name != "zero_shot"}:
                from .model.leaks import leaking

                leaks = leaking(trained, sets, fit(quick_learners(), quick=True))
            learners = quick_learners() if quick else default_learners()
            learners += [Scores(*pair) for pair in side.scores.items() if pair[0] not in leaks]
            estimate = fit(learners, quick).estimate
            trust = dict(estimate.trust)
            if goes_by_votes_alone(dataset):
                trust.pop(FEATURES, None)
            slot.value = replace(estimate, leaks=tuple(leaks), trust=trust)
        return slot.value


def _keep_by_auto(dataset: PartialLabelDataset, estimate: Estimate) -> Mask:
    sets, max_error = dataset.sets, dataset.settings.max_error
    # The sample settles what the explanations dispute.
    if verified := supervision_of(dataset).verified:
        from .guarantee import keep_certified

        order, _ = budget.removal_order(sets, estimate.chances[:1], max_error)
        return keep_certified(sets, order, verified, max_error)
    if not estimate.informative:
        return np.ones(len(sets.rows), dtype=bool)
    return budget.keep_within_budget(sets, estimate.chances, max_error)


def _blank_rows(dataset: PartialLabelDataset) -> Ints:
    """Rows of zeros that say nothing. In a table or a bag of words, zero is a value like any."""
    features = _features(dataset)
    blank = np.flatnonzero(~features.any(axis=1))
    if dataset.settings.method == "vote" or not len(blank):  # a cosine needs a direction
        return blank
    zeros = features.size - np.count_nonzero(features)
    is_embedding = features.shape[1] >= _EMBEDDING_WIDTH and zeros < 1.5 * features[blank].size
    return blank if is_embedding else blank[:0]
