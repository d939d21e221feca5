import numpy as np
import pandas
import pytest
import scipy.sparse
import torch
from PIL import Image
from torch.utils.data import DataLoader, Subset, TensorDataset
from torchvision import datasets, transforms

from clsp_plugin import ClspError, hookimpl, prune, prune_dataset
from clsp_plugin.testing import check_plugin

from ..helpers import clusters, read_record

FEATURES, SETS, LABELS = clusters(rows=60, spread=0.2)
IMAGES = np.clip(FEATURES * 40 + 128, 0, 255).astype(np.uint8).reshape(60, 4, 4)
pytestmark = pytest.mark.filterwarnings("ignore:The error estimate")

OPTIONS = {"k": 8, "tau": 0.5, "extractor": "pixels"}


def test_features_in_an_array_or_a_dataset():
    expected = prune(FEATURES, SETS, k=8, tau=0.5).candidates
    dataset = TensorDataset(torch.tensor(FEATURES), torch.tensor(LABELS))
    table = pandas.DataFrame(FEATURES).add_prefix("x").assign(flag=False)
    for data in (FEATURES, dataset, table, scipy.sparse.csr_matrix(FEATURES)):
        assert np.array_equal(prune_dataset(data, SETS, k=8, tau=0.5), expected)


def test_a_torchvision_dataset_is_read_without_its_augmentation(tmp_path):
    (tmp_path / "all").mkdir()
    for row, image in enumerate(IMAGES):
        Image.fromarray(image).save(tmp_path / f"all/{row:02}.png")
    augment = transforms.Compose([transforms.RandomCrop(2), transforms.ToTensor()])
    folder = datasets.ImageFolder(tmp_path, augment)
    state = torch.get_rng_state()
    pruned = prune_dataset(Subset(folder, range(50)), SETS[:50], **OPTIONS)
    assert np.array_equal(pruned, prune_dataset(IMAGES[:50], SETS[:50], **OPTIONS))
    assert pruned.sum() < SETS[:50].sum()
    assert folder.transform is augment
    assert torch.equal(torch.get_rng_state(), state)


def test_it_can_write_a_record(tmp_path):
    pruned = prune_dataset(IMAGES, SETS, true_labels=LABELS, out=str(tmp_path), **OPTIONS)
    summary, _, saved = read_record(tmp_path)
    assert np.array_equal(saved, pruned)
    assert (summary["adapter"], summary["alpha"]) == (None, 0)


class Noisy(TensorDataset):
    def __getitem__(self, row):
        return torch.rand(4, 4), 0


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (Noisy(torch.zeros(60)), {}, "it augments"),
        (DataLoader(IMAGES), {}, "its .dataset"),
        (IMAGES[:-1], {}, "59 images but 60"),
        (IMAGES, {"tua": 0.5}, "Did you mean tau"),
        (IMAGES, {"seed": 1}, "only applies to a script"),
        (IMAGES, {"out": f"{__file__}/out"}, "Cannot write the record"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(ClspError, match=message):
        prune_dataset(data, SETS, **options)


def test_the_built_in_step_conforms():
    check_plugin("clsp")


def random_pick(sets):
    scores = np.random.rand(*sets.shape) * sets
    return scores == scores.max(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (random_pick, "two calls gave different sets"),
        (lambda sets: sets & (np.arange(sets.shape[1]) > 0), "emptied rows"),
        (lambda sets: sets if sets[3].any() else None, "With three rows.*IndexError"),
    ],
)
def test_the_check_finds_faulty_steps(function, message):
    class Plugin:
        @hookimpl
        def preprocess_candidates(self, dataset):
            return function(dataset.candidates)

    with pytest.raises(AssertionError, match=message):
        check_plugin(Plugin())


@pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")
@pytest.mark.parametrize("form", [None, "torch"])
def test_the_columns_of_a_hugging_face_data_set(form):
    datasets = pytest.importorskip("datasets")
    features, sets, labels = clusters()
    images = (128 + 30 * features.reshape(-1, 2, 8)).clip(0, 255).astype("uint8")
    lists = [np.flatnonzero(row).tolist() for row in sets]
    table = {"id": range(300), "embedding": features, "sets": lists, "truth": labels}
    data = datasets.Dataset.from_dict(table)
    data = data.cast_column("truth", datasets.ClassLabel(names=list("abcde"))).with_format(form)
    expected = prune_dataset(features, sets, k=9)
    result = prune_dataset(data, "sets", true_labels="truth", k=9, return_result=True)
    assert np.array_equal(result.candidates, expected) and list(result.classes) == list("abcde")
    assert np.array_equal(prune_dataset(data["embedding"], data["sets"], k=9), expected)
    with pytest.raises(ClspError, match="Did you mean sets"):
        prune_dataset(data, "set")

    photos = datasets.Dataset.from_dict({"sets": sets, "photo": [*map(Image.fromarray, images)]})
    expected = prune_dataset(images, sets, k=9, extractor="pixels")
    assert np.array_equal(
        prune_dataset(photos.with_format(form), "sets", k=9, extractor="pixels"), expected
    )
