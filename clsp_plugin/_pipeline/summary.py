"""A run in figures, for summary.json and for the terminal."""

import platform
from dataclasses import asdict
from importlib import metadata
from typing import Any

import numpy as np

from .._core.errors import listing
from .._core.metrics import removed_share, score
from .._core.options import WORRYING_LOSS
from .._core.result import describe_search
from .._records.findings import starved_classes
from .run import Run

_LIBRARIES = ("clsp-plugin", "numpy", "torch", "torchvision", "timm", "transformers")


def summarize(run: Run) -> dict[str, Any]:
    rows, classes = run.sets.shape
    result, labels = run.result, run.true_labels
    scores = None if labels is None else score(run.sets, run.kept, labels)
    verified = run.dataset._verified
    return {
        "method": result.method if result else "custom" if run.steps else "none",
        "method_revision": result.revision if result else None if run.steps else 1,
        "max_error": run.dataset.settings.max_error if result and result.tau is None else None,
        "k": result.k if result and result.tau is not None else None,
        "tau": result.tau if result else None,
        "steps": [{"name": step.name, "removed": step.removed} for step in run.steps],
        "features": run.feature_source if result else None,
        "extractor": run.dataset._extraction or None,
        "search": result.search if result else None,
        "recall": result.recall if result else None,
        "rows": rows,
        "classes": classes,
        "class_names": run.dataset.class_names,
        "mean_size_before": len(run.kept) / rows,
        "mean_size_after": np.count_nonzero(run.kept) / rows,
        "alpha": scores.alpha if scores else None,
        "beta": removed_share(run.sets, run.kept),
        "estimated_error": result.estimated_error if result else None,
        "estimate_reliable": result.reliable if result else None,
        "guarantee": verified
        and {"verified_rows": len(verified.rows), "confidence": verified.confidence},
        "suspect_rows": result.suspect_rows.tolist() if result else None,
        "f_score": scores.f_score if scores else None,
        "true_label_missing_before": (
            None if labels is None else (rows - np.count_nonzero(run.sets.are_true(labels))) / rows
        ),
        "warnings": _warnings(run, scores.alpha if scores else 0.0),
        "seconds": round(run.seconds, 3),
        "settings": asdict(run.dataset.settings),
        "versions": {"python": platform.python_version()} | {n: _version(n) for n in _LIBRARIES},
    }


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _warnings(run: Run, alpha: float) -> list[str]:
    found = run.warnings + [
        text for step in run.steps if step.details for text in step.details.warnings
    ]
    if run.steps and not any(step.removed for step in run.steps):
        found.append("No label was removed: training sees the same sets as without pruning.")
    settings = run.dataset.settings
    # auto only aims at its budget, and lands on either side of it.
    slack = max(WORRYING_LOSS, 2 * settings.max_error)
    if alpha > (settings.max_error if settings.method == "vote" else slack):
        found.append(
            f"Pruning removed the true label from {alpha:.1%} of the rows. "
            "Prune less, or use better features."
        )
    names = run.dataset.class_names
    starved = starved_classes(run.sets, run.kept, run.true_labels)
    if notes := [f"class {names[c] if names else c} ({note})" for c, note in starved.items()]:
        found.append(f"Pruning starved {listing(notes)}. Prune less if these classes matter.")
    return found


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
    if len(summary["steps"]) > 1 or summary["method"] == "custom":
        method += [f"step {step['name']} removed {step['removed']}" for step in summary["steps"]]
    alpha = "unknown (no true labels)" if summary["alpha"] is None else f"{summary['alpha']:.2%}"
    if summary["estimated_error"] is not None:
        alpha += f", estimated {summary['estimated_error']:.2%}"
    if guarantee := summary["guarantee"]:
        alpha += f", at most {summary['max_error']:.2%} with confidence {guarantee['confidence']}"
        alpha += f" if the {guarantee['verified_rows']} checked rows are a random sample"
    if summary["true_label_missing_before"]:
        alpha += f" ({summary['true_label_missing_before']:.2%} of rows never had their true label)"
    return [
        ", ".join([*method, f"{summary['seconds']:.1f} s"]),
        f"{summary['rows']} rows, mean set size {summary['mean_size_before']:.2f} -> "
        f"{summary['mean_size_after']:.2f}, beta {summary['beta']:.3f}, alpha {alpha}",
        *(f"warning: {text}" for text in summary["warnings"]),
    ]
