"""The text of an adapter file."""

import json
import re
import shlex
import textwrap
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ... import repairs
from ..._util.secrets import masked_command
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
    "rows": "the others take no part",
}
_ABOUT_OUTPUTS = (
    "# For `clsp compare`, import Outputs too, and say how the script prints its result:",
    r'# outputs=Outputs(test_accuracy=r"accuracy ([\d.]+)"),',
)
_HOMES = {
    "pathlib": ["Path"],
    "clsp_plugin": ["Adapter", "Outputs", "Seam", "TrainingSet", "hookimpl"],
    "clsp_plugin.repairs": repairs.__all__,
}


def _text(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)


def imports(code: str, present: Collection[str] = ()) -> list[str]:
    """The lines for the names that `code` uses."""
    used = set(re.findall(r"\w+", re.sub(r"""#.*|"[^"\n]*"|'[^'\n]*'""", "", code))) - {*present}
    found = {home: sorted(used & {*names}) for home, names in _HOMES.items()}
    return [f"from {home} import {', '.join(names)}" for home, names in found.items() if names]


def comment(text: str, command: Sequence[str]) -> str:
    words = shlex.join(masked_command([Path(command[0]).name, *command[1:]]))
    return "\n".join([f"# {text}", *(f"#   {line}" for line in words.splitlines())])


def seams(finding: Finding, reader: str) -> list[str]:
    parameters = [_text(finding.parameters)] * bool(finding.parameters)
    before = ['when="before"'] * (finding.when == "before")
    return [
        f"Seam({', '.join([_text(target), reader, *parameters, *before])})"
        for target in (finding.target, *finding.siblings)
    ]


def _listed(items: list[str]) -> str:
    lines = "".join(f"\n    {item}," for item in items)
    return f"[{items[0]}]" if len(items) == 1 else f"[{lines}\n]"


def settings(finding: Finding | None, needs: Needs) -> list[str]:
    """The further arguments of the Adapter."""
    found = [f"repairs=[{', '.join(needs.repairs)}]"] * bool(needs.repairs)
    found += [f"weights={_text(needs.weights)}"] if needs.weights else []
    if finding:
        found += ["trains_before_loading=True"] * finding.trains_before_loading
        found += [f"unread={_text(finding.unread)}"] * bool(finding.unread)
        found += [f"outputs={finding.outputs}"] * bool(finding.outputs)
    return found


def _registration(*arguments: str) -> str:
    lines = [one if one[0] == "#" else f"{one}," for one in arguments]
    body = textwrap.indent("\n".join(lines), " " * 8)
    head = ["@hookimpl", "def register_adapters():", "    adapter = Adapter("]
    return "\n".join([*head, body, "    )", "    return [adapter]", ""])


def for_watching(needs: Needs, existing: str = "") -> str:
    """An adapter that fits any folder, and only repairs: as `needs` say, and as `existing` does."""
    own = ["*OWN_REPAIRS"] * bool(existing)
    code = _registration(
        'name="watching", markers={}, seams=[], trains_before_loading=True',
        *settings(None, replace(needs, repairs=[*own, *needs.repairs])),
    )
    head = [existing, "OWN_REPAIRS = register_adapters()[0].repairs"] * bool(existing)
    return "\n".join([*head, *imports(code), code])


def draft(finding: Finding, needs: Needs, command: Sequence[str]) -> str:
    root, function = Path(finding.import_root), finding.target.rpartition(":")[2]
    marker = Path(finding.file).relative_to(root).as_posix()
    owner, _, method = function.rpartition(".")
    sign = f"class {owner}" if owner else f"def {method}"
    sign = owner if finding.target.startswith("torch.") else sign
    registration = _registration(
        f"name={_text(re.sub(r'[^a-z0-9]+', '-', root.name.lower()).strip('-') or 'local')}",
        "# A file of this repo, and some text in it.",
        f"markers={{{_text(marker)}: {_text(sign)}}}",
        f"# The sets are pruned {finding.when} this function runs.",
        f"seams={_listed(seams(finding, 'read'))}",
        *settings(finding, needs),
        *(() if finding.outputs else _ABOUT_OUTPUTS),
    )
    code = f"{reader(finding, 'read')}\n\n\n{registration}"
    head = comment(
        "Lets --clsp prune this repo's candidate sets. Written by `clsp adapt` for:", command
    )
    return "\n".join([head, "", *imports(code), "", "", code])


def reader(finding: Finding, name: str, *, has_helper: bool = False) -> str:
    text = _read(finding, name)
    return (
        f"{_UNNORMALIZED.lstrip()}\n\n{text}"
        if "unnormalized(" in text and not has_helper
        else text
    )


def _read(finding: Finding, function: str) -> str:
    lines = [f"def {function}(call):"]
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
