"""Programs written against a release keep working, and keep their results."""

import json

import numpy as np
import pytest

from . import released
from .helpers import SAMPLES

FOLDER = SAMPLES / "released-933e057"
SLOW = [pytest.mark.slow]


def test_every_released_name_argument_flag_and_key_is_still_there():
    promised = set((FOLDER / "surface.txt").read_text().splitlines())
    assert len(promised) > 300
    assert sorted(promised - released.surface()) == []


CASES = [
    *((*case, False) for case in released.CASES),
    *(("many classes", method, True) for method in ("auto", "vote", "verified")),
]


@pytest.mark.parametrize(
    ("kind", "method", "sparse"),
    [pytest.param(*case, marks=[] if case[0] == "uniform" else SLOW) for case in CASES],
)
def test_vote_is_that_of_the_release_and_auto_has_a_new_revision(kind, method, sparse):
    now = released.outputs(kind, method, sparse)
    with np.load(FOLDER / "outputs.npz") as saved:
        then = {name: saved[f"{kind}, {method}: {name}"] for name in now}
    facts, old_facts = (json.loads(str(one["facts"])) for one in (now, then))
    for name in ("method", "k", "tau", "search", "recall"):
        assert facts[name] == old_facts[name]
    if method == "vote":
        assert facts["revision"] == old_facts["revision"]
        assert np.array_equal(now["votes"], then["votes"])
        assert np.array_equal(now["kept"], then["kept"])
        assert now["estimated_error"] == pytest.approx(then["estimated_error"], rel=0.3)
    else:
        assert facts["revision"] > old_facts["revision"]
    if sparse:
        assert np.array_equal(now["kept"], released.outputs(kind, method)["kept"])
