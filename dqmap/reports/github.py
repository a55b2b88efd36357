"""Annotations and a step summary, for a run inside GitHub Actions."""

import os
from collections.abc import Iterator
from pathlib import Path

from dqmap.reports.brief import brief
from dqmap.reports.outline import Run, Section, findings, sections
from dqmap.reports.text import inert


def annotations(run: Run) -> Iterator[str]:
    for section in sections(run):
        yield from _of_section(section, "error" if section.status == "failed" else "warning")


def add_summary(run: Run, path: str) -> None:
    with Path(path).open("a", encoding="utf-8") as summary:
        summary.write(f"\n\n{brief(run)}\n\n")


def _of_section(section: Section, level: str) -> Iterator[str]:
    """GitHub shows only the first ten of each level, so those that point at a file come first."""
    prefix = f"{section.name}: " if section.name else ""
    if job := section.job:
        yield from (_command(level, f"{prefix}Unreadable file", note.message, note.file) for note in job.errors)
        for outcome, severity in (("rejected", level), ("kept", "warning")):
            for found in findings(job, outcome):
                for first in found.examples[:1]:
                    message = f"{found.amount} {outcome}. The first: {first.message}"
                    yield _command(severity, prefix + found.name, message, first.file, first.line)
        yield from (_command("warning", f"{prefix}Warning", note.message, note.file) for note in job.warnings)
    for verdict in section.gates:
        if severity := {"failed": "error", "warned": "warning"}.get(verdict.status, ""):
            yield _command(severity, f"{prefix}Gate {verdict.status}", f"{verdict.metric} {verdict.message}")
    if section.message and section.status == "failed":
        yield _command("error", f"{prefix}Step failed", section.message)


def _command(level: str, title: str, message: str, file: str | None = None, line: int | None = None) -> str:
    given = {"file": file and _in_repository(file), "line": line and str(line), "title": title}
    properties = ",".join(
        f"{key}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}" for key, value in given.items() if value
    )
    return f"::{level} {properties}::{_escaped(message)}"


def _escaped(text: str) -> str:
    return inert(text).replace("%", "%25")


def _in_repository(file: str) -> str:
    """GitHub wants a path from the top of the checkout, whichever folder the step runs in."""
    top, path = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve(), Path(file).resolve()
    return path.relative_to(top).as_posix() if path.is_relative_to(top) and os.path.lexists(path) else file
