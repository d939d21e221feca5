"""ALIM. Its sets may lack the true label, and its confidences start from a separate array."""

from clsp_plugin import Adapter, Call, Outputs, Seam, TrainingSet, hookimpl
from clsp_plugin.repairs import CPU_STAND_INS

from .._families import loader_and_matrix


def read(call: Call) -> TrainingSet:
    name = call.arguments["args"].dataset
    return loader_and_matrix(
        call,
        images="_train_data" if name == "cub200" else "images",
        sets="plabels",
        labels="dlabels",
        dataset=name.removesuffix("H"),
        generator="hierarchical" if name.endswith("H") else "uniform",
        soft_effect="multiplies",  # by Y + prior * (1 - Y), which rises with the weight
    )


ADAPTER = Adapter(
    name="alim",
    url="https://github.com/zeroQiaoba/ALIM",
    commit="5c4e46a8d7c92d307124110f5bc802c5faf8a053",
    markers={"pll_model.py": "class PiCO", "datasets/cifar10.py": "plabels"},
    seams=[
        Seam(f"datasets.{name}:load_{name}", read, "args")
        for name in ("cifar10", "cifar100", "cifar100H", "cub200")
    ],
    repairs=[CPU_STAND_INS],
    requires=["sklearn"],
    outputs=Outputs(
        test_accuracy=r"Test accuracy=([\d.]+)",
        train_accuracy=r"Train classification acc=([\d.]+)",
        percent=False,
        option="--save_root",
    ),
)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [ADAPTER]
