"""The report files that a caller can ask for."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from dqmap.errors import RunError, UsageError, describe_os_error
from dqmap.formats.options import OutputOptions
from dqmap.jobs.result import Result
from dqmap.pipeline.result import PipelineResult
from dqmap.runtime import quarantine
from dqmap.runtime.outputs import write_all
from dqmap.storage import Location

Run = TypeVar("Run", Result, PipelineResult)


@dataclass(frozen=True, kw_only=True)
class Reports:
    rejects: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if self.rejects and Path(self.rejects).suffix.lower() != ".parquet":
            raise UsageError(f"--rejects {self.rejects}: the name must end in .parquet")
        for location in self.locations:
            if Path(location.path).is_dir():
                raise UsageError(f"{location} is a folder; a report needs the name of a file")

    @property
    def need_rejects(self) -> bool:
        return bool(self.rejects)

    @property
    def locations(self) -> list[Location]:
        return [Location.of(self.rejects)] if self.rejects else []

    def write(self, result: Run) -> Run:
        if self.rejects:
            try:
                _write_rejects(result, Path(Location.of(self.rejects).path))
            except OSError as error:
                raise RunError(f"the job {result.status}, but {self.rejects}: {describe_os_error(error)}") from error
        return result


def _write_rejects(run: Result | PipelineResult, path: Path) -> None:
    jobs = [run] if isinstance(run, Result) else [step.result for step in run.steps.values() if step.result]
    batches = (batch for job in jobs for batch in quarantine.read_quarantine(job.quarantine or []))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.touch(0o600, exist_ok=False)
    try:
        write_all(batches, Location.of(draft), quarantine.SCHEMA, OutputOptions())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
