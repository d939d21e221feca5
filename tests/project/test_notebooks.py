"""The notebooks run from top to bottom, and end as they promise."""

import json

import pytest

from ..helpers import ROOT, python

OUTCOMES = {
    "classifier": "accuracy > 0.95",
    "plugin": "summary['beta'] > 0.8 and all(step['removed'] for step in summary['steps'])",
    "review": "accuracy > 0.8 and "
    "share_right('second/best-labels.csv') > share_right('first/best-labels.csv')",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "notebook", sorted(ROOT.glob("examples/notebooks/*.ipynb")), ids=lambda file: file.stem
)
@pytest.mark.full
def test_a_notebook_runs(notebook, tmp_path):
    cells = json.loads(notebook.read_text())["cells"]
    code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    python(tmp_path, "-c", "\n".join([*code, f"assert {OUTCOMES[notebook.stem]}"]))
