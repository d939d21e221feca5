"""The same votes in the forms that labelling tools export, some of them taken back."""

import json
from collections import defaultdict

import numpy as np

from ..tables import save_table, source_of

CLASSES = ["grey heron", "lynx", "otter", "vole"]
GROUPS = dict(zip(CLASSES, ["bird", "mammal", "mammal", "mammal"], strict=True))
PEOPLE = ["ana", "bo", "cy", "di", "ed"]
ITEMS = 24


def _draw():
    random, found = np.random.default_rng(0), []
    for item in range(ITEMS):
        for voter in random.permutation(5)[:3].tolist():
            label = item % 4 if random.random() < 0.7 else int(random.integers(4))
            found.append((item, voter, CLASSES[label], True))
        if item % 3 == 0:  # by one who has not voted on it, for a class that it may lack
            idle = min({*range(5)} - {voter for _, voter, *_ in found[-3:]})
            found.append((item, idle, CLASSES[(item + 2) % 4], False))
    return found


ANSWERS = _draw()
"""Each is (item, voter, label, whether it counts)."""
COUNTED = [answer[:3] for answer in ANSWERS if answer[3]]


def text(item):
    return f"field note {item} from the river"


def about(item, answers=ANSWERS):
    return [answer[1:] for answer in answers if answer[0] == item]


SETS = [{label for _, label in about(item, COUNTED)} for item in range(ITEMS)]


def ballots(votes):
    """What each voter said, whatever the voters are called."""
    found = defaultdict(list)
    for item, voter, label in votes:
        found[voter].append((item, label))
    return sorted(map(sorted, found.values()))


def ballots_of(source):
    names = np.array(source.classes.names)[source.votes.labels].tolist()
    return ballots(zip(source.votes.rows.tolist(), source.votes.voters, names, strict=True))


def saved(rows, name="export.csv", **options):
    save_table(name, rows)
    return source_of(name, **options)


def label_studio(kind, value):
    def annotation(voter, label, counts):
        note = {"from_name": "why", "type": "textarea", "value": {"text": ["dark"]}}
        result = {"from_name": "kind", "to_name": "text", "type": kind, "value": value(label)}
        by = {"id": voter, "email": f"{PEOPLE[voter]}@example.org"} if kind == "taxonomy" else voter
        return {"completed_by": by, "was_cancelled": not counts, "result": [result, note]}

    return [
        {
            "id": item,
            "annotations": [annotation(*answer) for answer in about(item)],
            "predictions": [annotation(0, "vole", True)],
            "data": {"text": text(item)},
        }
        for item in range(ITEMS)
    ]


def label_studio_rows(cell):
    return [
        {"annotation_id": n, "annotator": voter + 1, "id": item, "kind": cell(label)}
        | {"image": f"/data/upload/3/{item:08x}-{item}.png", "split": "ab"[item % 2]}
        for n, (item, voter, label) in enumerate(COUNTED)
    ]


def prodigy(chosen):
    return [
        {"text": text(item), "_input_hash": -item, "_annotator_id": PEOPLE[voter]}
        | {"answer": "accept" if counts else ["reject", "ignore"][item % 2]}
        | chosen(label)
        for item, voter, label, counts in ANSWERS
    ]


def numbered_options(label):
    options = [{"id": number, "text": name} for number, name in enumerate(CLASSES)]
    return {"options": options, "accept": [CLASSES.index(label)], "label": "Which animal?"}


def argilla(responses):
    def records(item):
        return [
            {"value": x, "user_id": PEOPLE[v], "status": "submitted" if counts else "discarded"}
            for v, x, counts in about(item)
        ]

    return [{"id": f"r{item}"} | responses(item, records(item)) for item in range(ITEMS)]


def flattened(item, records, dump=list):
    keys = {"": "value", ".users": "user_id", ".status": "status"}
    lists = {f"kind.responses{end}": dump([r[key] for r in records]) for end, key in keys.items()}
    return {"status": "completed", "text": text(item), **lists, "kind.suggestion": "vole"}


def by_question(item, records):
    notes = [{"value": f"it looks like number {item}", "user_id": "ana"}]
    return {"fields": {"text": text(item)}, "responses": {"kind": records, "why": notes}}


def by_user(item, records):
    values = [one | {"values": {"kind": {"value": one.pop("value")}}} for one in records]
    return {"fields": {"text": text(item)}, "responses": values}


def as_lists(item, records):
    return {"text": text(item), "kind": {key: [one[key] for one in records] for key in records[0]}}


def turk(answer):
    return [
        {"HITId": f"H{item}{voter % 2}", "WorkerId": PEOPLE[voter]}
        | {"AssignmentStatus": "Approved" if counts else "Rejected"}
        | {"Input.image_url": f"https://example.org/{item}.png", "Answer.comment": "{}"}
        | answer(label)
        for item, voter, label, counts in ANSWERS
    ]


def toloka():
    return [
        {"INPUT:text": text(item), "OUTPUT:kind": label, "GOLDEN:kind": None}
        | {"ASSIGNMENT:task_id": f"t{item}", "ASSIGNMENT:worker_id": PEOPLE[voter]}
        | {"ASSIGNMENT:status": "APPROVED" if counts else "REJECTED"}
        for item, voter, label, counts in ANSWERS
    ]


