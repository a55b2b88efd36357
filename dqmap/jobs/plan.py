"""What a job reads, runs, judges and writes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from dqmap.errors import UsageError
from dqmap.formats.columns import Request
from dqmap.formats.files import Address, InputFile
from dqmap.formats.options import OutputOptions
from dqmap.formats.readers import open_source
from dqmap.formats.source import Source
from dqmap.gates import Gate
from dqmap.runtime.commit import Mode
from dqmap.runtime.job import Job
from dqmap.storage import Location


@dataclass(frozen=True, kw_only=True)
class Plan:
    inputs: Sequence[Address]
    files: Sequence[InputFile] = ()  # more inputs, found already
    request: Request
    open: Callable[[InputFile, Request], Source] = open_source
    job: Job
    # The columns that rules declare; each clean record is then one row. None if the Mapper chooses what to write.
    declared: pa.Schema | None = None
    gates: Sequence[Gate] = ()
    allow_empty: bool = False
    aborting: frozenset[str] = frozenset()
    output: Location | None = None  # None only judges
    keeps_rows: bool = False  # with no output: `Result.parts` then holds the clean rows
    mode: Mode | None = None
    options: OutputOptions = field(default_factory=OutputOptions)
    rules: str | None = None  # its name, for the record
    definition: bytes = b""  # changes whenever the rules or the code do
    reads: Sequence[Location] = ()  # files besides the inputs, such as the rules
    reports: Sequence[Location] = ()  # files that the caller will write


def with_format(options: OutputOptions, format: str | None) -> OutputOptions:
    if format not in (None, "parquet", "csv", "jsonl"):
        raise UsageError(f"--format {format}: expected parquet, csv or jsonl")
    return options.model_copy(update={"format": format}) if format else options
