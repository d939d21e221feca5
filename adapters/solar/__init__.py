"""SoLar. The seams come after its disk cache, which therefore never holds pruned sets."""

import copy
import tempfile
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from clsp_plugin import (
    Adapter,
    Call,
    Detour,
    OtherData,
    Repair,
    Request,
    Seam,
    TrainingSet,
    hookimpl,
)
from clsp_plugin.repairs import CPU_STAND_INS

from .._families import NO_OWN_TAIL, loader_and_matrix, pico_generators, pico_outputs, shot_groups

ESTIMATION_LOADER = 3
read = partial(loader_and_matrix, soft_effect="multiplies", soft_helps=True)


def read_cifar(call: Call) -> TrainingSet:
    return read(
        call,
        also=(call.result[ESTIMATION_LOADER],),
        dataset=call.arguments["args"].dataset,
        generator="long-tailed",
    )


def read_cub(call: Call) -> TrainingSet:
    estimation = call.result[ESTIMATION_LOADER]
    return read(call, images="_train_data", sets="_train_labels", also=(estimation,))


def read_sun(call: Call) -> TrainingSet:
    # Here the estimation loader holds true labels, and is left alone.
    return read(call, images="_image_files", sets="_train_labels", labels="_labels")


def create_data_dir(module: ModuleType) -> None:
    generate = module.generate_data

    def generate_data(args: Any, data_file: str) -> Any:
        Path(args.data_dir).mkdir(parents=True, exist_ok=True)
        return generate(args, data_file)

    vars(module)["generate_data"] = generate_data


def without_its_cache(request: Request) -> Any:
    """The name of its cache ignores the data, so it may neither be read nor written."""
    options = copy.copy(request.arguments["args"])
    with tempfile.TemporaryDirectory() as options.data_dir:
        return request.proceed(args=options)


def every_row(request: Request) -> tuple[Any, Any]:
    import torch

    return request.arguments["data"], torch.as_tensor(request.arguments["targets"]).long()


PARAMETERS = "data_dir, input_size, partial_rate, batch_size"

ADAPTER = Adapter(
    name="solar",
    url="https://github.com/hbzju/SoLar",
    commit="7311c876fb3989282a7515817532815a4624cacc",
    markers={"utils/utils_data.py": "def generate_data", "utils/utils_algo.py": "def sinkhorn"},
    seams=[
        Seam("utils.utils_data:load_cifar", read_cifar, "args"),
        Seam("utils.cub200:load_cub200", read_cub, f"{PARAMETERS}, imb_factor"),
        Seam("utils.sun397:load_sun397", read_sun, PARAMETERS),
    ],
    repairs=[CPU_STAND_INS, Repair("--data-dir is created", "utils.utils_data", create_data_dir)],
    other_data=OtherData(
        class_count=["args.num_class"],
        detours=[
            *pico_generators("utils.utils_data", "hierarchical"),
            Detour.generator("utils.utils_data:generate_label_dependent_cv_candidate_labels"),
            Detour("utils.utils_data:load_cifar", without_its_cache),
            Detour("utils.utils_data:gen_imbalanced_data", every_row, NO_OWN_TAIL),
            Detour("utils.utils_algo:AccurracyShot.__init__", shot_groups),
            Detour.refusal("utils.cub200:load_cub200"),
            Detour.refusal("utils.sun397:load_sun397"),
        ],
        least_classes=5,
    ),
    requires=["sklearn"],
    outputs=pico_outputs("--exp-dir"),
)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [ADAPTER]
