"""Run a script so that it leaves the user's files as they were.

Where Linux allows, the script gets a private view of the user's folders, whose changes go to a
scratch folder. That holds for any program. Whatever it changes outside that view is copied first,
and put back by a keeper process, which outlives us however we end.
"""

import ctypes
import itertools
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from . import undo

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000


@dataclass(frozen=True)
class Sandbox:
    scratch: Path
    """The script and we see the same in here."""
    _keeper: IO[str]

    @contextmanager
    def running(self, command: list[str], repo: Path, **options: Any) -> Iterator[Any]:
        """The command's process. It is killed at the end, with all that it has started."""
        child = subprocess.Popen(
            command,
            start_new_session=True,
            preexec_fn=lambda: self._enter(command, repo),
            **options,
        )
        try:
            yield child
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            print(0, file=self._keeper, flush=True)

    def _enter(self, command: list[str], repo: Path) -> None:
        """In the child, before it becomes the command."""
        print(os.getpid(), file=self._keeper, flush=True)
        private = []
        with suppress(OSError, AttributeError):  # not Linux, or a container that forbids it
            for folder in _private_view(self.scratch, repo):
                private.append(folder)
        undo.Journal.create(self.scratch, private).before_program(command)


@contextmanager
def sandbox() -> Iterator[Sandbox]:
    command = [sys.executable, "-m", __name__]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, cwd="/", **pipes) as keeper:
        assert keeper.stdin and keeper.stdout
        try:
            yield Sandbox(Path(keeper.stdout.readline().strip()), keeper.stdin)
        finally:
            keeper.communicate()


def _keep() -> None:
    """The keeper is told each running process group. Its input ends when we do."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    with tempfile.TemporaryDirectory(prefix="clsp-", ignore_cleanup_errors=True) as name:
        print(scratch := Path(name).resolve(), flush=True)
        if group := int([0, *sys.stdin][-1]):
            with suppress(OSError):
                os.killpg(group, signal.SIGKILL)
        undo.restore(scratch)


def _private_view(scratch: Path, repo: Path) -> Iterator[Path]:
    """Lay an overlay on each of the user's folders, for this process alone, and give them."""
    libc, user, group = ctypes.CDLL(None, use_errno=True), os.getuid(), os.getgid()

    def call(function: str, *arguments: Any) -> None:
        words = [os.fsencode(one) if isinstance(one, str | Path) else one for one in arguments]
        if getattr(libc, function)(*words):
            raise OSError(ctypes.get_errno(), function)

    here, folders = Path.cwd(), _own_trees([repo, Path.cwd(), Path.home(), scratch.parent])
    call("unshare", _NEW_MOUNTS | (_NEW_USERS if user else 0))
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    call("mount", None, "/", None, _RECURSIVE | _PRIVATE, None)
    real_scratch = f"/proc/self/fd/{os.open(scratch, os.O_RDONLY)}"
    for number, folder in enumerate(folders):
        layers = {"lowerdir": Path(f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}")}
        for layer in ("upperdir", "workdir"):
            layers[layer] = Path(real_scratch, f"{layer}{number}")
            layers[layer].mkdir(exist_ok=True)
        options = [f"{name}={path}" for name, path in layers.items()]
        options.append(
            "userxattr" if user else "redirect_dir=on"
        )  # with it, folders can be renamed
        with suppress(OSError):  # some filesystems take no overlay
            call("mount", "overlay", folder, "overlay", 0, ",".join(options))
            if scratch.is_relative_to(folder):
                call("mount", real_scratch, scratch, None, _BIND, None)
            os.chdir(here)
            yield folder


def _own_trees(folders: list[Path]) -> list[Path]:
    """Around each folder, the largest tree of the user's that has no other mount in it."""
    lines = Path("/proc/self/mounts").read_text().splitlines()
    mounts = [Path(line.split()[1].replace(r"\040", " ")) for line in lines]

    def can_cover(folder: Path) -> bool:
        facts = folder.stat()
        is_own = not os.getuid() or (facts.st_uid, facts.st_gid) == (os.getuid(), os.getgid())
        return is_own and not any(folder in mount.parents for mount in mounts)

    trees = set()
    for folder in filter(Path.is_dir, map(Path.resolve, folders)):
        trees.update(list(itertools.takewhile(can_cover, [folder, *folder.parents]))[-1:])
    return sorted(tree for tree in trees if not trees & set(tree.parents))


if __name__ == "__main__":
    _keep()
