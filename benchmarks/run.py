"""Runs the cells in cells/: run.py [--repeats N] [GLOB...]. Inputs are kept in build/bench, or $DQMAP_BENCH_DIR."""

import argparse
import pkgutil
import sys
from fnmatch import fnmatch
from importlib import import_module

from harness import HERE, measure


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("globs", nargs="*", default=["*"], help="names of cells")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--list", action="store_true", help="name the cells and stop")
    arguments = parser.parse_args()
    modules = [import_module(f"cells.{module.name}") for module in pkgutil.iter_modules([str(HERE / "cells")])]
    cells = [cell for module in modules for cell in module.CELLS if any(fnmatch(cell.name, g) for g in arguments.globs)]
    if arguments.list:
        print(*(cell.name for cell in cells), sep="\n")
        return 0
    print("| Cell | Program | Median s | Time ratio | Peak MB | Output MB | Counts |\n|---|---|--:|--:|--:|--:|---|")
    agreed = [measure(cell, arguments.repeats) for cell in cells]
    return 0 if cells and all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
