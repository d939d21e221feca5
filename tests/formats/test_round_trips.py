"""Random sets in every layout and format come back the same or are refused, and never as others.
The copy of each reads back as the sets that were written into it."""

import json

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import torch

from clsp_plugin import ClspError
from clsp_plugin._data.sets import Sets

from ..tables import save_table, sets_of, source_of

pytestmark = [pytest.mark.slow, pytest.mark.versions]

VOCABULARIES = [
    ["ant", "bee", "cat", "dog", "eel", "fox"],
    ["sea lion", "lion", "Élan", "T-shirt/top", "猫", "hot dog"],
    ["0", "1", "2", "3", "4", "5"],
]


def draw(seed):
    """Names of classes, and each example's votes as their places, with -1 for none."""
    random = np.random.default_rng(seed)
    names = VOCABULARIES[seed % 3][: random.integers(2, 7)]
    shape = random.integers(25, 60), random.integers(2, 6)
    votes = np.where(
        random.random(shape) < random.uniform(0.3, 0.9),
        np.arange(shape[0])[:, None] % len(names),
        random.integers(len(names), size=shape),
    )
    votes[:, 1:][random.random((shape[0], shape[1] - 1)) < random.choice([0, 0.3])] = -1
    return names, votes


def lists_of(names, votes):
    return [[names[vote] for vote in dict.fromkeys(row) if vote >= 0] for row in votes]


def counts_of(names, votes):
    return (votes[..., None] == np.arange(len(names))).sum(axis=1)


def table_rows(layout, names, votes):
    lists, counts = lists_of(names, votes), counts_of(names, votes)
    if layout == "votes":
        cast = [(i, w, v) for i, row in enumerate(votes) for w, v in enumerate(row) if v >= 0]
        return [{"item": f"n{i}", "worker": f"w{w}", "answer": names[v]} for i, w, v in cast]
    form = {
        "text": lambda i: {"candidates": ";".join(lists[i])},
        "lists": lambda i: {"candidates": json.dumps(lists[i])},
        "annotators": lambda i: {"candidates": json.dumps([lists[i][:1], lists[i]])},
        "choices": lambda i: {"choice": json.dumps({"choices": lists[i]})},
        "marks": lambda i: dict(zip(names, counts[i].clip(max=1).tolist(), strict=True)),
        "counts": lambda i: dict(zip(names, counts[i].tolist(), strict=True)),
        "voters": lambda i: {
            f"rater{w}": names[v] if v >= 0 else None for w, v in enumerate(votes[i])
        },
        "rules": lambda i: {"weak_labels": json.dumps(votes[i].tolist())},
    }[layout]
    return [{"item": f"n{i}"} | form(i) for i in range(len(votes))]


def label_studio(lists):
    def annotation(labels):
        return {"result": [{"from_name": "kind", "type": "choices", "value": {"choices": labels}}]}

    note = {"result": [{"from_name": "why", "type": "textarea", "value": {"text": ["dark"]}}]}
    return [
        {
            "id": i,
            "data": {"image": f"n{i}.png"},
            "annotations": [annotation(row[:1]), annotation(row), note],
            "predictions": [annotation(["other"])],
        }
        for i, row in enumerate(lists)
    ]


def fifty_one(lists):
    def field(row):
        found = [{"_cls": "Classification", "label": name} for name in row]
        return {"_cls": "Classifications", "classifications": found}

    rows = [
        {"filepath": f"n{i}.png", "tags": ["a", "b"], "kinds": field(r)}
        for i, r in enumerate(lists)
    ]
    return {"samples": rows}


