"""Labelling tools' exports: read with no option, and written back as exports."""

import base64
import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from clsp_plugin import ClspError

from ..helpers import main, read_record
from ..tables import save_table, sets_of, source_of, without
from .exports import (
    ANSWERS,
    CLASSES,
    COUNTED,
    EXPORTS,
    ITEMS,
    PEOPLE,
    SETS,
    about,
    ballots,
    ballots_of,
    google_form,
    label_studio,
    saved,
    text,
    turk,
)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_needs_no_option_and_its_copy_is_an_export(name):
    suffix, rows, withdrawn = EXPORTS[name]
    source = saved(rows, f"export{suffix}")
    assert ballots_of(source) == ballots(COUNTED)
    remark = source.found[0]
    assert remark.startswith(f"an export of {name.partition(',')[0]}")
    assert f"({withdrawn} " in remark if withdrawn else "left out" not in remark

    Path(copy := f"copy{suffix}").write_bytes(without(source, "otter"))
    kept = [vote for vote in COUNTED if vote[2] != "otter" or SETS[vote[0]] == {"otter"}]
    assert len(kept) < len(COUNTED)
    assert (ballots_of(source_of(copy)), source_of(copy).found[0]) == (ballots(kept), remark)

    # As by --restore or a correction, which give no real voter a vote.
    lacking = next(item for item, labels in enumerate(SETS) if "vole" not in labels)
    with Path(copy).open("wb") as file:
        source.write(file, source.sets.joined(np.array([lacking]), np.array([3])))
    assert ballots_of(source_of(copy)) == ballots([*COUNTED, (lacking, "restored", "vole")])


def test_the_command_names_the_tool_and_leaves_other_answers_in_the_copy(capsys):
    save_table("export.json", tasks := EXPORTS["Label Studio"][1])
    assert main(["prune", "export.json", "--max-error=30%", "--text-in=none", "--out=out"]) == 0
    assert "an export of Label Studio (8 cancelled answers left out)" in capsys.readouterr().err
    _, before, after = read_record(Path("out"))
    assert after.sum() < before.sum()
    assert np.array_equal(source_of("out/export.pruned.json").sets.dense(), after)
    for task, copy in zip(
        tasks, json.loads(Path("out/export.pruned.json").read_text()), strict=True
    ):
        assert copy | {"annotations": None} == task | {"annotations": None}
        notes = [[one["result"][-1] for one in some["annotations"]] for some in (task, copy)]
        assert notes[0] == notes[1]


def test_an_example_whose_votes_were_all_rejected_keeps_its_place():
    rows = turk(lambda label: {"Answer.kind": label})
    rows = [row | {"Reject": "x" * (row["Input.image_url"][-6:] == "/1.png")} for row in rows]
    assert sets_of(saved(rows)) == [SETS[0], set(), *SETS[2:]]


def test_rejected_rows_stay_out_when_the_user_names_other_columns():
    rows = turk(lambda x: {f"Answer.{n}": int(name == x) for n, name in enumerate(CLASSES)})
    source = saved(rows, candidates_in="Answer.0:Answer.3", layout="columns")
    assert len(source.sets) == len(COUNTED) < len(ANSWERS)


def test_several_questions_are_listed_and_can_be_chosen_or_joined():
    tasks = label_studio("choices", lambda label: {"choices": [label]})
    for result in (one["result"][0] for task in tasks for one in task["annotations"]):
        result["from_name"] = "bird" if result["value"]["choices"] == CLASSES[:1] else "mammal"
    with pytest.raises(ClspError, match=r"several questions: .*'mammal'.*--candidates-in"):
        saved(tasks, "export.json")
    assert sets_of(source_of("export.json", candidates_in="bird,mammal")) == SETS
    mammals = [labels - {CLASSES[0]} for labels in SETS]
    assert sets_of(source_of("export.json", candidates_in="mammal")) == mammals


def test_a_taxonomys_branch_means_any_of_its_leaves_and_equal_leaves_stay_apart():
    chosen = [["bird", "heron"], ["bird", "other"], ["fish", "other"], ["bird"]]
    results = [[{"from_name": "kind", "value": {"taxonomy": [path]}}] for path in chosen]
    source = saved(
        [{"id": n, "annotations": [{"result": r}]} for n, r in enumerate(results)], "t.json"
    )
    birds = {"heron", "bird > other"}
    assert sets_of(source) == [{"heron"}, {"bird > other"}, {"fish > other"}, birds]


