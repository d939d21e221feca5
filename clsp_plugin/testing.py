"""Conformance checks for pruning steps and adapters. Each raises AssertionError with the fault."""

import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._core.adapter import Adapter
from ._core.dataset import PartialLabelDataset
from ._core.options import Settings
from ._core.registry import installed, with_our_plugins
from ._core.run import run_step
from ._data.inputs import Mask
from ._data.label_arrays import as_logits
from ._host import local
from ._util.errors import ClspError

__all__ = ["check_adapter", "check_plugin"]


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise AssertionError(fault)


def check_plugin(plugin: object) -> None:
    """Check a pruning step: an installed plugin's name, or a module or object with the hook.

    On ordinary and awkward small data it must keep the shape, add no label, empty no row, and
    give the same answer twice. Scores must have a number for each row and class.
    """
    name = plugin if isinstance(plugin, str) else "plugin"
    registry = installed() if isinstance(plugin, str) else with_our_plugins()
    try:
        if not isinstance(plugin, str):
            registry.add(name, plugin)
        scorer = registry.scorers.get(name)
        step = registry.steps.get(name) if scorer else registry.step(name)
    except Exception as error:
        raise AssertionError(f"It is not a pruning step: {error}") from error
    for case, dataset in _datasets(registry.settings({})):
        try:
            if scorer and (scores := scorer(dataset)) is not None:
                as_logits("scores", scores, *dataset.sets.shape)
            if step is None:
                continue
            first, second = (run_step(name, step, dataset, dataset.sets) for _ in range(2))
        except ClspError as error:
            raise AssertionError(f"With {case}: {error}") from error
        _require(
            np.array_equal(first.sets.dense(), second.sets.dense()),
            f"With {case}: two calls gave different sets. Seed what the step draws.",
        )
        weights = [np.ones(0) if one.soft is None else one.soft for one in (first, second)]
        _require(
            np.array_equal(weights[0], weights[1]),
            f"With {case}: two calls gave different weights. Seed what the step draws.",
        )


def _datasets(settings: Settings) -> Iterator[tuple[str, PartialLabelDataset]]:
    random = np.random.default_rng(0)
    labels = np.arange(200) % 5
    images = random.integers(1, 200, (5, 8, 8))[labels] + random.integers(0, 56, (200, 8, 8))
    truth = np.eye(5, dtype=bool)[labels]
    sets = truth | (random.random(truth.shape) < 0.4)

    def dataset(sets: Mask, images: np.ndarray = images) -> PartialLabelDataset:
        features = images.reshape(len(sets), -1)
        return PartialLabelDataset(sets, images=images, features=features, settings=settings)

    yield "ordinary sets", dataset(sets)
    yield "singleton sets", dataset(truth)
    yield "sets of every label", dataset(np.ones_like(sets))
    yield "a class in no set", dataset(np.pad(sets, ((0, 0), (1, 0))))
    yield "duplicate images", dataset(sets, images[labels])
    yield "three rows", dataset(sets[:3], images[:3])


def check_adapter(
    name: str, command: Sequence[str] = (), *, cwd: str | os.PathLike[str] = "."
) -> None:
    """Check an adapter's declaration, and that its repo's imports are installed.

    `name` is that of an installed adapter or of one in `cwd`'s clsp_adapter.py, or a file's path.
    With `command`, a short training such as `["train.py", "--epochs", "1"]`, also run that a few
    times in `cwd`: pruning must reach every copy of the sets and change the losses, and removing
    nothing must not. Weights must have the `soft_effect` that the adapter gives.
    """
    try:
        adapter, file = _find_adapter(os.fspath(name), Path(cwd))
    except ClspError as error:
        raise AssertionError(str(error)) from error
    _check_declaration(adapter)
    if command:
        with tempfile.TemporaryDirectory() as scratch:
            chosen = [f"--adapter={file}"] if file else []
            _check_training(adapter, [*chosen, *command], Path(cwd), Path(scratch))


def _find_adapter(name: str, cwd: Path) -> tuple[Adapter, Path | None]:
    is_file = local.is_file_name(name)
    file = local.find([cwd], str(cwd / name) if is_file and (cwd / name).exists() else name)
    adapters = local.read(file).adapters if file else {}
    if is_file:
        _require(len(adapters) == 1, f"{file} registers {len(adapters)} adapters, not one.")
        return next(iter(adapters.values())), file
    return adapters.get(name) or installed().adapter(name), None