DOCUMENTS = {
    "lists": lambda names, lists: lists,
    "mapping": lambda names, lists: {f"n{i}.png": row for i, row in enumerate(lists)},
    "by name": lambda names, lists: {
        f"n{i}": {"labels": r, "size": i} for i, r in enumerate(lists)
    },
    "by column": lambda names, lists: {"id": list(range(len(lists))), "labels": lists},
    "Label Studio": lambda names, lists: label_studio(lists),
    "FiftyOne samples": lambda names, lists: fifty_one(lists),
    "FiftyOne labels": lambda names, lists: {
        "classes": names,
        "labels": {f"n{i}": [names.index(x) for x in row] for i, row in enumerate(lists)},
    },
}
SAVERS = {
    "npy": lambda path, arrays: np.save(path, next(iter(arrays.values()))),
    "npz": lambda path, arrays: np.savez(path, **arrays),
    "pt": lambda path, arrays: torch.save({k: torch.tensor(v) for k, v in arrays.items()}, path),
    "mat": lambda path, arrays: scipy.io.savemat(str(path), arrays),
    "struct.mat": lambda path, arrays: scipy.io.savemat(str(path), {"all": arrays}),
}


def check(path, expected, seed, **needed):
    """Without options it may be refused. With those that it needs, it may not."""
    try:
        assert sets_of(source_of(path)) == expected
    except ClspError:
        assert needed
    source, random = source_of(path, **needed), np.random.default_rng(seed)
    assert sets_of(source) == expected

    before = source.sets.dense()
    weights = random.random(before.shape) * before
    pruned = before & ((weights > 0.5) | (weights == weights.max(axis=1, keepdims=True)))
    restored = pruned.copy()
    restored[::7, before.any(axis=0).argmax()] = True
    for sets in (pruned, restored) if "," not in needed.get("candidates_in", "") else (pruned,):
        with (copy := path.with_name(f"copy-{path.name}")).open("w+b") as file:
            source.write(file, Sets.of(sets))
        names = np.array(source.classes.names)
        assert sets_of(source_of(copy, **needed)) == [set(names[row]) for row in sets]


SEEDS = range(6)


@pytest.mark.parametrize("suffix", ["csv", "json", "jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize(
    "layout",
    ["text", "lists", "annotators", "choices", "marks", "counts", "voters", "votes", "rules"],
)
def test_tables(tmp_path, layout, suffix):
    for seed in SEEDS:
        names, votes = draw(seed)
        names = VOCABULARIES[2][: len(names)] if layout == "rules" else names
        save_table(path := tmp_path / f"t.{suffix}", table_rows(layout, names, votes))
        needed = {"layout": "columns", "candidates_in": f"{names[0]}:{names[-1]}"}
        expected = list(map(set, lists_of(names, votes)))
        check(path, expected, seed, **needed if layout == "counts" else {})


@pytest.mark.parametrize("shape", DOCUMENTS)
def test_json(tmp_path, shape):
    for seed in SEEDS:
        names, votes = draw(seed)
        lists = lists_of(names, votes)
        (path := tmp_path / "t.json").write_text(
            json.dumps(DOCUMENTS[shape](names, lists), indent=1)
        )
        check(path, list(map(set, lists)), seed)


@pytest.mark.parametrize("suffix", SAVERS)
@pytest.mark.parametrize("layout", ["marks", "counts", "shares", "voters", "vectors"])
def test_arrays(tmp_path, layout, suffix):
    for seed in SEEDS:
        names, votes = draw(seed)
        counts, vectors = (
            counts_of(names, votes),
            {f"v{i}": v.copy() for i, v in enumerate(votes.T)},
        )
        shares = counts / counts.sum(axis=1, keepdims=True)
        matrix = {"marks": counts > 0, "counts": counts, "shares": shares}.get(layout, votes)
        arrays, needed = {"candidates": matrix}, {}
        if layout == "vectors" and suffix != "npy":
            arrays, needed = vectors, {"candidates_in": ",".join(vectors), "first_label": 0}
        elif layout in ("voters", "vectors"):
            needed = {"layout": "voters", "first_label": 0}
        if layout == "voters" and np.isin(votes, (0, 1)).all():
            continue  # nothing could tell this from a column per class
        SAVERS[suffix](path := tmp_path / f"t.{suffix}", arrays)
        check(path, list(map(set, lists_of(VOCABULARIES[2], votes))), seed, **needed)
