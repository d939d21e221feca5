"""The loaders, on small files in the real layouts, and `clsp bench` from end to end."""

import csv
import pickle
from pathlib import Path

import numpy as np
import pytest
import torchvision
from PIL import Image

from benchmarks import layouts
from clsp_plugin import ClspError, datasets, evaluate, generators, prune, theory
from clsp_plugin._core.registry import installed

from ..helpers import CLSP, clusters, kill_when, main, run, write

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")]

FEATURES, _, LABELS = clusters(rows=300, classes=10, spread=1.0, width=48)
IMAGES = (128 + 25 * FEATURES).clip(0, 255).astype(np.uint8).reshape(-1, 4, 4, 3)
IMAGES = IMAGES.repeat(8, axis=1).repeat(8, axis=2)


@pytest.fixture
def any_checksum(monkeypatch):
    monkeypatch.setattr(torchvision.datasets.cifar, "check_integrity", lambda *_: True)


def save_cifar100(root):
    folder = root / "cifar-100-python"
    folder.mkdir()
    rows = IMAGES.transpose(0, 3, 1, 2).reshape(300, -1)
    batch = {"data": rows, "fine_labels": LABELS.tolist(), "coarse_labels": (LABELS // 5).tolist()}
    (folder / "train").write_bytes(pickle.dumps(batch))
    (folder / "meta").write_bytes(pickle.dumps({"fine_label_names": list("abcdefghij")}))


def save_files(folder, name, rows=20):
    for row in range(rows):
        (file := folder / name.format(row=row, label=LABELS[row])).parent.mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(IMAGES[row]).save(file, "PNG")


def test_cifar100_comes_with_its_superclasses(tmp_path, any_checksum):
    save_cifar100(tmp_path)
    data = datasets.load("cifar100", tmp_path)
    assert np.array_equal(data.images, IMAGES)
    assert (data.labels.tolist(), data.superclasses.tolist()) == (
        LABELS.tolist(),
        [0] * 5 + [1] * 5,
    )


@pytest.mark.parametrize(
    ("name", "folder"),
    [("mnist", "MNIST"), ("fashion-mnist", "FashionMNIST"), ("kmnist", "KMNIST")],
)
def test_the_mnist_family(tmp_path, name, folder):
    grey = IMAGES[:, :28, :28, 0].copy()
    layouts.write_idx(tmp_path / folder / "raw", (grey, LABELS), (grey[:5], LABELS[:5]))
    data = datasets.load(name, tmp_path)
    assert np.array_equal(data.images, grey)
    assert data.labels.tolist() == LABELS.tolist()


@pytest.mark.parametrize("name", ["tiny-imagenet", "tiny-imagenet-200/train"])
def test_folders_of_classes(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    save_files(tmp_path / "tiny-imagenet-200/train", "n{label}/images/{row}.JPEG")
    (tmp_path / "tiny-imagenet-200/train/n0/n0_boxes.txt").touch()
    data = datasets.load(name, ".")
    assert len(data.images) == 20
    assert all(
        f"/{data.class_names[c]}/" in p for p, c in zip(data.images, data.labels, strict=True)
    )


def test_tiny_imagenet_is_in_the_order_of_its_own_lists(tmp_path):
    lists = {
        "wnids.txt": "n9\nn1\n",
        "train/n1/n1_boxes.txt": "n1_2.JPEG\t0\t0\nn1_10.JPEG\t0\t0\n",
        "train/n9/n9_boxes.txt": "n9_0.JPEG\t0\t0\n",
        "val/val_annotations.txt": "val_2.JPEG\tn1\t0\nval_10.JPEG\tn9\t0\n",
    }
    order = {"train": ["n9_0", "n1_2", "n1_10"], "test": ["val_2", "val_10"]}
    images = [f"train/{x[:2]}/images/{x}" for x in order["train"]] + [
        "val/images/val_2",
        "val/images/val_10",
    ]
    write(tmp_path / "tiny-imagenet-200", lists | {f"{name}.JPEG": "" for name in images})
    for split, labels in {"train": [0, 1, 1], "test": [1, 0]}.items():
        data = datasets.load("tiny-imagenet", tmp_path, split=split)
        assert [Path(file).stem for file in data.images] == order[split]
        assert (data.class_names, data.labels.tolist()) == (["n9", "n1"], labels)


def test_the_voc_release(tmp_path):
    save_files(folder := tmp_path / "VOC2017/PLL/train_var", "images/{row}.jpg", 2)
    (folder / "images_PLL.csv").write_text(
        "name,label,label set\n1.jpg,dog,dog cat\n0.jpg,cat,cat\n"
    )
    data = datasets.load("voc", tmp_path)
    assert [path.name for path in data.images] == ["1.jpg", "0.jpg"]
    assert (data.labels.tolist(), data.candidates.tolist()) == ([1, 0], [[1, 1], [1, 0]])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cifar10", "Let it download"),
        ("cifar-10", "Did you mean cifar10"),
        ("tiny-imagenet", "a folder of images per class"),
        ("voc", "no images_PLL.csv"),
    ],
)
def test_missing_data_is_named(tmp_path, name, message):
    with pytest.raises(ClspError, match=message):
        datasets.load(name, tmp_path)


def table(folder, name, **wanted):
    with (folder / f"{name}.csv").open() as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def test_a_killed_benchmark_resumes_and_its_tables_hold_what_the_library_gives(tmp_path):
    np.savez(tmp_path / "cifar10.npz", features=FEATURES, labels=LABELS)
    command, out = [*CLSP, "bench", "cifar10", "--features", ".", "--out", "out"], tmp_path / "out"
    kill_when(command, tmp_path, (out / "journal.json").exists)
    resumed = run(command, tmp_path)
    assert "uniform 0.4, given: sweep" not in resumed.stderr
    assert "1:100, given: auto" in resumed.stderr

    sets = generators.uniform(LABELS, 0.6)
    vote, auto, paper = table(out, "pruning", sets="uniform 0.6")
    for row, options in ((vote, {"k": 150, "tau": 0.6}), (auto, {})):
        scores = evaluate(sets, prune(FEATURES, sets, **options).candidates, LABELS)
        assert (float(row["alpha"]), float(row["beta"])) == (100 * scores.alpha, scores.beta)
    assert (paper["alpha"], paper["F"]) == ("0.16", "89.97")
    (swept,) = table(out, "sweep", sets="uniform 0.6", k="150", tau="0.6")
    assert swept["F"] == vote["F"] == table(out, "extractors", sets="uniform 0.6")[0]["F"]
    (rates,) = table(out, "distinguishability", sets="uniform 0.6", k="20")
    assert float(rates["rho"]) == theory.distinguishability(FEATURES, sets, LABELS, [20])[0].rho
    extras = table(out, "theorem2", k="20", rho="0.8", delta="0.4")
    assert sum(float(row["extra"]) for row in extras) == pytest.approx(float(extras[-1]["bound"]))
    page = (out / "README.md").read_text()
    assert all(part.strip() in page for part in resumed.stdout.split("F in percent:"))
    assert [
        picture.name in page and Image.open(picture).width > 500 for picture in out.glob("*.png")
    ] == [True] * 6


def test_extractors_are_compared_on_images(tmp_path, any_checksum):
    save_cifar100(tmp_path)
    options = f"--root {tmp_path} --out {tmp_path}/out --extractor pixels@4 --extractor pixels@1"
    assert main(f"bench cifar100 --rows 250 {options}".split()) == 0
    fine, coarse, *published = table(tmp_path / "out", "extractors", sets="hierarchical 0.5")
    assert float(fine["same class"]) > 0.9 > float(coarse["same class"])
    assert [row["F"] for row in published][::5] == ["96.0", "93.89"]


def test_a_step_of_ones_own_stands_beside_ours_and_is_measured_anew(
    tmp_path, any_checksum, add_step
):
    save_cifar100(tmp_path)
    options = f"--root {tmp_path} --out {tmp_path}/out --extractor pixels@4 --sets hierarchical"
    alphas = set()
    for pick in (np.argmax, lambda row: np.flatnonzero(row)[row.sum() // 2]):
        installed.cache_clear()

        def step(dataset, pick=pick):
            assert len(dataset.images) == len(dataset)
            return np.eye(10, dtype=bool)[[*map(pick, dataset.candidates)]]

        add_step("first", step)
        assert main(f"bench cifar100 --methods vote,mine=plugins=first {options}".split()) == 0
        vote, mine, _ = table(tmp_path / "out", "pruning")
        (both,) = table(tmp_path / "out", "methods")
        assert (both["vote"], both["mine"], float(mine["beta"])) == (vote["F"], mine["F"], 1)
        assert (mine["estimated alpha"], mine["reliable"]) == ("", "")
        assert (vote["settings"], mine["settings"]) == ("", "auto:plugins=first")
        alphas.add(mine["alpha"])
    assert len(alphas) == 2


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert main(["bench", "--out", str(tmp_path)]) == 2
