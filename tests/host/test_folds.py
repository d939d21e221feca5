"""Each fold is pruned alone, from its own unpruned sets, and no other row takes part."""

import json

import numpy as np
import pytest

from clsp_plugin import ClspError, Seam, prune

from ..helpers import CLSP, python, run, write
from ..scripts import FEATURES, NO_TORCH, SETS, adapter, save_data

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")]

FLAGS = "--clsp-k=10", "--clsp-tau=0.5", "--clsp-out=out"
# The training loop is no function of the repo, so that each script has only its own seams.
OUTSIDE = """
import json, torch

def learn(batches):
    model = torch.nn.Linear(16, 5)
    for _ in range(2):
        seen = []
        for inputs, targets in batches():
            (-targets * model(inputs).log_softmax(1)).sum().backward()
            seen += zip(inputs[:, 0].tolist(), targets.tolist())
    print(json.dumps(seen), file=open("seen.jsonl", "a"))

def in_batches(x, sets):
    return zip(x.split(80), sets.split(80))
"""
HEAD = f"""{NO_TORCH}
import torch
from outside import in_batches, learn
from sklearn.model_selection import KFold
from torch.utils.data import DataLoader, Dataset, Subset, SubsetRandomSampler, TensorDataset

def tensors():
    data = load()
    return [torch.tensor(data[name]).float() for name in ("features", "candidates")]

x, sets = tensors()
FOLDS = list(KFold(3, shuffle=True, random_state=0).split(x))
"""
UNCHANGED = "\nassert torch.equal(sets, tensors()[1])"

SCRIPTS = {
    "arguments of a function": """
def fit(x, sets):
    learn(lambda: in_batches(x, sets))

for train, test in FOLDS:
    fit(x[train], sets[train])
""",
    "a learner for each fold": """
class Learner:
    def fit(self, x, sets):
        raise NotImplementedError

class First(Learner):
    def fit(self, x, sets):
        learn(lambda: in_batches(x, sets))

class Second(Learner):
    def fit(self, x, sets):
        learn(lambda: in_batches(x, sets))

class Third(First):
    def fit(self, x, sets):
        super().fit(x, sets)

for learner, (train, test) in zip((First, Second, Third), FOLDS):
    learner().fit(x[train], sets[train])
""",
    "views of the whole": """
def fit(x, sets):
    learn(lambda: in_batches(x, torch.as_tensor(sets)))

fit(x[:150], sets[:150]), fit(x[50:], sets[50:])
part = sets.numpy()[:150]
fit(x[:150], part), fit(x[:150], part)
""",
    "a constructor that the test rows pass too": """
class Rows(Dataset):
    def __init__(self, x, sets):
        self.x, self.by_column = x, sets.T.contiguous()
    def __len__(self):
        return len(self.x)
    def __getitem__(self, row):
        return self.x[row], self.by_column[:, row]

for train, test in FOLDS:
    rows = Rows(x[train], sets[train])
    learn(lambda: DataLoader(rows, 32))
    assert torch.equal(Rows(x[test], sets[test]).by_column.T, tensors()[1][test])
""",
    "row numbers": """
def fit(x, sets, train):
    learn(lambda: ((x[rows], sets[rows]) for rows in np.array_split(train, 4)))

for train, test in FOLDS:
    fit(x, sets, train)
""",
    "subsets of subsets, and no function": """
whole = Subset(TensorDataset(x, sets), range(199, -1, -1))
loaders = [DataLoader(Subset(whole, train), 32) for train, test in FOLDS]
for loader in loaders:
    learn(lambda: loader)
""",
    "a loader that lists all folds": """
class Folds:
    def __init__(self):
        self.x, self.sets = tensors()
        self.rows = list(KFold(3).split(self.x))
        self.parts = [(self.x[train], self.sets[train]) for train, _ in self.rows]

def fit(x, sets):
    learn(lambda: in_batches(x, sets))

for part in Folds().parts:
    fit(*part)
""",
    "a sampler": """
whole = TensorDataset(x, sets)
for train, test in FOLDS:
    loader = DataLoader(whole, 32, sampler=SubsetRandomSampler(train))
    validation = DataLoader(whole, 32, sampler=SubsetRandomSampler(test))
    learn(lambda: loader)
""",
}


def host(folder, text):
    write(folder / "library", {"outside.py": OUTSIDE})
    return save_data(write(folder / "repo", {"main.py": HEAD + text})), [folder / "library"]


def assert_each_fold_was_pruned_alone(repo, folds):
    row_of = {value: row for row, value in enumerate(FEATURES[:, 0].astype("float32").tolist())}
    lines = (repo / "seen.jsonl").read_text().splitlines()
    assert len(lines) == folds
    for line in lines:
        firsts, seen = zip(*json.loads(line), strict=True)
        rows = [row_of[value] for value in firsts]
        alone = prune(FEATURES[rows].astype("float32"), SETS[rows], k=10, tau=0.5).candidates
        assert alone.sum() < SETS[rows].sum() and len(rows) < len(SETS)
        assert np.array_equal(np.array(seen) > 0, alone)


