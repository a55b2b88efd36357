"""Writes one split's rows as a part in each of their `key=value` folders."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dqmap.arrays import Ints, as_text
from dqmap.errors import RunError, UsageError
from dqmap.formats.hive import folder_name
from dqmap.formats.options import OutputOptions
from dqmap.formats.writers import Writer, open_writer
from dqmap.storage import Location

BUFFER_BYTES = 16 << 20
MAX_PARTITIONS = 100_000
MAX_FOLDER_BYTES = 255


class PartitionedWriter(Writer):
    """Sorts rows by folder into one scratch file, then writes the parts one at a time.

    So memory and open files do not grow with the number of partitions.
    """

    def __init__(self, location: Location, schema: pa.Schema, options: OutputOptions) -> None:
        self.keys, self.options = options.partition_by, options.model_copy(update={"partition_by": ()})
        if missing := [key for key in self.keys if key not in schema.names]:
            raise UsageError(f"`partition_by` names the column '{missing[0]}', which the rows lack")
        super().__init__(location, schema)
        self.stored = pa.schema(field for field in schema if field.name not in self.keys)
        self.folders: dict[tuple[str | None, ...], int] = {}  # a number for each combination of values
        self.extents: list[list[tuple[int, int]]] = []  # by that number: the offset and size of each scratch batch
        self.pending: list[tuple[pa.RecordBatch, Ints]] = []
        self.size = 0

    def write(self, batch: pa.RecordBatch) -> None:
        if batch.num_rows:
            rows = batch.select(self.stored.names).cast(self.stored)
            self.pending.append((rows, self._folder_numbers(batch)))
            self.size += rows.get_total_buffer_size() + 16 * batch.num_rows
        if self.size >= BUFFER_BYTES:
            for number, rows in self._sorted():
                self.extents[number].append((self.sink.tell(), self.sink.write(rows.serialize())))

    def close(self) -> dict[str, Location]:
        self.sink.close()
        if not self.folders:  # an empty part outside any folder would make readers refuse the others
            self._number((None,) * len(self.keys))
        last, files = dict(self._sorted()), {}
        with self.location.open() as scratch:
            for values, number in self.folders.items():
                writer = open_writer(self.location.with_suffix(f"-{number}"), self.stored, self.options)
                try:
                    for offset, size in self.extents[number]:
                        scratch.seek(offset)
                        writer.write(pa.ipc.read_record_batch(scratch.read_buffer(size), self.stored))
                    if number in last:
                        writer.write(last[number])
                    files[self._path(values)] = writer.close()[""]
                except BaseException:
                    writer.abort()
                    raise
        self.location.remove()
        return files

    def _folder_numbers(self, batch: pa.RecordBatch) -> Ints:
        codes, count = np.zeros(batch.num_rows, np.int64), 1
        for key in self.keys:
            column = batch[key]
            if pa.types.is_dictionary(column.type):
                column = column.indices
            distinct = (as_text(column) if column.type.num_fields else column).dictionary_encode("encode")
            combined = pa.array(distinct.indices.to_numpy().astype(np.int64) * count + codes).dictionary_encode()
            codes, count = combined.indices.to_numpy(), len(combined.dictionary)
        examples = np.empty(count, np.intp)
        examples[codes] = np.arange(len(codes))
        texts = [as_text(batch[key].take(examples)).to_pylist() for key in self.keys]
        return np.array([self._number(values) for values in zip(*texts, strict=True)], np.int32)[codes]

    def _number(self, values: tuple[str | None, ...]) -> int:
        if values not in self.folders:
            if len(self.folders) == MAX_PARTITIONS:
                raise RunError(
                    f"`partition_by` gives over {MAX_PARTITIONS:,} folders; choose columns with fewer values"
                )
            self._path(values)
            self.folders[values] = len(self.folders)
            self.extents.append([])
        return self.folders[values]

    def _path(self, values: tuple[str | None, ...]) -> str:
        names = [folder_name(key, value) for key, value in zip(self.keys, values, strict=True)]
        for key, name in zip(self.keys, names, strict=True):
            if len(name) > MAX_FOLDER_BYTES:
                raise RunError(
                    f"a value of '{key}' is too long for a folder's name ({MAX_FOLDER_BYTES} bytes, once escaped); "
                    "give the column a `max_length`, or partition by another"
                )
        return "/".join(names) + "/"

    def _sorted(self) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Takes the pending rows, by folder and in their order."""
        pending, self.pending, self.size = self.pending, [], 0
        if pending:
            numbers = np.concatenate([numbers for _, numbers in pending])
            narrow = numbers.astype(np.min_scalar_type(len(self.folders)))  # numpy sorts small types by radix
            rows = pa.concat_batches([rows for rows, _ in pending]).take(np.argsort(narrow, kind="stable"))
            counts = np.bincount(numbers)
            starts = np.cumsum(counts) - counts
            for number in np.flatnonzero(counts).tolist():
                yield number, rows.slice(starts[number], counts[number])
