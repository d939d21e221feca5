"""PaPi. Like PiCO's, its loaders run in a child of mp.spawn."""

from clsp_plugin import Adapter, Call, Outputs, Seam, TrainingSet, hookimpl
from clsp_plugin.repairs import CPU_STAND_INS, TENSORBOARD_LOGGER, output_folder

from .._families import loader_and_matrix


def read(call: Call) -> TrainingSet:
    options = call.arguments["args"]
    generator = "hierarchical" if options.hierarchical else "uniform"
    return loader_and_matrix(
        call,
        images="ori_images",
        sets="given_partial_label_matrix",
        dataset=options.dataset,
        generator="instance-dependent" if options.exp_type == "ins" else generator,
        soft_effect="multiplies",
    )


ADAPTER = Adapter(
    name="papi",
    url="https://github.com/AlphaXia/PaPi",
    commit="251f5df856b78acabf8e1843bd5797bbe0e646a5",
    markers={"utils/model.py": "class PaPi", "utils/cifar10.py": "given_partial_label_matrix"},
    seams=[
        Seam(f"utils.{name}:load_{name}", read, "args")
        for name in ("cifar10", "cifar100", "fmnist", "svhn", "miniImagenet")
    ],
    repairs=[CPU_STAND_INS, TENSORBOARD_LOGGER, output_folder("result")],
    requires=["scipy"],
    weights="pmodel/*.pt",
    outputs=Outputs(
        test_accuracy=r"Test_Acc ([\d.]+),",
        train_accuracy=r"Train_Acc \D*([\d.]+)",
        option="--exp-dir",
    ),
)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [ADAPTER]
