"""The half of a Context that map and reduce tasks share: counting and writing."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import Enum
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

import pyarrow as pa

from dqmap.arrays import as_text
from dqmap.counters import MAX_COUNTERS, Tally, counter_name, too_many_counters
from dqmap.errors import DqmapError, RunError, is_hopeless
from dqmap.formats.schemas import conform
from dqmap.mapper import Context, Split
from dqmap.runtime.attempt import Attempt, AttemptError
from dqmap.runtime.cache import local_path
from dqmap.runtime.job import Job
from dqmap.runtime.outputs import Output, Written
from dqmap.runtime.statistics import Observer
from dqmap.usercode import describe_exception

MAX_OUTPUTS = 100
_BUFFER_ROWS = 16 << 10


class WritingContext(Context):
    def __init__(self, job: Job, split: Split, attempt: Attempt, *, writes_out: bool = True) -> None:
        cache = {name: local_path(file) for name, file in job.cache.items()}
        super().__init__(split, job.config, cache, wants_rows=bool(job.output or job.statistics))
        self._job, self._attempt, self._tally = job, attempt, Tally(clocks=self.clocks)
        self._stem = job.scratch / attempt.file_stem()
        self._counts: dict[str, int] = {}
        self._rows: list[dict[str, Any]] = []  # for OUT
        self._named_rows: dict[str, list[dict[str, Any]]] = {}
        self._outputs: dict[str | None, Output] = {}
        self._observer = Observer(job.statistics if writes_out else (), self._stem, job.partitions)
        self._on_error = ExitStack()
        if writes_out and job.output:
            self._output(None)  # a split with no rows still has a part

    def count(self, name: str | Enum, amount: int = 1) -> None:
        text: Any = name if type(name) is str else getattr(name, "_name_", name)  # hashing an Enum member is slow
        try:
            self._counts[text] += amount
        except KeyError:
            if len(self._counts) >= MAX_COUNTERS:
                raise too_many_counters(str(text)) from None
            self._counts[text] = amount

    def write(self, value: Any, *, output: str | None = None, key: Any = None) -> None:
        if type(value) is dict and key is None:
            rows = self._rows if output is None else self._named_rows.setdefault(output, [])
            rows.append(value.copy())  # the caller may fill the same dict again
            if len(rows) >= _BUFFER_ROWS:
                self._flush(output, rows)
        elif isinstance(value, pa.RecordBatch | pa.Table) and key is None:
            self._flush(output, self._rows if output is None else self._named_rows.get(output, []))
            for batch in value.to_batches() if isinstance(value, pa.Table) else [value]:
                self._write_batch(output, batch)
        else:
            row = dict(value) if isinstance(value, dict) else {"value": value}
            self.write(row if key is None else {"key": key, **row}, output=output)

    def progress(self) -> None:
        self._attempt.beat()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around the user's code. If that fails, this attempt's files are closed unfinished."""
        with self._on_error:
            try:
                yield
            except DqmapError:
                raise
            except (Exception, SystemExit) as error:
                if not self._job.runs_user_code or is_hopeless(error):
                    raise
                self._note_record()
                raise AttemptError(describe_exception(error, with_message=not self._job.sensitive)) from None
            self._on_error.pop_all()

    def _note_record(self) -> None:
        """Tells the driver which record is in hand."""

    def _close_outputs(self) -> dict[str | None, Written]:
        for name, amount in self._counts.items():
            if amount != int(amount):
                raise RunError(f"the counter {counter_name(name)} was given a fraction; counters hold whole numbers")
            self._tally.counters[counter_name(name)] += int(amount)
        self._flush(None, self._rows)
        for name, rows in self._named_rows.items():
            self._flush(name, rows)
        return {name: output.close() for name, output in self._outputs.items()}

    def _flush(self, output: str | None, rows: list[dict[str, Any]]) -> None:
        if not rows:
            return
        batch = pa.record_batch({name: _column(name, values) for name, values in _by_column(rows).items()})
        rows.clear()
        self._write_batch(output, batch)
        self._attempt.beat()

    def _write_batch(self, output: str | None, batch: pa.RecordBatch) -> None:
        if output is None and self._observer.functions:
            schema = self._job.schemas.get(None)
            self._observer.observe(conform(batch, schema) if schema and self._job.runs_user_code else batch)
        if self._job.output:
            self._output(output).write(batch)

    def _output(self, name: str | None) -> Output:
        if name not in self._outputs:
            if name is not None and not re.fullmatch(r"[A-Za-z0-9][\w-]*", name, re.ASCII):
                raise RunError(f"output={name!r}: a name has only letters, digits, _ and -")
            if len(self._outputs) > MAX_OUTPUTS:
                raise RunError(f"more than the limit of {MAX_OUTPUTS} named outputs; `partition_by` splits by value")
            file = self._stem.with_suffix(f".part{len(self._outputs)}")
            output = self._outputs[name] = Output(file, self._job.schemas.get(name), self._job.options_for(name))
            self._on_error.callback(output.abort)
        return self._outputs[name]


def _by_column(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    if sum(map(len, rows)) == len(rows) * len(rows[0]):
        with suppress(KeyError):  # mostly, every row has the keys of the first
            return {name: list(map(itemgetter(name), rows)) for name in rows[0]}
    return {name: list(map(dict.get, rows, repeat(name))) for name in dict.fromkeys(chain.from_iterable(rows))}


def _column(name: str, values: list[Any]) -> pa.Array:
    """Values of clashing types become text, as they would if they were in different batches."""
    if not isinstance(name, str):
        raise RunError(f"a row has the key {name!r}; column names are text")
    try:
        try:
            return pa.array(values)
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            return pa.concat_arrays([as_text(pa.array([value])) for value in values])
    except (pa.ArrowException, OverflowError) as error:
        raise RunError(f"the column '{name}' was given a value that Arrow cannot hold: {error}") from None
