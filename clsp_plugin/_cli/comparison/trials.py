"""Run one training per arm and seed, each with outputs of its own, and resume."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ..._core.errors import ClspError, say
from ..._core.files import read_array, read_arrays
from ..._core.keys import digest
from ..._host import divergence
from ..._host.flags import to_flags
from ..._host.launching import wait_for
from ..._pipeline.saved_sets import record_at
from ..._plugins.adapter import Outputs
from ..._records.folders import CANDIDATES, SUMMARY
from ..._records.record import Record, read_record, write_record
from . import store
from .arms import RECORD, Arm
from .inputs import fingerprints
from .store import CURVES, PLAN, Trial

_ELSEWHERE = "Old and new runs cannot be averaged. Choose another --out"


@dataclass(frozen=True)
class Comparison:
    command: list[str]
    options: dict[str, Any]
    outputs: Outputs
    folder: Path
    _inputs: dict[str, dict[str, str]] = field(default_factory=dict, init=False)

    def claim_folder(self, arms: Sequence[Arm], seeds: Sequence[int]) -> None:
        """Results of another command, or of other files, must not pass for this one's."""
        plan = json.loads(json.dumps({"command": self.command, "options": self.options}))
        saved = store.read_plan(self.folder) if (self.folder / PLAN).exists() else plan
        if any(saved[key] != plan[key] for key in plan):
            raise ClspError(f"{self.folder} holds another comparison. Choose another --out.")
        if any(arm.name == RECORD for arm in arms) and not self._record:
            raise ClspError(f"The arm {RECORD} needs a run's record as --candidates.")
        for trial in store.read_trials(self.folder):
            self._require_same_inputs(trial, next((a for a in arms if a.name == trial.name), None))
        plan |= {"arms": [arm.name for arm in arms], "seeds": list(seeds)}
        store.write_json(self.folder / PLAN, {"format_version": store.FORMAT_VERSION} | plan)

    def _require_same_inputs(self, trial: Trial, arm: Arm | None) -> None:
        if trial.inputs is None:
            if self._record:
                raise ClspError(
                    f"The arms in {self.folder} started from the record's pruned sets, the "
                    f"baseline too. {_ELSEWHERE}."
                )
            if fingerprints(self.options):
                say(
                    f"warning: {trial.name}, seed {trial.seed} is from a release that did not note "
                    "its input files. If those have changed since, choose another --out."
                )
            return
        # An arm that is not run again still shares the table, and the files of all arms.
        now = self._inputs_of(arm or Arm(trial.method))
        own = () if arm else re.findall(r":([\w-]+)=", trial.name.replace("-", "_"))
        for name, then in trial.inputs.items():
            if name not in own and now.get(name, then) != then:
                raise ClspError(
                    f"What the option {name} names has changed since the training ({trial.name}, "
                    f"seed {trial.seed}). {_ELSEWHERE}, or put the old files back."
                )

    def _inputs_of(self, arm: Arm) -> dict[str, str]:
        if arm.name not in self._inputs:
            self._inputs[arm.name] = fingerprints(arm.with_shared(self.options))
        return self._inputs[arm.name]

    def trial(self, arm: Arm, seed: int) -> Trial:
        stem = store.stem(arm.name, seed)
        if (finished := self.folder / f"{stem}.json").exists():
            say(f"{arm.name}, seed {seed}: already done")
            return store.read_trial(finished)
        # A new folder per attempt: a killed comparison can leave a training that still writes.
        folder = Path(tempfile.mkdtemp(prefix=f"{stem}-", dir=self.folder))
        say(f"{arm.name}, seed {seed}: training, output in {folder / 'console.log'}")
        self._inputs.pop(arm.name, None)  # hours may have passed
        for earlier in store.read_trials(self.folder):
            if earlier.name == arm.name and earlier.inputs:
                self._require_same_inputs(earlier, arm)
        inputs, text = self._inputs_of(arm), self._train(arm, seed, folder)
        record = folder / "record"
        if (record / "2").exists():
            raise ClspError(
                "The command trained on several different sets. Compare one training, with a "
                "seed of its own if it has several ranks."
            )
        summary = store.read_json(record / SUMMARY)
        self._require_same_data(summary)
        starting_sets = digest(read_array(record / CANDIDATES, "original")).hex()
        trial = Trial(
            arm.method,
            seed,
            self._curves(text, folder, summary["classes"]),
            summary,
            "" if arm.name == RECORD else starting_sets,
            arm.name,
            inputs,
            loss_was_finite=not (folder / "diverged").exists(),
        )
        store.write_trial(self.folder, trial)
        return trial

    def _require_same_data(self, summary: dict[str, Any]) -> None:
        """A table's images, or a data set's files, are not among the files that options name."""
        for earlier in store.read_trials(self.folder) if summary["data"] else ():
            if earlier.summary["data"]["content"] != summary["data"]["content"]:
                raise ClspError(
                    f"The images or labels of --data have changed since the training "
                    f"({earlier.name}, seed {earlier.seed}). {_ELSEWHERE}."
                )

    @cached_property
    def _record(self) -> Path | None:
        return record_at(Path(self.options["candidates"])) if "candidates" in self.options else None

    @cached_property
    def _unpruned_record(self) -> Path:
        """A record replays its pruned sets, and the arms must start from those before."""
        assert self._record is not None
        record, folder = read_record(self._record), self.folder / "starting-sets"
        keys = read_arrays(self._record / CANDIDATES, "row_keys").get("row_keys")
        unpruned = Record(
            summary=record.summary | {"beta": 0}, before=record.before, after=record.before
        )
        write_record(folder, unpruned, keys)
        say(f"the arms start from the record's unpruned sets; the arm {RECORD} has its pruned ones")
        return folder

    def _train(self, arm: Arm, seed: int, folder: Path) -> str:
        """Everything that the script printed or wrote about its results."""
        host, log = folder / "host", folder / "console.log"
        host.mkdir()
        options = arm.with_shared(self.options) | {"seed": seed, "out": folder / "record"}
        if self._record and arm.name != RECORD:
            options["candidates"] = self._unpruned_record
        command = [sys.executable, "-m", "clsp_plugin", "run", *to_flags(options), "--"]
        command += self.command
        if self.outputs.option:
            command += [self.outputs.option, os.path.relpath(host)]  # PRODEN prepends "./"
        if self.outputs.folder:
            _mirror(Path.cwd(), host, leave_out=self.outputs.folder)
        with log.open("wb") as file:
            status = wait_for(
                command,
                cwd=host if self.outputs.folder else None,
                env=os.environ | {divergence.VARIABLE: str(folder / "diverged")},
                stdout=file,
                stderr=subprocess.STDOUT,
            )
        text = log.read_text(errors="replace")
        if status:
            ending = "\n".join(text.splitlines()[-15:])
            raise ClspError(
                f"The training ({arm.name}, seed {seed}) ended with status {status}. Run the same "
                f"command again to resume. The end of {log}:\n{ending}"
            )
        files = sorted(host.glob(self.outputs.files)) if self.outputs.files else []
        return "\n".join([text, *(file.read_text(errors="replace") for file in files)])

    def _curves(self, text: str, folder: Path, classes: int) -> dict[str, list[float]]:
        curves = {
            name: [float(number) for number in found]
            for name in CURVES
            if (pattern := getattr(self.outputs, name)) and (found := re.findall(pattern, text))
        }
        if "test_accuracy" not in curves:
            raise ClspError(
                f"The training in {folder} reported no test accuracy. Let it run until it does, "
                f"in the form {self.outputs.test_accuracy!r}."
            )
        if not self.outputs.percent or store.are_fractions(curves, classes):
            return store.in_percent(curves)
        if max(curves["test_accuracy"]) <= 1:
            say("warning: No accuracy is above 1. For fractions, the adapter needs percent=False.")
        return curves


def _mirror(source: Path, target: Path, leave_out: str) -> None:
    """A working folder that has the script's data but not its output folder."""
    for entry in source.iterdir():
        if entry.name != leave_out and entry not in target.parents:
            (target / entry.name).symlink_to(entry)
