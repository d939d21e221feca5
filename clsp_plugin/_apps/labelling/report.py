"""Write the HTML report of a saved record."""

import argparse
from pathlib import Path

from ..._record.folders import REPORT, folder_of_record, require_ours
from ..._util.errors import ClspError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("record", type=Path, help="a run's folder")
    parser.add_argument("--out", type=Path, metavar="FILE", help=f"default: {REPORT} in it")


def run(arguments: argparse.Namespace) -> int:
    from ..._record.record import read_record
    from ..._record.report import write_report

    record = read_record(arguments.record)
    folder = folder_of_record(arguments.record)
    out = arguments.out or folder / REPORT
    if out.suffix.lower() not in (".html", ".htm"):
        raise ClspError(f"--out must name an .html file, got {out}.")
    require_ours(out, "<title>Pruning report</title>")
    write_report(out, record)
    print(out)
    return 0
