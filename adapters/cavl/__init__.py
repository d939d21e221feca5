"""CAVL. As published, its script uses three names that nothing defines."""

from clsp_plugin import Adapter, Call, Outputs, Seam, TrainingSet, hookimpl
from clsp_plugin.repairs import undefined_name, undefined_option

from .._families import CC_GENERATOR, cc_generator, cc_other_data


def read(call: Call) -> TrainingSet:
    # It multiplies scores of either sign, so a low weight can favour a label.
    return cc_generator(call, soft_effect="misreads")


ADAPTER = Adapter(
    name="cavl",
    url="https://github.com/Ferenas/CAVL",
    commit="abb924405f25ee04003c0b115c49636e1194801d",
    markers={
        "utils/utils_data.py": "prepare_cv_datasets",
        "utils/utils_loss.py": "def rc_loss",
        "cifar_models/convnet.py": "class Cnn",
    },
    seams=[Seam(CC_GENERATOR, read, "dataname, train_labels")],
    # One is imported and never called, and the others are only printed.
    repairs=[
        undefined_name("utils.utils_algo", "accuracy_check_train", None),
        undefined_name("builtins", "set_ep", ""),
        undefined_option("ca", ""),
    ],
    other_data=cc_other_data(),
    requires=["scipy"],
    outputs=Outputs(
        test_accuracy=r"Te Acc: (\d+\.?\d*)", train_accuracy=r"Tr Acc: (\d+\.?\d*)", percent=False
    ),
)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [ADAPTER]
