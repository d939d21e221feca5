"""--clsp-data and --clsp-sets in the eleven repos of the paper, seen from outside."""

import pickle
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from clsp_plugin._record import record as records

from ..helpers import adapter_of, python, read_record
from . import cases, data
from .test_official_repos import FLAGS, assert_loss_read_pruned_sets, each

pytestmark = pytest.mark.upstream

SIZES = [30, 6, 12, 20, 5, 9, 16, 7, 25, 10, 8, 14, 5]
OTHER = ["--clsp-data=photos", "--clsp-test-data=held"]


def without_its_data(case, **changes):
    command = case.command.partition(" --clsp-weights")[0]
    for old, new in changes.items():
        command = command.replace(old, new)
    return replace(case, command=command, prepare=lambda repo: None)


ELEVEN = [
    without_its_data(cases.able("fmnist")),
    without_its_data(cases.cavl("cifar10")),
    without_its_data(cases.cc("cifar10")),
    without_its_data(cases.crdpll("fmnist")),
    without_its_data(cases.idgp(cases.IDGP[0], "fmnist"), mlp="lenet"),
    without_its_data(cases.lws(cases.LWS[0], "cifar10")),
    without_its_data(cases.pico("train.py", "cifar10")),
    without_its_data(cases.pop("fmnist")),
    without_its_data(cases.proden("cifar10")),
    without_its_data(cases.records("train.py", "cifar100"), **{"--records ": ""}),
    without_its_data(cases.solar("train.py", "cifar100")),
]


def with_photos(repo, sizes=SIZES, tested=3):
    data.thirteen_classes(repo.folder / "photos", sizes, "train")
    data.thirteen_classes(repo.folder / "held", [tested] * len(sizes), "t10k")
    return repo


def reported(repo):
    outputs = adapter_of(repo.case.adapter).outputs
    written = repo.folder.rglob(Path(outputs.files).name) if outputs.files else []
    text = repo.done.stdout + repo.done.stderr + "".join(file.read_text() for file in written)
    return float(re.findall(outputs.test_accuracy, text)[-1]) * (1 if outputs.percent else 100)


def seen_by_the_model(repo):
    """Each forward pass as (is training, images, its 13 logits)."""
    passes = []
    with (repo.folder / "seen.pickle").open("rb") as log:
        while log.peek(1):
            kind, is_training, values = pickle.load(log)
            if kind == "images":
                passes.append([is_training, values, None])
            elif passes and values.shape == (len(passes[-1][1]), 13):
                passes[-1][2] = values
    return passes


def outlines(images):
    """Whatever the normalisation, equal for one picture and far apart for two."""
    flat = np.array([(one - one.mean((1, 2), keepdims=True)).sum(0).ravel() for one in images])
    return flat / np.linalg.norm(flat, axis=1, keepdims=True)


def pictures(files, side):
    resized = [Image.open(file).convert("RGB").resize((side, side)) for file in files]
    return outlines(np.array(resized, float).transpose(0, 3, 1, 2))


