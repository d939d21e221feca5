"""Draw the rows to check by eye, for the guarantee of `clsp prune --verified`."""

import argparse
from pathlib import Path

from .._core.errors import ClspError, say
from .._core.options import DEFAULT_CONFIDENCE, DEFAULT_MAX_ERROR
from .input_options import add_input, read_input


def add_arguments(parser: argparse.ArgumentParser) -> None:
    default = " (default %(default)s)"
    parser.add_argument(
        "--size", type=int, help="how many; more allow more pruning (default: the fewest that do)"
    )
    parser.add_argument(
        "--max-error", type=float, default=DEFAULT_MAX_ERROR, help="to guarantee" + default
    )
    parser.add_argument("--confidence", type=float, default=DEFAULT_CONFIDENCE, help=default)
    parser.add_argument("--seed", type=int, default=0, help="of the draw" + default)
    parser.add_argument("--out", type=Path, default=Path("to-verify.csv"), help=default)
    add_input(parser)


def run(arguments: argparse.Namespace) -> int:
    from .._formats.verified import write_sample
    from .._rules.cautions import about_budget
    from .._rules.guarantee import require_enough, sample_to_verify

    if arguments.out.suffix.lower() != ".csv":
        raise ClspError(f"--out must name a .csv file, got {arguments.out}.")
    if arguments.out.exists():
        raise ClspError(
            f"{arguments.out} exists, and may hold checked labels. Choose another --out."
        )
    source = read_input(arguments)
    goal = {"max_error": arguments.max_error, "confidence": arguments.confidence}
    labelled = source.sets.labelled
    rows = labelled[
        sample_to_verify(len(labelled), arguments.size, seed=arguments.seed, **goal)
    ].tolist()
    require_enough(len(labelled), len(rows), **goal)
    write_sample(arguments.out, source, rows)
    for message in about_budget(arguments.max_error):
        say(f"warning: {message}")
    say(
        f"fill in 'true label' for all {len(rows)} rows, then prune with --verified "
        f"{arguments.out} --max-error {arguments.max_error} --confidence {arguments.confidence}"
    )
    print(arguments.out)
    return 0
