"""RECORDS. Its losses read only the returned matrix, never the sets in a batch."""

from clsp_plugin import Adapter, Call, Detour, OtherData, Seam, TrainingSet, hookimpl
from clsp_plugin.repairs import CPU_STAND_INS, TENSORBOARD_LOGGER

from .._families import NO_OWN_TAIL, loader_and_matrix, pico_generators, pico_outputs, shot_groups


def read(call: Call) -> TrainingSet | None:
    if call.arguments["test"]:
        return None
    is_solar = call.function.startswith("utils_solar.")
    return loader_and_matrix(
        call,
        also=(call.result[3],) if is_solar else (),  # its estimation loader
        dataset=call.function.partition(":load_")[2].removesuffix("_imbalance"),
        generator="long-tailed",
        soft_effect="multiplies" if is_solar else "initializes",
    )


PARAMETERS = "partial_rate, batch_size, hierarchical, imb_type, imb_factor, con, test, shuffle"
LOADERS = [
    f"{module}:load_{name}_imbalance"
    for name in ("cifar10", "cifar100")
    for module in (f"utils.{name}", "utils_solar.data")
]

ADAPTER = Adapter(
    name="records",
    url="https://github.com/MediaBrain-SJTU/RECORDS-LTPLL",
    commit="e7dae56d9cfd8c8b2ed5cb4d2da35a103b61d1aa",
    markers={"utils/utils_loss.py": "class CORR_loss_RECORDS"},
    seams=[Seam(loader, read, PARAMETERS) for loader in LOADERS],
    repairs=[CPU_STAND_INS, TENSORBOARD_LOGGER],
    other_data=OtherData(
        class_count=["args.num_class", *(f"{loader}.num_classes" for loader in LOADERS)],
        detours=[
            *pico_generators("utils.utils_algo", "hierarchical_and_uniform"),
            *pico_generators("utils_solar.data", "hierarchical_and_uniform"),
            *(
                Detour(
                    f"{module}:IMBALANCECIFAR10.gen_imbalanced_data", lambda _: None, NO_OWN_TAIL
                )
                for module in ("utils.imbalance_cifar", "utils_solar.data")
            ),
            Detour("utils_solar.general:AccurracyShot.__init__", shot_groups),
        ],
        least_classes=5,
    ),
    requires=["pandas", "sklearn"],
    outputs=pico_outputs("--exp_dir"),
)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [ADAPTER]
