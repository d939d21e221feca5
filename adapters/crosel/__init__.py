"""CroSel. Its script copies the data set three times, so the seam must be the loader itself."""

from clsp_plugin import Adapter, Call, Outputs, Seam, TrainingSet, hookimpl
from clsp_plugin.repairs import CPU_STAND_INS, NUMPY_ALIASES, output_folder


def read(call: Call) -> TrainingSet:
    dataset = call.result[0]
    gpu = getattr(call.variables.get("args"), "gpu_id", None)
    return TrainingSet(
        candidates=dataset.given_label_matrix,
        copies=[dataset.given_label_matrix_index],
        images=dataset.images,
        true_labels=dataset.true_labels,
        dataset=call.function.partition(":load_")[2],
        generator="hierarchical" if call.arguments.get("hierarchical") else "uniform",
        device=f"cuda:{gpu}" if gpu else None,
        soft_effect="misreads",  # it selects only labels whose entry is exactly 1
    )


ADAPTER = Adapter(
    name="crosel",
    url="https://github.com/jokersio-tsy/CroSel",
    commit="66911f70d63a85c8d31c2d02aebaadadc2597e9b",
    markers={"dataset/cifar_PLL.py": "given_label_matrix_index"},
    seams=[
        Seam("dataset.cifar_PLL:load_cifar10", read, "partial_rate, root"),
        Seam("dataset.cifar_PLL:load_cifar100", read, "partial_rate, root, hierarchical"),
        Seam("dataset.svhn_PLL:load_svhn", read, "partial_rate, root"),
    ],
    repairs=[CPU_STAND_INS, NUMPY_ALIASES, output_folder("result")],
    outputs=Outputs(test_accuracy=r"\* Prec@1 ([\d.]+)", folder="result"),
)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [ADAPTER]
