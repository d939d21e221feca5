"""POP. Its script writes any exception to a log file and then exits with status 0."""

import logging
import sys
from types import ModuleType
from typing import Any

from clsp_plugin import (
    Adapter,
    Call,
    Detour,
    OtherData,
    Outputs,
    Repair,
    Seam,
    TrainingSet,
    hookimpl,
)
from clsp_plugin.repairs import NUMPY_ALIASES

from .._families import one_hot, script_gpu, script_option


def read(call: Call) -> TrainingSet:
    generators = {"random": "uniform", "feature": "instance-dependent"}
    return TrainingSet(
        candidates=call.result.dataset.train_p_Y,
        copies=[call.arguments["train_p_Y"]],
        images=call.arguments["train_X"],
        true_labels=call.arguments["train_Y"],
        dataset=call.arguments["ds"],
        generator=generators.get(script_option("partial_type")),
        device=script_gpu(),
        soft_effect="initializes",
    )


def raise_logged_errors(_: ModuleType) -> None:
    def reraise(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR and (error := sys.exc_info()[1]):
            raise error
        return True

    logging.getLogger("expanded valen").addFilter(reraise)


def take_generator_logits(module: ModuleType) -> None:
    """Its generator for the MNIST family returns (0, logits) to code that expects logits."""
    draw = module.feature_partialize

    def feature_partialize(images: Any, labels: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
        model.register_forward_hook(lambda _, __, out: out[-1] if isinstance(out, tuple) else out)
        return draw(images, labels, model, *args, **kwargs)

    vars(module)["feature_partialize"] = feature_partialize


ADAPTER = Adapter(
    name="pop",
    url="https://github.com/palm-ml/POP",
    commit="a5d6ca96bb6aab5805b721a26f95b1091f2e118e",
    markers={"utils/data_factory.py": "def create_train_loader_DA"},
    seams=[
        Seam(
            "utils.data_factory:create_train_loader_DA",
            read,
            "train_X, train_Y, train_p_Y, batch_size, ds",
        )
    ],
    repairs=[
        NUMPY_ALIASES,
        Repair("hidden errors are raised", "utils.data_factory", raise_logged_errors),
        Repair("logits of the candidate generator", "utils.data_factory", take_generator_logits),
    ],
    other_data=OtherData(
        detours=[
            Detour("utils.data_factory:binarize_class", one_hot),
            Detour.refusal("utils.data_factory:Cub2011"),
            Detour.generator(
                "utils.data_factory:partialize",
                lambda arguments: arguments["args"]["train_Y"],
                returns=lambda sets: (sets, float("nan")),
                can_draw=lambda request: request.arguments["config"].partial_type == "random",
            ),
        ]
    ),
    requires=["pandas", "scipy", "sklearn"],
    weights="partial_weights/*.pt",
    outputs=Outputs(
        test_accuracy=r"Epoch \d+, valid acc: \S+ test acc: ([\d.]+)",
        percent=False,
        files="results/**/*.log",
        folder="results",
    ),
)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [ADAPTER]
