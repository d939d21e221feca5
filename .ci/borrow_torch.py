"""pip install, for a tox environment that borrows torch and torchvision from another."""

import subprocess
import sys
import sysconfig
from pathlib import Path

lender, *arguments = sys.argv[1:]
packages = Path(sysconfig.get_path("purelib"))
borrowed = Path(lender) / packages.relative_to(sys.prefix)
if not (borrowed / "torch").is_dir():
    sys.exit("Run `tox -e torch` first: this environment borrows torch from that one.")
(packages / "borrowed_torch.pth").write_text(f"{borrowed}\n")
# The tests start hundreds of Pythons, which spend a quarter of their time searching torch's objects
# for garbage, while they import it and as they exit. The version matrix keeps the usual collector.
(packages / "fewer_collections.pth").write_text(
    "import atexit, gc; gc.set_threshold(100_000); atexit.register(gc.freeze)\n"
)
sys.exit(subprocess.call([sys.executable, "-m", "pip", "install", *arguments]))
