"""List the installed adapters, pruning steps and extractors."""

import argparse

from tabulate import tabulate

from .._core.registry import BUILT_IN, installed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(arguments: argparse.Namespace) -> int:
    registry = installed()
    rows = [(name, one.url, one.commit[:12]) for name, one in sorted(registry.adapters.items())]
    print(tabulate(rows, ["Adapter", "Repo", "Verified commit"], disable_numparse=True))
    print(f"\nPruning steps: {', '.join(registry.steps)}")
    if scorers := [name for name in registry.scorers if name not in BUILT_IN]:
        print(f"Plugins that give scores: {', '.join(scorers)}")
    print(f"Extractors: {', '.join(sorted(registry.extractors))}")
    for name in registry.broken:
        print(registry.describe_broken(name))
    return 0