def _check_declaration(adapter: Adapter) -> None:
    _require(any(adapter.markers.values()), "It needs a marker with text, or it fits any folder.")
    _require(adapter.seams, "It has no seam.")
    targets = [seam.target for seam in adapter.seams]
    _require(len(set(adapter.seams)) == len(targets), "It wraps one function twice.")
    for target in targets:
        _require(re.fullmatch(r"[\w.]+:[\w.]+", target), f"{target!r} is not module:function.")
    if outputs := adapter.outputs:
        for pattern in filter(None, (outputs.test_accuracy, outputs.train_accuracy, outputs.loss)):
            _require(re.compile(pattern).groups == 1, f"{pattern!r} must have exactly one group.")
    for module in adapter.requires:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise AssertionError(f"Its repo needs {module}: {error}") from error


_LOSS_TRACER = """
import os, wrapt

@wrapt.when_imported("torch")
def trace(torch):
    backward = torch.Tensor.backward
    def traced(loss, *args, **kwargs):
        with open(os.environ["CLSP_CHECK_LOSSES"], "a") as file:
            print(loss.sum().item(), file=file)
        return backward(loss, *args, **kwargs)
    torch.Tensor.backward = traced
"""


def _check_training(adapter: Adapter, command: Sequence[str], cwd: Path, scratch: Path) -> None:
    (scratch / "sitecustomize.py").write_text(_LOSS_TRACER)
    path = os.pathsep.join(filter(None, [str(scratch), os.environ.get("PYTHONPATH")]))

    def train(arm: str, *options: str) -> tuple[list[str], dict[str, Any]]:
        losses, out = scratch / f"{arm}.txt", scratch / arm
        losses.touch()
        ours = ["--seed=0", "--extractor=pixels", f"--out={out}", *options]
        done = subprocess.run(
            [sys.executable, "-m", "clsp_plugin", "run", *ours, *command],
            cwd=cwd,
            env=os.environ | {"PYTHONPATH": path, "CLSP_CHECK_LOSSES": str(losses)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,  # some scripts send one to the other
            text=True,
        )
        _require(done.returncode == 0, f"The {arm} run failed:\n{done.stdout[-2000:]}")
        summary = json.loads((out / "summary.json").read_text())
        _require(summary["adapter"] == adapter.name, f"{summary['adapter']} took this repo.")
        _require(not summary["mended"], f"It leaves out copies of the sets: {summary['mended']}.")
        missing = summary["true_label_missing_before"] or 0
        # Some repos take true labels out of their sets, but leave far more than chance would.
        most = max(0.3, 0.8 * (1 - summary["mean_size_before"] / summary["classes"]))
        _require(
            missing < most, f"{missing:.0%} of its true labels are in no set: check the order."
        )
        return sorted(losses.read_text().split()), summary  # ranks write in any order

    baseline, _ = train("baseline", "--method=none")
    _require(baseline, "The command never called backward(), so there are no losses to compare.")
    if train("idle", "--tau=0")[0] != baseline:
        _require(
            train("repeated", "--method=none")[0] == baseline,
            "The same seed gave other losses even without pruning, so no runs can be compared. "
            "A GPU can do that: hide it by setting CUDA_VISIBLE_DEVICES to an empty string. "
            "Otherwise seed what the script draws.",
        )
        raise AssertionError("Removing nothing changed the losses.")
    pruned, summary = train("pruned", "--tau=1")
    _require(summary["beta"] > 0, "Nothing could be removed. Check with larger candidate sets.")
    _require(pruned != baseline, "Pruning left the losses as they were: they read another matrix.")
    if (effect := summary["soft"]["effect"]) is not None:
        _install_step(scratch)
        _check_effect(effect, train("weighted", "--plugins=weighted", "--soft=on")[0], baseline)


_WEIGHTING_STEP = """
import clsp_plugin

@clsp_plugin.hookimpl
def preprocess_candidates(dataset):
    import numpy as np

    weights = np.random.default_rng(0).uniform(0.1, 1, dataset.candidates.shape)
    return clsp_plugin.StepResult(dataset.candidates, weights)
"""


def _install_step(folder: Path) -> None:
    """One that removes nothing and only weighs, for whoever has `folder` on its path."""
    (folder / "clsp_weighted.py").write_text(_WEIGHTING_STEP)
    (info := folder / "clsp_weighted-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: clsp-weighted\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[clsp]\nweighted = clsp_weighted\n")


def _check_effect(effect: str, weighted: list[str], baseline: list[str]) -> None:
    said = f"The adapter's soft_effect is {effect!r}, but weights"
    if effect == "ignores":
        _require(weighted == baseline, f"{said} changed the losses.")
    elif effect != "misreads":  # which promises nothing
        _require(weighted != baseline, f"{said} left the losses as they were.")
        is_finite = np.isfinite(np.array(weighted, float)).all()
        _require(is_finite, f"{said} made a loss infinite or NaN.")
