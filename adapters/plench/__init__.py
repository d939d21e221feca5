"""PLENCH: 27 algorithms, on crowd-labelled CIFAR-10 and the field's tabular data."""

from clsp_plugin import Adapter, Call, Outputs, Seam, TrainingSet, hookimpl
from clsp_plugin.repairs import CPU_STAND_INS

from .._families import PLENCH_EFFECTS, script_option

HELPED = ("PRODEN", "CC", "POP", "CRDPLL")


def read(call: Call) -> TrainingSet:
    # Models are selected on the validation rows' sets, so those must stay as they are.
    _validation, train = call.result
    whole = train.underlying_dataset
    is_tabular = train.data.ndim == 2
    return TrainingSet(
        candidates=train.partial_targets,  # what the algorithm starts from
        copies=[(whole.partial_targets, train.keys)],  # what the batches come from
        images=None if is_tabular else train.data,
        features=train.data if is_tabular else None,
        true_labels=whole.ord_labels[train.keys],
        soft_effect=PLENCH_EFFECTS.get(algorithm := script_option("algorithm")),
        soft_helps=algorithm in HELPED,
    )


ADAPTER = Adapter(
    name="plench",
    url="https://github.com/wwangwitsel/PLENCH",
    commit="4357c2910dd32aa476437ae84edc1bbb214c7c29",
    markers={"plench/lib/misc.py": "def split_dataset"},
    seams=[Seam("plench.lib.misc:split_dataset", read, "dataset, n, seed")],
    repairs=[CPU_STAND_INS],
    requires=["scipy", "sklearn", "tqdm"],
    outputs=Outputs(
        test_accuracy=r'"test_acc": ([^,}]+)',
        loss=r'"loss": ([^,}]+)',
        percent=False,
        files="results.jsonl",
        option="--output_dir",
    ),
)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [ADAPTER]