@each(ELEVEN)
def test_a_repo_trains_on_a_folder_of_thirteen_classes(checkout, case):
    repo = with_photos(checkout(case))
    steps = repo.train(*FLAGS, *OTHER, "--clsp-sets=uniform:0.4", images=True)
    assert_loss_read_pruned_sets(steps, repo.folder / "out")
    record = records.read_record(repo.folder / "out")
    assert (record.summary["classes"], record.summary["mended"]) == (13, [])
    assert (
        len(record.row_names) == sum(SIZES) * (9 if case.adapter in ("idgp", "pop") else 10) // 10
    )
    assert [name[6] for name in record.row_names] == [
        "abcdefghijklm"[y] for y in record.true_labels
    ]

    passes = seen_by_the_model(repo)
    _, batch, logits = next(one for one in passes if one[0])
    assert logits is not None
    files = [repo.folder / "photos" / record.row_names[row] for row in steps[0][1]]
    likeness = outlines(batch[: len(files)]) * pictures(files, batch.shape[-1])
    assert likeness.sum(axis=1).min() > 0.95

    held = sorted((repo.folder / "held").glob("*/*.png"))
    wanted, guesses = pictures(held, batch.shape[-1]), {}
    for _, images, logits in (one for one in passes if not one[0]):
        for seen, row in zip(*np.nonzero(outlines(images) @ wanted.T > 0.99), strict=True):
            guesses[row] = logits[seen].argmax()
    accuracy = 100 * np.mean([guesses[row] == row // 3 for row in range(len(held))])
    assert reported(repo) == pytest.approx(accuracy, abs=0.02)
    assert not repo.changed_files()
    assert not [*repo.folder.rglob("*.npy"), *repo.folder.rglob("*.gz")]


@each(
    [
        without_its_data(cases.proden("mnist"), **{"-ep 2": "-ep 15 -lr 0.01"}),
        without_its_data(cases.cc("fashion"), **{"-ep 2": "-ep 15"}),
    ]
)
def test_a_repo_learns_from_other_data(checkout, case):
    repo = with_photos(checkout(case), [5 * size for size in SIZES], tested=20)
    repo.train("--clsp-extractor=pixels", *OTHER, "--clsp-sets=uniform:0.3")
    print(reported(repo))
    assert reported(repo) > 50


@each([*ELEVEN, without_its_data(cases.records("train_solar.py", "cifar10"))])
def test_a_repo_draws_its_own_sets_for_other_data_or_says_why_not(checkout, case):
    repo = with_photos(checkout(case))
    if case.adapter in ("able", "idgp", "lws"):
        done = python(repo.folder, *repo.command, *OTHER, ok=False, **repo.environment())
        assert "is made for its own data. Draw the sets with --clsp-sets" in done.stderr
    else:
        assert_loss_read_pruned_sets(repo.train(*FLAGS, *OTHER, one_step=True), repo.folder / "out")
        assert read_record(repo.folder / "out")[1].shape[1] == 13


@pytest.mark.parametrize("spec", ["uniform:0.4", "instance-dependent,long-tailed:3"])
def test_the_same_images_get_the_same_sets_in_every_repo(checkout, tmp_path, spec):
    """Each loads its own CIFAR-10. CC shuffles it, IDGP splits it and SoLar would cut it."""
    found = []
    for case in (cases.cc("cifar10"), cases.idgp(cases.IDGP[0], "cifar10"), ELEVEN[-1]):
        command = case.command.partition(" --clsp")[0].replace("100", "10")
        prepare = lambda repo: data.cifar10(repo / "data", 200)  # noqa: E731
        repo = checkout(replace(case, command=command, prepare=prepare))
        steps = repo.train(*FLAGS, f"--clsp-sets={spec}", "--clsp-seed=4", one_step=True)
        assert_loss_read_pruned_sets(steps, repo.folder / "out")
        with np.load(repo.folder / "out/candidates.npz") as saved:
            keys = map(bytes, saved["row_keys"])
            found.append(dict(zip(keys, saved["original"].tolist(), strict=True)))
        repo.folder.rename(tmp_path / case.adapter)
    assert found[0] == found[2]
    assert len(found[1]) == len(found[0]) * 9 // 10
    assert found[1].items() <= found[0].items()
    assert (len(found[0]) < 200) == ("long-tailed" in spec)


@pytest.mark.parametrize(
    ("case", "classes", "message"),
    [
        (ELEVEN[6], 4, "needs at least 5, for its top-5 accuracy"),
        (without_its_data(cases.crdpll("svhn")), 13, "cannot stand in for the data set"),
        (without_its_data(cases.plench("Lost")), 13, "cannot take --clsp-data"),
    ],
)
def test_data_that_a_repo_cannot_take_is_refused(checkout, case, classes, message):
    repo = with_photos(checkout(case), SIZES[:classes])
    done = python(repo.folder, *repo.command, *OTHER, ok=False, **repo.environment())
    assert message in done.stderr
    assert not (repo.folder / "spy.log").exists()
