"""Programs written against a release keep working, and keep their results."""

import json
import re

import numpy as np
import pytest

from .. import released
from ..helpers import SAMPLES

FIRST, LATEST = SAMPLES / "released-933e057", SAMPLES / "released-6a45d4a"
SLOW = [pytest.mark.slow]
# Another processor or BLAS rounds differently, and the calibration then stops a little elsewhere.
TOLERANCE = 0.01
# No doc showed these, and their comments kept them for the package.
UNDOCUMENTED = {
    *(
        f"clsp_plugin.PruneResult.{name}"
        for name in ("candidate_votes", "cast_votes", "returned_sets")
    ),
    *(
        f"clsp_plugin.PartialLabelDataset.{name}"
        for name in [
            "cache",
            "corrections",
            "feature_source",
            "given_graph",
            "row_names",
            "table_of",
            "taught",
            "verified",
            "votes",
        ]
    ),
}
# These are scikit-learn's to give, and its oldest version that we allow has neither.
INHERITED = {
    f"clsp_plugin.PartialLabelClassifier.{name}"
    for name in ("get_metadata_routing", "set_score_request")
}


@pytest.mark.parametrize("release", [FIRST, LATEST], ids=lambda folder: folder.name)
def test_every_released_name_argument_flag_and_key_is_still_there(release):
    promised = set((release / "surface.txt").read_text().splitlines())
    assert len(promised) > 300
    assert sorted(promised - UNDOCUMENTED - INHERITED - released.surface()) == []


def stored(release, kind, method, names):
    with np.load(release / "outputs.npz") as saved:
        return {name: saved[f"{kind}, {method}: {name}"] for name in names}


def about_the_data(warnings):
    """Without their figures, and without those about the estimate, which have their own tests."""
    others = (text for text in warnings if not re.search("unreliable|Nothing was pruned", text))
    return [re.sub(r"[\d.]+%", "%", text) for text in others]


CASES = [
    *((*case, False) for case in released.CASES),
    *(("many classes", method, True) for method in ("auto", "vote", "verified")),
]


@pytest.mark.parametrize(
    ("kind", "method", "sparse"),
    [pytest.param(*case, marks=[] if case[0] == "uniform" else SLOW) for case in CASES],
)
def test_results_are_those_of_the_release(kind, method, sparse):
    now = released.outputs(kind, method, sparse)
    then = stored(LATEST, kind, method, now)
    # Later revisions differ for rare classes, votes and scores, none of which these sets have.
    facts, facts_then = (json.loads(str(one["facts"])) for one in (now, then))
    assert facts["revision"] == (facts_then["revision"] if method == "vote" else 8)
    assert about_the_data(facts["warnings"]) == about_the_data(facts_then["warnings"])
    assert np.array_equal(now["votes"], then["votes"])
    if method != "verified":  # a sample calibrates them
        assert np.abs(now["probabilities"] - then["probabilities"]).max() < TOLERANCE
    assert now["estimated_error"] == pytest.approx(then["estimated_error"], abs=2e-4)
    assert len(np.setxor1d(now["suspect_rows"], then["suspect_rows"])) <= 1
    # That rounding can swap candidates at the very edge of a budget, but never changes a vote.
    # With AVX-512, the release's own code differs from what it stored by 8 of 3,086.
    assert np.count_nonzero(now["kept"] != then["kept"]) <= (0 if method == "vote" else 10)

    first = stored(FIRST, kind, method, now)
    first_facts = json.loads(str(first["facts"]))
    for name in ("method", "k", "tau", "search", "recall"):
        assert facts[name] == first_facts[name]
    if method == "vote":
        assert facts["revision"] == first_facts["revision"]
        assert np.array_equal(now["votes"], first["votes"])
        assert np.array_equal(now["kept"], first["kept"])
        # Its estimate comes from auto's model, whose revisions have moved it by up to 17%.
        assert now["estimated_error"] == pytest.approx(first["estimated_error"], rel=0.2)
    else:
        assert facts["revision"] > first_facts["revision"]
    if sparse:
        assert np.array_equal(now["kept"], released.outputs(kind, method)["kept"])
