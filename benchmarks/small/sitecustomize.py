"""Makes an unedited repo cheap enough to converge on a CPU. Every arm gets the same."""

import os
from typing import Any

import wrapt


def swap_network(module: Any) -> None:
    from small_network import classifier, encoder

    if hasattr(module, "model_dict"):  # PiCO, ABLE and RECORDS add their own heads
        module.model_dict["resnet18"][0] = encoder
    else:
        module.resnet18 = lambda num_class: classifier(num_class)
        module.convnet = lambda n_outputs, **_: classifier(n_outputs)


def speed_up_lenet(module: Any) -> None:
    """CRDPLL keeps its network. The memory layout and the precision only make it quicker."""
    import torch

    def init(real: Any, network: Any, args: Any, options: Any) -> None:
        real(*args, **options)
        network.conv.to(memory_format=torch.channels_last)
        network.conv.register_forward_hook(lambda _, __, output: output.contiguous())

    def features(real: Any, _: Any, args: Any, __: Any) -> Any:
        with torch.autocast("cpu", torch.bfloat16):
            return real(*args).float()

    wrapt.wrap_function_wrapper(module.LeNet, "__init__", init)
    # Without these instructions it would be slower.
    if torch.cpu._is_avx512_bf16_supported():  # noqa: SLF001
        wrapt.wrap_function_wrapper(module.LeNet, "features", features)


def stretch_milestones(module: Any) -> None:
    """CRDPLL has no option for the epochs at which its learning rate falls."""

    def init(real: Any, _: Any, args: Any, options: Any) -> None:
        stretch = int(os.environ["SCHEDULE_STRETCH"])
        real(*args, **options | {"milestones": [stretch * at for at in options["milestones"]]})

    wrapt.wrap_function_wrapper(module.MultiStepLR, "__init__", init)


def load_without_workers(module: Any) -> None:
    def init(real: Any, _: Any, args: Any, options: Any) -> None:
        real(*args, **options | {"num_workers": 0})

    wrapt.wrap_function_wrapper(module.DataLoader, "__init__", init)


def share_views(module: Any) -> None:
    from shared_views import SharedViews

    views = SharedViews(os.environ["SHARED_VIEWS"])
    wrapt.wrap_function_wrapper(module.Compose, "__call__", views.transformed)


for name in ("resnet", "models.resnet", "utils.resnet", "cifar_models"):
    wrapt.register_post_import_hook(swap_network, name)
wrapt.register_post_import_hook(speed_up_lenet, "lenet")
wrapt.register_post_import_hook(stretch_milestones, "torch.optim.lr_scheduler")
wrapt.register_post_import_hook(load_without_workers, "torch.utils.data")
wrapt.register_post_import_hook(share_views, "torchvision.transforms")
