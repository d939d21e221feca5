"""Find in a script's code how it prints its test accuracy, and where it writes."""

import ast
import json
import re
import string
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_NUMBER = r"(?:tensor\()?(\d+\.?\d*(?:e[-+]?\d+)?)"
_PRINTERS = ("print", "info", "warning", "write", "log")
_ACCURACY = re.compile(r"(?i)acc|prec@1|top-?1")
_TEST = re.compile(r"(?i)test|(?<![a-z])te(?![a-z])")
_OTHER = re.compile(r"(?i)train|(?<![a-z])(tr|val|dev)|best|max|avg|average|mean|std|top-?5|@5")
_OUTPUT_OPTION = re.compile(r"--?(out|output|save|exp|result|results)[-_]?(dir|folder)")
_PERCENT_FIELD = re.compile(r"%[-+ #0-9.]*[a-zA-Z]")
_FIELD = "\0"

Template = tuple[str, list[ast.expr]]
"""A text with _FIELD for each value, and those values."""


def propose(files: Sequence[Path], running: Sequence[str]) -> str | None:
    """An `Outputs(...)`, if the code leaves no doubt. `running` names the training's functions."""
    trees = list(_parsed(files))
    functions = [
        node
        for tree in trees
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef) and node.name in running
    ]
    choices = [choice for scope in trees for choice in _accuracies(scope)]
    near = [choice for scope in functions for choice in _accuracies(scope)]
    named = [{pattern for pattern, is_test in some if is_test} for some in (near, choices)]
    for patterns in named if any(named) else [{pattern for pattern, _ in choices}]:
        if len(patterns) == 1:
            (pattern,) = patterns
            text = repr(pattern) if '"' in pattern else f'r"{pattern}"'
            options = [f"option={json.dumps(name)}" for name in _output_option(trees)]
            return f"Outputs({', '.join([f'test_accuracy={text}', *options])})"
    return None


def _parsed(files: Sequence[Path]) -> Iterator[ast.AST]:
    for file in files:
        with suppress(OSError, SyntaxError):
            yield ast.parse(file.read_bytes())


def _output_option(trees: Sequence[ast.AST]) -> list[str]:
    """The one that there is, or none."""
    found = {
        names[0]
        for call in _calls(trees, "add_argument")
        if (names := [text for text in map(_text_of, call.args) if _OUTPUT_OPTION.fullmatch(text)])
    }
    return [*found] * (len(found) == 1)


def _text_of(node: ast.AST) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _calls(trees: Sequence[ast.AST], *names: str) -> Iterator[ast.Call]:
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in names:
            yield node


def _accuracies(scope: ast.AST) -> Iterator[tuple[str, bool]]:
    """A pattern for each accuracy that may be the test's, and whether it surely is."""
    for call in _calls([scope], *_PRINTERS):
        name = ast.unparse(call.func)
        if name.endswith("write") and not re.search("tqdm|std(out|err)", name):
            continue  # to a file
        text, values = _joined([*map(_template, call.args)], " ")
        if name != "print" and _PERCENT_FIELD.search(_text_of(call.args[0]) if call.args else ""):
            text, values = _PERCENT_FIELD.sub(_FIELD, _text_of(call.args[0])), call.args[1:]
        parts = text.split(_FIELD)
        for place, (before, value) in enumerate(zip(parts[:-1], values, strict=False)):
            label, variable = re.split(r"[,;|\n\t]", before)[-1].lstrip(" %."), ast.unparse(value)
            is_test = bool(_TEST.search(label) or _TEST.search(variable))
            words = label if _TEST.search(label) else f"{label} {variable}"
            if _ACCURACY.search(label) and not _OTHER.search(words):
                yield _pattern(parts[:place], before, label), is_test


def _pattern(earlier: list[str], before: str, label: str) -> str:
    def literal(text: str) -> str:
        return re.escape(text).replace("\\ ", " ").replace("\\\n", r"\n").replace("\\\t", r"\t")

    if _TEST.search(label):
        return rf"{literal(label.rstrip())}\s*{_NUMBER}"
    # "accuracy" alone is also in "train accuracy", so the whole line must match.
    line = r".*?".join(literal(part) for part in [*earlier, before.rstrip()])
    start = r"(?:^|[\n\]:] ?)" if line[0].isalnum() else ""
    return rf"{start}{line}\s*{_NUMBER}"


def _joined(templates: Sequence[Template], separator: str) -> Template:
    return separator.join(text for text, _ in templates), [v for _, some in templates for v in some]


def _template(node: ast.expr) -> Template:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value, []
    if isinstance(node, ast.JoinedStr):
        return _joined([_template(part) for part in node.values], "")
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _joined([_template(node.left), _template(node.right)], "")
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod) and _text_of(node.left):
        parts = [_PERCENT_FIELD.sub(_FIELD, part) for part in _text_of(node.left).split("%%")]
        return "%".join(parts), getattr(node.right, "elts", [node.right])
    if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "format":
        with suppress(ValueError, LookupError):
            return _formatted(_text_of(getattr(node.func, "value", node)), node)
    return _FIELD, [node]


def _formatted(text: str, call: ast.Call) -> Template:
    given = {str(place): value for place, value in enumerate(call.args)}
    given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    template, values = "", list[ast.expr]()
    for literal, name, _, _ in string.Formatter().parse(text):
        template += literal + _FIELD * (name is not None)
        if name is not None:
            values.append(given[re.split(r"[.\[]", name)[0] or str(len(values))])
    return template, values
