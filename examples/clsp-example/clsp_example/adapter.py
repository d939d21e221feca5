from clsp_plugin import Adapter, Call, Outputs, Seam, TrainingSet, hookimpl


def read(call: Call) -> TrainingSet:
    images, candidates, labels = call.result
    return TrainingSet(candidates=candidates, images=images, true_labels=labels)


@hookimpl
def register_adapters() -> list[Adapter]:
    return [
        Adapter(
            name="tinypll",
            markers={"digits.py": "def load_partial"},
            seams=[Seam("digits:load_partial", read, parameters="rate")],
            outputs=Outputs(test_accuracy=r"accuracy ([\d.]+)%", loss=r"loss ([\d.]+)"),
        )
    ]
