"""A script's settings do not reach our work, and our work does not change them."""

import json

import numpy as np
import pytest
import torch
import torchvision

from ..helpers import python, write

pytestmark = [pytest.mark.slow, pytest.mark.versions]


SCRIPT = """
    import json, os, random, sys
    import numpy as np, torch

    def read(expression):
        try:
            return repr(eval(expression))
        except (AssertionError, AttributeError, RuntimeError) as error:
            return type(error).__name__

    LEVELS = ["", ".cudnn", ".mkldnn", ".cuda.matmul", ".cudnn.conv", ".mkldnn.matmul",
              ".mkldnn.conv"]
    PRECISIONS = [f"torch.backends{level}.fp32_precision" for level in LEVELS]
    FACTS = PRECISIONS + '''
        torch.get_default_dtype() torch.empty(0).device torch.get_float32_matmul_precision()
        torch.backends.cuda.matmul.allow_tf32 torch.backends.cudnn.allow_tf32
        torch.backends.cudnn.benchmark torch.backends.cudnn.deterministic
        torch.are_deterministic_algorithms_enabled()
        torch.is_deterministic_algorithms_warn_only_enabled() torch.is_grad_enabled()
        torch.is_autocast_enabled() torch.is_autocast_cpu_enabled() torch.get_num_threads()
        torch.cuda.is_initialized() sorted(os.environ.items()) random.getstate()
        np.random.get_state()[1].tolist() torch.get_rng_state().tolist()
    '''.split()

    def state():
        facts = {fact: read(fact) for fact in FACTS}
        if hasattr(torch.backends, "fp32_precision"):  # do the levels still follow the top one?
            top, torch.backends.fp32_precision = torch.backends.fp32_precision, "ieee"
            facts["following"] = list(map(read, PRECISIONS))
            torch.backends.fp32_precision = top
        return facts

    exec(sys.argv[1])
    before = state()

    import clsp_plugin
    from clsp_plugin._search import gpu

    draw = np.random.default_rng(0)
    images, sets = draw.integers(0, 256, (40, 8, 8, 3), dtype=np.uint8), np.ones((40, 3))
    unit = draw.normal(size=(40, 64)).astype(np.float32)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    clsp_plugin.prune(unit, sets, device="cpu")
    clsp_plugin.prune_dataset(images, sets, extractor=sys.argv[2], device="cpu")
    found = gpu.nearest(unit, np.arange(40), 5, "cpu")  # the GPU's code
    print(json.dumps([before, state(), found.tolist()]))
"""

EVERYTHING = """
torch.set_default_dtype(torch.bfloat16)
torch.set_float32_matmul_precision("medium")
torch.backends.cudnn.benchmark = torch.backends.cudnn.deterministic = True
torch.use_deterministic_algorithms(True, warn_only=True)
torch.set_num_threads(2)
torch.autocast("cpu").__enter__()
if hasattr(torch, "set_default_device"):
    torch.set_default_device("meta")
"""
NEWER_INTERFACE = pytest.mark.skipif(
    not hasattr(torch.backends, "fp32_precision"), reason="this torch has only allow_tf32"
)


@pytest.fixture(scope="module")
def run_with(tmp_path_factory):
    weights = tmp_path_factory.mktemp("weights") / "resnet18.pt"
    torch.save(torchvision.models.resnet18().state_dict(), weights)

    def run_with(settings):
        folder = write(tmp_path_factory.mktemp("host"), {"host.py": SCRIPT})
        extractor = f"timm:resnet18:{weights}@32"
        done = python(folder, "host.py", settings, extractor, CLSP_CACHE_DIR=folder)
        before, after, neighbors = json.loads(done.stdout)
        assert after == before
        (shard,) = folder.glob("features*/*/*.npz")
        return np.load(shard)["features"], neighbors

    return run_with


@pytest.fixture(scope="module")
def plain(run_with):
    return run_with("")


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param(EVERYTHING, id="everything"),
        "torch.backends.cuda.matmul.allow_tf32 = True",
        pytest.param("torch.backends.fp32_precision = 'tf32'", marks=NEWER_INTERFACE),
        pytest.param("torch.backends.mkldnn.conv.fp32_precision = 'bf16'", marks=NEWER_INTERFACE),
    ],
)
@pytest.mark.full_after_first
def test_the_state_is_kept_and_does_not_change_features_or_neighbors(run_with, plain, settings):
    features, neighbors = run_with(settings)
    assert np.allclose(features, plain[0], rtol=1e-4, atol=1e-5)
    assert neighbors == plain[1]
