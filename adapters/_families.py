"""What repos that grew out of one another have in common."""

import sys
from typing import Any

from clsp_plugin import Call, Outputs, TrainingSet


def loader_and_matrix(
    call: Call,
    *,
    images: str = "images",
    sets: str = "given_label_matrix",
    labels: str = "true_labels",
    also: tuple[Any, ...] = (),
    dataset: str | None = None,
    generator: str | None = None,
) -> TrainingSet:
    """PiCO's family returns (train loader, matrix, ...). The strings name dataset attributes."""
    loader, matrix, *_ = call.result
    return TrainingSet(
        candidates=matrix,
        copies=[getattr(each.dataset, sets) for each in (loader, *also)],
        images=getattr(loader.dataset, images),
        true_labels=getattr(loader.dataset, labels),
        dataset=dataset,
        generator=generator,
    )


def pico_outputs(option: str) -> Outputs:
    return Outputs(
        test_accuracy=r"Accuracy is ([\d.]+)%",
        train_accuracy=r"Acc@Cls [\d.]+ \(([\d.]+)\)",
        loss=r"Loss@(?:Cls|RC) \S+ \((\S+)\)",
        option=option,
    )


def script_gpu() -> Any:
    """These scripts put "cuda:N" in a variable called device, and never tell torch."""
    device = getattr(sys.modules["__main__"], "device", None)
    return device if str(device).startswith("cuda") else None


CC_GENERATOR = "utils.utils_data:generate_uniform_cv_candidate_labels"


def cc_generator(call: Call, generator: str | None = "uniform") -> TrainingSet:
    """CC's family shuffles first, so only its generator sees images and sets in one order."""
    images = call.arguments["dataname"]  # not a name, despite the name
    is_cifar = images.shape[1] == 3
    if is_cifar:
        mean, std = images.new_tensor([[0.4914, 0.4822, 0.4465], [0.247, 0.243, 0.261]])
        images = (images * std[:, None, None]).add_(mean[:, None, None])
    return TrainingSet(
        candidates=call.result,
        images=images,
        true_labels=call.arguments["train_labels"],
        dataset="cifar10" if is_cifar else None,
        generator=generator,
        device=script_gpu(),
    )
