"""Exact search through faiss-gpu, in a process of its own.

On a card that it does not support, or that is full, faiss calls abort(). That must not end the
training script.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from .._data.inputs import Floats, Ints
from .._util.errors import first_line, import_extra, say
from .approximate import require_exact
from .faiss_routes import search_index

# The most neighbors that faiss finds on a GPU, the row itself among them.
LIMIT = 2048


def nearest(unit: Floats, rows: Ints, k: int, device: str) -> Ints | None:
    """None, with a warning, if faiss cannot do it."""
    try:
        if not device.startswith("cuda:"):
            raise RuntimeError(f"it cannot use {device}")
        if k >= LIMIT:
            raise RuntimeError(f"it finds at most {LIMIT - 1} neighbors on a GPU")
        found = _in_a_child(unit, rows, k, int(device.removeprefix("cuda:")))
        require_exact(unit, rows, found)
    except (RuntimeError, OSError) as error:
        say(f"warning: torch searches instead of faiss-gpu: {first_line(error)}")
        return None
    return found


def _in_a_child(unit: Floats, rows: Ints, k: int, gpu: int) -> Ints:
    # Without the flag's variable, since the child is not a training script.
    environment = {name: value for name, value in os.environ.items() if name != "CLSP_ACTIVE_RUN"}
    with tempfile.TemporaryDirectory(prefix="clsp-") as folder:
        np.savez(Path(folder, "job.npz"), unit=unit, rows=rows, k=k, gpu=gpu)
        command = [sys.executable, "-c", f"from {__name__} import serve; serve()"]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
        if done.returncode:
            last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise RuntimeError(last_words or f"it ended with status {done.returncode}")
        return np.load(Path(folder, "found.npy"))


def serve() -> None:
    """The child's part."""
    faiss = import_extra("faiss", "gpu")
    if not (hasattr(faiss, "StandardGpuResources") and faiss.get_num_gpus()):
        sys.exit('this faiss cannot see the GPU. Install the extra "clsp-plugin[gpu]".')
    job = dict(np.load("job.npz"))
    unit, resources = job["unit"], faiss.StandardGpuResources()
    index = faiss.index_cpu_to_gpu(resources, int(job["gpu"]), faiss.IndexFlatIP(unit.shape[1]))
    index.add(unit)
    np.save("found.npy", search_index(index, unit, job["rows"], int(job["k"])))
