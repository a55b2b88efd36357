"""Scratch files of Arrow batches, each of which can be read on its own."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa

from dqmap.storage import Location

Extent = tuple[int, int]  # offset, size


@dataclass(frozen=True)
class Spill:
    location: Location
    extents: tuple[Extent, ...]

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        if self.extents:
            with self.location.open() as file:
                for offset, size in self.extents:
                    file.seek(offset)
                    yield pa.ipc.open_stream(file.read_buffer(size)).read_next_batch()

    def only(self, places: Iterable[int]) -> "Spill":
        return Spill(self.location, tuple(self.extents[place] for place in places))

    @property
    def size(self) -> int:
        return sum(size for _, size in self.extents)


class SpillWriter:
    """Makes no file until there is a batch. Batches need not share a schema."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self.sink: pa.NativeFile | None = None
        self.extents: list[Extent] = []

    def write(self, batch: pa.RecordBatch) -> None:
        if self.sink is None:
            self.sink = self.location.create()
        offset = self.sink.tell()
        with pa.ipc.new_stream(self.sink, batch.schema) as stream:
            stream.write_batch(batch)
        self.extents.append((offset, self.sink.tell() - offset))

    def close(self) -> Spill:
        if self.sink is not None:
            self.sink.close()
        return Spill(self.location, tuple(self.extents))

    def abort(self) -> None:
        with suppress(OSError):
            self.close()
