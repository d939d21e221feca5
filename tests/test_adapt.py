"""`clsp adapt` on scripts that no adapter knows."""

import pytest

from .helpers import CLSP, FAST, assert_trained_on_pruned_sets, python, run, write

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


def files_of(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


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
    assert files_of(repo).keys() - before == {repo / "clsp_adapter.py", repo / "logs/run.txt"}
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
def test_a_one_file_script(tmp_path, kind):
    repo = script(tmp_path / "repo", SCRIPTS[kind])
    adapt(repo)
    python(repo, "main.py", *FAST)
    assert assert_trained_on_pruned_sets(repo)["beta"] > 0.5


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
