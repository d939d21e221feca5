"""List a command for each of the 150 cells of the paper's accuracy tables."""

import argparse
import re
import shlex
from pathlib import Path
from typing import Any

from ..._core.registry import installed
from ..._host import flags
from ..._util.errors import say
from .comparison.arms import parse_arms
from .comparison.paper import REAL, RECIPES, Cell, published


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Any --clsp option of how to prune, such as --clsp-extractor, goes to every cell."
    )
    parser.add_argument("checkouts", type=Path, help="the folder that holds the eleven repos")
    parser.add_argument(
        "--root", type=Path, default=Path("data"), help="of the data sets (default: data)"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("cells"), help="gets a folder per cell (default: cells)"
    )
    parser.add_argument("--seeds", type=int, default=3, help="how many (default 3)")
    parser.add_argument(
        "--methods",
        metavar="A,B",
        default="vote,auto,truth",
        help="as for `clsp compare` (default vote,auto,truth)",
    )
    flags.add_pruning_options(parser)


def run(arguments: argparse.Namespace) -> int:
    options = flags.given_options(arguments)
    del options["out"]
    installed().settings(options)
    parse_arms(arguments.methods)
    if absent := [
        r.checkout for r in RECIPES.values() if not (arguments.checkouts / r.checkout).is_dir()
    ]:
        say(f"warning: {arguments.checkouts} lacks {', '.join(absent)}. Check them out there.")
    for cell in published():
        print(_line(cell, arguments, options))
    return 0


def _line(cell: Cell, arguments: argparse.Namespace, options: dict[str, Any]) -> str:
    """It runs from any folder, and again to resume."""
    recipe, has_many_classes = RECIPES[cell.method], cell.data in ("cifar100", "tiny-imagenet")
    out = arguments.out.absolute() / re.sub("[:,]", "-", "_".join(cell))
    fields = {
        "dataset": "cifar100" if has_many_classes else "cifar10",
        "meeting": f"file://{out}/meeting",  # a port could be taken by the next job
    }
    host = [word.format(**fields) for word in recipe.command.split()]
    host += recipe.many_classes.split() * has_many_classes
    ours = ["--methods", arguments.methods, "--seeds", str(arguments.seeds), "--out", str(out)]
    ours += ["--data", f"{cell.data}:{arguments.root.absolute()}"]
    ours += [] if cell.sets == REAL else ["--sets", cell.sets]
    command = ["clsp", "compare", *ours, *flags.to_flags(options), "--", "python", *host]
    folder = arguments.checkouts.absolute() / recipe.checkout
    return f"cd {shlex.quote(str(folder))} && {shlex.join(command)}"
