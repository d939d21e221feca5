"""What a user can say about how to read a file. The flags are generated from this table."""

from dataclasses import dataclass
from pathlib import Path

from .._core.declaration import option
from .._core.errors import ClspError, suggest

DATA_SETS = ("cifar10", "cifar100", "mnist", "fashion-mnist", "kmnist", "tiny-imagenet", "voc")
"""Those that are known by name."""

CHOICES = {
    "layout": ("sets", "votes", "voters", "columns"),
    "header": ("yes", "no"),
    "empty_rows": ("keep", "skip"),
    "examples_in": ("rows", "columns"),
}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    images: Path | None = option(
        None, Path, "PATH", "the folder of images (default: beside the table), or an array of them"
    )
    features: Path | None = option(
        None, Path, "FILE", "ready features, as an array or a table, instead of images"
    )
    classes: Path | None = option(None, Path, "FILE", "the class names in order, one per line")
    candidates_in: str | None = option(
        None, str, "NAME", "the column or array of candidates; for several A,B,C or FIRST:LAST"
    )
    features_in: str | None = option(None, str, "NAME", "the same for the features")
    text_in: str | None = option(
        None, str, "NAME", "the same for texts to embed, or none (default: the one called text)"
    )
    names_in: str | None = option(None, str, "NAME", "the same for the examples' names, or none")
    truth_in: str | None = option(
        None, str, "NAME", "the same for the true labels, which only score the result, or none"
    )
    layout: str | None = option(
        None,
        str,
        "sets|votes|voters|columns",
        "a set per row, a row per vote, a column per voter, or a column per class",
    )
    separator: str | None = option(
        None,
        str,
        "CHARS",
        "what parts the labels in a cell: these characters or words, space or none",
    )
    ignore_label: list[str] | None = option(
        None, str, "LABEL", "count this as no vote; may be repeated", repeats=True
    )
    merge_label: list[str] | None = option(
        None, str, "OLD=NEW", "count one label as another; may be repeated", repeats=True
    )
    first_label: int | None = option(
        None, int, "0|1", "the number of the first class; with 1, a voter's 0 is no vote"
    )
    empty_rows: str | None = option(
        None, str, "keep|skip", "whether an empty row is an example (default: as the features say)"
    )
    header: str | None = option(None, str, "yes|no", "whether the table names its columns")
    examples_in: str | None = option(
        None, str, "rows|columns", "whether the matrix of candidates is n x C or C x n"
    )
    sheet: str | None = option(
        None, str, "NAME", "the sheet of a workbook, or the key of a JSON file's table"
    )
    encoding: str | None = option(None, str, "NAME", "of a text file, such as cp1252 or gbk")

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                flag = name.replace("_", "-")
                raise ClspError(f"Unknown --{flag} {value!r}. {suggest(value, choices)}")
        if self.first_label not in (None, 0, 1):
            raise ClspError(f"--first-label must be 0 or 1, got {self.first_label}.")
        self.renamed_labels()

    def renamed_labels(self) -> dict[str, str]:
        """What some labels count as. An empty name is no vote."""
        names = dict.fromkeys(self.ignore_label or (), "")
        for pair in self.merge_label or ():
            old, _, new = pair.rpartition("=")
            if not (old.strip() and new.strip()):
                raise ClspError(f"--merge-label needs OLD=NEW, got {pair!r}.")
            names[old.strip()] = new.strip()
        return names
