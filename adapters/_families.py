"""What repos that grew out of one another have in common."""

import sys
from collections.abc import Callable
from typing import Any

from clsp_plugin import Call, Detour, OtherData, Outputs, Request, TrainingSet


def loader_and_matrix(
    call: Call,
    *,
    images: str = "images",
    sets: str = "given_label_matrix",
    labels: str = "true_labels",
    also: tuple[Any, ...] = (),
    **facts: Any,
) -> TrainingSet:
    """PiCO's family returns (train loader, matrix, ...). The strings name dataset attributes."""
    loader, matrix, *_ = call.result
    return TrainingSet(
        candidates=matrix,
        copies=[getattr(each.dataset, sets) for each in (loader, *also)],
        images=getattr(loader.dataset, images),
        true_labels=getattr(loader.dataset, labels),
        **facts,
    )


# What PLENCH's algorithms do with a weight. PartialCLIP took its own from there.
PLENCH_EFFECTS: dict[str, Any] = {
    name: effect
    for effect, names in {
        "multiplies": "PRODEN CC POP ABS_MAE ABS_GCE ABLE PiCO PiCO_plus ALIM",
        # Through 1 - Y.
        "penalizes": "CRDPLL IDGP DIRK VALEN FREDIS",
        # They look only for zeros.
        "ignores": "LWS PC Forward NN GA SCL_EXP SCL_NL L_W OP_W",
        # CAVL scales scores of either sign. The others take a row's sum for its size.
        "misreads": "CAVL EXP MCL_GCE MCL_MSE",
    }.items()
    for name in names.split()
}


def pico_outputs(option: str) -> Outputs:
    return Outputs(
        test_accuracy=r"Accuracy is ([\d.]+)%",
        train_accuracy=r"Acc@Cls [\d.]+ \(([\d.]+)\)",
        loss=r"Loss@(?:Cls|RC) \S+ \((\S+)\)",
        option=option,
    )


def script_option(name: str) -> Any:
    return getattr(getattr(sys.modules["__main__"], "args", None), name, None)


def script_gpu() -> Any:
    """These scripts put "cuda:N" in a variable called device, and never tell torch."""
    device = getattr(sys.modules["__main__"], "device", None)
    return device if str(device).startswith("cuda") else None


CC_GENERATOR = "utils.utils_data:generate_uniform_cv_candidate_labels"


def cc_generator(call: Call, generator: str | None = "uniform", **facts: Any) -> TrainingSet:
    """CC's family shuffles first, so only its generator sees images and sets in one order."""
    images = call.arguments["dataname"]  # not a name, despite the name
    if images.shape[1] == 3 and images.min() < 0:
        mean, std = images.new_tensor([[0.4914, 0.4822, 0.4465], [0.247, 0.243, 0.261]])
        images = (images * std[:, None, None]).add_(mean[:, None, None])
    return TrainingSet(
        candidates=call.result,
        images=images,
        true_labels=call.arguments["train_labels"],
        dataset=name if isinstance(name := call.variables.get("dataname"), str) else None,
        generator=generator,
        device=script_gpu(),
        **facts,
    )


def cc_other_data(can_draw_for: Callable[[int], bool] = lambda classes: classes < 63) -> OtherData:
    """CC's own generator counts the 2 ** classes sets in 64 bits."""
    return OtherData(
        class_count=["utils.utils_data:prepare_cv_datasets.num_classes"],
        detours=[
            Detour.generator(CC_GENERATOR, can_draw=lambda call: can_draw_for(call.classes or 0))
        ],
    )


def pico_generators(module: str, *fixed: str) -> list[Detour]:
    """Its uniform generator takes any data. The `fixed` ones know CIFAR-100's superclasses."""
    return [
        Detour.generator(f"{module}:generate_uniform_cv_candidate_labels"),
        *(
            Detour.generator(f"{module}:generate_{name}_cv_candidate_labels", can_draw=never)
            for name in fixed
        ),
    ]


def never(_: Request) -> bool:
    return False


def one_hot(request: Request) -> Any:
    """`binarize_class` has a column per class that occurs, so a missing one shifts the rest."""
    import torch

    if request.classes is None:
        return request.proceed()
    return torch.nn.functional.one_hot(request.arguments["y"], request.classes).float()


NO_OWN_TAIL = "the script's own long tail is not cut; --clsp-sets takes one, as ,long-tailed:50"


def shot_groups(request: Request) -> None:
    """SoLar reports on thirds of the classes, and takes those to be 3 or 33."""
    import torch

    if request.classes is None:
        return request.proceed()
    counts = torch.bincount(torch.tensor(request.labels), minlength=request.classes)
    third = request.classes // 3
    return request.proceed(train_class_count=counts, many_shot_num=third, low_shot_num=third)
