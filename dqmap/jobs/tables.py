"""In-memory tables among a job's inputs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dqmap.errors import UsageError
from dqmap.formats.columns import Request
from dqmap.formats.files import InputFile
from dqmap.formats.frames import arrow_table
from dqmap.formats.memory import TableFile, TableSource
from dqmap.formats.readers import open_source
from dqmap.formats.source import Source
from dqmap.jobs.plan import Plan
from dqmap.runtime.job import Settings


def with_tables(plan: Plan, frames: Sequence[Any], settings: Settings) -> Plan:
    tables = list(map(arrow_table, frames))
    if settings.cluster or settings.resume:
        raise UsageError("`cluster` and `resume` need files; write the table to Parquet first")
    names = ["table"] if len(tables) == 1 else [f"table {number}" for number in range(1, len(tables) + 1)]
    return replace(plan, files=list(map(TableFile.holding, tables, names)), open=_open)


def _open(file: InputFile, request: Request) -> Source:
    return TableSource(file, request) if isinstance(file, TableFile) else open_source(file, request)
