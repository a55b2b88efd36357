"""A DuckDB query over the outputs of steps, as the input of a job."""

import glob
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pyarrow as pa

from dqmap.config import Invalid
from dqmap.counters import GOOD
from dqmap.errors import RunError
from dqmap.formats.columns import Request
from dqmap.formats.files import InputFile
from dqmap.formats.options import OutputOptions
from dqmap.formats.records import MAX_RECORD
from dqmap.formats.source import Block, Cursor, Source
from dqmap.formats.tables import TableReader
from dqmap.mapper import BatchMapper, Context, Split
from dqmap.pipeline.database import WITHHELD, identifier
from dqmap.rules.sql.engine import Clock, in_arrow_zones
from dqmap.storage import Location

_BATCH_ROWS = 64 << 10
_LINE_BYTES = 2 * MAX_RECORD  # with room for escapes; left to itself, DuckDB stops at a CSV line of 2 MB
# A sum of integers has 128 bits, which readers would get as a decimal. Arrow writes no intervals.
_STORED_AS = {"HUGEINT": "bigint", "INTERVAL": "varchar"}


def parameters_of(query: str) -> set[str]:
    """Raises `Invalid` unless it is one SELECT."""
    with _as_mistake():
        statements = duckdb.extract_statements(query)
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise Invalid("expected one SELECT; its rows are what the step publishes", "query")
    return set(statements[0].named_parameters)


class Session:
    """In memory, with a private folder for what does not fit. It downloads no extension."""

    def __init__(self, folder: Path, memory: str, threads: int, types: Iterable[pa.DataType]) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="dqmap-")
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": f"{self.scratch.name}/spill",
            "memory_limit": memory,
            "threads": threads,
        }
        self.connection = duckdb.connect(config=config)
        self.connection.execute("set TimeZone = ?", [Clock.of(datetime.now(UTC), types).zone])  # as in rules
        self.connection.execute("set Calendar = 'gregorian'").execute("set enable_progress_bar = false")
        self.connection.execute("set file_search_path = ?", [str(folder)])

    def close(self) -> None:
        self.connection.close()
        self.scratch.cleanup()

    def add_view(
        self,
        name: str,
        parts: Mapping[str, Location],
        schema: pa.Schema,
        options: OutputOptions,
        *,
        is_empty: bool = False,
    ) -> None:
        """`schema` types the columns that the parts hold as text, and stands in for the parts if there are none.

        With `is_empty`, the parts give only their columns.
        """
        empty = self.connection.from_arrow((schema or pa.schema({"value": pa.string()})).empty_table())
        if not (
            paths := [glob.escape(self._local(name, path, part)) for path, part in parts.items() if part.info().size]
        ):
            empty.create_view(name)
            return
        types = dict(zip(empty.columns, map(str, empty.types), strict=True)) if schema else {}
        keys = options.partition_by
        arguments = f"hive_partitioning = {bool(keys)}" + ", hive_types_autocast = false" * bool(keys)
        if options.format == "csv":
            names = [name for name in types if name not in keys]
            arguments += f", header = {options.header}, all_varchar = true, delim = ',', quote = '\"', escape = '\"'"
            arguments += ", skip = 0, comment = '', new_line = '\\n'"
            arguments += f", max_line_size = {_LINE_BYTES}, buffer_size = {_LINE_BYTES}"
            arguments += f", names = {_texts(names)}" if names and not options.header else ""
        elif options.format == "jsonl":
            arguments += f", format = 'newline_delimited', maximum_object_size = {_LINE_BYTES}"
        reader = f"read_{options.format.replace('jsonl', 'json')}({_texts(paths)}, {arguments}"
        with _as_mistake():
            found = self.connection.sql(f"from {reader})")
            held = dict.fromkeys(found.columns)
            if options.format == "jsonl" and types:  # left to itself, DuckDB would round decimals and guess at dates
                wanted = {name: types.get(name, "varchar") for name in held if name not in keys}
                reader += f", columns = {{{', '.join(f'{_text(n)}: {_text(t)}' for n, t in wanted.items())}}}"
            columns = [
                f"cast({identifier(column)} as {types[column]}) as {identifier(column)}"
                if column in types and (column in keys or options.format == "csv")
                else identifier(column)
                for column in dict.fromkeys([*(column for column in types if column in held), *held])
            ]
            rows = f"select {', '.join(columns)} from {reader}) where {not is_empty}"
            self.connection.execute(f"create view {identifier(name)} as {rows}")

    def check_tables(self, query: str, values: Mapping[str, str]) -> None:
        """Columns that are not declared are unknown as yet, so this looks only for names in the catalog."""
        try:
            self.connection.execute(f"describe ({query}\n)", values)
        except duckdb.CatalogException as error:
            raise Invalid(f"{_cause(error)} (a query sees the steps in its `needs`)", "query") from None
        except duckdb.Error:
            pass

    def source(self, name: str, query: str, values: Mapping[str, str], is_sensitive: bool) -> "QuerySource":
        with _as_mistake():
            described = self.connection.execute(f"describe ({query}\n)", values).fetchall()
            columns = ", ".join(
                f"cast(#{place} as {_STORED_AS[type]})" if type in _STORED_AS else f"#{place}"
                for place, (_, type, *_) in enumerate(described, 1)
            )
            names = [column[0] for column in described]
            if len({name.casefold() for name in names}) < len(names):
                raise Invalid("two of its columns have the same name; rename one with AS", "query")
            query = f"from (select {columns} from ({query}\n)) as rows({', '.join(map(identifier, names))})"
            schema = self.connection.sql(f"{query} limit 0", params=values or None).to_arrow_table().schema
        return QuerySource(_Unstored(Location(name, ""), 1, None), self.connection, query, values, schema, is_sensitive)

    def _local(self, view: str, path: str, part: Location) -> str:
        if part.is_local:
            return part.path
        (copy := Path(self.scratch.name, view, path)).parent.mkdir(parents=True, exist_ok=True)
        part.copy_to(Location.of(copy))
        return str(copy)


