"""Pieces of the small scripts that tests write."""

import numpy as np

from .helpers import clusters

FEATURES, SETS, LABELS = clusters(rows=200, spread=1.2)

# A script that needs no torch starts in a tenth of the time.
NO_TORCH = """
import numpy as np

def load(file="data.npz"):
    data = dict(np.load(file))
    return {"true_labels": data.pop("labels")} | data
"""


def save_data(folder, name="data.npz", **changes):
    np.savez(
        folder / name, **{"features": FEATURES, "candidates": SETS, "labels": LABELS} | changes
    )
    return folder


def adapter(target, fields="**call.result", *, when="after", outputs=""):
    return f"""
from clsp_plugin import Adapter, Outputs, Seam, TrainingSet, hookimpl

@hookimpl
def register_adapters():
    seam = Seam({target!r}, lambda call: TrainingSet({fields}), when={when!r})
    outputs = Outputs(test_accuracy=r"accuracy (\\S+)", {outputs})
    return [Adapter(name="own", markers={{"main.py": "def"}}, seams=[seam], outputs=outputs)]
"""
