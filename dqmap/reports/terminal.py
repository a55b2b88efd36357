"""The summary that a person reads. It has colour on a terminal and is plain when piped."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import typer

from dqmap.counters import GOOD
from dqmap.reports.text import counted, inert, shortened

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    from dqmap.gates import Verdict
    from dqmap.jobs.result import Result
    from dqmap.reports.outline import Run
    from dqmap.runtime.quarantine import Example

EXAMPLES_SHOWN = 3
_PROGRESS_AFTER_SECONDS = 0.5
_COLOURS = {"passed": "green", "failed": "red"}


def print_result(result: "Run") -> None:
    typer.echo("\n".join(summary(result)))


def summary(run: "Run") -> Iterator[str]:
    from dqmap.reports.outline import headline, sections  # which loads Arrow, and `--help` must not

    every = sections(run)
    for section in every:
        job = section.job
        lines = list(_job(job, section.gates) if job else _gates(section.gates))
        if not section.name:
            yield from lines
            yield f"\n{_status(section.status, str.upper)}{inert(': ' + _ending(job)) if job and job.output else ''}"
            return
        lines += [f"\n{inert(_ending(job))}"] if job and job.output else []
        if job and section.status == "passed" and not (job.records["read"] or job.published or section.gates):
            lines = []  # its message says that nothing was new
        name = typer.style(inert(section.name), bold=True)
        message = "\n    ".join(map(inert, section.message.split("\n")))
        yield f"{_status(section.status)}  {name}  {message}".rstrip()
        yield from (f"    {line}".rstrip() for text in lines for line in text.split("\n"))
        yield ""
    yield f"{_status(run.status, str.upper)}: {headline(run)}"


def _job(job: "Result", gates: Iterable["Verdict"]) -> Iterator[str]:
    from dqmap.reports.outline import accounts, findings

    yield accounts(job)
    for title, counts in (("Counters", job.counters), ("Failed checks", job.failures), ("Repairs", job.repairs)):
        if list(counts) == [GOOD]:  # the line above says as much
            continue
        width = max(map(len, counts), default=0)
        yield from _section(title, [f"{inert(name):{width}}  {count:>11,}" for name, count in counts.items()])
    yield from _gates(gates)
    for outcome, remark in (("rejected", ""), ("kept", " (kept)")):
        for found in findings(job, outcome):
            yield from _section(inert(found.name) + remark, list(map(_example, found.examples[:EXAMPLES_SHOWN])))
    for title, notes in (("Unreadable files", job.errors), ("Warnings", job.warnings)):
        yield from _section(title, [inert(f"{note.file}: {note.message}") for note in notes])


def _gates(gates: Iterable["Verdict"]) -> Iterator[str]:
    return _section("Gates", [f"{_status(gate.status)}  {inert(f'{gate.metric} {gate.message}')}" for gate in gates])


def _section(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield "\n" + typer.style(title, bold=True)
        yield from (f"  {line}" for line in lines)


def _status(status: str, spell: Callable[[str], str] = str) -> str:
    return typer.style(spell(status), fg=_COLOURS.get(status, "yellow"), bold=True)


def _example(example: "Example") -> str:
    seen = example.raw if example.raw is not None else example.value
    shown = "" if seen is None else "  | " + inert(shortened(seen, 120))
    return inert(f"{example.file}:{example.line}: {example.message}") + typer.style(shown, dim=True)


def _ending(job: "Result") -> str:
    fate = f"published {counted(len(job.parts), 'part')}" if job.published else "nothing was published"
    rejects = f"; the rejects are in {job.quarantine[0].name.rpartition('/')[0]}" if job.quarantine else ""
    return f"{fate} to {job.output}{rejects}"


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """A bar on standard error, if that is a terminal and once the work proves long."""
    started = time.monotonic()
    bars: list[tuple[Progress, TaskID]] = []

    def show(done: int, total: int) -> None:
        if not bars and time.monotonic() - started > _PROGRESS_AFTER_SECONDS:
            from rich.console import Console
            from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

            columns = BarColumn(), DownloadColumn(), TimeRemainingColumn()
            bar = stack.enter_context(Progress(*columns, console=Console(stderr=True), transient=True))
            bars.append((bar, bar.add_task("")))
        for bar, task in bars:
            bar.update(task, completed=done, total=total)

    with ExitStack() as stack:
        yield show if sys.stderr.isatty() else None
