"""Part files: batches of one schema in, a Parquet or CSV file out."""

import base64
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import as_text, changed, flags, is_repetitive, text_buffers, text_bytes, value_type
from dqmap.formats.options import OutputOptions
from dqmap.storage import Location

ROW_GROUP_ROWS = 128 << 10
ROW_GROUP_BYTES = 24 << 20


class Writer(ABC):
    """A column may come dictionary-encoded in any batch."""

    def __init__(self, location: Location, schema: pa.Schema) -> None:
        self.location, self.schema = location, schema
        self.sink = location.create()

    @abstractmethod
    def write(self, batch: pa.RecordBatch) -> None: ...

    def close(self) -> dict[str, Location]:
        """The files written, by the folder within OUT that each belongs in: "" or, say, "day=1/"."""
        if self.location.is_local and hasattr(os, "posix_fadvise"):
            # Starts the writing to disk now, beside other tasks, so that publishing has little to wait for.
            os.posix_fadvise(self.sink.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        self.sink.close()
        return {"": self.location}

    def abort(self) -> None:
        with suppress(OSError):
            self.sink.close()


class ParquetWriter(Writer):
    def __init__(self, location: Location, schema: pa.Schema) -> None:
        super().__init__(location, schema)
        self.pending: list[pa.RecordBatch] = []
        self.rows = self.size = 0
        self.file: pa.parquet.ParquetWriter | None = None

    def write(self, batch: pa.RecordBatch) -> None:
        layout = self._opened(batch).schema
        self.pending.append(batch if batch.schema == layout else batch.cast(layout))
        self.rows += batch.num_rows
        self.size += batch.get_total_buffer_size()
        if self.rows >= ROW_GROUP_ROWS or self.size >= ROW_GROUP_BYTES:
            self._flush()

    def close(self) -> dict[str, Location]:
        file = self._opened(pa.RecordBatch.from_pylist([], self.schema) if self.file is None else None)
        self._flush()
        file.close()
        return super().close()

    def abort(self) -> None:
        with suppress(OSError):
            if self.file:
                self.file.is_open = False  # or it would try to finish the file when collected
                self.file.writer.close()
        super().abort()

    def _flush(self) -> None:
        if self.pending and self.file:
            self.file.write_table(pa.Table.from_batches(self.pending).unify_dictionaries())
        self.pending, self.rows, self.size = [], 0, 0

    def _opened(self, sample: pa.RecordBatch) -> "pa.parquet.ParquetWriter":
        """The first batch decides the encodings. Text that is already a dictionary is written without hashing."""
        import pyarrow.parquet as pq

        if self.file is None:
            layout = pa.schema(
                field.with_type(column.type) if pa.types.is_string(value_type(column)) else field
                for field, column in zip(self.schema, sample.columns, strict=True)
            )
            columns = dict(zip(layout.names, sample.columns, strict=True))
            deltas = {field.name: "DELTA_BINARY_PACKED" for field in layout if _is_stored_as_integer(field.type)}
            coded = [name for name, column in columns.items() if name not in deltas and is_repetitive(column)]
            random = [name for name, column in columns.items() if _is_random_text(column) and name not in coded]
            unsorted = {name for name, column in columns.items() if _is_unsorted_text(column)}
            self.file = pq.ParquetWriter(
                self.sink,
                layout,
                use_dictionary=coded,
                column_encoding=deltas | dict.fromkeys(random, "DELTA_LENGTH_BYTE_ARRAY"),
                write_statistics=not unsorted or [name for name in columns if name not in unsorted],
                store_decimal_as_integer=True,
                write_batch_size=16 << 10,
                store_schema=False,
            )
            # Readers get the plain schema, not the layout, so text reads back as strings and time zones survive.
            self.file.add_key_value_metadata({"ARROW:schema": base64.b64encode(self.schema.serialize())})
        return self.file


class CsvWriter(Writer):
    def __init__(self, location: Location, schema: pa.Schema, *, header: bool) -> None:
        super().__init__(location, schema)
        if header and schema:
            self._write_rows([pa.array([name]) for name in schema.names])

    def write(self, batch: pa.RecordBatch) -> None:
        if batch.num_rows:
            self._write_rows(batch.columns)

    def _write_rows(self, columns: Sequence[pa.Array]) -> None:
        fields = [_csv_fields(column) for column in columns]
        lines = pc.binary_join_element_wise(*fields, ",", null_handling="replace")
        self.sink.write(text_bytes(pc.binary_join_element_wise(_not_blank(lines), "", "\n")))


def open_writer(location: Location, schema: pa.Schema, options: OutputOptions) -> Writer:
    if options.partition_by:
        from dqmap.formats.partitions import PartitionedWriter

        return PartitionedWriter(location, schema, options)
    if options.format == "csv":
        return CsvWriter(location, schema, header=options.header)
    if options.format == "jsonl":
        from dqmap.formats.jsonl_writer import JsonLinesWriter

        return JsonLinesWriter(location, schema)
    return ParquetWriter(location, schema)


def _is_stored_as_integer(type: pa.DataType) -> bool:
    if pa.types.is_decimal(type):
        return bool(type.precision <= 18)
    return bool(pa.types.is_integer(type) or pa.types.is_date(type) or pa.types.is_timestamp(type))


def _is_random_text(values: pa.Array) -> bool:
    """Such as UUIDs. Snappy gives up on these quickly, but not if it keeps finding a length before each."""
    if values.type != pa.string() or len(values) < 4096:
        return False
    sample = text_bytes(values)[: 16 << 10]
    return len(pa.compress(sample, "snappy")) > 0.9 * len(sample) > 0


def _is_unsorted_text(values: pa.Array) -> bool:
    """Its least and greatest values are slow to find, and would let no reader skip a row group."""
    if value_type(values) != pa.string() or len(values) < 4096:
        return False
    sample = values.take(np.arange(0, len(values), len(values) // 32)).cast(pa.string())
    return bool(pc.less(sample[1:], sample[:-1]).true_count > 2)


def _csv_fields(values: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        return _csv_fields(values.dictionary).take(values.indices)
    text = as_text(values)
    if pa.types.is_primitive(values.type) or pa.types.is_decimal(values.type) or text.null_count == len(text):
        return text
    data = text_bytes(text)
    if not ((data == ord(",")) | (data == ord('"')) | (data == ord("\n")) | (data == ord("\r")) | (data == 0xEF)).any():
        return text
    needs_quotes = flags(pc.match_substring_regex(text, r'[,"\r\n]|^\x{FEFF}'))
    return changed(text, needs_quotes, lambda some: _quoted(some, '"', '""'))


def _not_blank(lines: pa.Array) -> pa.Array:
    """Quotes each field of a line that has only spaces and separators, which a reader would skip as blank."""
    offsets, data = text_buffers(lines)
    suspects = offsets[:-1] == offsets[1:]
    if len(data):
        suspects |= data.take(offsets[:-1], mode="clip") <= ord(",")
    if not suspects.any():
        return lines
    blank = suspects & flags(pc.match_substring_regex(lines, r"^[ \t,]*$"))
    return changed(lines, blank, lambda some: _quoted(some, ",", '","'))


def _quoted(text: pa.Array, old: str, new: str) -> pa.Array:
    return pc.binary_join_element_wise('"', pc.replace_substring(text, old, new), '"', "")
