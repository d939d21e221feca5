"""Watches a real repo from outside: at each backward pass, what did the loss read?

It also lifts the md5 checks, so that subsets load, and forbids downloads.
"""

import itertools
import json
import os
import pickle
import re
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


@wrapt.when_imported("torchvision.transforms")
def watch_images(transforms):
    """Without augmentation, what reaches the first layer can be told by eye."""
    if not (folder := os.environ.get("SPY_IMAGES")):
        return
    import torch

    def plainly(compose, image):
        for step in compose.transforms:
            if not re.search("Random|Cutout|Policy", type(step).__name__):
                image = step(image)
        return image

    def note(module, inputs, output):
        is_first = isinstance(module, torch.nn.Conv2d) and module.in_channels <= 3
        if is_first or isinstance(module, torch.nn.Linear):
            kind = "images" if is_first else "logits"
            is_training = module.training and torch.is_grad_enabled()
            with open(os.path.join(folder, "seen.pickle"), "ab") as log:  # noqa: PTH118, PTH123
                values = (inputs[0] if is_first else output).detach().cpu().numpy()
                pickle.dump((kind, is_training, values), log)

    transforms.Compose.__call__ = plainly
    torch.nn.modules.module.register_module_forward_hook(note)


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
