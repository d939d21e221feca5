"""What setup.cfg cannot declare: the start-up file, and packages under two roots."""

from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

STARTUP_FILE = Path("clsp_plugin/_host/clsp_plugin.pth")


class BuildWithStartupFile(build_py):
    """Put the .pth file at the top of site-packages, the only place Python reads it."""

    def run(self) -> None:
        super().run()
        # An editable wheel throws build_lib away and ships what is in install_lib.
        install = self.get_finalized_command("install")
        top = install.install_lib if self.editable_mode else self.build_lib
        self.copy_file(str(STARTUP_FILE), str(Path(top, STARTUP_FILE.name)))


setup(
    cmdclass={"build_py": BuildWithStartupFile},
    packages=[
        *find_packages(include=["clsp_plugin*"]),
        "clsp_adapters",
        *(f"clsp_adapters.{name}" for name in find_packages("adapters")),
    ],
)
