"""The report files that a caller can ask for."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TypeVar

from dqmap.errors import RunError, UsageError, describe_os_error
from dqmap.jobs.result import FileNote, Result
from dqmap.pipeline.result import PipelineResult
from dqmap.storage import Location

AnyRun = TypeVar("AnyRun", Result, PipelineResult)
Name = str | os.PathLike[str] | None

_ENDINGS = {"rejects": (".parquet", ".csv", ".jsonl", ".xlsx"), "report": (".html", ".htm"), "prometheus": (".prom",)}


@dataclass(frozen=True, kw_only=True)
class Reports:
    """Whatever can be wrong with a name is found here, before the job runs. Each view is imported only if asked for."""

    rejects: Name = None
    report: Name = None
    junit: Name = None
    prometheus: Name = None

    def __post_init__(self) -> None:
        for kind, location in self._asked.items():
            if fault := _fault(kind, location):
                raise UsageError(f"--{kind} {location}: {fault}")
        if len({location.identity for location in self.locations}) < len(self.locations):
            raise UsageError("two reports are the same file; give each a name of its own")

    @property
    def need_rejects(self) -> bool:
        return "rejects" in self._asked

    @property
    def locations(self) -> list[Location]:
        return list(self._asked.values())

    def write(self, result: AnyRun) -> AnyRun:
        if isinstance(result, Result):
            result.display = _display
        for kind, location in self._asked.items():
            try:
                with _replacing(location, 0o600 if kind == "rejects" else 0o666) as draft:
                    if kind == "rejects":
                        _write_rejects(result, location, draft)
                    else:
                        draft.write_bytes(_text(kind, result, location).encode())
            except OSError as error:
                raise RunError(f"the run {result.status}, but {location}: {describe_os_error(error)}") from error
        return result

    @property
    def _asked(self) -> dict[str, Location]:
        names = {field.name: getattr(self, field.name) for field in fields(self)}
        return {kind: Location.of(name) for kind, name in names.items() if name is not None}


def note_breakdown(name: str) -> None:
    """Or the metrics of the last run would go on saying that all is well. Only such a file is written over."""
    from dqmap.reports.prometheus import START, prometheus

    with suppress(OSError):  # the error that broke the run is the one to show
        if "://" not in name and (path := Path(name)).is_file() and path.read_bytes().startswith(START):
            with _replacing(Location.of(path), 0o666) as draft:
                draft.write_text(prometheus(None, path.stem), "utf-8")


def _fault(kind: str, location: Location) -> str | None:
    path = Path(location.identity)
    if location.name == "-" or (location.is_local and path.exists() and not path.is_file()):
        return "this is a folder, a pipe or a device; a report needs the name of a file"
    if kind in _ENDINGS and not location.path.lower().endswith(_ENDINGS[kind]):
        return f"the name must end in {' or '.join(_ENDINGS[kind])}"
    if not location.is_local:
        return None
    if kind == "junit" and path.suffix.lower() != ".xml" and path.exists():  # as after `--junit *.csv`
        with path.open("rb") as file:
            if file.read(1) not in b"<":
                return "this file holds something else, so it is not written over; choose a name that ends in .xml"
    folder = next(parent for parent in path.parents if parent.exists())
    return (
        None if folder.is_dir() and os.access(folder, os.W_OK) else f"{folder} is not a folder that can be written in"
    )


@contextmanager
def _replacing(location: Location, mode: int) -> Iterator[Path]:
    """A file to write, which then becomes `location` in one step."""
    folder = Path(location.identity).parent if location.is_local else Path(tempfile.gettempdir())
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f".dqmap-{secrets.token_hex(8)}"
    draft.touch(mode if location.is_local else 0o600, exist_ok=False)
    try:
        yield draft
        if location.is_local:
            draft.replace(location.identity)
        else:
            Location.of(draft).copy_to(location)
    finally:
        draft.unlink(missing_ok=True)


def _write_rejects(run: Result | PipelineResult, location: Location, draft: Path) -> None:
    from dqmap.reports import outline, rejects

    format = location.path.rpartition(".")[2].lower()
    if format != "xlsx":
        {"parquet": rejects.write_parquet, "csv": rejects.write_csv, "jsonl": rejects.write_jsonl}[format](run, draft)
        return

    from dqmap.reports.workbook import write_workbook

    if warning := write_workbook(run, draft):
        outline.jobs(run)[-1].warnings.append(FileNote(location.name, warning))


def _text(kind: str, run: Result | PipelineResult, location: Location) -> str:
    if kind == "report":
        from dqmap.reports.page import page

        return page(run)
    if kind == "junit":
        from dqmap.reports.junit import junit

        return junit(run)

    from dqmap.reports.prometheus import prometheus

    return prometheus(run, Path(location.path).stem)


def _display(result: Result) -> str:
    from dqmap.reports.brief import brief

    return brief(result)
