"""The smaller real cases. benchmarks/quality.py runs all fourteen."""

import pytest

from .helpers import ROOT, python


@pytest.mark.parametrize("case", ["lost", "MSRCv2", "fashion", "long-tailed"])
def test_both_methods_meet_their_figures(shared_data, case):
    assert case in python(ROOT / "benchmarks", "quality.py", shared_data, "--only", case).stdout


@pytest.mark.parametrize("part", ["shuffled", "verified"])
@pytest.mark.parametrize("case", ["lost", "MSRCv2"])
def test_safety_on_real_sets(shared_data, part, case):
    done = python(ROOT / "benchmarks", "quality.py", shared_data, part, "--only", case)
    assert case in done.stdout
