"""PiCO and PiCO+. Their loaders run in a child of mp.spawn, even on one GPU."""

from typing import Any

from clsp_plugin import Adapter, Call, Detour, OtherData, Seam, TrainingSet, hookimpl
from clsp_plugin.repairs import CPU_STAND_INS, TENSORBOARD_LOGGER

from .._families import loader_and_matrix, pico_generators, pico_outputs


def read(call: Call, **where: Any) -> TrainingSet:
    is_plus = call.function.startswith("utils_plus.")
    return loader_and_matrix(call, soft_effect="multiplies", soft_helps=not is_plus, **where)


def read_cifar(call: Call) -> TrainingSet:
    generator = "hierarchical" if call.arguments.get("hierarchical") else "uniform"
    return read(call, dataset=call.function.partition(":load_")[2], generator=generator)


def read_cub(call: Call) -> TrainingSet:
    return read(call, images="_train_data", sets="_train_labels")


CIFAR10 = "partial_rate, batch_size"
CIFAR100 = "partial_rate, batch_size, hierarchical"

ADAPTER = Adapter(
    name="pico",
    url="https://github.com/hbzju/PiCO",
    commit="ad687bb4eea533ce584e5a84f0955914c673fb6e",
    markers={"model.py": "class PiCO", "utils/cifar10.py": "CIFAR10_Augmentention"},
    seams=[
        Seam("utils.cifar10:load_cifar10", read_cifar, CIFAR10),
        Seam("utils.cifar100:load_cifar100", read_cifar, CIFAR100),
        Seam("utils.cub200:load_cub200", read_cub, "input_size, partial_rate, batch_size"),
        Seam("utils_plus.cifar10:load_cifar10", read_cifar, f"{CIFAR10}, noisy_rate"),
        Seam("utils_plus.cifar100:load_cifar100", read_cifar, f"{CIFAR100}, noisy_rate"),
        Seam(
            "utils_plus.cub200:load_cub200",
            read_cub,
            "input_size, partial_rate, noisy_rate, batch_size",
        ),
    ],
    repairs=[CPU_STAND_INS, TENSORBOARD_LOGGER],
    other_data=OtherData(
        class_count=["args.num_class"],
        detours=[
            *pico_generators("utils.utils_algo", "hierarchical"),
            *pico_generators("utils_plus.utils_algo", "hierarchical"),
            Detour.refusal("utils.cub200:load_cub200"),
            Detour.refusal("utils_plus.cub200:load_cub200"),
        ],
        least_classes=5,
    ),
    requires=["sklearn"],
    outputs=pico_outputs("--exp-dir"),
)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [ADAPTER]
