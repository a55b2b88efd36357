"""Times whole processes in turn, and checks that they agree on the counts."""

import json
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
RULES = HERE.parent / "rules"
DATA = Path(os.environ.get("DQMAP_BENCH_DIR", HERE.parent / "build" / "bench")).absolute()
SCALE = float(os.environ.get("DQMAP_BENCH_SCALE", "1"))  # below 1 for a quick trial, in a folder of its own


@dataclass(frozen=True)
class Cell:
    """One job. Each program runs in an empty folder; the first is the one that the others are compared with.

    A program's last line of output is JSON: dqmap's summary, or a peer's {"clean": n, "rejected": n}.
    """

    name: str
    programs: Callable[[], dict[str, list]]  # makes the inputs, and gives each program's arguments
    note: str = ""  # where a peer does less, or gets the job wrong
    may_differ: tuple[str, ...] = ()  # the programs whose counts the note explains


def generated(name: str, write: Callable, *arguments) -> Path:
    """The input `name`, made on first use by `write(path, *arguments)`."""
    path = DATA / name
    if not path.exists():
        (DATA / "draft").mkdir(parents=True, exist_ok=True)
        # In its own process, since a child's peak memory starts from its parent's.
        maker = multiprocessing.get_context("fork").Process(target=write, args=(DATA / "draft" / name, *arguments))
        maker.start()
        maker.join()
        if maker.exitcode:
            sys.exit(f"could not make {name}")
        (DATA / "draft" / name).rename(path)
    return path


def dqmap(*arguments) -> list:
    return [sys.executable, "-m", "dqmap", *arguments, "--json"]


def peer(script: str, *arguments) -> list:
    return [sys.executable, HERE / "peers" / script, *arguments]


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float  # the peak of the largest process
    output_megabytes: float
    counts: dict


def run_once(arguments: list) -> Timing:
    folder = DATA / f"run-{os.getpid()}"
    folder.mkdir(parents=True)
    try:
        started = time.perf_counter()
        with subprocess.Popen(list(map(str, arguments)), cwd=folder, stdout=subprocess.PIPE, text=True) as process:
            printed = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            sys.exit(f"{arguments} failed: {printed[-500:]}")
        size = sum(file.stat().st_size for file in folder.glob("out*/**/*") if file.is_file())
    finally:
        shutil.rmtree(folder)
    summary = json.loads(printed.splitlines()[-1])
    summary = next(iter(summary["steps"].values())) if "steps" in summary else summary
    records = summary.get("records", summary)
    counts = {name: records[name] for name in ("clean", "rejected") if name in records}
    return Timing(seconds, usage.ru_maxrss * 1024 / 1e6, size / 1e6, counts)


def measure(cell: Cell, repeats: int) -> bool:
    """Prints a table row per program. False if the counts of one differ that should not."""
    programs = cell.programs()
    rounds = [{name: run_once(arguments) for name, arguments in programs.items()} for _ in range(repeats)]
    medians = {name: statistics.median(timings[name].seconds for timings in rounds) for name in programs}
    first, agreed = next(iter(programs)), True
    for name, timing in rounds[-1].items():
        same = all(rounds[-1][first].counts.get(kind, count) == count for kind, count in timing.counts.items())
        agreed &= same or name in cell.may_differ
        peak = max(timings[name].megabytes for timings in rounds)
        counts = ", ".join(f"{count:,} {kind}" for kind, count in timing.counts.items()) + (
            "" if same else " (differs)"
        )
        print(
            f"| {cell.name} | {name} | {medians[name]:.2f} | {medians[name] / medians[first]:.2f} "
            f"| {peak:.0f} | {timing.output_megabytes:.1f} | {counts} |",
            flush=True,
        )
    if cell.note:
        print(f"| {cell.name} | | | | | | {cell.note} |")
    return agreed
