"""`clsp adapt` on scripts that no adapter knows."""

import re
from fractions import Fraction

import pytest

from clsp_plugin import Outputs
from clsp_plugin._apps.adapt import outputs

from ..helpers import CLSP, FAST, assert_trained_on_pruned_sets, edit, files_of, python, run, write

pytestmark = pytest.mark.slow

HEAD = """
import numpy as np, torch, toy
from torch.utils.data import DataLoader, Dataset, Subset, TensorDataset
"""


def script(folder, text, **others):
    files = {f"{name}.py": HEAD + source for name, source in ({"main": text} | others).items()}
    return write(folder, files)


def adapt(folder, *options, ok=True, command=("python", "main.py")):
    done = run([*CLSP, "adapt", *options, "--", *command], folder, ok=ok)
    return done.stdout + done.stderr


DATA = """
class Faces(Dataset):
    def __init__(self, train):
        self.pixels, self.sets, self.truth = toy.examples()
        self.confidence = self.sets / self.sets.sum(1, keepdim=True)
        self.classes = list("abcdef")
    def __len__(self):
        return len(self.sets)
    def __getitem__(self, row):
        return self.sets[row], row
"""
TRAINING = """
import tensorboardX
from faces import Faces
np.int(0)
open("logs/run.txt", "a").close()
tensorboardX.SummaryWriter().add_scalar("loss", 1)
test, train = Faces(train=False), Faces(train=True)
for batch in DataLoader(train, 16):
    toy.train(train.sets.cuda(), train.confidence)
    break
"""


def test_it_writes_an_adapter_that_works_and_replaces_none_unasked(tmp_path):
    repo = script(tmp_path / "repo", TRAINING, faces=DATA)
    before = files_of(repo)
    printed = adapt(repo)
    assert "faces:Faces.__init__" in printed
    assert files_of(repo).keys() - before == {repo / "clsp_adapter.py"}
    assert before.items() <= files_of(repo).items()

    python(repo, "main.py", *FAST)
    summary = assert_trained_on_pruned_sets(repo)
    assert (summary["class_names"], summary["mended"]) == (list("abcdef"), [])
    assert summary["alpha"] is not None
    assert not (repo / "out/2").exists()

    (repo / "clsp_adapter.py").write_text("mine = (")
    assert "Pass --force" in adapt(repo, ok=False)
    assert (repo / "clsp_adapter.py").read_text() == "mine = ("
    adapt(repo, "--force")


SCRIPTS = {
    "images in the caller, normalised": """
def draw(labels):
    return toy.examples()[1]

def main():
    pixels, _, labels = toy.examples(0)
    pixels = (torch.tensor(pixels).permute(0, 3, 1, 2) - 120.0) / 60
    sets = draw(labels)
    toy.train(sets)
main()
""",
    "label lists and features": """
def load():
    pixels, sets, labels = toy.examples()
    return pixels.reshape(120, -1)[:, :50], [row.nonzero()[:, 0].tolist() for row in sets]

features, lists = load()
toy.train(np.array([np.isin(range(6), row) for row in lists]))
""",
    "a split after the sets, and a model trained before them": """
def load():
    torch.ones(1, requires_grad=True).sum().backward()
    pixels, sets, labels = toy.examples()
    return TensorDataset(torch.tensor(pixels), sets, torch.eye(6)[labels])

whole = load()
for batch in DataLoader(Subset(whole, range(100)), 16):
    toy.train(whole.tensors[1])
""",
    "a split by the script's own lines": """
def load():
    return toy.examples()

pixels, sets, labels = load()
order = torch.randperm(120)
for batch in DataLoader(TensorDataset(sets[order[:100]]), 16):
    toy.train(sets)
""",
    "a function that joblib ships to a worker, where it first fails": """
from joblib import Parallel, delayed
import method

def experiment():
    open("logs/run.txt", "w").close()
    method.fit(*toy.examples()[:2])

Parallel(2)([delayed(experiment)()])
""",
    "image files": """
from PIL import Image

class Photos:
    def __init__(self):
        pixels, self.sets, _ = toy.examples()
        self.folder, self.names = "..", [f"{row}.png" for row in range(120)]
        for name, image in zip(self.names, pixels):
            Image.fromarray(image).save(f"../{name}")

photos = Photos()
toy.train(photos.sets)
""",
}


@pytest.mark.parametrize("kind", SCRIPTS)
@pytest.mark.full_after_first
def test_a_one_file_script(tmp_path, kind):
    repo = script(tmp_path / "repo", SCRIPTS[kind], method="def fit(x, sets): toy.train(sets)")
    adapt(repo)
    python(repo, "main.py", *FAST)
    assert assert_trained_on_pruned_sets(repo)["beta"] > 0.5


@pytest.mark.full
def test_a_known_repo_behind_a_launcher_and_in_a_spawned_child(pico):
    adapt(pico, command=["sh", "-c", "python train.py; touch went-on"])
    assert not (pico / "went-on").exists()
    python(pico, "train.py", *FAST)
    assert assert_trained_on_pruned_sets(pico)["adapter"] == "some-folder"


