"""Parquet files, split by row group."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dqmap.errors import UnreadableFile
from dqmap.formats.columns import Request
from dqmap.formats.files import InputFile
from dqmap.formats.source import ZERO_BYTES, Block, Cursor, Source
from dqmap.formats.tables import TableReader
from dqmap.mapper import Split

BATCH_ROWS = 128 << 10
BATCH_BYTES = 16 << 20


class ParquetSource(Source):
    def __init__(self, file: InputFile, request: Request) -> None:
        self.file = file
        with _damage_explained(), file.seekable() as stream:
            parquet = _open(stream)
            self.table = TableReader(parquet.schema_arrow, request)
            groups = [parquet.metadata.row_group(index) for index in range(parquet.num_row_groups)]
        self.schema = self.table.schema
        # Where each row group starts, in proportion: some writers store no true offsets.
        rows = [0, *accumulate(group.num_rows for group in groups)]
        self.starts = [file.size * before // (rows[-1] + 1) for before in rows[:-1]]

    def splits(self, size: int) -> list[Split]:
        cuts = [0]
        for start in () if self.file.codec else self.starts:
            if start - cuts[-1] >= size and 10 * (self.file.size - start) >= size:
                cuts.append(start)
        return [Split(self.file.name, start, end - start) for start, end in pairwise([*cuts, self.file.size])]

    def read(self, split: Split, cursor: Cursor) -> Iterator[Block]:
        for batch in self._batches(range(bisect_left(self.starts, split.start), bisect_left(self.starts, split.end))):
            yield self.table.block(batch, cursor.lines)
            cursor.lines += batch.num_rows
        cursor.ended = split.end

    def _batches(self, groups: range) -> Iterator[pa.RecordBatch]:
        with _damage_explained(), self.file.seekable() as stream:
            metadata = _open(stream).metadata
            for run in _runs(metadata, groups):
                yield from self._read_run(stream, metadata, run)

    def _read_run(self, stream: pa.NativeFile, metadata: pq.FileMetaData, run: list[int]) -> Iterator[pa.RecordBatch]:
        group = metadata.row_group(run[0])
        chunks = [group.column(place) for place in range(group.num_columns)]
        repetitive = [chunk.path_in_schema for chunk in chunks if _is_repetitive_text(chunk)]
        size = min(BATCH_ROWS, 1 + int(BATCH_BYTES / _row_bytes(group)))
        parquet = _open(stream, metadata=metadata, read_dictionary=repetitive if len(run) == 1 else None)
        batches = parquet.iter_batches(size, run, use_threads=False)
        legacy = [chunk.path_in_schema for chunk in chunks if chunk.physical_type == "INT96"]
        if legacy := [name for name in legacy if name in parquet.schema_arrow.names]:
            finer = _open(stream, metadata=metadata, coerce_int96_timestamp_unit="ns")
            batches = _refusing_nanoseconds(batches, finer.iter_batches(size, run, legacy, use_threads=False))
        rows = 0
        for batch in batches:
            rows += batch.num_rows
            step = 1 + batch.num_rows * 4 * BATCH_BYTES // (1 + _decoded_bytes(batch))
            yield from (batch.slice(start, step) for start in range(0, batch.num_rows, step))
        if rows != (stated := sum(metadata.row_group(index).num_rows for index in run)):
            raise UnreadableFile(f"it is damaged: it states {stated:,} rows where it holds {rows:,}")


def _open(stream: pa.NativeFile, **options: object) -> pq.ParquetFile:
    # In nanoseconds, a date such as 9999-12-31 would wrap around.
    defaults = {"coerce_int96_timestamp_unit": "us", "pre_buffer": False, "page_checksum_verification": True}
    return pq.ParquetFile(stream, buffer_size=64 << 10, **(defaults | options))


def _runs(metadata: pq.FileMetaData, groups: range) -> Iterator[list[int]]:
    """Each row group alone, except that tiny ones share a batch."""
    run, size = list[int](), 0
    for index in groups:
        group = metadata.row_group(index)
        is_tiny = group.num_rows < BATCH_ROWS // 16
        if run and (size > BATCH_BYTES or not is_tiny):
            yield run
            run, size = [], 0
        if group.num_rows:
            run.append(index)
            size += group.total_byte_size if is_tiny else 2 * BATCH_BYTES
    if run:
        yield run


def _row_bytes(group: pq.RowGroupMetaData) -> float:
    return float(group.total_byte_size / group.num_rows + 8 * group.num_columns + 1)


def _decoded_bytes(batch: pa.RecordBatch) -> int:
    """At most this, once dictionaries are spelled out."""
    coded = [column.dictionary for column in batch.columns if pa.types.is_dictionary(column.type)]
    texts = [values for values in coded if values.type in (pa.string(), pa.binary())]
    return batch.num_rows * sum(pc.max(pc.binary_length(values)).as_py() or 0 for values in texts)  # type: ignore[no-any-return]


def _is_repetitive_text(chunk: pq.ColumnChunkMetaData) -> bool:
    if chunk.physical_type != "BYTE_ARRAY" or "." in chunk.path_in_schema:
        return False
    is_coded = any("DICTIONARY" in encoding for encoding in chunk.encodings)
    return is_coded and bool(chunk.total_uncompressed_size < 3 * chunk.num_values)


def _refusing_nanoseconds(
    batches: Iterator[pa.RecordBatch], finer: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """No one unit holds every INT96 timestamp. Microseconds hold every year; what they would round is refused."""
    pending = pa.table({})
    for batch in batches:
        while pending.num_rows < batch.num_rows:
            more = pa.table(next(finer))
            pending = pa.concat_tables([pending, more]) if pending.num_rows else more
        for name in pending.column_names:
            micros, nanos = (t[name].cast(pa.int64()).fill_null(0).to_numpy() for t in (batch, pending[: len(batch)]))
            if np.any(micros * 1000 != nanos):  # both sides wrap alike
                raise UnreadableFile(
                    f"its column '{name}' holds INT96 timestamps finer than a microsecond; write them as INT64"
                )
        pending = pending[len(batch) :]
        yield batch


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeDecodeError) as error:
        if getattr(error, "errno", None) or "AWS Error" in str(error):
            raise
        cause = str(error).strip().splitlines()[0]
        if "0 bytes" in cause:
            raise UnreadableFile(ZERO_BYTES) from None
        raise UnreadableFile(f"it is not Parquet, or is cut off or damaged ({cause}); ask for it again") from None
