"""Say what is detected in a folder, which device and faiss there are, and what is wrong."""

import argparse
import importlib.util
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from .. import __version__
from .._builtin.extractors.loaders.hf_support import obstacle_to_transformers
from .._core.registry import installed
from .._host import detection, local
from .._record.folders import obstacle_to_writing
from .._util.device import Device
from .._util.errors import ClspError
from .._util.files import cache_dir

# A topic and what was found. The topic PROBLEM makes the command fail.
Findings = Iterator[tuple[str, str]]
PROBLEM = "PROBLEM"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="default: this one")


def run(arguments: argparse.Namespace) -> int:
    if not arguments.folder.is_dir():
        raise ClspError(f"{arguments.folder} is not a folder.")
    findings = [*_installation(), *_device(), *_transformers(), *_faiss()]
    findings += _repo(arguments.folder.resolve())
    for topic, text in sorted(findings, key=lambda finding: finding[0] == PROBLEM):
        print(f"{topic + ':':<10}{text}")
    return int(any(topic == PROBLEM for topic, _ in findings))


def _python(*arguments: str) -> subprocess.CompletedProcess[str]:
    """Probe in a new process: a broken library may crash, and the flag acts only at start-up."""
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def _last_line(done: subprocess.CompletedProcess[str]) -> str:
    return (done.stderr if done.returncode else done.stdout).strip().rpartition("\n")[2]


def _installation() -> Findings:
    yield "clsp", f"{__version__} on Python {sys.version.split()[0]} ({sys.executable})"
    if "--clsp-tau" in _python("-c", "", "--clsp-help").stdout:
        yield "flag", "works"
    else:
        yield PROBLEM, "Python does not run our start-up file. Reinstall, or use `clsp run`."
    cache = cache_dir().absolute()
    yield "cache", str(cache)
    if obstacle_to_writing(cache):
        yield PROBLEM, "The cache cannot be written. Point CLSP_CACHE_DIR elsewhere."
    for name in installed().broken:
        yield PROBLEM, installed().describe_broken(name)


_DEVICE_PROBE = f"""
import torch, torchvision
from {Device.__module__} import Device

def describe(name):
    torch.ones(1, device=name).add(1).item()
    return f"{{name}}, {{torch.cuda.get_device_name(name)}}" if "cuda" in name else name

versions = f"(torch {{torch.__version__}}, torchvision {{torchvision.__version__}})"
print(Device().run(describe), versions)
"""
_TRANSFORMERS_PROBE = f"""
from {obstacle_to_transformers.__module__} import obstacle_to_transformers
print(obstacle_to_transformers() or "")
"""


def _device() -> Findings:
    done = _python("-c", _DEVICE_PROBE)
    if done.returncode:
        yield PROBLEM, f"Install a matching torch and torchvision: {_last_line(done)}"
        return
    yield "device", _last_line(done)
    for line in done.stderr.splitlines():
        if line.startswith("clsp: warning: "):
            yield "warning", line.removeprefix("clsp: warning: ")


def _transformers() -> Findings:
    """No failure: the default extractor does without it."""
    if obstacle := _last_line(_python("-c", _TRANSFORMERS_PROBE)):
        yield "warning", f"The extractors hf: and blip2 cannot run: {obstacle}"


def _faiss() -> Findings:
    builds = sorted(set(metadata.packages_distributions().get("faiss", ())))
    found = ", ".join(f"{name} {metadata.version(name)}" for name in builds)
    yield "faiss", found or "not installed (the search does not need it)"
    if len(builds) > 1:
        yield PROBLEM, "These faiss builds overwrite each other. Uninstall all, then install one."
    elif builds and (done := _python("-c", "import torch, faiss")).returncode:
        yield PROBLEM, f"faiss does not import beside torch. Uninstall it: {_last_line(done)}"


def _repo(folder: Path) -> Findings:
    local.load(detection.up_to_the_top(folder), None)
    if file := installed().local_file:
        yield "local", file[0]
    repo = detection.find_repo([folder, *folder.parents[:2]], None)
    if repo is None:
        yield "repo", detection.unknown_repo(folder, None)
        return
    adapter, commit = repo.adapter, repo.commit()
    yield "repo", f"{adapter.name} in {repo.root}"
    verified = "verified" if commit == adapter.commit else f"verified: {adapter.commit or 'none'}"
    yield "commit", f"{commit or 'unknown'} ({verified})"
    yield "repairs", "; ".join(repair.name for repair in adapter.repairs) or "none"
    if adapter.weights:
        files = [str(file.relative_to(repo.root)) for file in repo.root.glob(adapter.weights)]
        missing = f"no {adapter.weights}; instance-dependent sets need them, or --clsp-weights"
        yield "weights", ", ".join(sorted(files)) or missing
    if absent := [name for name in adapter.requires if not importlib.util.find_spec(name)]:
        extras = metadata.metadata("clsp-plugin").get_all("Provides-Extra") or []
        fix = f" Install the extra [{adapter.name}]." if adapter.name in extras else ""
        yield PROBLEM, f"The repo imports {', '.join(absent)}, which is not installed.{fix}"
