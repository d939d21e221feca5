"""Starts us in the children of `clsp run`, then runs the sitecustomize that this one hides."""

import importlib
import os
import sys
from contextlib import suppress
from pathlib import Path

sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]

try:  # Python runs this file outside our package
    from clsp_plugin._host.startup import start
except BaseException as error:
    sys.stderr.write(
        f"clsp: error: clsp-plugin is not installed for {sys.executable} ({error!r}).\n"
    )
    os._exit(2)
start()

_this = sys.modules.pop(__name__)
try:
    with suppress(ModuleNotFoundError):
        importlib.import_module(__name__)
finally:
    sys.modules.setdefault(__name__, _this)
