"""Run one training per method and seed, each with outputs of its own, and resume."""

import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..._core.errors import ClspError, say
from ..._core.files import atomic_write, read_array
from ..._core.keys import digest
from ..._core.options import METHODS, OPTIONS
from ..._host.flags import to_flags
from ..._host.launching import wait_for
from ..._plugins.adapter import Outputs
from ..._records.folders import CANDIDATES, SUMMARY
from ..._records.record import require_readable

FORMAT_VERSION = 1
CURVES = ("test_accuracy", "train_accuracy", "loss")


@dataclass(frozen=True)
class Trial:
    method: str
    seed: int
    curves: dict[str, list[float]]
    summary: dict[str, Any]
    starting_sets: str
    """A digest, to prove that the arms of a seed began alike."""


@dataclass(frozen=True)
class Comparison:
    command: list[str]
    options: dict[str, Any]
    outputs: Outputs
    folder: Path

    def claim_folder(self) -> None:
        """Results of another command must not pass for this one's."""
        plan = {"format_version": FORMAT_VERSION, "command": self.command, "options": self.options}
        file = self.folder / "plan.json"
        if not file.exists():
            _write_json(file, plan)
        saved = _read_json(file)
        require_readable(file, saved.get("format_version", 0), FORMAT_VERSION)
        if saved != json.loads(json.dumps(plan)):
            raise ClspError(f"{self.folder} holds another comparison. Choose another --out.")

    def trial(self, method: str, seed: int) -> Trial:
        finished = self.folder / f"{method}-seed{seed}.json"
        if finished.exists():
            say(f"{method}, seed {seed}: already done")
            return Trial(**_read_json(finished))
        # A new folder per attempt: a killed comparison can leave a training that still writes.
        folder = Path(tempfile.mkdtemp(prefix=f"{method}-seed{seed}-", dir=self.folder))
        say(f"{method}, seed {seed}: training, output in {folder / 'console.log'}")
        text = self._train(method, seed, folder)
        record = folder / "record"
        if (record / "2").exists():
            raise ClspError(
                "The command trained on several different sets. Compare one training, with a "
                "seed of its own if it has several ranks."
            )
        trial = Trial(
            method,
            seed,
            self._curves(text, folder),
            _read_json(record / SUMMARY),
            digest(read_array(record / CANDIDATES, "original")).hex(),
        )
        _write_json(finished, asdict(trial))
        return trial

    def _train(self, method: str, seed: int, folder: Path) -> str:
        """Everything that the script printed or wrote about its results."""
        host, log = folder / "host", folder / "console.log"
        host.mkdir()
        options = {
            name: value
            for name, value in self.options.items()
            if method in (OPTIONS[name].methods or METHODS)
        }
        flags = to_flags(options | {"method": method, "seed": seed, "out": folder / "record"})
        command = [sys.executable, "-m", "clsp_plugin", "run", *flags, "--", *self.command]
        if self.outputs.option:
            command += [self.outputs.option, os.path.relpath(host)]  # PRODEN prepends "./"
        if self.outputs.folder:
            _mirror(Path.cwd(), host, leave_out=self.outputs.folder)
        with log.open("wb") as file:
            cwd = host if self.outputs.folder else None
            status = wait_for(command, cwd=cwd, stdout=file, stderr=subprocess.STDOUT)
        text = log.read_text(errors="replace")
        if status:
            ending = "\n".join(text.splitlines()[-15:])
            raise ClspError(
                f"The training ({method}, seed {seed}) ended with status {status}. Run the same "
                f"command again to resume. The end of {log}:\n{ending}"
            )
        files = sorted(host.glob(self.outputs.files)) if self.outputs.files else []
        return "\n".join([text, *(file.read_text(errors="replace") for file in files)])

    def _curves(self, text: str, folder: Path) -> dict[str, list[float]]:
        curves = {}
        for name in CURVES:
            scale = 1 if name == "loss" or self.outputs.percent else 100
            if (pattern := getattr(self.outputs, name)) and (found := re.findall(pattern, text)):
                curves[name] = [scale * float(number) for number in found]
        if "test_accuracy" not in curves:
            raise ClspError(
                f"The training in {folder} reported no test accuracy. Let it run until it does, "
                f"in the form {self.outputs.test_accuracy!r}."
            )
        return curves


def _mirror(source: Path, target: Path, leave_out: str) -> None:
    """A working folder that has the script's data but not its output folder."""
    for entry in source.iterdir():
        if entry.name != leave_out and entry not in target.parents:
            (target / entry.name).symlink_to(entry)


def _read_json(file: Path) -> Any:
    try:
        return json.loads(file.read_text())
    except ValueError as error:
        raise ClspError(f"{file} is damaged ({error}). Delete it and run again.") from error


def _write_json(file: Path, value: Any) -> None:
    with atomic_write(file) as stream:
        stream.write(json.dumps(value, indent=2).encode())
