import json
import os
import shlex
import shutil
from pathlib import Path

import pytest

from ..helpers import python, run
from .cases import CHECKOUTS

SPY = Path(__file__).parent / "spy"


class Checkout:
    """A temporary copy of an official repo, with small data."""

    def __init__(self, case, folder):
        source = Path(os.environ["CLSP_TEST_UPSTREAM"], CHECKOUTS[case.adapter])
        if not source.is_dir():
            pytest.skip(f"CLSP_TEST_UPSTREAM has no {source.name}")
        self.case, self.folder = case, shutil.copytree(source, folder)
        # The copy gets a history of its own, because one checkout is a folder of a larger repo.
        run(["sh", "-c", "rm -rf .git && git init -q && git add -A"], folder)
        case.prepare(folder)

    def environment(self, one_step=False, workers=0, images=False):
        return {
            "path": [SPY],
            "HOME": self.folder,
            "HF_HOME": os.environ.get("HF_HOME", Path.home() / ".cache/huggingface"),
            "PYTHONDONTWRITEBYTECODE": 1,
            "SPY_REPO": self.folder,
            "SPY_LOG": self.folder / "spy.log",
            "SPY_READS": self.case.reads,
            "SPY_STEPS": 1 if one_step else self.case.steps,
            "WANDB_MODE": "disabled",
            "SPY_WORKERS": workers,
            "SPY_IMAGES": self.folder if images else "",
        }

    @property
    def command(self):
        return shlex.split(self.case.command.format(repo=self.folder))

    def train(self, *flags, **options):
        """Each backward pass as (loss, rows, sets read)."""
        for leftover in ("spy.log", "meeting"):
            (self.folder / leftover).unlink(missing_ok=True)
        self.done = python(self.folder, *self.command, *flags, **self.environment(**options))
        assert (self.folder / "spy.log").exists(), self.done.stdout + self.done.stderr
        return [json.loads(line) for line in (self.folder / "spy.log").read_text().splitlines()]

    def changed_files(self):
        return run(["git", "diff", "--name-only"], self.folder).stdout


@pytest.fixture
def checkout(tmp_path, shared_data):
    if not os.environ.get("CLSP_TEST_UPSTREAM"):
        pytest.skip("CLSP_TEST_UPSTREAM does not name a folder of checkouts")
    return lambda case: Checkout(case, tmp_path / "checkout")
