"""The default gives the features of the first release on every torch, and opens its caches."""

import shutil
import socket

import numpy as np
import pytest

from clsp_plugin import ClspError, prune_dataset

from ..helpers import CLSP, SAMPLES, python, read_record, run, write
from ..models import features, needs_transformers, photos

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")]

IMAGES = [*photos(32, 32), photos(200, 120)[0], photos(28, 28)[1].convert("L")]
SETS = np.ones((4, 2))


def released(size):
    """As 933e057 cached them for IMAGES, through transformers 5.27 on torch 2.14."""
    for shard in map(np.load, (SAMPLES / "cache-dinov2").rglob("*.npz")):
        if f"@{size} " in str(shard["extractor"]):
            return shard["features"]


@pytest.mark.weights
@pytest.mark.parametrize(("name", "size"), [("dinov2", 98), ("dinov2@140", 140)])
@pytest.mark.versions
def test_its_features_are_those_of_the_first_release(name, size):
    # Half of 1e-3, so that any two environments are within that of each other.
    assert np.abs(features(name, IMAGES) - released(size)).max() < 5e-4


@pytest.mark.versions
def test_a_cache_of_the_first_release_answers_without_a_model(cache, monkeypatch, tmp_path):
    shutil.copytree(SAMPLES / "cache-dinov2", cache)
    monkeypatch.setattr("clsp_plugin._builtin.extractors.models.call_loader", pytest.fail)
    assert np.array_equal(features("dinov2", IMAGES), released(98))
    prune_dataset(IMAGES, SETS, out=tmp_path)
    facts = read_record(tmp_path)[0]["extractor"]
    assert (facts["width"], facts["revision"], facts["device"]) == (384, None, None)


@pytest.mark.weights
@pytest.mark.versions
def test_the_record_says_which_features_they_were(tmp_path):
    for _ in ("extracted", "cached"):
        prune_dataset(IMAGES, SETS, out=tmp_path, device="cpu")
        summary = read_record(tmp_path)[0]
        facts = summary["extractor"]
        assert summary["features"] == "dinov2"
        assert facts["checkpoint"] == "timm/vit_small_patch14_dinov2.lvd142m"
        assert len(bytes.fromhex(facts["revision"])) == 20
        assert (facts["width"], facts["device"], facts["precision"]) == (384, "cpu", "float32")
        assert "crop to 98 x 98" in facts["transform"]


@pytest.mark.weights
@needs_transformers
def test_what_hf_cached_rightly_before_is_taken_over(cache):
    shutil.copytree(SAMPLES / "cache-dinov2", cache)
    for shard in cache.rglob("*.npz"):  # mark them, or extracting anew would look the same
        arrays = dict(np.load(shard))
        np.savez(shard, **arrays | {"features": 2 * arrays["features"]})
    theirs = features("hf:facebook/dinov2-small@140", photos(9, 9))
    if not np.allclose(theirs, features("dinov2@140", photos(9, 9)), atol=1e-2):
        pytest.skip("this transformers resizes DINOv2's position table in another way")
    assert np.array_equal(features("hf:facebook/dinov2-small@98", IMAGES), 2 * released(98))


@pytest.mark.full
def test_only_a_network_error_advises_checking_the_connection(tmp_path):
    with pytest.raises(ClspError, match="Cannot load the extractor") as unknown:
        features("timm:no_such_model")
    assert "connection" not in str(unknown.value)
    np.savez(tmp_path / "data.npz", images=np.ones((4, 8, 8), np.uint8), candidates=SETS)
    with socket.socket() as closed:  # bound, so that it is ours, and never listening
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HOME": tmp_path}
        done = run([*CLSP, "prune", "data.npz"], tmp_path, ok=False, **hub)
    assert "Check your connection" in done.stderr


@pytest.mark.parametrize(
    "source",
    ["__version__ = '9.0'\nis_torch_available = lambda: False", "raise AttributeError('xpu')"],
)
def test_a_transformers_that_cannot_use_torch_is_named_with_its_cure(tmp_path, source):
    site = write(tmp_path / "site", {"transformers.py": source})
    script = "import clsp_plugin as c; c.prune_dataset([[[1, 2]]], [[0]], extractor='hf:a/b')"
    said = python(tmp_path, "-c", script, path=[site], ok=False).stderr
    doctor = [run([*CLSP, "doctor"], tmp_path, path=[site]).stdout] if "9.0" in source else []
    for text in (said, *doctor):
        assert "cannot run: transformers" in text and 'pip install "transformers==4.' in text
