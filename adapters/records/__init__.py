"""RECORDS. Its losses read only the returned matrix, never the sets in a batch."""

from clsp_plugin import Adapter, Call, Seam, TrainingSet, hookimpl
from clsp_plugin.repairs import CPU_STAND_INS, TENSORBOARD_LOGGER

from .._families import loader_and_matrix, pico_outputs


def read(call: Call) -> TrainingSet | None:
    if call.arguments["test"]:
        return None
    has_estimation_loader = call.function.startswith("utils_solar.")
    return loader_and_matrix(
        call,
        also=(call.result[3],) if has_estimation_loader else (),
        dataset=call.function.partition(":load_")[2].removesuffix("_imbalance"),
        generator="long-tailed",
    )


PARAMETERS = "partial_rate, batch_size, hierarchical, imb_type, imb_factor, con, test, shuffle"

ADAPTER = Adapter(
    name="records",
    url="https://github.com/MediaBrain-SJTU/RECORDS-LTPLL",
    commit="e7dae56d9cfd8c8b2ed5cb4d2da35a103b61d1aa",
    markers={"utils/utils_loss.py": "class CORR_loss_RECORDS"},
    seams=[
        Seam(f"{module}:load_{name}_imbalance", read, PARAMETERS)
        for name in ("cifar10", "cifar100")
        for module in (f"utils.{name}", "utils_solar.data")
    ],
    repairs=[CPU_STAND_INS, TENSORBOARD_LOGGER],
    requires=["pandas", "sklearn"],
    outputs=pico_outputs("--exp_dir"),
)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [ADAPTER]
