"""CRDPLL, whose repo is called PLCR."""

from clsp_plugin import Adapter, Call, Detour, OtherData, Outputs, Seam, TrainingSet, hookimpl
from clsp_plugin.repairs import CPU_STAND_INS, NUMPY_ALIASES


def read(call: Call) -> TrainingSet:
    dataset = call.result[0].dataset
    return TrainingSet(
        candidates=dataset.partial_labels,
        images=dataset.data,
        true_labels=dataset.targets,
        dataset=call.function.removeprefix("dataset:").removesuffix("_dataloaders"),
        generator="instance-dependent" if call.arguments["rate"] == -1 else "uniform",
        soft_effect="penalizes",
        soft_helps=True,
    )


READERS = ("cifar:MY_CIFAR10", "fmnist:MY_FMNIST", "kmnist:MY_KMNIST")

ADAPTER = Adapter(
    name="crdpll",
    url="https://github.com/wu-dd/PLCR",
    commit="b06f141d97f8e6b9a52004f649a5abb7cc3841ca",
    markers={"dataset.py": "def cifar10_dataloaders", "cifar.py": "partial_labels"},
    seams=[
        Seam(f"dataset:{name}_dataloaders", read, "data_dir, rate")
        for name in ("cifar10", "cifar100", "svhn", "fmnist", "kmnist")
    ],
    repairs=[CPU_STAND_INS, NUMPY_ALIASES],
    other_data=OtherData(
        class_count=["__main__:num_classes"],
        readers=READERS,
        detours=[
            *(
                Detour.generator(
                    f"{reader}.generate_partial_labels",
                    lambda arguments: arguments["self"].targets,
                    returns=lambda sets: sets.numpy(),
                    can_draw=lambda request: request.arguments["self"].rate_partial != -1,
                )
                for reader in (*READERS, "svhn:MY_SVHN")
            ),
            Detour.refusal("dataset:svhn_dataloaders"),
        ],
    ),
    requires=["requests", "scipy", "sklearn"],
    weights="weights/*/400.pt",
    outputs=Outputs(test_accuracy=r"\* Prec@1 ([\d.]+)", loss=r"Epoch: \[.*\sLoss \S+ \((\S+)\)"),
)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [ADAPTER]
