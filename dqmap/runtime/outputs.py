"""What a task writes, on its way to part files."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa

from dqmap.arrays import value_type
from dqmap.formats.options import OutputOptions
from dqmap.formats.schemas import conform, merge_schemas
from dqmap.formats.writers import Writer, open_writer
from dqmap.runtime.spill import Spill, SpillWriter
from dqmap.storage import Location


@dataclass(frozen=True)
class Written:
    """One task's share of one output: finished files, or a spill that waits for the job's schema."""

    rows: int
    schema: pa.Schema
    files: dict[str, Location] = field(default_factory=dict)  # by folder within the output
    spill: Spill | None = None


class Output:
    """Writes the part at once if `schema` is known. If not, every task must end before any part can be written."""

    def __init__(self, location: Location, schema: pa.Schema | None, options: OutputOptions) -> None:
        self.rows, self.schema = 0, pa.schema([]) if schema is None else schema
        self.writer: Writer | SpillWriter = (
            SpillWriter(location) if schema is None else open_writer(location, schema, options)
        )

    def write(self, batch: pa.RecordBatch) -> None:
        if isinstance(self.writer, SpillWriter):
            plain = zip(batch.schema.names, map(value_type, batch.columns), strict=True)
            self.schema = merge_schemas([self.schema, pa.schema(plain)])
        else:
            batch = conform(batch, self.schema)
        if batch.num_rows:
            self.rows += batch.num_rows
            self.writer.write(batch)

    def close(self) -> Written:
        if isinstance(self.writer, SpillWriter):
            return Written(self.rows, self.schema, spill=self.writer.close())
        return Written(self.rows, self.schema, self.writer.close())

    def abort(self) -> None:
        self.writer.abort()


def write_all(
    batches: Iterable[pa.RecordBatch], location: Location, schema: pa.Schema, options: OutputOptions
) -> Written:
    output = Output(location, schema, options)
    try:
        for batch in batches:
            output.write(batch)
        return output.close()
    except BaseException:
        output.abort()
        raise
