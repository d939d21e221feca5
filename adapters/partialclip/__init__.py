"""PartialCLIP: thirteen methods on CLIP. The seams come after its own filter, which drops rows."""

from typing import Any

from clsp_plugin import Adapter, Call, Outputs, Seam, TrainingSet, hookimpl
from clsp_plugin.repairs import CPU_STAND_INS, silent_module

from .._families import PLENCH_EFFECTS

EFFECTS: dict[str, Any] = PLENCH_EFFECTS | {
    "Solar": "multiplies",
    "HTC": "multiplies",
    "RECORDS": "initializes",
}


def read(call: Call) -> TrainingSet:
    loader, _, matrix, *_ = call.result
    dataset, options = loader.dataset, call.arguments["cfg"]
    is_long_tailed = call.function.endswith("_lt")
    generator = "uniform" if 0 < options.partial_rate < 1 else "instance-dependent"
    return TrainingSet(
        candidates=matrix,  # the confidences start from this
        copies=[
            dataset.given_label_matrix if is_long_tailed else dataset.given_partial_label_matrix
        ],
        images=dataset.data if is_long_tailed else dataset.ori_images,
        true_labels=dataset.true_labels,
        class_names=call.result[6],
        dataset=options.dataset.partition("_")[0].lower(),
        generator="long-tailed" if "_IR" in options.dataset else generator,
        soft_effect=EFFECTS.get(getattr(options, "loss_type", "")),
    )


PARAMETERS = "cfg, transform_train, transform_test"

ADAPTER = Adapter(
    name="partialclip",
    url="https://github.com/SEU-hk/PartialCLIP",
    commit="f034a7c7033c0780137fbfd7d0c95262ea9e01c5",
    markers={"trainer.py": "self.partialY", "datasets/cifar10.py": "def load_cifar10_lt"},
    seams=[
        Seam(f"datasets.{name}:load_{name}_{kind}", read, PARAMETERS + more)
        for name in ("cifar10", "cifar100")
        for kind, more in (("id", ""), ("lt", ", transform_plain"))
    ],
    repairs=[CPU_STAND_INS, silent_module("torch.utils.tensorboard")],
    requires=["ftfy", "open_clip", "pandas", "regex", "yacs"],
    weights="weights/*.pt",
    outputs=Outputs(test_accuracy=r"\* accuracy: ([\d.]+)%", folder="output"),
)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [ADAPTER]
