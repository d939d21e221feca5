"""Watch an unknown training script up to its first step, and write and prove its adapter."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._core.errors import ClspError, say
from .._core.options import to_settings
from .._host import detection, flags
from .._host.launching import full_command
from .._host.local import FILE_NAME
from .._pipeline.preflight import check_settings

if TYPE_CHECKING:
    from .._adapt.messages import Finding

_PASSED_ON = ("weights", "seed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "clsp adapt [--force] -- python SCRIPT [its arguments]"
    parser.add_argument("--force", action="store_true", help=f"replace an existing {FILE_NAME}")
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> int:
    from .._adapt import drafting, repairs
    from .._adapt.trials import Trials
    from .._core.files import atomic_write

    given, words = flags.split_flags(arguments.command)
    options = {name: value for name, value in (given or {}).items() if name in _PASSED_ON}
    check_settings(to_settings(options))
    command, here = full_command(words), Path.cwd().resolve()
    beside = detection.search_folders(command)[0]
    root = here if beside.is_relative_to(here) else beside
    for folder in (beside, root):
        _require_free(folder / FILE_NAME, arguments.force)

    say("watching the script up to its first step")
    trials, needs = Trials(command, root, options), repairs.from_source(root)
    outcome, faults = trials.watch(needs), []
    for finding in outcome.findings:
        say(f"proving an adapter on {finding.target}")
        text = drafting.draft(finding, needs, command, outcome.trains_before_loading)
        if fault := trials.prove(text):
            faults.append(f"\n  With {finding.target} as the seam: {fault}")
            continue
        _require_free(file := Path(finding.import_root, FILE_NAME), arguments.force)
        with atomic_write(file) as stream:
            stream.write(text.encode())
        _describe(finding, needs.repairs)
        print(f"\nWrote {file}. With it, the first step had the pruned sets and no stale copy.")
        print("Add --clsp to the command to train on pruned sets.")
        return 0
    reason = outcome.fault or f"No seam passed the proof.{''.join(faults)}"
    raise ClspError(f"{reason}\nNo adapter was written. To write one by hand, see docs/plugins.md.")


def _require_free(file: Path, force: bool) -> None:
    if file.exists() and not force:
        raise ClspError(f"{file} exists. Pass --force to replace it.")


def _describe(finding: "Finding", repairs: list[str]) -> None:
    facts: dict[str, Any] = {"seam": finding.target}
    facts["sets"] = f"{finding.rows} rows, {finding.classes} classes"
    facts |= finding.fields | {"repairs": repairs or "none"}
    facts.setdefault("true_labels", "not found")
    for name, value in facts.items():
        print(f"{name + ':':<13}{', '.join(value) if isinstance(value, list) else value}")
    for note in finding.notes:
        print(note)
