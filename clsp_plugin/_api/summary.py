"""A run in figures, for summary.json and for the terminal."""

import platform
from collections import Counter
from importlib import metadata
from typing import Any

import numpy as np

from .._builtin.extractors.features import source_of
from .._builtin.pruning.diagnostics import disputes, tolerated_loss
from .._builtin.pruning.estimate import FEATURES, VOTES
from .._builtin.pruning.metrics import removed_share, score, scored_rows
from .._builtin.pruning.result import PruneResult, describe_search
from .._builtin.pruning.supervision import supervision_of
from .._core.registry import installed
from .._data.inputs import Ints
from .._data.sets import Sets
from .._record.findings import overruled, starved_classes
from .._util.errors import listing
from .run import Run

_FEW_ROWS = 30
_LIBRARIES = ("clsp-plugin", "numpy", "torch", "torchvision", "timm", "transformers")


def summarize(run: Run, **about_the_caller: Any) -> dict[str, Any]:
    """The keys of summary.json. A host or a command adds what only it knows."""
    result, labels, source = run.result, run.true_labels, source_of(run.dataset)
    sets, guarantee, has_estimate = result.before, result.guarantee, result.has_estimate
    (rows, classes), kept = sets.shape, sets.among(result.after)
    scores = None if labels is None else score(sets, kept, labels)
    restores = run.dataset.settings.restore and has_estimate
    return {
        "adapter": None,
        "adapter_file": None,
        "dataset": run.setting[0],
        "generator": run.setting[1],
        "data": None,
        "method": result.method,
        "method_revision": result.revision or None,
        "max_error": result.max_error,
        "k": result.k if result.method == "vote" else None,
        "tau": result.tau,
        "steps": [{"name": step.name, "removed": step.removed} for step in run.steps],
        "features": source.name if has_estimate and run.dataset.features_were_used else None,
        "extractor": source.extraction,
        "trust": result.trust or None,
        "texts": _about_the_texts(run),
        "search": result.search or None,
        "recall": result.recall,
        "rows": rows,
        "unlabelled_rows": rows - len(sets.labelled),
        "scored_rows": None if labels is None else scored_rows(sets, labels),
        "classes": classes,
        "class_names": run.dataset.class_names,
        "mean_size_before": len(sets.rows) / len(sets.labelled),
        "mean_size_after": len(result.after.rows) / len(sets.labelled),
        "soft": None,
        "alpha": scores.alpha if scores else None,
        "beta": removed_share(sets, kept),
        "estimated_error": result.estimated_error if has_estimate else None,
        "worst_error": result.worst_error if has_estimate else None,
        "estimate_reliable": result.reliable if has_estimate else None,
        "guarantee": guarantee
        and {"verified_rows": len(guarantee.rows), "confidence": guarantee.confidence},
        "corrected_rows": len(result.corrections.rows) if result.corrections else None,
        "statuses": dict(Counter(result.statuses)),
        "overruled_majorities": _overruled_majorities(result),
        "suspect_rows": result.suspect_rows.tolist() if has_estimate else None,
        "f_score": scores.f_score if scores else None,
        "added": result.added_count if restores else None,
        "true_label_missing_before": _share_without(labels, sets),
        "true_label_missing_after": _share_without(labels, result.after),
        "warnings": [*result.warnings, *_about_the_outcome(run, scores.alpha if scores else 0.0)],
        "hints": _hints(run),
        "seconds": round(run.seconds, 3),
        "settings": run.dataset.settings.for_the_record(),
        "versions": {"python": platform.python_version()} | {n: _version(n) for n in _LIBRARIES},
    } | about_the_caller


def _overruled_majorities(result: PruneResult) -> int | None:
    if not (result.annotations and result.guesses):
        return None
    return len(overruled(result.annotations.table(result.before.shape), result.guesses))


def _about_the_texts(run: Run) -> dict[str, int | None] | None:
    source = source_of(run.dataset)
    if source.texts is None or source.images is not None or source.are_ready:
        return None
    return {"empty": source.texts.count(""), "cut_short": source.cut_texts}


def _hints(run: Run) -> list[str]:
    dataset, settings = run.dataset, run.dataset.settings
    if settings.method == "vote":
        scorers = [f"the scores of {n}" for n in settings.plugins if n in installed().scorers]
        ignored = ["the votes"] * bool(
            run.context.votes and supervision_of(dataset).votes
        ) + scorers
        return [f"vote ignores {' and '.join(ignored)}, which auto would use"] * bool(ignored)
    if settings.method != "auto" or (result := run.result).estimate is None:
        return []
    hints = []
    reasons = disputes(result.before, result.estimate, dataset.class_names)
    if reasons and result.reliable and not result.guarantee:
        hints.append(
            f"auto held back, since {'. Also, '.join(reasons)}. To prune more, check the rows "
            "that `clsp sample` draws"
        )
    per_class = len(dataset) / dataset.sets.shape[1]
    has_scores = result.trust.keys() - {FEATURES, VOTES}
    if not has_scores and dataset.images is not None and per_class < _FEW_ROWS:
        hints.append(
            f"with {per_class:.0f} rows a class, neighbors say little. If the classes have "
            f"meaningful names, set the option {settings.spelled('zero_shot')} to siglip"
        )
    return hints


