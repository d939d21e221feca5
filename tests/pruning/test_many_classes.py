"""Memory follows the candidates that exist, and not rows times classes."""

import numpy as np
import pytest

from clsp_plugin._builtin.pruning.model.set_model import SetModel
from clsp_plugin._data import sets as sets_module
from clsp_plugin._data.sets import Sets
from clsp_plugin._record.record import read_sets, write_sets

from ..helpers import allocates_under, clusters

MASK = np.random.default_rng(0).random((37, 11)) < 0.15


@pytest.fixture
def small_blocks(monkeypatch):
    return lambda: monkeypatch.setattr(sets_module, "BLOCK_CELLS", 24)


def random_sets(rows, classes):
    labels = np.random.default_rng(0).integers(classes, size=3 * rows)
    return Sets.of_pairs(np.arange(rows).repeat(3), labels, (rows, classes))


def test_numpy_reads_the_masks_that_are_written_in_blocks(tmp_path, small_blocks):
    small_blocks()
    write_sets(tmp_path / "a.npz", {"pruned": (Sets.of(MASK), None)}, {"format_version": 1})
    with np.load(tmp_path / "a.npz") as saved:
        assert (saved["pruned"].dtype, saved["format_version"]) == (bool, 1)
        assert np.array_equal(saved["pruned"], MASK)


@pytest.mark.parametrize("array", [MASK, np.asfortranarray(MASK), MASK.astype(np.float32)])
def test_masks_that_numpy_wrote_are_read_in_blocks(tmp_path, small_blocks, array):
    small_blocks()
    np.savez_compressed(tmp_path / "a.npz", pruned=array)
    assert np.array_equal(read_sets(tmp_path / "a.npz", "pruned")[0].dense(), MASK)


def test_a_record_is_never_held_whole(tmp_path):
    sets, file = random_sets(1000, 100_000), tmp_path / "a.npz"
    with allocates_under(20e6):
        write_sets(file, {"pruned": (sets, None)}, {})
        read, _ = read_sets(file, "pruned")
    assert read.equals(sets)


def test_the_set_model_holds_no_table_of_all_pairs_of_classes():
    sets = random_sets(1000, 10_000)
    with allocates_under(100e6):
        SetModel(sets, 1 / sets.sizes[sets.rows])


def test_the_likelihood_of_sets_does_not_depend_on_its_blocks(small_blocks):
    _, mask, labels = clusters(rows=200, classes=8)
    mask[labels == 2, 5] = True
    sets = Sets.of(mask)
    model = SetModel(sets, sets.are_true(labels).astype(float))
    whole = model.likelihood()
    small_blocks()
    assert whole.std() > 0.1
    assert np.allclose(model.likelihood(), whole, rtol=1e-5)
