"""The one run that `prune`, `prune_dataset`, `clsp prune` and the flag all call."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._core.class_names import known_class_names
from .._core.inputs import Ints, as_labels
from .._core.options import Settings
from .._core.result import PruneResult
from .._core.sets import Sets
from .._plugins.adapter import TrainingSet
from .._plugins.dataset import Context, PartialLabelDataset, read_graph
from .._plugins.registry import Step, installed
from .._plugins.steps import StepOutcome, run_step
from .._rules.presets import paper_setting
from .assessment import assess, ceiling
from .corrections import about_the_input, with_corrections
from .mixups import require_candidates
from .saved_sets import saved_generator, saved_sets


@dataclass(frozen=True, eq=False)
class Run:
    dataset: PartialLabelDataset
    """As the first step saw it."""
    context: Context
    steps: list[StepOutcome]
    result: PruneResult
    """Of all steps together."""
    true_labels: Ints | None
    setting: tuple[str | None, str | None]
    """The data set and the generator, where known."""
    started: float
    seconds: float


def run(
    data: TrainingSet,
    settings: Settings,
    context: Context | None = None,
    *,
    steps: Sequence[tuple[str, Step]] | None = None,
    warnings: Sequence[str] = (),
) -> Run:
    """Prune `data` with `steps`, by default the installed ones that the settings name.

    `warnings` are those that the caller met while reading the data.
    """
    started = time.time()
    if settings.candidates is not None:  # how the host draws its sets says nothing about these
        data = replace(data, generator=saved_generator(settings.candidates))
    context = replace(context or Context(), host_device=data.device)
    dataset = PartialLabelDataset(
        data.candidates,
        images=data.images,
        features=data.features,
        class_names=_class_names(data),
        settings=_with_paper_setting(settings, data),
        context=context,
    )
    labels = data.true_labels
    if labels is not None:
        labels = as_labels(labels, dataset.sets.shape, allow_unknown=context.allows_gaps)
    notes = [*warnings, *_options_without_effect(dataset)]
    if settings.candidates is not None:
        saved, about_the_match = saved_sets(
            settings.candidates, dataset, labels, context.source_rows
        )
        dataset, notes = dataset.with_sets(Sets.of(saved)), notes + about_the_match

    outcomes: list[StepOutcome] = []
    if settings.method != "none":
        require_candidates(dataset, labels)
    if settings.prunes:
        result, outcomes = _prune(dataset, steps or installed().steps_of(settings.plugins))
        notes += dataset.corrections[1]
    else:
        result = ceiling(dataset, labels) if settings.method == "truth" else assess(dataset, [])
    result = replace(
        result,
        warnings=(*notes, *result.warnings),
        cast_votes=dataset.votes,
        class_labels=dataset.class_names,
    )
    setting = data.dataset, data.generator
    return Run(dataset, context, outcomes, result, labels, setting, started, time.time() - started)


def _prune(
    dataset: PartialLabelDataset, steps: Sequence[tuple[str, Step]]
) -> tuple[PruneResult, list[StepOutcome]]:
    dataset.device.require_present()
    original, taught = dataset.sets, dataset.taught
    if taught:
        dataset = dataset.with_sets(with_corrections(original, taught))
    outcomes: list[StepOutcome] = []
    for name, step in steps:
        outcomes.append(
            run_step(name, step, dataset, outcomes[-1].sets if outcomes else dataset.sets)
        )
    result = assess(dataset, outcomes)
    if taught and (corrections := dataset.corrections[0]):
        result = about_the_input(result, original, taught, corrections)
    return result, outcomes


def _class_names(data: TrainingSet) -> Sequence[str] | None:
    if data.class_names is not None or not hasattr(data.candidates, "shape"):
        return data.class_names
    return known_class_names(data.dataset, data.candidates.shape[-1])


def _with_paper_setting(settings: Settings, data: TrainingSet) -> Settings:
    if settings.method != "vote" or data.dataset is None:
        return settings
    k, tau = paper_setting(data.dataset, data.generator)
    # Only a k that the user gave may be refused as too large.
    graph = None if settings.k else read_graph(settings.neighbors, len(data.candidates))
    most = graph.neighbors.shape[1] if graph else len(data.candidates) - 1
    return replace(
        settings,
        k=settings.k or min(k, most) or None,
        tau=tau if settings.tau is None else settings.tau,
    )


def _options_without_effect(dataset: PartialLabelDataset) -> list[str]:
    settings, found = dataset.settings, dataset.settings.without_effect()
    if settings.prunes and settings.names_extractor and dataset.feature_source.are_ready:
        found.append(f"The extractor {settings.extractor} is not used: there are ready features.")
    return found
