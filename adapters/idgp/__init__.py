"""IDGP. Its validation rows have no candidates, and stay out of the pruning."""

from types import SimpleNamespace

from clsp_plugin import Adapter, Call, Detour, OtherData, Outputs, Seam, TrainingSet, hookimpl
from clsp_plugin.repairs import CPU_STAND_INS, NUMPY_ALIASES, stand_in_module, undefined_name

from .._families import never, script_gpu


def read(call: Call) -> TrainingSet:
    dataset = call.result[0].dataset
    return TrainingSet(
        candidates=dataset.given_label_matrix,
        images=dataset.images,
        true_labels=dataset.true_labels,
        dataset=call.arguments["ds"],
        generator="instance-dependent",
        device=script_gpu(),
        soft_effect="penalizes",
    )


NAMES = ("cifar10", "cifar100", "mnist", "fmnist", "kmnist")

ADAPTER = Adapter(
    name="idgp",
    url="https://github.com/palm-ml/idgp",
    commit="e8052499e653eaa5cd9f67bf96f340401b363459",
    markers={"utils2/mnist.py": "generate_instance_dependent_candidate_labels"},
    seams=[Seam(f"utils2.{name}:load_{name}", read, "ds, batch_size, device") for name in NAMES],
    repairs=[
        CPU_STAND_INS,
        NUMPY_ALIASES,
        stand_in_module("audioop", avg=None),  # imported by accident, and gone in Python 3.13
        undefined_name("builtins", "nni", SimpleNamespace(report_final_result=lambda _: None)),
    ],
    other_data=OtherData(
        class_count=[f"utils2.{name}:load_{name}.K" for name in NAMES],
        detours=[
            Detour.generator(
                "utils2.utils_algo:generate_instance_dependent_candidate_labels",
                returns=lambda sets: (sets, float("nan")),
                can_draw=never,
            )
        ],
    ),
    requires=["sklearn"],
    weights="partial_weights/*.pt",
    outputs=Outputs(test_accuracy=r"(?m)^Epoch .*test acc: (\d+\.\d+)", folder="checkpoints"),
)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [ADAPTER]
