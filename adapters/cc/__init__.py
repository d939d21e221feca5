"""RC and CC, from the authors' RCCC.zip."""

from clsp_plugin import Adapter, Call, Outputs, Seam, TrainingSet, hookimpl

from .._families import CC_GENERATOR, cc_generator, cc_other_data


def read(call: Call) -> TrainingSet:
    return cc_generator(call, soft_effect="multiplies")


ADAPTER = Adapter(
    name="cc",
    # The zip has no repository of its own. This is a third party's copy, in the folder RCCC.
    url="https://github.com/zonszer/DualCoOp",
    commit="35ae1b613113aa6c1af825e3e7a1506da3a7d232",
    markers={"utils/utils_data.py": "prepare_cv_datasets", "utils/utils_loss.py": "def cc_loss"},
    seams=[Seam(CC_GENERATOR, read, "dataname, train_labels")],
    other_data=cc_other_data(),
    requires=["scipy"],
    outputs=Outputs(test_accuracy=r"Te Acc: (\d+\.?\d*)", percent=False),
)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [ADAPTER]