def form(first, heading, beside=None, blank=None):
    """`beside` has further columns for each example, by the end of their headings."""

    def cells(voter, item):
        own = {"": dict(about(item, COUNTED)).get(voter, blank)} | (beside or {})
        return [(heading(item) + end, cell) for end, cell in own.items()]

    return [
        first(voter)
        | {"How old are you?": 30 + voter}
        | dict(pair for item in range(ITEMS) for pair in cells(voter, item))
        for voter in range(5)
    ]


def google_form(beside=None):
    heading = "Which is photo {}?".format
    return form(lambda v: {"Zeitstempel": f"0{v + 1}.03.2025 10:00"}, heading, beside)


def qualtrics(**how):
    rows = form(lambda v: {"Status": "IP Address", "ResponseId": f"R_{v}"}, "Q{}".format, **how)
    words = {name: "Which animal?" if name[0] == "Q" else name for name in rows[0]}
    ids = {name: json.dumps({"ImportId": name}) for name in rows[0]}
    preview = dict.fromkeys(rows[0], "vole") | {"Status": "Survey Preview", "ResponseId": "R_x"}
    return [words, ids, preview, *rows]


def records(item):
    return [{"user": PEOPLE[voter], "label": label} for voter, label in about(item, COUNTED)]


def paths(label):
    return [GROUPS[label], label]


# By the tool's name: the file's suffix, its rows, and how many answers are left out.
EXPORTS = {
    "Label Studio": (".json", label_studio("choices", lambda x: {"choices": [x]}), 8),
    "Label Studio, taxonomy": (
        ".json",
        label_studio("taxonomy", lambda x: {"taxonomy": [paths(x)]}),
        8,
    ),
    "Label Studio, nested choices": (
        ".json",
        label_studio("choices", lambda x: {"choices": [paths(x)[:1], paths(x)]}),
        8,
    ),
    "Label Studio, CSV": (".csv", label_studio_rows(str), 0),
    "Label Studio, taxonomy in CSV": (
        ".csv",
        label_studio_rows(lambda x: json.dumps([{"taxonomy": [paths(x)]}])),
        0,
    ),
    "Label Studio, nested choices in CSV": (
        ".csv",
        label_studio_rows(lambda x: json.dumps(paths(x))),
        0,
    ),
    "Argilla, by user": (".json", argilla(by_user), 8),
    "Argilla, as lists": (".parquet", argilla(as_lists), 8),
    "Mechanical Turk, single boxes": (
        ".csv",
        turk(lambda x: {f"Answer.{c}.on": str(c == x).lower() for c in CLASSES}),
        8,
    ),
    "Label Studio, JSON-MIN": (".json", label_studio_rows(lambda x: {"choices": [x]}), 0),
    "Prodigy, choice": (".jsonl", prodigy(numbered_options), 8),
    "Prodigy, binary": (".jsonl", prodigy(lambda x: {"label": x}), 8),
    "Argilla": (".json", argilla(by_question), 8),
    "Argilla, flattened": (".parquet", argilla(flattened), 8),
    "Argilla, through pandas": (
        ".csv",
        argilla(lambda *both: flattened(*both, lambda x: str(np.array(x)))),
        8,
    ),
    "Argilla, version 1": (".parquet", argilla(lambda n, x: {"text": text(n), "kind": x}), 8),
    "Mechanical Turk": (".csv", turk(lambda x: {"Answer.category.label": x}), 8),
    "Mechanical Turk, boxes": (
        ".csv",
        turk(lambda x: {f"Answer.kind.{c}": str(c == x).lower() for c in CLASSES}),
        8,
    ),
    "Mechanical Turk, JSON": (
        ".csv",
        turk(lambda x: {"Answer.taskAnswers": json.dumps([{"kind": {"labels": [x]}}])}),
        8,
    ),
    "Toloka": (".xlsx", toloka(), 8),
    "doccano": (
        ".csv",
        [
            {"id": item, "text": text(item), "label": label, "Comments": [], "user": PEOPLE[voter]}
            for item, voter, label in COUNTED
        ],
        0,
    ),
    "Qualtrics": (".csv", qualtrics(), 1),
    "Qualtrics, with -99": (".csv", qualtrics(blank=-99), 1),
    "Qualtrics, with a text box": (".csv", qualtrics(beside={"_5_TEXT": "fox", "_DO": "1|2"}), 1),
    "Google Forms": (".csv", google_form(), 0),
    "Google Forms, a quiz": (".csv", google_form({" [Score]": "-- / 0", " [Feedback]": ""}), 0),
    "Mechanical Turk, plain boxes": (
        ".csv",
        turk(lambda x: {f"Answer.{c}": "on" * (c == x) for c in CLASSES}),
        8,
    ),
    "Mechanical Turk, with spaces": (
        ".csv",
        [
            {key.replace("Status", " status"): cell for key, cell in row.items()}
            for row in turk(lambda x: {"Answer.kind": x})
        ],
        8,
    ),
    "Prodigy, both kinds": (
        ".jsonl",
        prodigy(lambda x: {"label": x} if x == "otter" else numbered_options(x)),
        8,
    ),
    "an unknown tool": (".jsonl", [{"id": n, "votes": records(n)} for n in range(ITEMS)], 0),
}
