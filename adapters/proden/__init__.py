"""PRODEN. Its candidate matrix doubles as the confidence store, so rows sum to 1."""

from clsp_plugin import Adapter, Call, Detour, OtherData, Outputs, Seam, TrainingSet, hookimpl
from clsp_plugin.repairs import undefined_name

from .._families import one_hot


def read(call: Call) -> TrainingSet | None:
    dataset = call.arguments["self"]
    if not dataset.train:
        return None
    return TrainingSet(
        candidates=dataset.train_final_labels,
        normalized=True,
        images=dataset.train_data,
        true_labels=dataset.train_labels,
        dataset=type(dataset).__name__,
        generator="uniform" if call.arguments["partial_type"] == "binomial" else "pair",
        soft_effect="initializes",
        soft_helps=True,
    )


NAMES = ("mnist", "fashion", "kmnist", "cifar10")
PARAMETERS = (
    "self, root, train_or_not, download, transform, target_transform, partial_type, "
    "partial_rate, random_state"
)

ADAPTER = Adapter(
    name="proden",
    url="https://github.com/Lvcrezia77/PRODEN",
    commit="637b531a627a149ca494f966f4f41a20ad235853",
    markers={"datasets/mnist.py": "train_final_labels", "utils/utils_loss.py": "def partial_loss"},
    seams=[Seam(f"datasets.{name}:{name}.__init__", read, PARAMETERS) for name in NAMES],
    repairs=[undefined_name("datasets.fashion", "noise_rate", 0.0)],
    other_data=OtherData(
        class_count=["__main__:num_classes"],
        row_counts={"datasets.cifar10:cifar10.__init__": [50000, 10000]},
        readers=[f"datasets.{name}:{name}" for name in NAMES],
        detours=[
            Detour("utils.utils_algo:binarize_class", one_hot),
            Detour.generator(
                "utils.utils_algo:partialize",
                lambda arguments: arguments["y"],
                returns=lambda sets: (sets / sets.sum(dim=1, keepdim=True), None),
            ),
        ],
    ),
    requires=["requests", "sklearn"],
    outputs=Outputs(
        test_accuracy=r"Test Acc\.: ([\d.]+)",
        train_accuracy=r"Training Acc\.: ([\d.]+)",
        files="*.txt",
        option="-dir",
    ),
)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [ADAPTER]
