"""Users' Reducers, on the same shuffle that `unique` uses."""

import heapq
import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, NoReturn

import pyarrow as pa

from dqmap.counters import Tally
from dqmap.errors import RunError
from dqmap.mapper import Split
from dqmap.runtime.attempt import Attempt
from dqmap.runtime.context import WritingContext
from dqmap.runtime.job import Job
from dqmap.runtime.outputs import Written
from dqmap.runtime.shuffle import Shuffled, ShuffleWriter
from dqmap.runtime.spill import Spill
from dqmap.runtime.statistics import Observed
from dqmap.storage import Location

BUFFER_PAIRS = 200_000
_CHUNK_VALUES = 1024
_MERGE_WIDTH = 64  # sorted runs open at once

Group = tuple[Any, Sequence[Any]]  # a key, and some of its values


class PairWriter:
    """Groups a map task's pairs by key, and spills them as sorted runs."""

    def __init__(self, job: Job, location: Location) -> None:
        assert job.reducer
        self.reducer, self.count, self.writer = job.reducer(), job.reducers, ShuffleWriter(location)
        self.groups: dict[Any, list[Any]] = {}
        self.room = BUFFER_PAIRS

    def write_through(self, unkeyed: Callable[..., None]) -> Callable[..., None]:
        def write(value: Any, *, output: str | None = None, key: Any = None) -> None:
            if output is not None:
                return unkeyed(value, output=output, key=key)
            if key is None:
                raise RunError("this job has a Reducer, so `ctx.write` needs key=..., or output=...")
            kept = value.copy() if type(value) in (dict, list) else value
            try:
                self.groups[key].append(kept)
            except KeyError:
                self.groups[key] = [kept]
            self.room -= 1
            return None if self.room else self._flush()

        return write

    def close(self) -> Shuffled:
        self._flush()
        return self.writer.close()

    def _flush(self) -> None:
        shares: dict[int, list[Group]] = {}
        with _comparing_keys():
            keys = sorted(self.groups)
        for key in keys:
            shares.setdefault(self._partition(key), []).append((key, list(self.reducer.combine(key, self.groups[key]))))
        for partition, groups in shares.items():
            self.writer.write_run(partition, _packed(groups))
        self.groups, self.room = {}, BUFFER_PAIRS

    def _partition(self, key: Any) -> int:
        chosen = self.reducer.partition(key, self.count)
        if chosen is None:
            return _stable_hash(key) % self.count if self.count > 1 else 0
        if not 0 <= chosen < self.count:
            raise RunError(f"`partition` gave {chosen}, and there are {self.count} reducers")
        return int(chosen)


@contextmanager
def _comparing_keys() -> Iterator[None]:
    try:
        yield
    except TypeError as error:
        raise RunError(f"the keys cannot be sorted for the Reducer ({error}); write keys of one type") from None


def _stable_hash(key: Any) -> int:
    """Equal keys hash alike in every process, which Python's own hash of text does not promise."""
    if isinstance(key, tuple):
        return zlib.crc32(repr([_stable_hash(item) for item in key]).encode())
    return hash(key) if hasattr(key, "as_integer_ratio") else zlib.crc32(str(key).encode(errors="replace"))


def _packed(groups: Iterable[Group]) -> Iterator[pa.RecordBatch]:
    chunk, size = list[Group](), 0
    for key, values in groups:
        for start in range(0, len(values), _CHUNK_VALUES):
            chunk.append((key, piece := values[start : start + _CHUNK_VALUES]))
            if (size := size + len(piece)) >= _CHUNK_VALUES:
                yield pa.record_batch({"groups": [pickle.dumps(chunk)]})
                chunk, size = [], 0
    yield pa.record_batch({"groups": [pickle.dumps(chunk)]})


@dataclass
class Reduced:
    tally: Tally
    outputs: dict[str | None, Written]
    observed: Observed


@dataclass(frozen=True)
class ReduceTask:
    job: Job
    runs: Sequence[Spill]  # each sorted by key; in input order

    def __call__(self, attempt: Attempt) -> Reduced:
        assert self.job.reducer
        ctx = _ReduceContext(self.job, Split("", 0, 0), attempt)
        with ctx.running():
            reducer = self.job.reducer()
            reducer.setup(ctx)
            try:
                for key, groups in groupby(self._merged(attempt), itemgetter(0)):
                    reducer.reduce(key, chain.from_iterable(values for _, values in groups), ctx)
            finally:
                reducer.cleanup(ctx)
            return ctx.close()

    def _merged(self, attempt: Attempt) -> Iterator[Group]:
        def read(run: Spill) -> Iterator[Group]:
            for batch in run:
                attempt.beat()
                yield from pickle.loads(batch["groups"][0].as_py())

        def merge(runs: Sequence[Spill]) -> Iterator[Group]:
            with _comparing_keys():
                yield from heapq.merge(*map(read, runs), key=itemgetter(0))

        runs = self.runs
        while len(runs) > _MERGE_WIDTH:
            writer = ShuffleWriter(self.job.scratch / attempt.file_stem())
            for start in range(0, len(runs), _MERGE_WIDTH):
                writer.write_run(0, _packed(merge(runs[start : start + _MERGE_WIDTH])))
            runs = writer.close().runs(0)
        return merge(runs)


class _ReduceContext(WritingContext):
    def close(self) -> Reduced:
        return Reduced(self._tally, self._close_outputs(), self._observer.close())

    def _no_records(self, *_: Any, **__: Any) -> NoReturn:
        raise RunError("a Reducer has no input records to read or reject; it can count and write")

    batches = records = reject = fail = repaired = surviving = keep_first = _no_records
