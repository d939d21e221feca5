"""Watches a real repo from outside: at each backward pass, what did the loss read?

It also lifts the md5 checks, so that subsets load, and forbids downloads.
"""

import itertools
import json
import os
import sys

import wrapt


@wrapt.when_imported("torch")
def watch_losses(torch):
    backward, steps = torch.Tensor.backward, itertools.count(1)

    def watched(loss, *args, **kwargs):
        caller = sys._getframe(1)
        while not caller.f_code.co_filename.startswith(os.environ["SPY_REPO"]):
            caller = caller.f_back
        names = caller.f_globals | caller.f_locals
        index, *matrices = eval(os.environ["SPY_READS"], names)
        sets = [(torch.as_tensor(matrix) > 0).tolist() for matrix in matrices]
        with open(os.environ["SPY_LOG"], "a") as log:  # noqa: PTH123
            print(json.dumps([loss.item(), index.tolist(), sets]), file=log)
        backward(loss, *args, **kwargs)
        if next(steps) == int(os.environ["SPY_STEPS"]):
            sys.exit(0)

    torch.Tensor.backward = watched
    real_init = torch.utils.data.DataLoader.__init__

    def with_few_workers(self, *args, **kwargs):
        workers = min(kwargs.get("num_workers", 0), int(os.environ["SPY_WORKERS"]))
        real_init(self, *args, **kwargs | {"num_workers": workers})

    torch.utils.data.DataLoader.__init__ = with_few_workers


def exists(path, *_, **__):
    return os.path.isfile(path)  # noqa: PTH113


@wrapt.when_imported("torchvision.datasets.utils")
@wrapt.when_imported("utils.utils_algo")
def skip_checksums(module):
    if hasattr(module, "check_integrity"):
        module.check_integrity = exists


@wrapt.when_imported("clip.clip")
def use_untrained_clip(module):
    module._download = lambda url: "untrained-clip.pt"


@wrapt.when_imported("urllib.request")
def forbid_downloads(module):
    def refuse(*args, **_):
        raise RuntimeError(f"The test should have provided this: {args}")

    module.urlopen = module.urlretrieve = refuse
