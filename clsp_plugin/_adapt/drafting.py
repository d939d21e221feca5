"""The text of an adapter file."""

import json
import re
import shlex
import textwrap
from collections.abc import Sequence
from pathlib import Path

from .messages import Finding
from .repairs import Needs

_UNNORMALIZED = '''
def unnormalized(images):
    """The script keeps only normalised images, so stretch each channel back to 0..1."""
    import torch

    images = torch.as_tensor(images).float()
    channel = {1: 1, 3: 1}.get(images.shape[1], 3) if images.ndim == 4 else None
    others = [axis for axis in range(images.ndim) if axis != channel]
    low, high = images.amin(others, keepdim=True), images.amax(others, keepdim=True)
    return (images - low) / (high - low)
'''
_REMARKS = {
    "candidates": "overwritten in place",
    "copies": "overwritten too",
    "normalized": "each row sums to 1",
    "true_labels": "only to score the pruning",
}


def _text(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _imports(needs: Needs, *names: str) -> list[str]:
    repairs = sorted({repair.partition("(")[0] for repair in needs.repairs})
    lines = [f"from clsp_plugin import {', '.join(names)}"]
    return lines + [f"from clsp_plugin.repairs import {', '.join(repairs)}"] * bool(repairs)


def _registration(needs: Needs, *arguments: str) -> list[str]:
    lines = list(arguments)
    if needs.repairs:
        lines.append(f"repairs=[{', '.join(needs.repairs)}],")
    if needs.weights:
        lines.append(f"weights={_text(needs.weights)},  # not shipped: see --clsp-weights")
    body = textwrap.indent("\n".join(lines), " " * 8)
    head = ["", "", "@hookimpl", "def register_adapters():", "    adapter = Adapter("]
    return [*head, body, "    )", "    return [adapter]", ""]


def for_watching(needs: Needs) -> str:
    """An adapter that fits any folder, and only repairs."""
    arguments = 'name="watching", markers={}, seams=[], trains_before_loading=True,'
    return "\n".join([*_imports(needs, "Adapter", "hookimpl"), *_registration(needs, arguments)])


def draft(finding: Finding, needs: Needs, command: Sequence[str], trains_first: bool) -> str:
    root, function = Path(finding.import_root), finding.target.rpartition(":")[2]
    marker = Path(finding.file).relative_to(root).as_posix()
    owner, _, method = function.rpartition(".")
    arguments = [
        f"name={_text(re.sub(r'[^a-z0-9]+', '-', root.name.lower()).strip('-') or 'local')},",
        "# A file of this repo, and some text in it.",
        f"markers={{{_text(marker)}: {_text(f'class {owner}' if owner else f'def {method}')}}},",
        "# The sets exist after this function. Another data set may need a seam of its own.",
        f"seams=[Seam({_text(finding.target)}, read, {_text(finding.parameters)})],",
        *["trains_before_loading=True,"] * trains_first,
        "# For `clsp compare`, import Outputs too, and say how the script prints its result:",
        r'# outputs=Outputs(test_accuracy=r"accuracy ([\d.]+)"),',
    ]
    read = _read(finding)
    words = shlex.join([Path(command[0]).name, *command[1:]])
    return "\n".join(
        [
            "# Lets --clsp prune this repo's candidate sets. Written by `clsp adapt` for:",
            *(f"#   {line}" for line in words.splitlines()),
            "",
            *["from pathlib import Path", ""] * ("[Path(" in read),
            *_imports(needs, "Adapter", "Seam", "TrainingSet", "hookimpl"),
            "",
            *[_UNNORMALIZED] * ("unnormalized(" in read),
            f"\n{read}",
            *_registration(needs, *arguments),
        ]
    )


def _read(finding: Finding) -> str:
    lines = ["def read(call):"]
    if finding.skip_if:
        lines += [f"    if {finding.skip_if}:  # not the training rows", "        return None"]
    lines.append("    return TrainingSet(")
    for name, value in finding.fields.items():
        text = f"[{', '.join(value)}]" if isinstance(value, list) else value
        if isinstance(value, list) and len(text) > 60:
            text = "\n".join(["[", *(f"            {one}," for one in value), "        ]"])
        lines.append(
            f"        {name}={text}," + (f"  # {_REMARKS[name]}" if name in _REMARKS else "")
        )
    return "\n".join([*lines, "    )"])