@dataclass(frozen=True)
class _Unstored(InputFile):
    codec = None

    def has_changed(self) -> bool:
        return False


class QuerySource(Source):
    def __init__(
        self,
        file: InputFile,
        connection: duckdb.DuckDBPyConnection,
        query: str,
        values: Mapping[str, str],
        schema: pa.Schema,
        is_sensitive: bool,
    ) -> None:
        self.file, self.connection, self.query, self.values = file, connection, query, values
        self.is_sensitive = is_sensitive
        self.reader: pa.RecordBatchReader | None = None
        self.table = TableReader(in_arrow_zones(schema), Request())
        self.schema = self.table.schema

    def splits(self, size: int) -> list[Split]:
        return [Split(self.file.name, 0, self.file.size)]

    def read(self, split: Split, cursor: Cursor) -> Iterator[Block]:
        try:
            if self.reader:  # of an attempt that failed; a connection has one result at a time
                self.reader.close()
            self.reader = self.connection.sql(self.query, params=self.values or None).to_arrow_reader(_BATCH_ROWS)
            for batch in self.reader:
                yield self.table.block(batch, cursor.lines)
                cursor.lines += batch.num_rows
        except (duckdb.Error, OSError) as error:
            cause = _cause(error)
            if self.is_sensitive and not cause.startswith(("Out of Memory", "IO Error")):
                cause = f"{cause.partition(':')[0]}; {WITHHELD}"
            raise RunError(f"the query failed: {cause}") from None
        cursor.ended = split.end


class RowsMapper(BatchMapper):
    def map_batch(self, batch: pa.RecordBatch, ctx: Context) -> None:
        ctx.count(GOOD, batch.num_rows)
        ctx.write(batch)


@contextmanager
def _as_mistake() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise Invalid(_cause(error), "query") from None


def _cause(error: Exception) -> str:
    return " ".join(str(error).partition("\n\nLINE")[0].split())


def _text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _texts(texts: list[str]) -> str:
    return f"[{', '.join(map(_text, texts))}]"
