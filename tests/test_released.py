"""Programs written against a release keep working, and keep their results."""

import re

import numpy as np
import pytest

from . import released
from .helpers import SAMPLES

FOLDER = SAMPLES / "released-933e057"
# Another processor or BLAS rounds differently, and the calibration then stops a little elsewhere.
TOLERANCE = 0.01
SLOW = [pytest.mark.slow]


def test_every_released_name_argument_flag_and_key_is_still_there():
    promised = set((FOLDER / "surface.txt").read_text().splitlines())
    assert len(promised) > 300
    assert sorted(promised - released.surface()) == []


def without_percentages(text):
    return re.sub(r"[\d.]+%", "%", str(text))


@pytest.mark.parametrize(
    ("kind", "method", "sparse"),
    [
        *(
            pytest.param(*case, False, marks=[] if case[0] == "uniform" else SLOW)
            for case in released.CASES
        ),
        *(
            pytest.param("many classes", method, True, marks=SLOW)
            for method in ("auto", "vote", "verified")
        ),
    ],
)
def test_results_are_those_of_the_release(kind, method, sparse):
    now = released.outputs(kind, method, sparse)
    with np.load(FOLDER / "outputs.npz") as saved:
        then = {name: saved[f"{kind}, {method}: {name}"] for name in now}
    assert without_percentages(now["facts"]) == without_percentages(then["facts"])
    assert np.array_equal(now["votes"], then["votes"])
    assert np.abs(now["probabilities"] - then["probabilities"]).max() < TOLERANCE
    assert now["estimated_error"] == pytest.approx(then["estimated_error"], abs=2e-4)
    assert len(np.setxor1d(now["suspect_rows"], then["suspect_rows"])) <= 1
    # That rounding can swap candidates at the very edge of a budget, but never changes a vote.
    assert np.count_nonzero(now["kept"] != then["kept"]) <= (0 if method == "vote" else 4)
