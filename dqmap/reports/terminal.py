"""The summary that a person reads. It has colour on a terminal and is plain when piped."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    from dqmap.jobs.result import Result
    from dqmap.pipeline.result import PipelineResult
    from dqmap.runtime.quarantine import Example

EXAMPLES_SHOWN = 3
_PROGRESS_AFTER_SECONDS = 0.5
_COLOURS = {"passed": "green", "warned": "yellow", "failed": "red", "not judged": "yellow", "skipped": "yellow"}
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot steer a terminal or start a new line."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def print_result(result: "Result | PipelineResult") -> None:
    from dqmap.jobs.result import Result

    typer.echo("\n".join(summary(result) if isinstance(result, Result) else _pipeline_summary(result)))


def _pipeline_summary(pipeline: "PipelineResult") -> Iterator[str]:
    for name, step in pipeline.steps.items():
        yield f"{_status(step.status)}  {typer.style(inert(name), bold=True)} ({step.kind})  {inert(step.message)}"
        lines = [
            *_section("Step gates", [f"{_status(v.status)}  {inert(f'{v.metric} {v.message}')}" for v in step.gates])
        ]
        lines += summary(step.result) if step.result else ()
        yield from (f"    {line}".rstrip() for text in lines for line in text.split("\n"))
    yield f"\n{_status(pipeline.status, str.upper)}: {inert(pipeline.name)}"


def summary(result: "Result") -> Iterator[str]:
    records = result.records
    yield (
        f"{records['read']:,} records read: {records['clean']:,} clean ({records['repaired']:,} repaired), "
        f"{records['rejected']:,} rejected, {records['skipped']:,} skipped"
    )
    for title, counts in (
        ("Counters", result.counters),
        ("Failed checks", result.failures),
        ("Repairs", result.repairs),
    ):
        if counts:
            width = max(map(len, counts))
            yield from _section(title, [f"{inert(name):{width}}  {count:>11,}" for name, count in counts.items()])
    yield from _section("Gates", [f"{_status(v.status)}  {inert(f'{v.metric} {v.message}')}" for v in result.gates])
    by_name: dict[str, list[Example]] = {}
    for example in result.examples:
        if example.outcome != "repaired":
            by_name.setdefault(f"{example.name} (kept)" if example.outcome == "kept" else example.name, []).append(
                example
            )
    for name, examples in by_name.items():
        yield from _section(inert(name), [_example(example) for example in examples[:EXAMPLES_SHOWN]])
    for title, notes in (("Unreadable files", result.errors), ("Warnings", result.warnings)):
        yield from _section(title, [inert(f"{note.file}: {note.message}") for note in notes])
    yield f"\n{_status(result.status, str.upper)}{inert(_ending(result))}"


def _section(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield "\n" + typer.style(title, bold=True)
        yield from (f"  {line}" for line in lines)


def _status(status: str, spell: Callable[[str], str] = str) -> str:
    return typer.style(spell(status), fg=_COLOURS[status], bold=True)


def _example(example: "Example") -> str:
    seen = example.raw if example.raw is not None else example.value
    shown = "" if seen is None else "  | " + inert(seen if len(seen) <= 120 else seen[:119] + "…")
    return inert(f"{example.file}:{example.line}: {example.message}") + typer.style(shown, dim=True)


def _ending(result: "Result") -> str:
    if not result.output:
        return ""
    parts = len(result.parts)
    fate = f": published {parts:,} part{'s' * (parts != 1)} to {result.output}"
    ending = fate if result.published else f": nothing was published to {result.output}"
    return ending + (
        f"; the rejects are in {result.quarantine[0].name.rpartition('/')[0]}" if result.quarantine else ""
    )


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
