"""Change the numbers that a function of a repo takes for granted. Its file stays as it is."""

import ast
import inspect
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
