"""Whether a script gets a weight for each kept label, or a mask."""

import json
from dataclasses import replace
from typing import Any

from .._api.run import Run
from .._api.saved_sets import record_at
from .._core.adapter import SoftEffect, TrainingSet
from .._core.options import Settings
from .._data.inputs import Floats
from .._record.folders import SUMMARY
from .._util.errors import ClspError
from . import matrices

_EFFECTS = {
    None: "the adapter does not say what the loss does with weights",
    "multiplies": "weights have not been shown to help this loss",
    "initializes": "weights only set this loss's first confidences",
    "penalizes": "this loss trains against labels of low weight",
    "ignores": "this loss ignores weights",
    "misreads": "this loss misreads weights",
}
_UNFIT = "the script's candidates are integers, booleans or lists of labels"
_MISREAD = (
    "This loss takes its matrix for zeros and ones, so it may drop kept labels, true ones among "
    "them, or miscount them. Leave out --clsp-soft on."
)


def require_fit(data: TrainingSet, settings: Settings) -> None:
    """Before any slow work."""
    if data.soft_effect not in _EFFECTS:
        known = ", ".join(map(repr, _EFFECTS))
        raise ClspError(f"The adapter's soft_effect is {data.soft_effect!r}. Use one of {known}.")
    if settings.soft == "on" and not matrices.takes_weights(data):
        raise ClspError(
            f"There is no place for weights: {_UNFIT}, or the adapter lists them in `masks`. "
            "Leave out --clsp-soft on, or make them a matrix of floats."
        )


def decide(run: Run, data: TrainingSet, adapter: str) -> tuple[Run, dict[str, Any]]:
    """The run as training will see it, and what the record says about that."""
    settings, result, effect = run.dataset.settings, run.result, data.soft_effect
    soft, reason = None, None
    if result.soft is not None and result.has_weights and settings.soft != "off":
        is_forced = settings.soft == "on" or _is_replay(settings, adapter, effect)
        if not (is_forced or data.soft_helps):
            reason = _EFFECTS[effect]
        elif not matrices.takes_weights(data):
            reason = _UNFIT
        elif effect == "penalizes" and not is_forced:
            soft, reason = flattened(result.soft), f"flatter ones, since {_EFFECTS[effect]}"
        else:
            soft = result.soft
            reason = _EFFECTS[effect] if effect in ("initializes", "ignores") else None
    result = replace(result, soft=soft)
    if soft is not None and effect == "misreads":
        result = replace(result, warnings=(*result.warnings, _MISREAD))
    facts = {"handed_over": soft is not None, "effect": effect, "reason": reason}
    return replace(run, result=result), facts


def flattened(weights: Floats) -> Floats:
    """For a loss that penalizes: it pushes against a doubted true label however sure the network
    grows. The fourth root keeps most of the gain, and spares a network that sees more than we do.
    """
    return weights**0.25


def _is_replay(settings: Settings, adapter: str, effect: SoftEffect | None) -> bool:
    """A record replays what its training saw, even if that was not the default.

    Another loss of the same repo may misread those weights, so it gets its own default.
    """
    if settings.prunes or not (folder := settings.candidates and record_at(settings.candidates)):
        return False
    summary = json.loads((folder / SUMMARY).read_bytes())
    return summary.get("adapter") == adapter and (summary.get("soft") or {}).get("effect") == effect
