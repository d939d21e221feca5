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


def without_percentages(text):
    return re.sub(r"[\d.]+%", "%", str(text))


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
    # auto's revision 6 protects rare classes and adds weights. These sets have no rare class.
    facts_then = str(then["facts"]).replace('"revision": 5', '"revision": 6')
    assert without_percentages(now["facts"]) == without_percentages(facts_then)
    assert np.array_equal(now["votes"], then["votes"])
    assert np.abs(now["probabilities"] - then["probabilities"]).max() < TOLERANCE
    assert now["estimated_error"] == pytest.approx(then["estimated_error"], abs=2e-4)
    assert len(np.setxor1d(now["suspect_rows"], then["suspect_rows"])) <= 1
    # That rounding can swap candidates at the very edge of a budget, but never changes a vote.
    assert np.count_nonzero(now["kept"] != then["kept"]) <= (0 if method == "vote" else 4)

    first = stored(FIRST, kind, method, now)
    facts, first_facts = (json.loads(str(one["facts"])) for one in (now, first))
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