def _share_without(true_labels: Ints | None, sets: Sets) -> float | None:
    if true_labels is None:
        return None
    scored = scored_rows(sets, true_labels)
    return (scored - np.count_nonzero(sets.are_true(true_labels))) / max(scored, 1)


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _about_the_outcome(run: Run, alpha: float) -> list[str]:
    """The warnings that need no estimate."""
    found = []
    if run.steps and not (any(step.removed for step in run.steps) or run.result.corrections):
        differs = run.result.added_count or run.result.has_weights
        same = "" if differs else ": training sees the same sets as without pruning"
        found.append(f"No label was removed{same}.")
    if alpha > tolerated_loss(run.dataset.settings):
        found.append(
            f"Pruning removed the true label from {alpha:.1%} of the rows. "
            "Prune less, or use better features."
        )
    names = run.dataset.class_names
    starved = starved_classes(run.result.before, run.result.after, run.true_labels)
    notes = [f"class {names[c] if names else c} ({note})" for c, note in starved.items()]
    if notes and run.result.method != "truth":
        found.append(f"Pruning starved {listing(notes)}. Prune less if these classes matter.")
    return found


def _about_the_data(summary: dict[str, Any]) -> list[str]:
    if not (data := summary["data"]):
        return []
    if data["fitted_to"] is None:
        rows = f"{data['training_rows']} feature vectors, which the script splits"
        return [*data["read_as"], f"data {data['name']}: {summary['classes']} classes, {rows}"]
    return [
        *data["read_as"],
        f"data {data['name']}: {summary['classes']} classes, {data['training_rows']} training "
        f"images and {data['test_rows']} test images ({data['test_origin']}), fitted to "
        f"{data['fitted_to']}",
    ]


def _about_the_evidence(summary: dict[str, Any]) -> list[str]:
    lines = []
    if texts := summary["texts"]:
        cut = "" if texts["cut_short"] is None else f", {texts['cut_short']} cut short"
        lines.append(f"{summary['rows']} texts, {texts['empty']} empty{cut}")
    if (corrected := summary["corrected_rows"]) is not None:
        lines.append(f"{corrected} row{'s' * (corrected != 1)} corrected")
    if len(trust := summary["trust"] or {}) > 1:
        lines.append("trust: " + ", ".join(f"{name} {share:.0%}" for name, share in trust.items()))
    elif list(trust) == [VOTES]:
        lines.append("by the votes alone, without features, images or texts")
    if (count := summary["overruled_majorities"]) is not None:
        lines.append(f"the best label overrules the majority in {count} rows")
    return lines


def _about_the_handover(summary: dict[str, Any]) -> str:
    if not (soft := summary["soft"]):
        return ""
    reason = f" ({soft['reason']})" if soft["reason"] else ""
    return f", handed over as {'weights' if soft['handed_over'] else 'a mask'}{reason}"


def describe(summary: dict[str, Any]) -> list[str]:
    """The lines that a run prints."""
    method = [f"method {summary['method']}"]
    if summary["method_revision"] is not None:
        method[0] += f" (revision {summary['method_revision']})"
    method += [
        f"{key} {summary[key]}"
        for key in ("max_error", "k", "tau", "features")
        if summary[key] is not None
    ]
    if summary["search"] not in (None, "exact"):
        method.append(describe_search(summary["search"], summary["recall"]))
    if saved := summary["settings"]["candidates"]:
        method.append(f"sets from {saved}")
    if spec := summary["settings"]["sets"]:
        method.append(f"sets {spec}")
    if len(summary["steps"]) > 1 or summary["method"] == "custom":
        method += [f"step {step['name']} removed {step['removed']}" for step in summary["steps"]]
    alpha = "unknown (no true labels)" if summary["alpha"] is None else f"{summary['alpha']:.2%}"
    if summary["scored_rows"] not in (None, summary["rows"]):
        alpha += f" on the {summary['scored_rows']} rows with candidates and a true label"
    if summary["estimated_error"] is not None:
        alpha += f", estimated {summary['estimated_error']:.2%}"
        alpha += f", at worst {summary['worst_error']:.2%}"
    if guarantee := summary["guarantee"]:
        alpha += f", at most {summary['max_error']:.2%} with confidence {guarantee['confidence']}"
        alpha += f" if the {guarantee['verified_rows']} checked rows are a random sample"
    if summary["true_label_missing_before"]:
        alpha += f" ({summary['true_label_missing_before']:.2%} of rows never had their true label)"
    added = [] if summary["added"] is None else [f"restore added {summary['added']} labels"]
    if added and (still := summary["true_label_missing_after"]) is not None:
        added[0] += f", and {still:.2%} of rows are now without their true label"
    return [
        *_about_the_data(summary),
        ", ".join([*method, f"{summary['seconds']:.1f} s"]),
        f"{summary['rows']} rows, mean set size {summary['mean_size_before']:.2f} -> "
        f"{summary['mean_size_after']:.2f}, beta {summary['beta']:.3f}, alpha {alpha}"
        + _about_the_handover(summary),
        *_about_the_evidence(summary),
        *added,
        *(f"hint: {text}" for text in summary["hints"]),
        *(f"warning: {text}" for text in summary["warnings"]),
    ]
