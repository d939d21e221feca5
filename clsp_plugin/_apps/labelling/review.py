"""Write a page on which anybody can check the doubtful rows of a record, in a browser."""

import argparse
from pathlib import Path

from ..._record.folders import REVIEW, folder_of_record
from ..._util.errors import ClspError, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("record", type=Path, help="a run's folder")
    parser.add_argument("--size", type=int, help="how many rows (default 300)")
    parser.add_argument("--images", type=Path, metavar="DIR", help="if they have moved since")
    parser.add_argument("--out", type=Path, metavar="FILE", help=f"default: {REVIEW} in it")


def run(arguments: argparse.Namespace) -> int:
    from ..._data.images import Images
    from ..._formats.image_folder import image_paths
    from ..._record.record import read_record
    from ..._record.review import DEFAULT_SIZE, review_page, write_page

    size = DEFAULT_SIZE if arguments.size is None else arguments.size
    if size < 1:
        raise ClspError(f"--size must be at least 1, got {size}.")
    record = read_record(arguments.record)
    folder = folder_of_record(arguments.record)
    out = arguments.out or folder / REVIEW
    if out.suffix.lower() not in (".html", ".htm"):
        raise ClspError(f"--out must name an .html file, got {out}.")
    files = record.image_files
    if arguments.images:
        if not (arguments.images.is_dir() and record.row_names):
            raise ClspError("--images must be a folder, and the record's rows must have names.")
        files = [*map(str, image_paths(arguments.images, record.row_names))]
    page = review_page(record, size, Images(files) if files else None)
    if not page.cards:
        raise ClspError("Every row of this record has been checked already.")
    write_page(out, page)
    if unseen := sum(not (card["image"] or card["text"]) for card in page.cards):
        say(f"warning: {unseen} rows show no image or text. If they have images, give --images.")
    undecided = record.summary.get("statuses", {}).get("undecided", 0)
    stop = f", of which the first {undecided} are undecided" * (0 < undecided < len(page.cards))
    say(
        f"{len(page.cards)} rows to check{stop}. Open the page in a browser, and save the answers. "
        f"Then run the same command that pruned, with --corrections {page.file_name}"
    )
    print(out)
    return 0
