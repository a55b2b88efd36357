"""Loads a table in one transaction, through ADBC."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pyarrow as pa

from dqmap.config import Invalid
from dqmap.errors import RunError, UsageError
from dqmap.pipeline.params import Params
from dqmap.storage import Location, public_name

# What an incremental step has loaded is noted in the database, so that the note and the rows commit together.
_LEDGER = "dqmap_loaded_v1"
_STAGE = "dqmap_stage"
_ABOUT_A_ROW = ("22", "23", "44", "P0")  # classes of SQLSTATE: bad data, constraints, and a trigger's own errors
_ROUNDING = re.compile(r"(?P<number>numeric|smallint|integer|bigint|real|double)|date\b|timestamp")
WITHHELD = "the details are not shown, since they could quote a sensitive value"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Table:
    def __init__(self, database: str, name: str, params: Params) -> None:
        self.name, self.uri = name, params.uri(database)
        self.is_sqlite = not self.uri.startswith(("postgresql://", "postgres://"))
        if self.is_sqlite:
            if "://" in self.uri.removeprefix("sqlite:///"):
                raise Invalid("expected the path of a SQLite file, or a postgresql:// URI")
            file = params.path(self.uri[len("sqlite:///") :] if self.uri.startswith("sqlite:///") else database)
            self.uri, self.shown = file.path, file.name
        else:
            self.shown = public_name(self.uri)
        self.driver = "adbc_driver_sqlite" if self.is_sqlite else "adbc_driver_postgresql"
        if not find_spec(self.driver):
            raise Invalid(f"loading a database needs the extra dqmap[db]: pip install {self.driver.replace('_', '-')}")
        # pip enforces the extra's floor only on those who asked for the extra.
        if not self.is_sqlite and [*map(int, re.findall(r"\d+", version(self.driver))[:2])] < [1, 11]:
            raise Invalid("the installed driver loads 1.25 as 125: pip install 'adbc-driver-postgresql>=1.11'")
        self.mark = "?" if self.is_sqlite else "$"

    def __repr__(self) -> str:
        return f"the table {self.name} of {self.shown}"

    def loaded_runs(self) -> set[str]:
        with self._transaction() as cursor:
            cursor.execute(f"create table if not exists {_LEDGER} (target text, run text, primary key (target, run))")
            cursor.execute(f"select run from {_LEDGER} where target = {self.mark}1", [self.name])
            return {run for (run,) in cursor.fetchall()}

    def load(self, mode: str | None, runs: Sequence[str], is_sensitive: bool, parts: Sequence[Location]) -> None:
        """By way of a temporary table: a bulk copy goes by position and trusts the types, where INSERT does neither."""
        import pyarrow.parquet as pq

        [part], table = parts, ".".join(map(identifier, self.name.split(".", 1)))
        with pq.ParquetFile(part.path) as file, self._transaction(is_sensitive) as cursor:
            schema = pa.schema(field.with_type(self._stored(field.type)) for field in file.schema_arrow)
            batches = (batch.cast(schema) for batch in file.iter_batches(use_threads=False))
            cursor.adbc_ingest(_STAGE, pa.RecordBatchReader.from_batches(schema, batches), temporary=True)
            cursor.execute(f"create table if not exists {table} as select * from {_STAGE} where 1 = 0")
            if not self.is_sqlite:
                self._refuse_rounding(cursor, table, schema)
            if mode == "overwrite":
                cursor.execute(f"delete from {table}")  # its indexes, grants and views stay
            elif not mode:
                cursor.execute(f"select 1 from {table} limit 1")
                if cursor.fetchall():
                    raise UsageError(f"{self} is not empty; add `mode: overwrite` or `mode: append`")
            columns = ", ".join(map(identifier, schema.names))
            cursor.execute(f"insert into {table} ({columns}) select {columns} from {_STAGE}")
            for run in runs:
                cursor.execute(f"insert into {_LEDGER} values ({self.mark}1, {self.mark}2)", [self.name, run])

    def _refuse_rounding(self, cursor: Any, table: str, schema: pa.Schema) -> None:
        """An INSERT rounds to a narrower column without a word."""
        types = "select attname::text, format_type(atttypid, atttypmod) from pg_attribute where attrelid = $1::regclass"
        staged, kept = (dict(cursor.execute(types, [name]).fetchall()) for name in (_STAGE, table))
        for name in schema.names:
            old, new = _ROUNDING.match(staged[name]), _ROUNDING.match(kept.get(name, ""))
            if not (old and new) or staged[name] == kept[name] or "[" in staged[name] + kept[name]:
                continue
            exact = "::text::numeric" if old["number"] else ""  # a float stands for its shortest spelling
            column = identifier(name)
            cursor.execute(f"select count(*) from {_STAGE} where {column}::{kept[name]}{exact} <> {column}{exact}")
            if count := cursor.fetchall()[0][0]:
                raise UsageError(
                    f"{self} was left as it was: its column '{name}' is {kept[name]}, which would round "
                    f"{count:,} of the values; widen it, or round them in the query"
                )

    def _stored(self, type: pa.DataType) -> pa.DataType:
        """SQLite has no exact decimals and no times, so it gets their text."""
        is_text = pa.types.is_decimal(type) or pa.types.is_temporal(type)
        return pa.string() if self.is_sqlite and is_text else type

    @contextmanager
    def _transaction(self, is_sensitive: bool = False) -> Iterator[Any]:
        driver = import_module(f"{self.driver}.dbapi")
        if self.is_sqlite:
            Path(self.uri).parent.mkdir(parents=True, exist_ok=True)
        try:
            with driver.connect(self.uri) as connection, connection.cursor() as cursor:
                yield cursor
                connection.commit()
        except driver.Error as error:
            cause = " ".join(str(error).replace(self.uri, self.shown).split())
            if not self.is_sqlite and (password := self.uri.partition("://")[2].rpartition("@")[0].partition(":")[2]):
                cause = cause.replace(password, "***")
            if is_sensitive and (error.sqlstate or "").startswith(_ABOUT_A_ROW):
                cause = f"SQLSTATE {error.sqlstate}; {WITHHELD}"
            raise RunError(f"{self} was left as it was: {cause}") from None
