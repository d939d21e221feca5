"""PALS. Its sets may lack the true label. Each epoch picks one label per row from them."""

from clsp_plugin import Adapter, Call, Outputs, Seam, TrainingSet, hookimpl
from clsp_plugin.repairs import CPU_STAND_INS, silent_module, undefined_option


def read(call: Call) -> TrainingSet:
    dataset = call.arguments["self"]
    is_crowd = call.function.startswith("data.crowdsource")
    return TrainingSet(
        candidates=dataset.soft_labels,
        copies=[dataset.weights] if is_crowd else [],  # the shares of the votes
        images=dataset.data,
        true_labels=dataset.clean_labels,  # `targets` is -1 by now
        dataset=None if is_crowd else dataset.args.dataset.lower().replace("-", ""),
        generator="hierarchical" if call.arguments.get("heirarchical") else "uniform",
        soft_effect="misreads",  # a label counts as a candidate only if its entry is exactly 1
        masks=[dataset.weights] if is_crowd else [],
    )


PARAMETERS = "self, partial_rate, noisy_rate"

ADAPTER = Adapter(
    name="pals",
    url="https://github.com/darshana1406/PALS",
    commit="c31b531e66c1770b168b696abe04480d01ab8550",
    markers={"data/dataset.py": "class CIFAR10Partial"},
    seams=[
        Seam("data.dataset:CIFAR10Partial.partial_noise", read, PARAMETERS),
        Seam("data.dataset:CIFAR100Partial.partial_noise", read, f"{PARAMETERS}, heirarchical"),
        Seam("data.dataset:CUB200Partial.partial_noise", read, PARAMETERS),
        Seam("data.crowdsource:Crowdsource.partial_noise", read, "self"),
    ],
    repairs=[
        CPU_STAND_INS,
        silent_module("IPython"),
        silent_module("wandb"),
        undefined_option("wandb_log", False),
    ],
    requires=["faiss", "tqdm"],
    outputs=Outputs(
        test_accuracy=r"top1 Accuracy: \S+ \(([\d.]+)%",
        loss=r"train_class_loss (\S+)",
        files="**/results.log",
        option="--out",
    ),
)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [ADAPTER]
