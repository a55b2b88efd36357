"""Moves keyed data from map tasks to reduce tasks, through spill files cut into partitions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dqmap.arrays import NO_ROWS, Ints, arrow_flags, flags, text_buffers
from dqmap.formats.files import InputFile
from dqmap.runtime.attempt import Attempt
from dqmap.runtime.spill import Spill, SpillWriter
from dqmap.storage import Location

MAX_PARTITIONS = 256
PARTITION_BYTES = 16 << 20  # of keys in one reduce task's memory at a time
_BUFFER_BYTES = 8 << 20
_HASHED_BYTES = 256
_MIXER = np.uint64(0x9E3779B97F4A7C15)

Hashes = NDArray[np.uint64]


def partitions_for(files: Sequence[InputFile]) -> int:
    """A guess: a partition that turns out too large is reduced in parts."""
    size = sum(file.size * (4 if file.codec else 1) for file in files)
    return min(size // PARTITION_BYTES + 1, MAX_PARTITIONS)


@dataclass(frozen=True)
class Shuffled:
    """One task's spill. A partition is a list of runs, and a run is a range of the spill's batches."""

    spill: Spill
    places: dict[int, list[range]]

    def runs(self, partition: int) -> list[Spill]:
        return [self.spill.only(run) for run in self.places.get(partition, ())]

    def whole(self, partition: int) -> Spill:
        return self.spill.only(chain.from_iterable(self.places[partition]))


class ShuffleWriter:
    def __init__(self, location: Location) -> None:
        self.spill = SpillWriter(location)
        self.places: dict[int, list[range]] = {}

    def write_run(self, partition: int, batches: Iterable[pa.RecordBatch]) -> None:
        start = len(self.spill.extents)
        for batch in batches:
            self.spill.write(batch)
        self.places.setdefault(partition, []).append(range(start, len(self.spill.extents)))

    def close(self) -> Shuffled:
        return Shuffled(self.spill.close(), self.places)


class KeyWriter:
    """Partitions keys by their hash. In a batch, the first column says whose key it is and the others are the key."""

    def __init__(self, location: Location, partitions: int) -> None:
        self.writer, self.partitions = ShuffleWriter(location), partitions
        self.pending: list[pa.RecordBatch] = []

    def add(self, owners: Ints, key: Sequence[pa.Array]) -> None:
        columns = [pa.array(owners, pa.int64()), *map(_comparable, key)]
        self.pending.append(pa.RecordBatch.from_arrays(columns, list(map(str, range(len(columns))))))
        if sum(batch.nbytes for batch in self.pending) >= _BUFFER_BYTES:
            self._flush()

    def close(self) -> Shuffled:
        self._flush()
        return self.writer.close()

    def _flush(self) -> None:
        if not self.pending:
            return
        batch, self.pending = pa.concat_batches(self.pending), []
        partitions = (((_hashes(batch) >> 32) * self.partitions) >> 32).astype(np.uint8)
        batch, start = batch.take(np.argsort(partitions, kind="stable")), 0
        for partition, count in enumerate(np.bincount(partitions).tolist()):
            if count:
                self.writer.write_run(partition, [batch.slice(start, count)])
                start += count


@dataclass(frozen=True)
class KeyShare:
    """One reduce task's keys: a partition, or a part of one that is too large to hold."""

    spills: Sequence[Spill]  # in input order
    part: int
    parts: int

    def repeats(self, attempt: Attempt) -> Iterator[tuple[int, Ints, Ints]]:
        """A chunk at a time: how many keys it had, the owners of the repeated ones, and each one's first owner."""
        seen: list[pa.RecordBatch] = []
        for chunk in self._chunks(attempt):
            batch = pa.concat_batches([*seen, *chunk])
            later, first = _repeated(batch)
            owners = batch.column(0).to_numpy()
            yield sum(map(len, chunk)), owners[later], owners[first]
            is_first = np.ones(len(batch), bool)
            is_first[later] = False
            seen = [batch.filter(arrow_flags(is_first)) if len(later) else batch]

    def _chunks(self, attempt: Attempt) -> Iterator[list[pa.RecordBatch]]:
        chunk, size = [], 0
        for batch in chain.from_iterable(self.spills):
            attempt.beat()
            if self.parts > 1:
                batch = batch.filter(arrow_flags((_hashes(batch) & 0xFFFFFF) % self.parts == self.part))
            chunk.append(batch)
            if (size := size + batch.nbytes) > 2 * PARTITION_BYTES:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk


