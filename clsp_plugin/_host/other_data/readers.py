"""Feed a host's readers other images, and change the numbers that its functions assume."""

import ast
import inspect
import pickle
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

_CLASS_COUNT = "_clsp_class_count"


class _Rewriter(ast.NodeTransformer):
    def __init__(self, variables: Collection[str], row_counts: Collection[int]) -> None:
        self._variables, self._row_counts = variables, row_counts

    def _is_class_count(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id in self._variables

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        if any(map(self._is_class_count, node.targets)):
            node.value = ast.Call(ast.Name(_CLASS_COUNT, ast.Load()), [], [])
        return self.generic_visit(node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        is_about_it = any(map(self._is_class_count, ast.walk(node)))
        return ast.copy_location(ast.Pass(), node) if is_about_it else node

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        # To a reshape, -1 is however many there are.
        return ast.Constant(-1) if node.value in self._row_counts else node


def rewrite(
    function: Any, variables: Collection[str], row_counts: Collection[int], count: Callable[[], Any]
) -> None:
    """Make `variables` hold `count()`, drop the asserts about them, and free the row counts."""
    function = inspect.unwrap(function)
    old = function.__code__
    # The whole file, so that a method compiles within its class.
    tree = ast.parse(Path(old.co_filename).read_bytes())
    for node in ast.walk(tree):
        is_it = isinstance(node, ast.FunctionDef) and node.name == old.co_name
        if is_it and _first_line(node) == old.co_firstlineno:
            _Rewriter(variables, row_counts).visit(node)
    module = compile(ast.fix_missing_locations(tree), old.co_filename, "exec", dont_inherit=True)
    function.__globals__[_CLASS_COUNT] = count
    function.__code__ = next(
        code
        for code in _nested(module)
        if (code.co_name, code.co_firstlineno) == (old.co_name, old.co_firstlineno)
    )


def _first_line(node: Any) -> int:
    return min(one.lineno for one in (node, *node.decorator_list))


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


TORCHVISION = ("torchvision.datasets.cifar:CIFAR10", "torchvision.datasets.mnist:MNIST")

_CHECKS = ("download", "_check_integrity", "_check_exists", "_check_legacy_exist", "_load_meta")


def shape_of(reader: Any) -> tuple[int, ...]:
    return (32, 32, 3) if hasattr(reader, "train_list") else (28, 28)


def construct_from(reader: Any, construct: Callable[[], None], train: Any, test: Any) -> None:
    """`train` and `test` are pairs of images and labels."""
    with tempfile.TemporaryDirectory(prefix="clsp-") as folder:
        # The readers join these to their root, which an absolute path overrides.
        files = str(Path(folder, "train")), str(Path(folder, "test"))
        is_cifar = len(shape_of(reader)) == 3
        for file, (images, labels) in zip(files, (train, test), strict=True):
            (_write_cifar if is_cifar else _write_mnist)(Path(file), images, labels)
        overrides: dict[str, Any] = dict.fromkeys(_CHECKS, lambda: True)
        overrides |= {"train_list": [(files[0], None)], "test_list": [(files[1], None)]}
        overrides |= {"training_file": files[0], "test_file": files[1]}
        vars(reader).update(overrides)
        try:
            construct()
        finally:
            for name in overrides:  # a loader's workers get the reader as a pickle
                vars(reader).pop(name, None)


def _write_cifar(file: Path, images: Any, labels: Any) -> None:
    rows = images.transpose(0, 3, 1, 2).reshape(len(images), -1)
    file.write_bytes(pickle.dumps({"data": rows, "labels": labels.tolist()}))


def _write_mnist(file: Path, images: Any, labels: Any) -> None:
    import torch

    torch.save((torch.tensor(images), torch.tensor(labels)), file)


def held_by(reader: Any) -> tuple[Any, Any]:
    """The images and labels of a constructed reader of training data."""
    from ..._data.inputs import to_numpy

    names = ("data", "targets") if "data" in vars(reader) else ("train_data", "train_labels")
    return to_numpy(vars(reader)[names[0]]), to_numpy(vars(reader)[names[1]])
