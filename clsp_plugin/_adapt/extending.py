"""Add a seam to an adapter file, and leave all else in it as its owner wrote it."""

import ast
from collections.abc import Sequence

from .._core.errors import ClspError
from . import drafting
from .messages import Finding
from .repairs import Needs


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
        edits = [self._append(seams.value, [drafting.seam(finding, name)])]
        missing = [one for one in drafting.settings(finding, needs) if not self._has(one)]
        edits.append((seams.lineno, seams.col_offset, "".join(f"{one}, " for one in missing)))
        if repairs := self._keywords.get("repairs"):
            listed = ast.unparse(repairs.value)
            if new := [one for one in needs.repairs if ast.unparse(ast.parse(one)) not in listed]:
                edits += self._extend(repairs.value, new)

        function = drafting.reader(finding, name, has_helper="unnormalized" in taken)
        used = function + "".join(text for _, _, text in edits)
        imported = {a.name for n in self._tree.body for a in getattr(n, "names", ())}
        imports = [
            node for node in self._tree.body if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        home = next(node for node in self._tree.body if (node.end_lineno or 0) >= seams.lineno)
        start = min(node.lineno for node in (home, *getattr(home, "decorator_list", ())))
        comment = drafting.comment("Added by `clsp adapt` for:", command)
        edits.append((start, 0, f"{comment}\n{function}\n\n\n"))
        lines = "".join(f"{line}\n" for line in drafting.imports(used, imported))
        last = max([node.end_lineno or 0 for node in imports if node.lineno < start], default=0)
        edits.append((last + 1, 0, lines))
        return self._edited(edits)

    def _has(self, setting: str) -> bool:
        return setting.partition("=")[0] in self._keywords

    def _append(self, items: ast.expr, new: list[str]) -> tuple[int, int, str]:
        assert isinstance(items, ast.List)
        if not items.elts:
            return items.lineno, items.col_offset + 1, ", ".join(new)
        last = items.elts[-1]
        return last.end_lineno or 0, last.end_col_offset or 0, "".join(f", {one}" for one in new)

    def _extend(self, items: ast.expr, new: list[str]) -> list[tuple[int, int, str]]:
        if isinstance(items, ast.List):
            return [self._append(items, new)]
        end = items.end_lineno or 0, items.end_col_offset or 0, f", {', '.join(new)}]"
        return [(items.lineno, items.col_offset, "[*"), end]

    def _edited(self, edits: list[tuple[int, int, str]]) -> str:
        """Each edit is a line, a column, and the text to insert there."""
        lines = [*self._lines, b""]
        for line, column, text in sorted(edits, key=lambda edit: edit[:2], reverse=True):
            old = lines[line - 1]
            lines[line - 1] = old[:column] + text.encode() + old[column:]
        return b"".join(lines).decode()
