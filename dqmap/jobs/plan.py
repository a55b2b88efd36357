"""What a job reads, runs, judges and writes."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from dqmap.errors import UsageError
from dqmap.formats.columns import Request
from dqmap.formats.files import Address, InputFile
from dqmap.formats.options import OutputOptions
from dqmap.formats.readers import open_source
from dqmap.formats.source import Source
from dqmap.gates import Gate, Values
from dqmap.jobs.pending import Changes
from dqmap.jobs.result import FileNote
from dqmap.mapper import BatchMapper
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
    on_local_clock: Collection[str] = ()  # the columns that are compared with this machine's time, if that is not UTC
    output: Location | None = None  # None only judges
    keeps_rows: bool = False  # with no output: `Result.parts` then holds the clean rows
    mode: Mode | None = None
    options: OutputOptions = field(default_factory=OutputOptions)
    rules: str | None = None  # its name, for the record
    definition: bytes = b""  # changes whenever the rules or the code do
    # What else the rows depend on, such as the time or a secret. Only a salted digest of it is ever stored.
    circumstances: Sequence[object] = field(default=(), repr=False)
    reads: Sequence[Location] = ()  # files besides the inputs, such as the rules
    reports: Sequence[Location] = ()  # files that the caller will write
    checks: Mapping[str, str] = field(default_factory=dict)  # the `on_fail` of each check, by id
    # The metrics that the job can count, given the gates that ask for some.
    metrics: Callable[[Sequence[Gate]], Collection[str]] = lambda gates: ()
    # How to read the `unique` keys of the rows that an append adds to.
    earlier_keys: Callable[[], tuple[Callable[[], BatchMapper], Request]] | None = None

    kind: str = "clean"  # the command
    # What makes runs one job, with one history. A run is recorded only if there is any.
    identity: Sequence[Location | str] = ()
    name: str = ""  # of the job, for people
    record: Mapping[str, Any] = field(default_factory=dict)  # more for the run record
    given: Values = field(default_factory=dict)  # metrics of other jobs, for the gates
    warnings: Sequence[FileNote] = ()  # about files that were left out
    errors: Sequence[FileNote] = ()  # likewise, but they fail the run
    deliver: Callable[[Sequence[Location]], None] | None = None  # takes the kept rows, if the gates hold
    # What else changes in the work folder if the gates hold, given the run's id and the files that it took.
    changes: Callable[[str, Collection[str]], Changes] = lambda run_id, files: {}

    def mentions(self, parameter: str) -> bool:
        """Whether its SQL or its code may read this -D parameter."""
        return bool(re.search(rb"""[$'"]%b\b""" % re.escape(parameter.encode(errors="replace")), self.definition))


def with_format(options: OutputOptions, format: str | None) -> OutputOptions:
    if format not in (None, "parquet", "csv", "jsonl"):
        raise UsageError(f"--format {format}: expected parquet, csv or jsonl")
    return options.model_copy(update={"format": format}) if format else options
