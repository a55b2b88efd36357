"""The columns of OUT: the declared ones, then the undeclared ones of every file. An append may not change them."""

import base64
import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import pyarrow as pa

from dqmap.arrays import is_number
from dqmap.errors import UsageError, listing
from dqmap.formats.columns import Request
from dqmap.formats.hive import folder_values
from dqmap.formats.options import OutputOptions
from dqmap.formats.schemas import merge_schemas, stored_schema
from dqmap.formats.source import Source
from dqmap.storage import Location

_SAMPLE_PARTS, _SAMPLE_ROWS = 10, 1000
_JSON_KINDS = {bool: "true or false", int: "a number", float: "a number", str: "text"}


class OutputColumns:
    def __init__(self, declared: pa.Schema, options: OutputOptions, kept: Mapping[str, Location]) -> None:
        """`kept` are the parts that an append adds to, by path within OUT. One that cannot work is refused here."""
        self.declared, self.options = declared, options
        self.held: pa.Schema | None = None  # the columns of the kept parts, of the null type where that is not stored
        self.width: int | None = None  # of kept parts that name no columns
        self.kinds: dict[str, str] = {}  # of the values in kept JSON Lines parts
        self.dropped: set[str] = set()  # declared, and left out of the output
        if kept:
            self._read_kept(kept)
        if self.held is not None:
            self._refuse(*self._differences(declared, complete=False))

    def request(self, request: Request) -> Request:
        """What to ask of the input files."""
        self.dropped = {column.name for column in request.declared} - set(self.declared.names)
        if self.held is None or request.extras_refused or not request.declared:
            return request
        extras = tuple(name for name in self.held.names if name not in self.declared.names)
        return replace(request, known_extras=extras, extras_refused="an append may not add any to the output")

    def schema(self, sources: Sequence[Source]) -> pa.Schema:
        """Before any data is read."""
        held = pa.schema([]) if self.held is None else self.held
        distinct = {tuple(source.schema.names + source.schema.types): source.schema for source in sources}
        merged = merge_schemas([held, self.declared, *distinct.values()])
        types = {field.name: field.type for field in merged if field.name not in self.dropped}
        types |= dict(zip(self.declared.names, self.declared.types, strict=True))
        schema = pa.schema(types)
        if not any(source.open_ended for source in sources):
            schema = stored_schema(schema, self.options.format)
            if self.declared and sources:
                self.check(schema)
        return schema

    def check(self, schema: pa.Schema) -> None:
        """Refuses new parts of `schema` if they would not fit beside the kept ones."""
        if self.held is not None:
            self._refuse(*self._differences(schema, complete=True))
        width = len(schema) - len(self.options.partition_by)
        if self.width not in (None, width):
            self._refuse(f"its parts have {self.width} columns, and the new ones {width}; see `extra_columns`")

    def _read_kept(self, kept: Mapping[str, Location]) -> None:
        name, part = next(iter(kept.items()))
        format, keys = name.rpartition(".")[2], tuple(folder_values(name))
        if format != self.options.format:
            self._refuse(f"its parts have the format {format}, and the new ones {self.options.format}")
        if keys != self.options.partition_by:
            self._refuse(f"its `partition_by` is [{listing(keys)}], not [{listing(self.options.partition_by)}]")
        if format == "parquet":
            self.held = _parquet_schema(part)
        elif line := next(filter(None, (_first_row(part, format) for part in kept.values())), None):
            self._read_names(line, format)
            self.kinds = _json_kinds(kept.values(), self.declared.names) if format == "jsonl" else {}
        if self.held is not None:
            self.held = pa.schema([*self.held, *(pa.field(key, pa.null()) for key in keys)])

    def _read_names(self, first_row: list[str], format: str) -> None:
        names_a_column = not set(first_row).isdisjoint(self.declared.names)
        if format == "csv" and not self.options.header:
            self.width = len(first_row)
            if self.declared and set(self.declared.names) <= {*first_row, *self.options.partition_by}:
                self._refuse("its parts have a header, and `header: false` would give the new ones none")
        elif format == "csv" and self.declared and not names_a_column:
            self._refuse("its parts have no `header`, or one that names none of the declared columns")
        else:
            self.held = pa.schema(dict.fromkeys(first_row, pa.null()))

    def _differences(self, schema: pa.Schema, *, complete: bool) -> Iterator[str]:
        assert self.held is not None
        held = dict(zip(self.held.names, self.held.types, strict=True))
        for name, type in zip(schema.names, schema.types, strict=True):
            if name not in held:
                hint = "" if name in self.declared.names else " (`input: {extra_columns: drop}` leaves it out)"
                yield f"it has no column '{name}'{hint}"
            elif held[name] not in (type, pa.null()):
                yield f"its column '{name}' is {held[name]}, and would now be {type}"
            elif name in self.kinds and self.kinds[name] != _json_kind(type):
                yield f"its column '{name}' is {self.kinds[name]}, and would now be {_json_kind(type)}"
        if complete:
            yield from (f"its column '{name}' is not in the new rows" for name in held if name not in schema.names)

    def _refuse(self, *differences: str) -> None:
        if differences:
            raise UsageError(
                f"--mode append would change the output's schema: {'; '.join(differences[:10])}. "
                "Choose another output, or --mode overwrite"
            )


def _parquet_schema(part: Location) -> pa.Schema:
    """As it was written: Parquet's own types do not tell seconds from milliseconds."""
    import pyarrow.parquet as pq

    try:
        with part.open() as file:
            stored = pq.read_metadata(file).metadata[b"ARROW:schema"]
    except (pa.ArrowInvalid, KeyError, TypeError):
        raise UsageError(f"{part} is damaged, or dqmap did not write it, so nothing can be appended to it") from None
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))


def _first_row(part: Location, format: str) -> list[str]:
    """The fields of a CSV part's first line, or the keys of a JSON Lines part's."""
    with io.TextIOWrapper(part.open(), "utf-8", "replace", newline="") as lines:
        try:
            return next(csv.reader(lines), []) if format == "csv" else list(json.loads(lines.readline() or "{}"))
        except (csv.Error, ValueError):
            raise UsageError(f"the first row of {part} cannot be read, so nothing can be appended to it") from None


def _json_kinds(parts: Iterable[Location], names: Sequence[str]) -> dict[str, str]:
    """JSON stores no types, so the first rows stand for them."""
    kinds: dict[str, str] = {}
    for part in islice(parts, _SAMPLE_PARTS):
        with io.TextIOWrapper(part.open(), "utf-8", "replace", newline="\n") as lines, suppress(ValueError):
            for row in map(json.loads, islice(lines, _SAMPLE_ROWS)):
                kinds |= {name: kind for name in names if (kind := _JSON_KINDS.get(type(row.get(name))))}
                if len(kinds) == len(names):
                    return kinds
    return kinds


def _json_kind(type: pa.DataType) -> str:
    return _JSON_KINDS[int if is_number(type) else bool if pa.types.is_boolean(type) else str]