def test_several_labels_in_one_answer():
    rows = [{"id": n, "text": text(n), "label": "#".join(sorted(x))} for n, x in enumerate(SETS)]
    source = saved(rows)
    assert sets_of(source) == SETS
    Path("copy.csv").write_bytes(without(source, "otter"))
    assert sets_of(source_of("copy.csv")) == [labels - {"otter"} or labels for labels in SETS]
    languages = ["C#", "C##Java", "Java", "F#"] * 3
    rows = [{"id": n, "text": text(n), "label": x, "Comments": []} for n, x in enumerate(languages)]
    assert sets_of(saved(rows))[:4] == [{"C#"}, {"C#", "Java"}, {"Java"}, {"F#"}]
    rows = [
        {"HITId": n, "WorkerId": "ana", "Answer.kinds": "|".join(sorted(labels))}
        for n, labels in enumerate(SETS)
    ]
    assert sets_of(saved(rows, candidates_in="Answer.kinds")) == SETS


def test_peerannots_keys_are_voters_but_counts_are_asked_about():
    numbers = {str(n): {v: CLASSES.index(x) for v, x in about(n, COUNTED)} for n in range(ITEMS)}
    Path("votes.json").write_text(json.dumps(numbers))
    expected = ballots((n, voter, str(CLASSES.index(x))) for n, voter, x in COUNTED)
    source = source_of("votes.json")
    assert ballots_of(source) == expected
    assert json.loads(without(source)) == json.loads(json.dumps(numbers))
    Path("votes.json").write_text(json.dumps({"0": {"0": 2, "1": 1}, "1": {"1": 3}}))
    with pytest.raises(ClspError, match="--layout columns if its keys are classes"):
        source_of("votes.json")


def test_voters_in_names_the_column_or_key():
    rows = [{"item": n, "name": f"p{voter}", "label": label} for n, voter, label in COUNTED]
    assert ballots_of(saved(rows, voters_in="name")) == ballots(COUNTED)
    rows = [{"votes": [{"by": v, "label": x} for v, x in about(n, COUNTED)]} for n in range(ITEMS)]
    assert ballots_of(saved(rows, "t.json", voters_in="by")) == ballots(COUNTED)
    with pytest.raises(ClspError, match="no column 'who'"):
        saved(EXPORTS["Toloka"][1], voters_in="who")


def test_a_survey_about_other_things_is_not_taken_for_examples():
    rows = [
        {"ResponseId": f"R_{v}"} | {f"Q{q}": "abc"[v % 3] if q == 4 else v % 5 for q in range(9)}
        for v in range(20)
    ]
    with pytest.raises(ClspError, match="'Q4' has other answers than most"):
        saved(rows)


def test_a_second_question_about_each_example_gives_no_votes():
    with pytest.raises(ClspError, match=r"2 columns for each example.*'Which is photo 0\?'\."):
        saved(google_form({" Or else?": "vole"}))
    source = source_of("export.csv", examples_in="columns", candidates_in="Which is photo 0?")
    assert ballots_of(source) == ballots(COUNTED)


def test_a_forms_short_texts_are_examples_too():
    words = [chr(ord("a") + n) * 3 for n in range(ITEMS)]
    texts = {f"Which is photo {n}?": " ".join([x] * (1 + n % 5)) for n, x in enumerate(words)}
    rows = [{texts.get(key, key): cell for key, cell in row.items()} for row in google_form()]
    assert ballots_of(saved(rows)) == ballots(COUNTED)


def test_a_question_that_some_workers_skip_is_not_passed_over():
    rows = turk(lambda x: {"Answer.kind": x * (x != "lynx") * (x != "vole"), "Answer.sure": x[0]})
    with pytest.raises(ClspError, match=r"several questions: 'Answer\.kind', 'Answer\.sure'"):
        saved(rows)


@pytest.mark.parametrize("glue", [";", ", "])
def test_a_forms_ticked_boxes_are_parted_if_each_also_stands_alone(glue):
    names = dict(zip(CLASSES, ["Bird (heron, egret)", "Lynx", "Otter", "Vole"], strict=True))
    rows = [{key: names.get(cell, cell) for key, cell in row.items()} for row in google_form()]
    rows[0]["Which is photo 0?"] = glue.join(names.values())
    assert sets_of(saved(rows))[0] == {*names.values()}
    rows[0]["Which is photo 0?"] = glue.join(["Otter", "a young one"])
    with pytest.raises(ClspError, match="could be one vote or several"):
        saved(rows)


def png(shade):
    Image.new("RGB", (8, 8), (shade,) * 3).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize("wrap", [lambda one: [one], lambda one: {"feature": one, "_type": "List"}])
