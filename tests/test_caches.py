import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pytest

from clsp_plugin import Extractor, PartialLabelDataset
from clsp_plugin._core.options import Settings
from clsp_plugin._core.sets import Sets
from clsp_plugin._features.extract import extract
from clsp_plugin._features.images import Images
from clsp_plugin._pipeline.prune import Request
from clsp_plugin._plugins import builtin, result_cache

from .helpers import SAMPLES, clusters, python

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
    dataset = PartialLabelDataset(
        np.ones((70, 2)), images=IMAGES, settings=Settings(extractor="pixels", k=3)
    )
    assert builtin.preprocess_candidates(dataset).candidates.shape == (70, 2)
    assert "CLSP_CACHE_DIR" in capsys.readouterr().err


EXTRACT = textwrap.dedent("""
    import os, sys, time
    import numpy as np
    from clsp_plugin import Extractor
    from clsp_plugin._features import extract, images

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


def test_a_killed_extraction_resumes(tmp_path):
    assert python(tmp_path, "-c", EXTRACT, 96, ok=False).stdout.split() == ["32"] * 3
    assert python(tmp_path, "-c", EXTRACT, -1).stdout.split() == ["32"]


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
def test_results_are_cached_on_inputs_and_settings(cache, monkeypatch, damage):
    calls = []
    real = result_cache.run_method
    monkeypatch.setattr(result_cache, "run_method", lambda *a: calls.append(a) or real(*a))
    features, mask, _ = clusters()
    sets = Sets.of(mask)

    def cached(features, sets, settings):
        return result_cache.cached_result(features, Request(sets, settings))

    first = cached(features, sets, Settings(k=5))
    again = cached(features, sets, Settings(k=5, seed=3))
    assert len(calls) == 1
    for name, value in vars(first).items():
        assert getattr(again, name) is value or np.array_equal(getattr(again, name), value)

    (file,) = cache.glob("results*/*.npz")
    file.write_bytes(damage(file.read_bytes()))
    again = cached(features, sets, Settings(k=5))
    assert np.array_equal(again.candidates, first.candidates)
    cached(features, sets, Settings(k=6))
    cached(features, sets, Settings(k=5, tau=0.5))
    cached(features[::-1], sets, Settings(k=5))
    cached(features, Sets.of(mask[::-1]), Settings(k=5))
    assert len(calls) == 6


def test_a_version_1_feature_cache_still_opens(cache):
    shutil.copytree(SAMPLES / "cache", cache)
    images = np.arange(3 * 6 * 6, dtype=np.uint8).reshape(3, 6, 6)
    counting = Counting()
    assert counting(images).tolist() == [[0, 1, 2, 3], [36, 37, 38, 39], [72, 73, 74, 75]]
    assert counting.images == 0
