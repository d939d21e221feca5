import shutil
import subprocess
import sys
import textwrap
import threading
from dataclasses import asdict

import numpy as np
import pytest

from clsp_plugin import Extractor, extract_features, prune, prune_dataset
from clsp_plugin._builtin.extractors.extract import extract
from clsp_plugin._builtin.pruning import methods
from clsp_plugin._builtin.pruning.metrics import Scores
from clsp_plugin._data.images import Images
from clsp_plugin._util.disk_cache import DiskCache

from ..helpers import SAMPLES, clusters, python

pytestmark = pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")

IMAGES = np.random.default_rng(0).integers(1, 256, (70, 6, 6), dtype=np.uint8)


class Counting:
    def __init__(self, scale=1.0):
        self.scale, self.images = scale, 0

    def encode(self, batch):
        self.images += sum(image.shape == (6, 6) for image in batch)
        return np.array([image.ravel()[:4] for image in batch]) * self.scale

    def __call__(self, images, identity="corners"):
        return extract(Images(images), Extractor(identity, lambda: self.encode), identity).features


def test_nothing_is_extracted_twice():
    counting = Counting()
    first = counting(IMAGES[:50])
    assert np.array_equal(counting(IMAGES[:50][::-3] / 255), first[::-3])
    assert counting.images == 50
    counting(np.concatenate([IMAGES, IMAGES]))
    assert counting.images == 70
    counting(IMAGES, identity="another")
    assert counting.images == 140


def test_new_weights_behind_an_old_name_are_not_mixed_in():
    Counting()(IMAGES[:50])
    expected = IMAGES.reshape(70, -1)[:, :4] * -1.0
    assert np.array_equal(Counting(scale=-1.0)(IMAGES), expected)
    assert np.array_equal(Counting(scale=-1.0)(IMAGES[:50]), expected[:50])


def flip_a_byte(data):
    middle = len(data) * 2 // 3
    return data[:middle] + bytes([data[middle] ^ 255]) + data[middle + 1 :]


DAMAGE = [lambda data: b"", lambda data: data[:200], flip_a_byte]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_shard_is_recomputed(cache, damage):
    counting = Counting()
    first = counting(IMAGES)
    for shard in cache.rglob("*.npz"):
        shard.write_bytes(damage(shard.read_bytes()))
    assert np.array_equal(counting(IMAGES), first)
    assert np.array_equal(counting(IMAGES), first)
    assert counting.images == 140


def test_an_unwritable_cache_only_warns(cache, capsys):
    cache.write_text("a file where the folder should be")
    assert prune_dataset(IMAGES, np.ones((70, 2)), extractor="pixels", k=3).shape == (70, 2)
    assert "CLSP_CACHE_DIR" in capsys.readouterr().err


EXTRACT = textwrap.dedent("""
    import os, sys, time
    import numpy as np
    from clsp_plugin import Extractor
    from clsp_plugin._builtin.extractors import extract
    from clsp_plugin._data import images

    extract.SAVE_SECONDS = 0
    def encode(batch):
        time.sleep(0.1)
        if len(batch) > 1:
            if batch[0][0, 0] == int(sys.argv[1]):
                os.kill(os.getpid(), 9)
            print(len(batch), flush=True)
        return np.ones((len(batch), 2))
    source = images.Images([np.full((2, 2), i, np.uint8) for i in range(128)])
    extract.extract(source, Extractor("test", lambda: encode), "test")
""")


@pytest.mark.slow
def test_a_killed_extraction_resumes(tmp_path):
    assert python(tmp_path, "-c", EXTRACT, 96, ok=False).stdout.split() == ["32"] * 3
    assert python(tmp_path, "-c", EXTRACT, -1).stdout.split() == ["32"]


@pytest.mark.slow
def test_processes_that_start_together_extract_once():
    command = [sys.executable, "-c", EXTRACT, "-1"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert sum(int(n) for process in processes for n in process.communicate()[0].split()) == 128
    assert [process.returncode for process in processes] == [0, 0, 0]


@pytest.mark.weights
def test_a_cached_run_needs_no_network_and_a_missing_model_is_explained(tmp_path):
    script = (
        "import numpy as np, clsp_plugin, sys;"
        "images = np.full((2, 8, 8), int(sys.argv[1]), np.uint8);"
        "clsp_plugin.PartialLabelDataset(np.ones((2, 3)), images=images).features"
    )
    offline = {"HF_HUB_OFFLINE": 1, "HF_HOME": tmp_path / "no models"}
    python(tmp_path, "-c", script, 7)
    python(tmp_path, "-c", script, 7, **offline)
    failed = python(tmp_path, "-c", script, 8, ok=False, **offline)
    assert "Cannot load the extractor dinov2" in failed.stderr


@pytest.mark.parametrize("damage", DAMAGE)
def test_results_are_cached_on_their_inputs(cache, monkeypatch, damage):
    calls, real = [], methods.apply_method
    monkeypatch.setattr(methods, "apply_method", lambda *data: calls.append(1) or real(*data))
    features, sets, labels = clusters()
    options = {"max_error": 0.1, "verified": dict(enumerate(labels[:90])), "return_result": True}
    first, again = (prune_dataset(features, sets, **options) for _ in range(2))
    assert len(calls) == 1
    np.testing.assert_equal(asdict(again), asdict(first))

    for file in cache.glob("*/*.npz"):
        file.write_bytes(damage(file.read_bytes()))
    np.testing.assert_equal(asdict(prune_dataset(features, sets, **options)), asdict(first))
    prune_dataset(features[::-1], sets, **options)
    prune_dataset(features, sets[::-1], **options)
    assert len(calls) == 4
    assert not list(cache.rglob("*.lock"))


def test_a_run_waits_only_for_one_that_needs_the_same_result():
    with DiskCache().slot("results", Scores, b"\x10one") as first:
        other = DiskCache().slot("results", Scores, b"\x10other")
        first.value = Scores(0, 0, 0)

        def use_other():
            with other as slot:
                slot.value = Scores(1, 1, 1)

        (thread := threading.Thread(target=use_other, daemon=True)).start()
        thread.join(timeout=60)
        assert not thread.is_alive()


def test_a_changed_result_does_not_reach_the_cache():
    features, sets, _ = clusters()
    expected = prune(features, sets).candidates.copy()
    prune(features, sets).candidates[:] = True
    assert np.array_equal(prune(features, sets).candidates, expected)


def test_a_cached_result_gives_the_advice_that_fits_this_run():
    votes = np.random.default_rng(0).integers(3, size=(70, 1)).repeat(3, axis=1)
    options = {"extractor": "pixels", "annotations": votes, "return_result": True}
    extracted = prune_dataset(IMAGES, **options)
    given = prune_dataset(extract_features(IMAGES, extractor="pixels"), **options)
    assert "another extractor may help" in " ".join(extracted.warnings)
    assert "in the order of the votes" in " ".join(given.warnings)


def test_a_version_1_feature_cache_still_opens(cache):
    shutil.copytree(SAMPLES / "cache", cache)
    images = np.arange(3 * 6 * 6, dtype=np.uint8).reshape(3, 6, 6)
    counting = Counting()
    assert counting(images).tolist() == [[0, 1, 2, 3], [36, 37, 38, 39], [72, 73, 74, 75]]
    assert counting.images == 0