def test_hugging_faces_numbers_get_their_names_and_its_images_are_read(wrap):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    names = ["3", "2", "1", "0"]  # which a reader could take for the numbers themselves
    label = {"names": names, "_type": "ClassLabel"}
    about_it = {"info": {"features": {"labels": wrap(label), "label": label}}}
    rows = [
        {
            "image": {"bytes": png(n), "path": None},
            "labels": [n % 3, 3],
            "label": n % 3 if n else -1,
        }
        for n in range(12)
    ]
    table = arrow.Table.from_pylist(rows, metadata={"huggingface": json.dumps(about_it)})
    parquet.write_table(table, "t.parquet")
    source = source_of("t.parquet")
    assert sets_of(source) == [{names[n % 3], "0"} for n in range(12)]
    assert (source.classes.names, source.true_labels.tolist()[:3]) == (names, [-1, 1, 2])
    assert [source.images[row][0, 0, 0] for row in range(12)] == list(range(12))
    copy = parquet.read_table(io.BytesIO(without(source, "0")))
    assert copy.to_pylist() == [row | {"labels": row["labels"][:1]} for row in rows]
    assert copy.schema.metadata == table.schema.metadata
    assert main(["prune", "t.parquet", "--extractor=pixels", "--out=out"]) == 0


def test_prodigys_own_images_are_read():
    def url(item):
        return f"data:image/png;base64,{base64.b64encode(png(item)).decode()}"

    rows = [
        {
            "image": url(n),
            "meta": {"file": f"{n}.png"},
            "_input_hash": n,
            "answer": "accept",
            "accept": [x],
        }
        for n, _, x in COUNTED
    ]
    source = saved(rows, "t.jsonl")
    assert (source.names[5], source.images[5][0, 0, 0], sets_of(source)) == ("5.png", 5, SETS)


def test_label_studios_local_files_of_windows_are_found():
    Path("photos").mkdir()
    Path("photos/7.png").write_bytes(png(7))
    image = "/data/local-files/?d=survey%5Cphotos%5C7.png"
    rows = [
        {"annotation_id": n, "annotator": n, "id": 1, "image": image, "choice": "ab"[n % 2]}
        for n in range(3)
    ]
    assert saved(rows, images="photos").images == [Path("photos/7.png").resolve()]


@pytest.mark.parametrize(
    ("name", "lacking", "options"),
    [
        ("Argilla, flattened", "kind.responses.users", {}),
        ("Argilla, flattened", "", {"candidates_in": "kind.responses", "layout": "voters"}),
        ("Google Forms", "", {"candidates_in": "2:25", "layout": "voters", "header": "yes"}),
        ("Mechanical Turk", "WorkerId", {"names_in": "image_url"}),
        ("Mechanical Turk", "", {"candidates_in": "Answer.category.label", "layout": "voters"}),
        ("Mechanical Turk, boxes", "", {"candidates_in": "5:8", "layout": "columns"}),
        ("Mechanical Turk, JSON", "", {"candidates_in": "Answer.taskAnswers"}),
    ],
)
def test_withdrawn_votes_stay_out_of_a_trimmed_export_and_with_options(name, lacking, options):
    suffix, rows, _ = EXPORTS[name]
    rows = [{key: value for key, value in row.items() if key != lacking} for row in rows]
    assert sets_of(saved(rows, f"export{suffix}", **options)) == SETS


@pytest.mark.parametrize(
    "row",
    [
        lambda n: {"at": "2024-01-02 10:00", "image": n} | {f"{j} [mV]": n % 7 for j in range(6)},
        lambda n: {"text": text(n), "label": CLASSES[n % 4], "Comments": ""},
        lambda n: {"notes": [{"user": "ana", "tags": ["ab"[n % 2]]}]},
        lambda n: {"annotations": [{"user": "ana", "result": "ok"}]},
        lambda n: {"response_id": f"R_{n}", "status": 1},
    ],
)
def test_a_table_that_only_resembles_an_export_is_read_by_its_headings(row):
    source = saved([row(n) | {"candidates": sorted(SETS[n])} for n in range(ITEMS)], "t.jsonl")
    assert (sets_of(source), source.found[0]) == (SETS, "candidates in 'candidates'")


@pytest.mark.parametrize("name", ["Toloka", "Label Studio, CSV", "plain"])
def test_an_example_whose_votes_are_all_replaced_keeps_its_place(name):
    plain = [{"item": n, "worker": PEOPLE[v], "label": x} for n, v, x in COUNTED]
    source = saved(EXPORTS.get(name, [None, plain])[1])
    item = next(n for n, labels in enumerate(SETS) if "vole" not in labels)
    others = source.sets.where(source.sets.rows != item)
    with Path("copy.csv").open("wb") as file:
        source.write(file, others.joined(np.array([item]), np.array([3])))
    assert sets_of(source_of("copy.csv")) == [*SETS[:item], {"vole"}, *SETS[item + 1 :]]


def test_the_title_of_a_card_whose_options_nobody_chose_is_no_vote():
    rows = EXPORTS["Prodigy, choice"][1]
    unanswered = {key: cell for key, cell in rows[0].items() if key != "accept"}
    assert ballots_of(saved([*rows, unanswered], "t.jsonl")) == ballots(COUNTED)