def key_shares(shuffled: Sequence[Shuffled]) -> list[KeyShare]:
    shares = []
    for partition in sorted({partition for one in shuffled for partition in one.places}):
        spills = [one.whole(partition) for one in shuffled if partition in one.places]
        parts = sum(spill.size for spill in spills) // (2 * PARTITION_BYTES) + 1
        shares += [KeyShare(spills, part, parts) for part in range(parts)]
    return shares


def _repeated(batch: pa.RecordBatch) -> tuple[Ints, Ints]:
    """The rows whose key an earlier row has, and that earlier row. Hashes only narrow the search."""
    hashes = _hashes(batch)
    ordered = np.sort(hashes)
    if not len(clashing := ordered[1:][ordered[1:] == ordered[:-1]]):
        return NO_ROWS, NO_ROWS
    suspects = np.flatnonzero(flags(pc.is_in(pa.array(hashes), pa.array(clashing))))
    groups = np.zeros(len(suspects), np.int64)
    for column in batch.columns[1:]:
        codes = column.take(suspects).dictionary_encode().indices.to_numpy()
        groups = pa.array(groups * len(suspects) + codes).dictionary_encode().indices.to_numpy().astype(np.int64)
    is_first = groups > np.append(-1, np.maximum.accumulate(groups)[:-1])  # codes count up by first appearance
    return suspects[~is_first], suspects[is_first][groups[~is_first]]


def _comparable(values: pa.Array) -> pa.Array:
    """As text, or as whole 64-bit words that are equal exactly when the values are."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_floating(values.type):
        return pc.add(values.cast(pa.float64()), 0.0).view(pa.int64())  # adding turns -0.0 into 0.0
    if pa.types.is_decimal(values.type):
        return values.cast(pa.decimal128(38, values.type.scale))
    if pa.types.is_temporal(values.type):
        values = values.view(pa.int32() if values.type.bit_width == 32 else pa.int64())
    return values if pa.types.is_string(values.type) else values.cast(pa.int64())


def _hashes(batch: pa.RecordBatch) -> Hashes:
    hashes = np.zeros(len(batch), np.uint64)
    for column in batch.columns[1:] if len(batch) else ():
        if pa.types.is_string(column.type):
            hashes = _mixed(hashes, _text_hashes(column))
            continue
        width = column.type.byte_width // 8
        words = np.frombuffer(column.buffers()[1], np.uint64, width * len(column), 8 * width * column.offset)
        for place in range(width):
            hashes = _mixed(hashes, words[place::width])
    return hashes


def _text_hashes(values: pa.Array) -> Hashes:
    """Eight bytes at a time from both ends of each value, where keys tend to differ."""
    offsets, data = text_buffers(values)
    padded = np.append(data[offsets[0] : offsets[-1]], np.zeros(8, np.uint8))
    words: Hashes = np.ndarray(len(padded) - 7, np.uint64, padded, strides=(1,))
    starts, lengths = (offsets[:-1] - offsets[0]).astype(np.intp), np.diff(offsets).astype(np.intp)
    spare_bits = (64 - 8 * np.minimum(lengths, 8)).astype(np.uint64)
    hashes = _mixed(_mixed(lengths.astype(np.uint64), 0), words[starts] << spare_bits)
    rows = np.flatnonzero(lengths > 8)
    for back in range(8, _HASHED_BYTES, 8):
        if not len(rows := rows[lengths[rows] > back]):
            break
        hashes[rows] = _mixed(hashes[rows], words[starts[rows] + lengths[rows] - back])
    return hashes


def _mixed(hashes: Hashes, words: Hashes | int) -> Hashes:
    mixed: Hashes = (hashes ^ words) * _MIXER
    mixed ^= mixed >> 29
    return mixed
