"""Real installs into new environments, outside the checkout."""

import shutil
import site
import sys
import venv
from pathlib import Path

import pytest

from ..helpers import FAST, HOSTS, ROOT, assert_trained_on_pruned_sets, python, run

pytestmark = pytest.mark.install


@pytest.fixture
def source(tmp_path):
    """The project's files as a git repository of their own."""
    junk = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__", "clsp-runs")
    folder = shutil.copytree(ROOT, tmp_path / "source", ignore=junk)
    commit = "git -c user.name=test -c user.email=test@example.com commit -qm all"
    run(["sh", "-c", f"git init -q && git add -A && {commit}"], folder)
    return folder


@pytest.fixture
def bin_folder(tmp_path):
    """A new environment that borrows our dependencies, which are gigabytes, and not us."""
    borrowed = tmp_path / "borrowed"
    borrowed.mkdir()
    for path in map(Path, sys.path):
        for entry in path.iterdir() if path.name == "site-packages" else ():
            if "clsp" not in entry.name and not (borrowed / entry.name).exists():
                (borrowed / entry.name).symlink_to(entry)
    venv.create(tmp_path / "env", symlinks=True)
    packages = site.getsitepackages([str(tmp_path / "env")])[0]
    # Named to be read after ours: the flag must wait for dependencies that arrive late.
    Path(packages, "zz_borrowed.pth").write_text(str(borrowed))
    run([tmp_path / "env/bin/python", "-c", "import clsp_plugin"], tmp_path, ok=False)
    return tmp_path / "env/bin"


def pip_install(bin_folder, *arguments):
    run(
        [bin_folder / "python", "-m", "pip", "install", "-q", "--no-compile", *arguments],
        bin_folder,
    )


@pytest.mark.parametrize("way", ["wheel", "git", "editable"])
@pytest.mark.full
def test_the_demo_and_the_flag_run(way, source, bin_folder, tmp_path):
    if way == "wheel":
        python(source, "-m", "build", "--outdir", tmp_path / "dist")  # through the sdist
        pip_install(bin_folder, f"{next(tmp_path.glob('dist/*.whl'))}[pico]")
        # This way can lose the most files, so the slow demo runs here.
        assert run([bin_folder / "clsp", "demo"], tmp_path).stdout.count("Test accuracy") == 2
    elif way == "git":
        pip_install(bin_folder, f"clsp-plugin[pico] @ git+file://localhost{source}")
    else:
        pip_install(bin_folder, "-e", source)
    host = shutil.copytree(HOSTS / "proden", tmp_path / "host")
    run([bin_folder / "python", "main.py", *FAST], host)
    assert_trained_on_pruned_sets(host)

    next(bin_folder.parent.rglob("clsp_plugin.pth")).unlink()
    run([bin_folder / "clsp", "run", "main.py", *FAST], host)
    assert_trained_on_pruned_sets(host)


@pytest.mark.full
def test_the_example_package_works_through_its_entry_points(source, bin_folder):
    example = source / "examples/clsp-example"
    pip_install(bin_folder, source, example)
    repo = example / "repo"
    flags = ["--clsp-plugins=unsupported,clsp", "--clsp-extractor=histogram"]
    done = run([bin_folder / "python", "train.py", "--epochs=1", *flags], repo)
    for part in ("adapter tinypll", "features histogram", "step unsupported removed"):
        assert part in done.stderr
    checks = (
        "from clsp_plugin.testing import *; check_plugin('unsupported'); "
        "check_adapter('tinypll', ['train.py', '--epochs', '2'])"
    )
    run([bin_folder / "python", "-c", checks], repo)
