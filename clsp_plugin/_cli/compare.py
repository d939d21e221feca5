"""Train with and without pruning on the same seeds and sets, and compare the results."""

import argparse
from pathlib import Path

from .._core.errors import ClspError, say
from .._core.options import OPTIONS, to_settings
from .._host import detection, flags, local
from .._host.launching import full_command
from .._pipeline.preflight import check_settings
from .._records.folders import RUNS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "clsp compare [options] -- python SCRIPT [its arguments]"
    parser.add_argument("--seeds", type=int, default=3, help="how many, from --seed on (default 3)")
    parser.add_argument("--methods", metavar="A,B", help="several pruned arms, instead of --method")
    flags.add_options(parser, short=True)
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> int:
    from .._core.files import atomic_write
    from .._core.keys import digest
    from .comparison.presentation import draw_curves, table
    from .comparison.trials import Comparison

    trailing, words = flags.split_flags(arguments.command)
    options = flags.given_options(arguments) | (trailing or {})
    settings = to_settings(options)
    local.load(detection.search_folders(words), settings.adapter)
    check_settings(settings)
    named = arguments.methods.split(",") if arguments.methods else [str(settings.method)]
    methods = list(
        dict.fromkeys(["none", *(str(to_settings({"method": m}).method) for m in named)])
    )
    if arguments.seeds < 1 or len(methods) < 2:
        raise ClspError("A comparison needs at least one seed, and a method other than none.")
    for name in options:
        if not set(OPTIONS[name].methods or methods) & set(methods):
            say(f"warning: The option {name} has no effect with the methods {', '.join(methods)}.")

    # Some repos have to run from another folder, to keep their outputs apart.
    command = [
        str(Path(word).resolve()) if word.endswith(".py") and Path(word).is_file() else word
        for word in full_command(words)
    ]
    folders = detection.search_folders(command)
    repo = detection.find_repo(folders, settings.adapter)
    if repo is None:
        raise ClspError(detection.unknown_repo(folders[0], settings.adapter))
    if repo.adapter.outputs is None:
        raise ClspError(f"The adapter {repo.adapter.name} has no `outputs` to read results with.")

    shared = {k: v for k, v in sorted(options.items()) if k not in ("method", "seed", "out")}
    folder = settings.out or RUNS / f"compare-{digest(command, shared).hex()[:10]}"
    comparison = Comparison(command, shared, repo.adapter.outputs, folder.absolute())
    comparison.claim_folder()
    trials = []
    for seed in range(settings.seed or 0, (settings.seed or 0) + arguments.seeds):
        for method in methods:
            trials.append(trial := comparison.trial(method, seed))
            for warning in trial.summary["warnings"]:
                say(f"warning: {warning}")
        if len({trial.starting_sets for trial in trials if trial.seed == seed}) > 1:
            raise ClspError(
                f"The arms of seed {seed} started from different candidate sets, so they cannot "
                "be compared. Give the script a fixed seed, or the sets with --candidates."
            )

    text = table(trials)
    with atomic_write(folder / "table.md") as file:
        file.write(text.encode() + b"\n")
    draw_curves(trials, folder / "curves.png")
    print(text)
    say(f"table and curves in {folder}")
    return 0
