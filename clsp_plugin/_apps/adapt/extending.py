"""Add a seam to an adapter file, and leave all else in it as its owner wrote it."""

import ast
import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from ..._util.errors import ClspError
from . import drafting
from .messages import Finding
from .repairs import Needs

Edit = tuple[int, int, str]
"""A line, a column, and the text to insert there."""
_HEAD = ast.Import | ast.ImportFrom | ast.Expr


class AdapterFile:
    def __init__(self, source: str, name: str) -> None:
        """It must have one `Adapter(...)`, whose seams are a plain list."""
        self._lines = source.encode().splitlines(keepends=True)  # ast counts in bytes
        refusal = f"{name} exists, and we cannot add a seam to it. Pass --force to replace it."
        try:
            self._tree = ast.parse(source)
        except SyntaxError as error:
            raise ClspError(refusal) from error
        calls = [node for node in ast.walk(self._tree) if isinstance(node, ast.Call)]
        adapters = [call for call in calls if ast.unparse(call.func).endswith("Adapter")]
        self._keywords = (
            {one.arg: one for one in adapters[0].keywords} if len(adapters) == 1 else {}
        )
        if not isinstance(getattr(self._keywords.get("seams"), "value", None), ast.List):
            raise ClspError(refusal)
        self.source = source

    def with_seam(self, finding: Finding, needs: Needs, command: Sequence[str]) -> str:
        taken = {getattr(node, "name", "") for node in self._tree.body}
        name = next(f"read_{n}" for n in range(2, len(taken) + 3) if f"read_{n}" not in taken)
        seams = self._keywords["seams"]
        home = next(node for node in self._tree.body if (node.end_lineno or 0) >= seams.lineno)
        start = min(node.lineno for node in (home, *getattr(home, "decorator_list", ())))
        comment = drafting.comment("Added by `clsp adapt` for:", command)
        function = drafting.reader(finding, name, has_helper="unnormalized" in taken)
        lacking = [one for one in finding.siblings if one not in self.source]
        return self._edited(
            [
                (start, 0, f"{comment}\n{function}\n\n\n"),
                self._append(seams.value, drafting.seams(replace(finding, siblings=lacking), name)),
                *self._settings(finding, needs),
            ]
        )

    def with_repairs(self, needs: Needs) -> str:
        return self._edited(self._settings(None, needs))

    def _settings(self, finding: Finding | None, needs: Needs) -> list[Edit]:
        seams = self._keywords["seams"]
        is_first_on_its_line = not self._lines[seams.lineno - 1][: seams.col_offset].strip()
        gap = "\n" + " " * seams.col_offset if is_first_on_its_line else " "
        missing = [one for one in drafting.settings(finding, needs) if not self._has(one)]
        edits = [(seams.lineno, seams.col_offset, "".join(f"{one},{gap}" for one in missing))]
        unread = [*map(json.dumps, finding.unread)] if finding else []
        for name, items in {"repairs": needs.repairs, "unread": unread}.items():
            if keyword := self._keywords.get(name):
                listed = ast.unparse(keyword.value)
                if new := [one for one in items if ast.unparse(ast.parse(one)) not in listed]:
                    edits += self._extend(keyword.value, new)
        return edits

    def _has(self, setting: str) -> bool:
        return setting.partition("=")[0] in self._keywords

    def _append(self, items: ast.expr, new: list[str]) -> Edit:
        assert isinstance(items, ast.List)
        if not items.elts:
            return items.lineno, items.col_offset + 1, ", ".join(new)
        last = items.elts[-1]
        return last.end_lineno or 0, last.end_col_offset or 0, "".join(f", {one}" for one in new)

    def _extend(self, items: ast.expr, new: list[str]) -> list[Edit]:
        if isinstance(items, ast.List):
            return [self._append(items, new)]
        end = items.end_lineno or 0, items.end_col_offset or 0, f", {', '.join(new)}]"
        return [(items.lineno, items.col_offset, "[*"), end]

    def _edited(self, edits: list[Edit]) -> str:
        """With the imports that the edits need."""
        head = takewhile(lambda node: isinstance(node, _HEAD), self._tree.body)
        imports = [node for node in head if isinstance(node, ast.Import | ast.ImportFrom)]
        present = {alias.name for node in imports for alias in node.names}
        new = drafting.imports("".join(text for _, _, text in edits), present)
        after = max([node.end_lineno or 0 for node in imports], default=0)
        edits = [*edits, (after + 1, 0, "".join(f"{line}\n" for line in new))]
        lines = [*self._lines, b""]
        for line, column, text in sorted(edits, key=lambda edit: edit[:2], reverse=True):
            old = lines[line - 1]
            lines[line - 1] = old[:column] + text.encode() + old[column:]
        return b"".join(lines).decode()