UNDECIDED = {
    "sets = toy.examples()[1]; toy.train(sets)": "No function of the repo makes them",
    "def load(): return toy.examples()[1]\ntoy.train(load())": "no images or features with 120",
    "def load(): return toy.examples()\na, b = load(), load()\ntoy.train(a[1])": (
        "Any of these could be the training sets"
    ),
    "def load(): x, s, _ = toy.examples(); return x, x[::-1], s\ntoy.train(load()[2])": (
        "could be any of call.result[0], call.result[1]"
    ),
    "scores = torch.rand(120, 6); toy.train(scores)": "Its matrices were: `scores` in main.py",
    "import absent_package": "Install the package that provides absent_package",
    "if noise_rate: pass": "main.py, line 4, was NameError",
    "print('hello')": "without a backward pass",
}


@pytest.mark.parametrize("text", UNDECIDED, ids=lambda text: UNDECIDED[text][:30])
@pytest.mark.full_after_first
def test_it_writes_no_guess(tmp_path, text):
    assert UNDECIDED[text] in adapt(script(tmp_path, text), ok=False)
    assert not (tmp_path / "clsp_adapter.py").exists()


def test_batches_from_a_copy_on_disk_fail_the_proof(tmp_path):
    text = """
class Stored(Dataset):
    def __init__(self):
        self.pixels, self.sets, _ = toy.examples()
        np.save("sets.npy", self.sets)
    def __len__(self):
        return 120
    def __getitem__(self, row):
        return np.load("sets.npy")[row]

stored = Stored()
for batch in DataLoader(stored, 32):
    toy.train(batch)
"""
    assert "batches still hold the unpruned sets" in adapt(script(tmp_path, text), ok=False)
    assert not (tmp_path / "clsp_adapter.py").exists()


@pytest.mark.full
def test_a_second_seam_is_added_to_an_adapter_that_was_edited(tmp_path):
    text = """
import sys

def faces():
    return toy.examples()

def fit(images, sets):
    toy.train(sets.cuda())

fit(*toy.examples()[:2]) if "birds" in sys.argv else toy.train(faces()[1])
"""
    repo = script(tmp_path, text)
    adapt(repo)
    edit(repo / "clsp_adapter.py", "def read(call):", "def read(call):  # café, checked by me")
    mine = (repo / "clsp_adapter.py").read_text()
    assert "already serves" in adapt(repo)
    assert "Added a seam" in adapt(repo, command=("python", "main.py", "birds"))
    new = (repo / "clsp_adapter.py").read_text()
    assert [line for line in mine.splitlines() if line not in new and "seams=" not in line] == []
    for arguments in ([], ["birds"]):
        python(repo, "main.py", *arguments, *FAST)
        assert_trained_on_pruned_sets(repo)


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ('print(f"epoch {1}, train acc: {a:.1f}, test acc: {b:.1f}. ")', ["55.2"]),
        ('print("Tr Acc: {}. Te Acc: {x:.1f}.".format(a, x=b))', ["55.2"]),
        ('print("train accuracy %.1f%%" % a); print("accuracy %.1f%%" % b)', ["55.2"]),
        ('test_score = b; print("Acc", a, "Acc:", test_score)', ["55.2"]),
        ('print("test acc", a); print("test accuracy of the EMA", b)', None),
        ("print(b)", None),
    ],
)
def test_the_test_accuracy_is_found_where_the_prints_leave_no_doubt(tmp_path, capsys, code, found):
    (tmp_path / "main.py").write_text(code)
    exec(code, {"a": 99.9, "b": 55.2})
    proposed = outputs.propose([tmp_path / "main.py"], [])
    pattern = proposed and eval(proposed, {"Outputs": Outputs}).test_accuracy
    assert (pattern and re.findall(pattern, capsys.readouterr().out)) == found


@pytest.mark.full
def test_only_the_repos_own_pickle_is_loaded_the_old_way(tmp_path):
    import torch

    if torch.__version__ < "2.6":
        pytest.skip("this torch loads any pickle")
    text = """
import sys

def load():
    torch.load(sys.argv[1])
    return toy.examples()

toy.train(load()[1])
"""
    repo = script(tmp_path / "repo", text)
    for file in (repo / "own.pt", repo / "other.pt", tmp_path / "outside.pt"):
        torch.save(Fraction(1, 2), file)
    assert "outside the repo" in adapt(
        repo, ok=False, command=("python", "main.py", "../outside.pt")
    )
    assert "weights_only=False" in adapt(repo, command=("python", "main.py", "own.pt"))
    assert (
        "own.pt is loaded with weights_only=False"
        in python(repo, "main.py", "own.pt", *FAST).stderr
    )
    assert "Weights only load failed" in python(repo, "main.py", "other.pt", *FAST, ok=False).stderr
    assert "Added repairs" in adapt(repo, command=("python", "main.py", "other.pt"))
    python(repo, "main.py", "other.pt", *FAST)


def test_complementary_labels_get_no_adapter(tmp_path):
    text = "def load(): x, s, y = toy.examples(); return x, 1 - s, y\ntoy.train(load()[1])"
    assert "complementary labels" in adapt(script(tmp_path, text), ok=False)
    assert not (tmp_path / "clsp_adapter.py").exists()
