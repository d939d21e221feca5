"""LWS. Its scripts also run RC and CC."""

from typing import Any

from clsp_plugin import Adapter, Call, Outputs, Seam, TrainingSet, hookimpl

from .._families import CC_GENERATOR, cc_generator, cc_other_data, script_option

EFFECTS: dict[str, Any] = {"rc": "multiplies", "cc": "multiplies", "lws": "ignores"}


def read(call: Call) -> TrainingSet:
    return cc_generator(
        call,
        generator=None,  # flip matrices that the paper lacks
        soft_effect=EFFECTS.get(script_option("lo")),
    )


ADAPTER = Adapter(
    name="lws",
    url="https://github.com/hongwei-wen/LW-loss-for-partial-label",
    commit="56ac480c249932fc2a144991c2871b5ed9074c4b",
    markers={
        "utils/utils_data.py": "prepare_cv_datasets",
        "utils/utils_loss.py": "def lws_loss",
        "utils/utils_algo.py": "def confidence_update_lw",
    },
    seams=[Seam(CC_GENERATOR, read, "dataname, train_labels, partial_type")],
    other_data=cc_other_data(lambda classes: classes == 10),
    requires=["scipy", "sklearn"],
    outputs=Outputs(
        test_accuracy=r"Te Acc: (\d+\.\d+)",
        train_accuracy=r"Tr Acc: (\d+\.\d+)",
        percent=False,
        folder="results_cv_best",
    ),
)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [ADAPTER]
