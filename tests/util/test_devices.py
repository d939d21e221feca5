"""Which device a run takes, and what happens when it fails. The GPUs here are pretended."""

import errno
import fcntl

import filelock
import numpy as np
import pytest
import torch
import torchvision

from clsp_plugin import ClspError, prune, prune_dataset
from clsp_plugin._util.device import Device

from .. import lookalikes
from ..helpers import FAST, clusters, edit, python, read_record
from ..pretend import pretend_gpus, site_with_gpus

pytestmark = [
    pytest.mark.slow,
    pytest.mark.versions,
    pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning"),
]

FEATURES, SETS, _ = clusters(rows=60)
IMAGES = np.clip(FEATURES * 40 + 128, 0, 255).astype(np.uint8).reshape(60, 4, 4)


@pytest.fixture
def touched(monkeypatch):
    monkeypatch.delenv("LOCAL_RANK", raising=False)
    return pretend_gpus(monkeypatch.setattr)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    file = tmp_path_factory.mktemp("weights") / "resnet.pt"
    model = torchvision.models.ResNet(torchvision.models.resnet.BasicBlock, [1, 1, 1, 1])
    torch.save(model.state_dict(), file)
    return f"resnet-s:{file}@8"


@pytest.mark.parametrize(
    ("asked", "hint", "current", "holding", "local_rank", "expected"),
    [
        (None, None, None, None, None, "cuda:0"),
        (None, None, None, None, 6, "cuda:2"),
        (None, None, 0, None, 2, "cuda:2"),
        (None, None, 0, 0, 2, "cuda:0"),
        (None, None, 0, 3, 2, "cuda:3"),
        (None, None, 1, None, 2, "cuda:1"),
        (None, torch.device("cuda:3"), 1, 1, 2, "cuda:3"),
        (None, 0, 1, 1, 2, "cuda:0"),
        (None, "cuda", 1, 1, 2, "cuda:1"),
        (None, "cpu", 1, 1, 2, "cpu"),
        ("cuda", None, None, None, 2, "cuda:2"),
        ("cuda:0", "cuda:3", 1, 1, 2, "cuda:0"),
        ("cpu", "cuda:3", 1, 1, 2, "cpu"),
    ],
)
def test_the_option_wins_then_the_hint_then_the_host_then_the_rank(
    monkeypatch, touched, asked, hint, current, holding, local_rank, expected
):
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: current is not None)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: current)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda index: 512 * (index == holding))
    if local_rank:
        monkeypatch.setenv("LOCAL_RANK", str(local_rank))
    assert Device(asked, hint).name == expected


def test_a_mac_takes_its_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert Device().name == "mps"


@pytest.mark.parametrize(
    ("data", "options"),
    [(FEATURES, {}), (IMAGES, {"method": "none"}), (IMAGES, {"extractor": "pixels"})],
)
def test_a_run_that_needs_no_gpu_does_not_touch_cuda(touched, data, options):
    prune_dataset(data, SETS, **options)
    assert not touched


def test_a_gpu_that_fails_leaves_the_extraction_to_the_cpu(touched, network, tmp_path, capsys):
    prune_dataset(IMAGES, SETS, extractor=network, out=tmp_path)
    assert "cuda:0 failed (CUDA error: no kernel image" in capsys.readouterr().err
    facts = read_record(tmp_path)[0]["extractor"]
    assert (facts["device"], facts["precision"], facts["width"]) == ("cpu", "float32", 512)
    touched.clear()
    prune_dataset(IMAGES, SETS, extractor=network, out=tmp_path)
    assert read_record(tmp_path)[0]["extractor"] == facts
    assert not touched


def test_a_gpu_that_fails_leaves_the_search_to_the_cpu(touched, capsys):
    features, sets, _ = clusters(rows=10_000, width=4)
    assert prune(features, sets, k=5).search == "exact"
    assert capsys.readouterr().err.count("the CPU takes over") == 1


def test_a_device_that_the_user_named_is_not_replaced(touched, network):
    with pytest.raises(ClspError, match=r"The device cuda:1 failed \(CUDA error"):
        prune_dataset(IMAGES, SETS, extractor=network, device="cuda:1")
    with pytest.raises(ClspError, match="The device cuda:2 failed"):
        prune(FEATURES, SETS, device=torch.device("cuda:2"))
    with pytest.raises(ClspError, match=r"cannot use the device cuda:4 here.*cuda:3"):
        prune(FEATURES, SETS, device=4)
    with pytest.raises(ClspError, match="Unknown device 'gpu'"):
        prune(FEATURES, SETS, device="gpu")
    touched.clear()
    prune_dataset(IMAGES, SETS, extractor=network, device="cpu")
    assert not touched


@pytest.mark.parametrize("name", ["cavl", "idgp", "pop"])
@pytest.mark.full_after_first
def test_a_script_that_only_names_its_gpu_is_followed(name, network, tmp_path):
    lookalikes.build(name, tmp_path)
    edit(tmp_path / "main.py", "as NS\n", "as NS\ndevice = torch.device('cuda:3')\n")
    site = site_with_gpus(tmp_path / "site")
    done = python(tmp_path, "main.py", *FAST, "--clsp-extractor", network, path=[site])
    assert "cuda:3 failed" in done.stderr


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_filesystem_without_locks_still_caches(monkeypatch, cache, code):
    def refuse(*_):
        raise OSError(code, "no locks here")

    monkeypatch.setattr(fcntl, "flock", refuse)
    prune_dataset(IMAGES, SETS, extractor="pixels")
    assert list(cache.glob("features*/*/*.npz")) and list(cache.glob("results*/*.npz"))


def test_an_older_filelock_that_raises_without_locks(monkeypatch, cache):
    def refuse(*_, **__):
        raise NotImplementedError("FileSystem does not appear to support flock")

    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    prune_dataset(IMAGES, SETS, extractor="pixels")
    assert list(cache.glob("features*/*/*.npz"))
