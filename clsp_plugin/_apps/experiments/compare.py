"""Train with and without pruning on the same seeds and sets, and compare the results."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ..._api.preflight import check_settings
from ..._core.registry import installed
from ..._host import detection, flags
from ..._host.launching import full_command
from ..._host.other_data.patches import require_support
from ..._record.folders import RUNS
from ..._util.checks import flag_of
from ..._util.errors import ClspError, say
from ..._util.files import atomic_write
from ..._util.secrets import masked_command

if TYPE_CHECKING:
    from .comparison.arms import Arm
    from .comparison.trials import Comparison


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "clsp compare [options] -- python SCRIPT [its arguments]"
    parser.add_argument("--seeds", type=int, default=3, help="how many, from --seed on (default 3)")
    parser.add_argument(
        "--methods",
        metavar="A,B",
        help="arms beside the baseline, as in vote,auto:max-error=0.02,ours=plugins=mystep,truth",
    )
    add_table_options(parser)
    flags.add_options(parser, short=True)
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def add_table_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--last", type=int, metavar="N", help="also give the mean of the last N test accuracies"
    )
    parser.add_argument(
        "--against", default="none", metavar="ARM", help="measure gains over it (default none)"
    )


def require_last(last: int | None) -> None:
    if last is not None and last < 1:
        raise ClspError(f"--last must be at least 1, got {last}.")


def run(arguments: argparse.Namespace) -> int:
    from ..._util.cache import digest
    from ..._util.files import file_lock
    from .comparison.arms import parse_arms
    from .comparison.trials import Comparison

    trailing, words = flags.split_flags(arguments.command)
    options = flags.given_options(arguments) | (trailing or {})
    settings = installed().settings(options)
    check_settings(settings)
    require_last(arguments.last)
    arms = parse_arms(arguments.methods or str(settings.method))
    if arguments.seeds < 1 or (len(arms) < 2 and not arguments.methods):
        raise ClspError(
            "A comparison needs at least one seed, and a method other than none. "
            "For the baseline alone, pass --methods none."
        )
    shared = {k: v for k, v in sorted(options.items()) if k not in ("method", "seed", "out")}
    for arm in arms:
        check_settings(installed().settings(arm.with_shared(shared)))
    methods = list(dict.fromkeys(arm.method for arm in arms))
    for name in options.keys() - {key for arm in arms for key in arm.with_shared(shared)}:
        unused = f"warning: The option {flag_of(name)} has no effect"
        if step := installed().options[name].step:
            say(f"{unused}, since no arm has plugins={step}.")
        elif not set(installed().options[name].methods or methods) & set(methods):
            say(f"{unused} with the methods {', '.join(methods)}.")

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
        raise ClspError(
            f"The adapter {repo.adapter.name} has no `outputs` to read results with. Give it a "
            "pattern for the test accuracy that the script prints, with one group, as in "
            r'outputs=Outputs(test_accuracy=r"accuracy ([\d.]+)"). Import Outputs from clsp_plugin.'
        )
    require_support(repo.adapter, settings)

    folder = settings.out or RUNS / f"compare-{digest(masked_command(command), shared).hex()[:10]}"
    comparison = Comparison(command, shared, repo.adapter.outputs, folder.resolve())
    seeds = range(settings.seed or 0, (settings.seed or 0) + arguments.seeds)
    with file_lock(folder / ".turn", f"another comparison is using {folder}; waiting for it"):
        _train_all(comparison, arms, seeds)
        _present(folder, arguments.last, arguments.against)
    return 0


def _train_all(comparison: "Comparison", arms: "list[Arm]", seeds: range) -> None:
    comparison.claim_folder(arms, seeds)
    for seed in seeds:
        starts = set()
        for arm in arms:
            starts.add((trial := comparison.trial(arm, seed)).starting_sets)
            for warning in trial.summary["warnings"]:
                say(f"warning: {warning}")
            if trial.diverged:
                say(f"warning: {arm.name}, seed {seed} diverged to NaN, and counts in no figure.")
            if len(starts - {""}) > 1:
                raise ClspError(
                    f"The arms of seed {seed} started from different candidate sets, so they "
                    "cannot be compared. Give the script a fixed seed, or the sets with --sets or "
                    "--candidates."
                )


def _present(folder: Path, last: int | None, against: str) -> None:
    from .comparison.figures import draw_curves, require_arm, table
    from .comparison.store import read_trials
    from .comparison.trials import PICTURE, TABLE

    trials = read_trials(folder)  # with those of earlier, larger requests
    require_arm(against, trials)
    text = table(trials, last, against)
    with atomic_write(folder / TABLE) as file:
        file.write(text.encode() + b"\n")
    draw_curves(trials, folder / PICTURE)
    print(text)
    if "±" in text:
        say("± is the standard deviation over seeds")
    say(f"table and curves in {folder}")