@pytest.mark.parametrize("kind", SCRIPTS)
@pytest.mark.full_after_first
def test_adapt_finds_the_seam_after_the_split(tmp_path, kind):
    repo, path = host(tmp_path, SCRIPTS[kind] + UNCHANGED)
    run([*CLSP, "adapt", "--", "python", "main.py"], repo, path=path)
    done = python(repo, "main.py", *FLAGS, path=path)
    assert_each_fold_was_pruned_alone(repo, 4 if "views" in kind else 3)
    assert "left out" not in done.stderr


@pytest.mark.parametrize("kind", ["arguments of a function", "row numbers", "a sampler"])
@pytest.mark.full_after_first
def test_a_seam_before_the_split_stops_the_run(tmp_path, kind):
    repo, path = host(tmp_path, SCRIPTS[kind])
    fields = "features=call.result[0], candidates=call.result[1]"
    write(repo, {"clsp_adapter.py": adapter("main:tensors", fields)})
    done = python(repo, "main.py", *FLAGS, path=path, ok=False)
    assert "trains on 133 of the 200 rows that were pruned together" in done.stderr
    assert not (repo / "out/summary.json").exists()


@pytest.mark.versions
@pytest.mark.parametrize("rows", ["FOLDS[0][0]", ":133", ":-67", "torch.arange(200) < 133"])
@pytest.mark.full_after_first
def test_so_does_a_loss_over_all_rows_of_which_only_some_count(tmp_path, rows):
    text = f"""
model = torch.nn.Linear(16, 5)
for _ in range(3):
    (-sets * model(x).log_softmax(1)).sum(1)[{rows}].mean().backward()
"""
    repo, path = host(tmp_path, text)
    fields = "features=call.result[0], candidates=call.result[1]"
    write(repo, {"clsp_adapter.py": adapter("main:tensors", fields)})
    done = python(repo, "main.py", *FLAGS, path=path, ok=False)
    assert "trains on 133 of the 200 rows that were pruned together" in done.stderr


@pytest.mark.full
def test_a_large_batch_is_no_fold(tmp_path):
    text = """
def fit(x, sets):
    learn(lambda: ((x[rows], sets[rows]) for rows in torch.randperm(200).split(128)))

fit(x, sets)
"""
    repo, path = host(tmp_path, text)
    assert "200 rows" in run([*CLSP, "adapt", "--", "python", "main.py"], repo, path=path).stdout
    python(repo, "main.py", *FLAGS, path=path)


def test_rows_of_a_larger_matrix_are_as_they_were_for_the_next_fold(tmp_path):
    text = """
def split(train, test):
    return train, sets[test]

for train, test in FOLDS:
    assert torch.equal(split(train, test)[1], tensors()[1][test])
    learn(lambda: DataLoader(Subset(TensorDataset(x, sets), train), 32))
"""
    repo, path = host(tmp_path, text)
    fields = "features=call.variables['x'], candidates=call.variables['sets'], rows=call.result[0]"
    write(repo, {"clsp_adapter.py": adapter("main:split", fields)})
    python(repo, "main.py", *FLAGS, path=path)
    assert_each_fold_was_pruned_alone(repo, 3)


@pytest.mark.parametrize("rows", ["None", "call.arguments['train']"])
def test_a_seam_that_runs_for_each_epoch_prunes_once(tmp_path, rows):
    text = """
def epoch(x, sets, train):
    sets[train] *= 0.5  # as a method moves its confidences
    return sets[train].max()

data = load()
x, sets = data["features"], data["candidates"].astype(float)
assert [epoch(x, sets, np.arange(150)) for _ in range(3)] == [0.5, 0.25, 0.125]
"""
    fields = f"features=call.arguments['x'], candidates=call.arguments['sets'], rows={rows}"
    write(tmp_path, {"clsp_adapter.py": adapter("main:epoch", fields, when="before")})
    done = python(save_data(write(tmp_path, {"main.py": NO_TORCH + text})), "main.py", *FLAGS)
    assert done.stderr.count("mean set size") == 1


def test_random_splits_differ_under_one_seed(tmp_path):
    text = """
def fit(x, sets): ...

data = load()
for _ in range(4):
    train = np.random.permutation(200)[:150]
    fit(data["features"][train], data["candidates"][train])
"""
    fields = "features=call.arguments['x'], candidates=call.arguments['sets']"
    files = {
        "main.py": NO_TORCH + text,
        "clsp_adapter.py": adapter("main:fit", fields, when="before"),
    }
    python(save_data(write(tmp_path, files)), "main.py", *FLAGS, "--clsp-seed=0")
    assert len(list(tmp_path.glob("out/**/summary.json"))) == 4


def test_a_seam_is_before_or_after():
    with pytest.raises(ClspError, match='"after" or "before"'):
        Seam("main:fit", print, when="during")
