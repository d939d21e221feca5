"""GPUs that torch sees and cannot use. For a test's own process, or a child's sitecustomize."""

import textwrap

import torch


def pretend_gpus(patch=setattr, count=4):
    """Returns the list of what has touched CUDA. Starting it fails as on an unsupported card."""
    touched = []

    def is_available():
        touched.append("is_available")  # which starts the driver, and so breaks forks too
        return True

    def start():
        touched.append("start")
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    patch(torch.cuda, "is_available", is_available)
    patch(torch.cuda, "is_initialized", lambda: False)
    patch(torch.cuda, "device_count", lambda: count)
    patch(torch.cuda, "_lazy_init", start)
    patch(torch.cuda.device, "__enter__", lambda _: start())
    return touched


def site_with_gpus(folder, more=""):
    """A folder for a child's path. `more` is further code for its start-up."""
    folder.mkdir()
    with open(__file__) as this:  # noqa: PTH123
        source = f"{this.read()}\nTOUCHED = pretend_gpus()\n{textwrap.dedent(more)}"
    (folder / "sitecustomize.py").write_text(source)
    return folder
