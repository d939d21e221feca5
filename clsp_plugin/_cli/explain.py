"""Show why one row's labels stayed or went."""

import argparse
from pathlib import Path

from tabulate import tabulate

from .._core.errors import ClspError, printable, suggest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("record", type=Path, help="a run's folder")
    parser.add_argument("row", help="its name, or its number counted from 0")


def run(arguments: argparse.Namespace) -> int:
    from .._records.findings import example
    from .._records.record import read_record

    record = read_record(arguments.record)
    one = example(record, _find_row(arguments.row, record.row_names or [], len(record.sets)))
    evidence = record.evidence
    print(f"Row {one.row}" + (f": {printable(one.name)}" if one.name else ""))
    if one.true_label is not None:
        print(f"True label: {printable(one.true_label)}")
    if evidence and evidence.verified_labels is not None and one.row in evidence.verified_rows:
        (label,) = evidence.verified_labels[evidence.verified_rows == one.row]
        name = record.class_name(label) if label >= 0 else "no class"
        is_stray = name not in (candidate.name for candidate in one.candidates)
        print(f"Verified as: {printable(name)}" + ", which is not among its candidates" * is_stray)
    if one.row in (record.summary["suspect_rows"] or ()):
        print("Suspect: the features favour a class outside its set.")

    candidates = [
        {"Candidate": printable(label.name), "Outcome": "kept" if label.kept else "removed"}
        | (
            {}
            if evidence is None or label.probability is None
            else {
                "Probability": f"{label.probability:.2%}",
                "Neighbors with it": f"{label.support} of {evidence.k}",
            }
        )
        for label in one.candidates
    ]
    print(f"\n{tabulate(candidates, 'keys', disable_numparse=True)}\n")
    if evidence is None:
        print("This record has no probabilities or neighbors: the built-in step saves them.")
        return 0
    nearest = [
        {
            "Nearest rows": printable(f"{near.row} {near.name or ''}"),
            "Kept": printable(", ".join(c.name for c in near.candidates if c.kept)),
            "Removed": printable(", ".join(c.name for c in near.candidates if not c.kept)),
        }
        for near in (example(record, row) for row in one.neighbors)
    ]
    print(tabulate(nearest, "keys", disable_numparse=True))
    return 0


def _find_row(text: str, names: list[str], rows: int) -> int:
    if text in names:
        return names.index(text)
    if text.isdecimal() and int(text) < rows:
        return int(text)
    by_name = f" {suggest(text, names)}" if names else ""
    raise ClspError(f"There is no row {text!r}. Numbers run from 0 to {rows - 1}.{by_name}")
