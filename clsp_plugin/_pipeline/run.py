"""Prune one training set and gather what there is to say about it."""

import time
from dataclasses import dataclass, replace
from functools import cached_property

from .._core.device import Device
from .._core.inputs import Ints, Mask, as_labels
from .._core.options import BUILT_IN_STEP, DEFAULT_EXTRACTOR, Settings
from .._core.result import PruneResult
from .._core.sets import Sets
from .._plugins.adapter import TrainingSet
from .._plugins.dataset import PartialLabelDataset
from .._plugins.steps import StepOutcome, run_steps
from .._rules.guarantee import Verified
from .._rules.presets import paper_setting
from .saved_sets import saved_sets


@dataclass(frozen=True, eq=False)
class Run:
    dataset: PartialLabelDataset
    steps: list[StepOutcome]
    true_labels: Ints | None
    feature_source: str
    seconds: float
    warnings: list[str]

    @property
    def sets(self) -> Sets:
        return self.dataset._sets

    @cached_property
    def kept(self) -> Mask:
        return self.sets.among(self.steps[-1].sets if self.steps else self.sets)

    @cached_property
    def pruned(self) -> Mask:
        return self.sets.dense(self.kept)

    @property
    def result(self) -> PruneResult | None:
        """The built-in step's account of itself, if it ran."""
        return next((step.details for step in self.steps if step.name == BUILT_IN_STEP), None)


def prune_training_set(
    data: TrainingSet, settings: Settings, verified: Verified | None = None
) -> Run:
    started = time.perf_counter()
    dataset = PartialLabelDataset(
        data.candidates,
        images=data.images,
        features=data.features,
        class_names=data.class_names,
        settings=_with_paper_setting(settings, data),
    )
    dataset._verified = verified
    dataset._device = Device(settings.device, data.device)
    if settings.method != "none":
        dataset._device.require_present()
    shape = dataset._sets.shape
    labels = None if data.true_labels is None else as_labels(data.true_labels, shape)
    notes: list[str] = []
    if settings.candidates is not None:
        saved, notes = saved_sets(settings.candidates, dataset, labels)
        dataset = dataset._with_sets(Sets.of(saved))
    steps = run_steps(dataset)
    if settings.extractor != DEFAULT_EXTRACTOR and (settings.features or data.features is not None):
        notes.append(f"The extractor {settings.extractor} is not used: there are ready features.")
    source = settings.features or (settings.extractor if data.features is None else "given")
    return Run(dataset, steps, labels, str(source), time.perf_counter() - started, notes)


def _with_paper_setting(settings: Settings, data: TrainingSet) -> Settings:
    if settings.method != "vote" or data.dataset is None:
        return settings
    k, tau = paper_setting(data.dataset, data.generator)
    return replace(
        settings,
        k=settings.k or min(k, len(data.candidates) - 1) or None,
        tau=tau if settings.tau is None else settings.tau,
    )
