"""Copy each file before a script changes it, and put all of them back afterwards."""

import filecmp
import glob
import hashlib
import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any

import filelock

from ..._host import file_events

_JOURNAL, _PRIVATE = "journal", "private.json"
_MOST_NESTED = 4
_DEVICES = (Path("/dev"), Path("/proc"), Path("/sys"))


class Journal:
    def __init__(self, scratch: Path) -> None:
        self._folder = scratch / _JOURNAL
        self._safe = [scratch, *map(Path, json.loads((scratch / _PRIVATE).read_text()))]

    @classmethod
    def create(cls, scratch: Path, private: Sequence[Path]) -> "Journal":
        """Changes below the `private` folders do not reach the user."""
        (scratch / _JOURNAL).mkdir(exist_ok=True)
        (scratch / _PRIVATE).write_text(json.dumps([*map(str, private)]))
        return cls(scratch)

    def before_program(self, command: Sequence[Any]) -> None:
        """Other programs do not tell what they change, so take every file that they name."""
        if Path(os.fsdecode(command[0])).name.startswith("python") and len(command) > 1:
            return
        for path in _named_by([*map(os.fsdecode, command)], dict(os.environ)):
            with suppress(OSError, ValueError):  # it is no path
                self.remember(path)

    def remember(self, path: Path) -> None:
        is_device = any(map(path.is_relative_to, _DEVICES)) and not path.is_relative_to("/dev/shm")
        if is_device or any(map(path.is_relative_to, self._safe)):
            return
        entry = self._folder / hashlib.sha256(os.fsencode(path)).hexdigest()
        with filelock.FileLock(entry.with_suffix(".lock")):
            if entry.exists():
                return
            if path.is_symlink() or path.is_file():
                shutil.copy2(path, entry.with_suffix(".copy"), follow_symlinks=False)
            # Last, so that an entry never lacks its copy.
            entry.with_suffix(".new").write_text(
                json.dumps([str(path), os.path.lexists(path), path.is_dir()])
            )
            entry.with_suffix(".new").replace(entry)


def _named_by(words: list[str], variables: dict[str, str], depth: int = 0) -> Iterator[Path]:
    """What a command names: each file, and for rm and mv all that lies below a folder."""
    takes_folders = False
    for before, word in zip(["", *words], words, strict=False):
        if not word.strip(";&|()"):
            takes_folders = False
        elif before in ("-c", "-lc", "-ec") and depth < _MOST_NESTED:
            yield from _named_by(_shell_words(word), variables, depth + 1)
        name, _, word = Template(word).safe_substitute(variables).rpartition("=")
        variables |= {name: word} if name.isidentifier() else {}
        takes_folders |= Path(word).name in ("rm", "mv")
        with suppress(OSError, ValueError):  # it is no path
            if word.endswith(".sh") and depth < _MOST_NESTED:
                text = Path(word).read_text("latin-1")
                yield from _named_by(_shell_words(text), variables, depth + 1)
            elif word and "$" not in word and not word.endswith(".py"):
                for found in glob.glob(word) or [word]:  # noqa: PTH207
                    path = Path(os.path.realpath(found))
                    if (link := Path(found)).is_symlink():
                        yield link.parent.resolve() / link.name
                    # A variable that is empty on our reading must not give the whole machine.
                    is_whole = takes_folders and len(path.parents) > 1
                    yield from file_events.entries(path) if is_whole else [path]


def _shell_words(text: str) -> list[str]:
    words: list[str] = []
    for line in text.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        with suppress(ValueError):  # a quotation goes on in the next line
            words.extend(lexer)
        words.append(";")
    return words


def follow(scratch: str) -> None:
    """From now on, note all that this process changes."""
    journal = Journal(Path(scratch))

    def on_event(name: str, arguments: tuple[Any, ...]) -> None:
        if name in ("os.system", "subprocess.Popen"):
            command = arguments[name != "os.system"]
            journal.before_program(
                command if isinstance(command, list | tuple) else ["-c", command]
            )

    file_events.watch(lambda event: journal.remember(event.path) if event.writes else None)
    sys.addaudithook(on_event)


def restore(scratch: Path) -> None:
    entries = [file for file in (scratch / _JOURNAL).glob("*") if not file.suffix]
    known = sorted((json.loads(file.read_text()), file.with_suffix(".copy")) for file in entries)
    for (name, existed, _), _copy in reversed(known):
        if not existed:
            path = Path(name)
            with suppress(OSError):  # a folder may have got another program's files meanwhile
                path.rmdir() if path.is_dir() and not path.is_symlink() else path.unlink()
    for (name, _, was_folder), copy in known:
        try:
            if os.path.lexists(copy):
                _put_back(copy, Path(name))
            elif was_folder:
                Path(name).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            sys.stderr.write(f"clsp: error: Cannot put {name} back as it was: {error}\n")


def _put_back(copy: Path, path: Path) -> None:
    if copy.is_symlink() or path.is_symlink():
        path.unlink(missing_ok=True)
    elif path.is_file() and filecmp.cmp(copy, path, shallow=False):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(copy, path, follow_symlinks=False)
