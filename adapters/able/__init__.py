"""ABLE. A network whose weights the repo does not ship draws its candidates."""

from types import SimpleNamespace

from clsp_plugin import Adapter, Call, Detour, OtherData, Outputs, Seam, TrainingSet, hookimpl
from clsp_plugin.repairs import CPU_STAND_INS

from .._families import loader_and_matrix, never


def read(call: Call) -> TrainingSet:
    return loader_and_matrix(
        call,
        images="ori_images",
        sets="given_partial_label_matrix",
        dataset=call.arguments["args"].dataset,
        generator="instance-dependent",
        # Its contrastive term takes only weights of exactly 1, and so the likeliest label.
        soft_effect="multiplies",
        soft_helps=True,
    )


NO_NETWORK = SimpleNamespace(load_state_dict=lambda _: None)

ADAPTER = Adapter(
    name="able",
    url="https://github.com/AlphaXia/ABLE",
    commit="30c0f696a71db6ec85dd6a8119afb2e50460006e",
    markers={"utils/model.py": "class ABLE", "utils/mnist.py": "given_partial_label_matrix"},
    seams=[
        Seam(f"utils.{name}:load_{name}", read, "args")
        for name in ("cifar10", "mnist", "fmnist", "kmnist")
    ],
    repairs=[CPU_STAND_INS],
    other_data=OtherData(
        class_count=["args.num_class"],
        detours=[
            Detour.generator(
                "utils.utils_algo:generate_instancedependent_candidate_labels",
                lambda arguments: arguments["train_Y"],
                can_draw=never,
            ),
            Detour("utils.wide_resnet:WideResNet", lambda _: NO_NETWORK),
            Detour("utils.utils_mlp:mlp_partialize", lambda _: NO_NETWORK),
        ],
        least_classes=5,
    ),
    requires=["scipy"],
    weights="pmodel/*.pt",
    outputs=Outputs(
        test_accuracy=r"Testing_Acc \D*([\d.]+)",
        train_accuracy=r"Training_Acc \D*([\d.]+)",
    ),
)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [ADAPTER]
