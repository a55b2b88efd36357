"""A DuckDB that can reach nothing outside itself, and whose clock stands still."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache
from typing import Any

import duckdb
import pyarrow as pa

_CLOSED: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "memory_limit": "1GB",
    "threads": 1,  # each task has a thread already
}
# Macros hide the built-in functions of the same name, which `current_date` and the like are short for.
_CLOCKS = {
    "now": "getvariable('now')::timestamptz",
    "get_current_timestamp": "now()",
    "transaction_timestamp": "now()",
    "current_date": "now()::date",
    "today": "now()::date",
    "current_localtimestamp": "now()::timestamp",
    "current_localtime": "now()::timestamp::time",
    "get_current_time": "now()::timetz",
}


@dataclass(frozen=True)
class Clock:
    now: datetime
    zone: str  # as DuckDB spells it

    @classmethod
    def of(cls, now: datetime, types: Iterable[pa.DataType]) -> "Clock":
        """In the columns' time zone; UTC if they have several; this machine's if they have none."""
        zones = {type.tz for type in types if pa.types.is_timestamp(type) and type.tz}
        zone = "UTC" if len(zones) > 1 else min(zones) if zones else _local_zone()
        return cls(now, f"GMT{zone}" if zone[0] in "+-" else zone)  # given UTC+05:30, DuckDB would drop the minutes


def in_arrow_zones(schema: pa.Schema) -> pa.Schema:
    """Arrow spells DuckDB's GMT+05:30 as +05:30."""
    zones = (re.fullmatch(r"GMT([-+]\d\d:\d\d)", getattr(type, "tz", None) or "") for type in schema.types)
    return pa.schema(
        field.with_type(pa.timestamp(field.type.unit, zone[1])) if zone else field
        for field, zone in zip(schema, zones, strict=True)
    )


@cache
def _local_zone() -> str:
    with duckdb.connect(config=_CLOSED) as database:
        [(zone,)] = database.execute("select current_setting('TimeZone')").fetchall()
    return str(zone)


@lru_cache(maxsize=4)
def _database(zone: str) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config=_CLOSED)
    database.execute("set global TimeZone = ?", [zone])
    database.execute("set global Calendar = 'gregorian'")  # the default follows the machine's locale
    for name, body in _CLOCKS.items():
        database.execute(f'create macro "{name}"() as {body}')
    database.execute("set lock_configuration = true")
    return database


class _Stream:
    """Given a batch itself, DuckDB would import Arrow's dataset module, and pandas with it."""

    def __init__(self, batch: pa.RecordBatch) -> None:
        self.batch = batch

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.batch.__arrow_c_stream__(requested_schema)


class Engine:
    """For one thread."""

    def __init__(self, clock: Clock) -> None:
        self.connection = _database(clock.zone).cursor()
        self.connection.execute(f"set variable now = '{clock.now.isoformat()}'")  # of this cursor alone

    def call(self, function: str, argument: str) -> str:
        [(text,)] = self.connection.execute(f"select {function}(?)", [argument]).fetchall()
        return str(text)

    def run(self, query: str, rows: pa.RecordBatch, params: Mapping[str, object]) -> list[pa.Array]:
        """The columns of `query`, which reads `rows` from the table `input`."""
        self.connection.register("input", _Stream(rows))
        table = self.connection.sql(query, params=params or None).to_arrow_table()
        types = in_arrow_zones(table.schema).types
        return [column.combine_chunks().cast(type) for column, type in zip(table.columns, types, strict=True)]
