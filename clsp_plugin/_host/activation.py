"""Switch pruning on in this process, before its script starts."""

import atexit
import os
import sys
import uuid
from pathlib import Path
from typing import NoReturn

import wrapt

from .._core.options import Settings, to_settings
from .._core.secrets import masked_command
from .._pipeline.preflight import check_settings
from .._plugins.registry import installed
from . import compared, detection, flags, local, seeding
from .detection import Repo
from .host import Host
from .ledger import Ledger, asks_for_help
from .process import exit_now, main_module
from .results import Results
from .supplying import require_support


def activate() -> None:
    module = main_module()
    options, sys.argv[1:] = flags.split_flags(sys.argv[1:])
    ledger = Ledger.inherited()
    if options is None and ledger is None:
        return
    is_compared = compared.start()  # now, so that it sees the plugins being read
    merged = (ledger.options if ledger else {}) | (options or {})
    settings = to_settings(merged)
    program = detection.module_file(module) if module else Path(sys.argv[0])
    # Spawned children run `python -c`, and stay part of their parent's job.
    is_script = sys.argv[0] != "-c"
    words = [str(program or ""), *sys.argv[1:]]
    folders = detection.search_folders(words)
    own_folders = detection.own_folders(words) if is_script else []
    local.load(own_folders, settings.adapter, ledger.local_file if ledger else None)
    if options is not None:
        check_settings(settings)

    repo = _find_repo(folders, settings, ledger)
    wants_help = asks_for_help(sys.argv[1:])
    if not (repo or ledger or wants_help):
        detection.refuse_unless_launcher(program, settings.adapter)
    if repo:
        require_support(repo.adapter, settings)

    ledger = ledger or Ledger.open(merged)
    ledger.options = merged
    ledger.local_file = file[0] if (file := installed().local_file) else None
    if is_script:
        ledger.script = str(program.resolve()) if program else None
    if is_script or not ledger.jobs:
        ledger.jobs = [*ledger.jobs, uuid.uuid4().hex]
    must_prune = False
    if repo:
        ledger.adapter, ledger.root = repo.adapter.name, str(repo.root)
        must_prune = is_script and detection.folder_of(program).is_relative_to(repo.root)
    if must_prune or not ledger.command:
        ledger.command = masked_command([sys.executable, *sys.orig_argv[1:]])
    ledger.export()

    if ledger.owner == os.getpid():
        _judge_at_exit(ledger, wants_help)
    if settings.seed is not None:
        seeding.seed_on_import(settings.seed)
    if is_compared or settings.method != "none":
        Results(ledger, settings).protect(repo.adapter.outputs if repo else None)
    host = Host(ledger, settings, repo, must_prune=must_prune and not wants_help)
    wrapt.register_post_import_hook(host.guard_training, "torch")
    if repo:
        host.attach(repo)


def _find_repo(folders: list[Path], settings: Settings, ledger: Ledger | None) -> Repo | None:
    inherited = None
    if ledger and ledger.root and ledger.adapter in installed().adapters:
        inherited = Repo(installed().adapter(ledger.adapter), Path(ledger.root))
        if sys.argv[0] == "-c":
            return inherited
    return detection.find_repo(folders, settings.adapter) or inherited


def _judge_at_exit(ledger: Ledger, wants_help: bool) -> None:
    real_exit = os._exit

    def failed() -> bool:
        if os.getpid() != ledger.owner:  # a forked child
            return False
        os._exit = real_exit
        return not ledger.conclude(wants_help)

    def at_exit() -> None:
        if failed():
            interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
            exit_now(130 if interrupted else 1)

    def judged_exit(status: int) -> NoReturn:
        real_exit((status or 1) if failed() else status)

    atexit.register(at_exit)  # registered first, so it runs after the host's own handlers
    os._exit = judged_exit
