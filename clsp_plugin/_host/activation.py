"""Switch pruning on in this process, before its script starts."""

import atexit
import os
import sys
import uuid
from pathlib import Path
from typing import NoReturn

import wrapt

from .._api.preflight import check_settings
from .._core.options import Settings
from .._core.registry import installed
from .._util.secrets import masked_command
from . import compared, detection, flags, seeding
from .detection import Repo
from .host import Host
from .other_data.patches import require_support
from .process import exit_now, main_module
from .results import Results
from .run_state import RunState, asks_for_help


def activate() -> None:
    module, state = main_module(), RunState.inherited()
    if state is None and not any(map(flags.is_ours, sys.argv[1:])):
        return
    is_compared = compared.start()  # now, so that it sees the plugins being read
    program = detection.module_file(module) if module else Path(sys.argv[0])
    flags.load_local_plugin([str(program or ""), *sys.argv[1:]], state)
    options, sys.argv[1:] = flags.split_flags(sys.argv[1:])
    merged = (state.options if state else {}) | (options or {})
    settings = installed().settings(merged)
    # Spawned children run `python -c`, and stay part of their parent's job.
    is_script = sys.argv[0] != "-c"
    folders = detection.search_folders([str(program or ""), *sys.argv[1:]])
    if options is not None:
        check_settings(settings)

    repo = _find_repo(folders, settings, state)
    wants_help = asks_for_help(sys.argv[1:])
    if not (repo or state or wants_help):
        detection.refuse_unless_launcher(program, settings.adapter)
    if repo:
        require_support(repo.adapter, settings)

    state = state or RunState.open(merged)
    state.options = merged
    state.local_file = file[0] if (file := installed().local_file) else None
    if is_script:
        state.script = str(program.resolve()) if program else None
    if is_script or not state.jobs:
        state.jobs = [*state.jobs, uuid.uuid4().hex]
    must_prune = False
    if repo:
        state.adapter, state.root = repo.adapter.name, str(repo.root)
        must_prune = is_script and detection.folder_of(program).is_relative_to(repo.root)
    if must_prune or not state.command:
        state.command = masked_command([sys.executable, *sys.orig_argv[1:]])
    state.export()

    if state.owner == os.getpid():
        _judge_at_exit(state, wants_help)
    if settings.seed is not None:
        seeding.seed_on_import(settings.seed)
    if is_compared or settings.method != "none":
        Results(state, settings).protect(repo.adapter.outputs if repo else None)
    host = Host(state, settings, repo, must_prune=must_prune and not wants_help)
    wrapt.register_post_import_hook(host.guard_training, "torch")
    if repo:
        host.attach(repo)


def _find_repo(folders: list[Path], settings: Settings, state: RunState | None) -> Repo | None:
    inherited = None
    if state and state.root and state.adapter in installed().adapters:
        inherited = Repo(installed().adapter(state.adapter), Path(state.root))
        if sys.argv[0] == "-c":
            return inherited
    return detection.find_repo(folders, settings.adapter) or inherited


def _judge_at_exit(state: RunState, wants_help: bool) -> None:
    real_exit = os._exit

    def failed() -> bool:
        if os.getpid() != state.owner:  # a forked child
            return False
        os._exit = real_exit
        return not state.conclude(wants_help)

    def at_exit() -> None:
        if failed():
            interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
            exit_now(130 if interrupted else 1)

    def judged_exit(status: int) -> NoReturn:
        real_exit((status or 1) if failed() else status)

    atexit.register(at_exit)  # registered first, so it runs after the host's own handlers
    os._exit = judged_exit
