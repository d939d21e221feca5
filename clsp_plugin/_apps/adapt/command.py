"""Watch an unknown training script up to its first step, and write and prove its adapter."""

import argparse
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..._api.preflight import check_settings
from ..._core.registry import installed
from ..._host import detection, flags, local
from ..._host.launching import full_command
from ..._host.local import FILE_NAME
from ..._util.errors import ClspError, say
from ..._util.files import atomic_write

if TYPE_CHECKING:
    from .extending import AdapterFile
    from .messages import Finding, Outcome
    from .repairs import Needs
    from .trials import Trials

_MOST_PROOFS = 8
_PASSED_ON = ("weights", "seed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "clsp adapt [--force] -- python SCRIPT [its arguments]"
    parser.add_argument(
        "--force", action="store_true", help=f"replace {FILE_NAME}, and do not add to it"
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> int:
    from . import repairs
    from .extending import AdapterFile
    from .sandbox import sandbox
    from .trials import Trials

    given, words = flags.split_flags(arguments.command)
    options = {name: value for name, value in (given or {}).items() if name in _PASSED_ON}
    check_settings(installed().settings(options))
    command, here = full_command(words), Path.cwd().resolve()
    folders = detection.own_folders(command)
    root = here if here in folders else folders[0]
    file, existing = local.find(folders, None), None
    if file and not arguments.force:
        existing = AdapterFile(file.read_bytes().decode(), str(file))

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with sandbox() as box:
        trials = Trials(command, root, folders[-1], options, box)
        if existing and not trials.prove(existing.source, is_quiet=True):
            print(f"{file} already serves this command. Add --clsp to train on pruned sets.")
            return 0
        say("watching the script up to its first step")
        needs = repairs.from_source(root)
        outcome = trials.watch(needs, existing.source if existing else "")
        repaired = existing.with_repairs(needs) if existing else ""
        if existing and repaired != existing.source and not trials.prove(repaired, is_quiet=True):
            finding, text = None, repaired
        else:
            finding, text = _proven(trials, outcome, needs, existing)
    home = Path(finding.import_root) if finding else root
    with atomic_write(file := file or (home if home in folders else root) / FILE_NAME) as stream:
        stream.write(text.encode())
    _describe(finding, needs.repairs)
    done = f"Added {'a seam' if finding else 'repairs'} to" if existing else "Wrote"
    print(f"\n{done} {file}. With it, the first step had the pruned sets and no stale copy.")
    print("Add --clsp to the command to train on pruned sets.")
    return 0


def _proven(
    trials: "Trials", outcome: "Outcome", needs: "Needs", existing: "AdapterFile | None"
) -> "tuple[Finding, str]":
    """The first seam that passes the proof, and the adapter's text with it."""
    from . import drafting

    faults = []
    for finding in outcome.findings[:_MOST_PROOFS]:
        say(f"proving an adapter {finding.when} {finding.target}")
        text = (existing.with_seam if existing else drafting.draft)(finding, needs, trials.command)
        if not (fault := trials.prove(text)):
            return finding, text
        faults.append(f"\n  With {finding.target} as the seam: {fault}")
    reason = outcome.fault or f"No seam passed the proof.{''.join(faults)}"
    raise ClspError(f"{reason}\nNo adapter was written. To write one by hand, see docs/plugins.md.")


def _describe(finding: "Finding | None", repairs: list[str]) -> None:
    facts: dict[str, Any] = {}
    if finding:
        facts["seam"] = f"{finding.when} {finding.target}"
        facts |= {"also": finding.siblings} if finding.siblings else {}
        facts["sets"] = f"{finding.rows} rows, {finding.classes} classes"
        facts |= finding.fields
        facts.setdefault("true_labels", "not found")
        facts["outputs"] = finding.outputs or "not found; `clsp compare` needs them"
    for name, value in (facts | {"repairs": repairs or "none"}).items():
        print(f"{name + ':':<13}{', '.join(value) if isinstance(value, list) else value}")
    for note in finding.notes if finding else ():
        print(note)
    for repair in filter(lambda one: one.startswith("pickled_file"), repairs):
        print(f"{repair} loads that file with weights_only=False, as older torch did.")
