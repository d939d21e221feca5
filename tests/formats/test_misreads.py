"""Tables of no particular tool that invite a misreading: totals, ids, cut vectors and the like."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest

from clsp_plugin import ClspError

from ..tables import save_table, sets_of, source_of, without
from .exports import (
    CLASSES,
    COUNTED,
    ITEMS,
    SETS,
    about,
    ballots,
    ballots_of,
    saved,
    text,
)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def count_rows():
    counts = [
        [sum(x == name for _, x in about(n, COUNTED)) for name in CLASSES] for n in range(ITEMS)
    ]
    return [
        {"item": f"n{n}"} | dict(zip(CLASSES, row, strict=True)) for n, row in enumerate(counts)
    ]


@pytest.mark.parametrize("word", ["Total", "合計", ""])
def test_totals_are_no_example_and_no_class_and_follow_the_pruning(word):
    rows = [row | {word or "n": 3} for row in count_rows()]
    rows.append({name: word if name == "item" else sum(r[name] for r in rows) for name in rows[0]})
    source = saved(rows, candidates_in=f"{CLASSES[0]}:{word or 'n'}", layout="columns")
    assert sets_of(source) == SETS
    lines = list(csv.reader(io.StringIO(without(source, "otter").decode())))
    table = np.array([line[1:] for line in lines[1:]], int)
    assert table[-1, -1] < len(COUNTED)
    assert np.array_equal(table[-1], table[:-1].sum(axis=0))
    assert np.array_equal(table[:, -1], table[:, :-1].sum(axis=1))


def test_a_list_with_minus_one_holds_votes():
    lists = [
        [CLASSES.index(x) if (x := dict(about(n, COUNTED)).get(v)) else -1 for v in range(5)]
        for n in range(ITEMS)
    ]
    rows = [{"id": n, "labels": json.dumps(one)} for n, one in enumerate(lists)]
    assert ballots_of(saved(rows)) == ballots((n, v, str(CLASSES.index(x))) for n, v, x in COUNTED)
    with pytest.raises(ClspError, match="hold -1, so they are no counts"):
        saved(rows, layout="columns")


@pytest.mark.parametrize(
    "row",
    [
        {"labels": "a b", "embedding": str(np.arange(2000.0))},
        {"labels": "a b", "embedding": "[0.1, 0.2, 0.3, 0.4, 0.5..."},
        {"labels": str(np.eye(2000, dtype=int)[1])},
    ],
)
def test_vectors_that_were_cut_short_are_refused(row):
    with pytest.raises(ClspError, match=r"cut short with '\.\.\.'"):
        saved([row] * 3)


def test_ticked_options_that_hold_commas():
    options = dict(zip(CLASSES, ["Bird, wading", "Cat, wild", "Otter", "Vole"], strict=True))
    sets = [sorted(map(options.get, labels)) for labels in SETS]
    with pytest.raises(ClspError, match="'Bird, wading' could be one class or two"):
        saved([{"id": n, "labels": ", ".join(labels)} for n, labels in enumerate(sets)])
    Path("classes.txt").write_text("\n".join(options.values()))
    assert sets_of(source_of("export.csv", classes="classes.txt")) == [*map(set, sets)]


def test_texts_come_from_a_second_table_by_name_or_from_lines():
    save_table("t.csv", [{"item": f"n{n}", "worker": v, "label": x} for n, v, x in COUNTED])
    texts = [f"{text(n)}, again" for n in range(ITEMS)]
    others = [{"doc": f"n{n}", "body": f"{text(n)}, again"} for n in reversed(range(ITEMS + 5))]
    save_table("texts.jsonl", others)
    Path("texts.txt").write_text("\n".join(texts) + "\n")
    for file in ("texts.jsonl", "texts.txt"):
        assert source_of("t.csv", texts=file).texts == texts
    save_table("texts.jsonl", [{"id": row["doc"], "text": row["body"]} for row in others[:-1]])
    with pytest.raises(ClspError, match="has no row for n0"):
        source_of("t.csv", texts="texts.jsonl")
    Path("texts.txt").write_text("\n".join(texts[1:]))
    with pytest.raises(ClspError, match="has 23 texts for 24 examples"):
        source_of("t.csv", texts="texts.txt")


@pytest.mark.parametrize(
    ("heading", "is_shuffled"), [("sample_id", True), ("nr", False), ("x", True)]
)
def test_a_numeric_id_is_no_feature(heading, is_shuffled):
    random = np.random.default_rng(0)
    features = random.normal(size=(ITEMS, 3)).round(3)
    ids = 1000 + (random.permutation(ITEMS) if is_shuffled else np.arange(ITEMS))
    rows = [
        {heading: n, "a": a, "b": b, "c": c} for n, (a, b, c) in zip(ids, features, strict=True)
    ]
    save_table("features.csv", rows)
    source = saved([{"labels": ";".join(labels)} for labels in SETS], features="features.csv")
    assert np.array_equal(source.features, features)
    assert f"without the ids in '{heading}'" in source.found[-1]


def test_parquets_views_of_strings_are_read_and_kept():
    arrow, parquet = pytest.importorskip("pyarrow", "21"), pytest.importorskip("pyarrow.parquet")
    columns = {"item": [f"n{n}" for n, *_ in COUNTED], "label": [x for *_, x in COUNTED]}
    table = arrow.table({k: arrow.array(v, arrow.string_view()) for k, v in columns.items()})
    parquet.write_table(table, "t.parquet")
    source = source_of("t.parquet")
    assert sets_of(source) == SETS
    copy = parquet.read_table(io.BytesIO(without(source, "otter")))
    assert (copy.schema, len(copy) < len(table)) == (table.schema, True)
