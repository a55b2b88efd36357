"""`sql` steps that load a table, on SQLite and on a real PostgreSQL."""

import itertools
import os
import shutil
import subprocess
import tempfile
from decimal import Decimal
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
from servers import free_ports

import dqmap
from pipelines import arrive, pipeline, rules

PASSWORD = "pa/ss@word"
_names = itertools.count()


def require(found, what):
    if not found:
        (pytest.fail if os.environ.get("DQMAP_REQUIRE_SERVERS") == "1" else pytest.skip)(f"{what} is not installed")


@pytest.fixture(scope="module")
def postgres():
    """The port of a server on the loopback interface."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    require(programs and (programs / "initdb").exists(), "Debian's postgresql")
    user = {"user": "postgres"} if os.geteuid() == 0 else {}
    [port] = free_ports(1)
    with tempfile.TemporaryDirectory() as folder:

        def call(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL, timeout=100, **user)

        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, Path(folder, "password")) if user else ():
            shutil.chown(path, "postgres")
        call("initdb", "--no-sync", "-U", "loader", "-A", "password", "--pwfile", "password", "-E", "UTF8")
        call("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "start")
        try:
            yield port
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, monkeypatch):
    """Runs a statement. Its `target` is what a step says to load a new table."""
    require(find_spec(driver := f"adbc_driver_{request.param}"), driver)
    written = uri = "shop.db"
    if request.param == "postgresql":
        monkeypatch.setenv("SECRET", PASSWORD)
        written = f"postgresql://loader:${{env.SECRET}}@127.0.0.1:{request.getfixturevalue('postgres')}/postgres"
        uri = written.replace("${env.SECRET}", "pa%2Fss%40word")
    table = f'Sales "{next(_names)}"; --'

    def execute(statement):
        connect = import_module(f"{driver}.dbapi").connect
        with connect(uri, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.execute(statement.replace("TABLE", '"' + table.replace('"', '""') + '"'))
            return cursor.fetchall() if statement.startswith("select") else None

    execute.target = {"database": written, "table": table}
    return execute


def load(database, query="select * from orders", gates=(), **options):
    step = {"needs": "orders", "gates": list(gates), "sql": {"query": query, **database.target, **options}}
    return dqmap.run(pipeline({"load": step})).steps["load"]


def test_modes(database):
    arrive("a.csv", [1, 2])
    query = "select id, 1.25 as price, date '2026-03-04' as day, null::text as note from orders"
    counts = []
    for options in ({}, {}, {"mode": "append"}, {"mode": "overwrite"}):
        counts.append((load(database, query, **options).status, len(database("select id from TABLE"))))
    assert counts == [("passed", 2), ("failed", 2), ("passed", 4), ("passed", 2)]
    assert [*map(str, database("select * from TABLE order by id")[0])] == ["1", "1.25", "2026-03-04", "None"]


def test_a_load_is_all_or_nothing(database):
    database("create table TABLE (extra text default 'x', amount real, id integer check (id < 10))")
    arrive("a.csv", [1])
    assert load(database, mode="overwrite").status == "passed"
    arrive("b.csv", [2, 10])
    broken = load(database, mode="overwrite")
    gated = load(database, "from orders where id < 10", [{"metric": "rows", "max": 1}], mode="overwrite")
    assert (broken.exit_status, gated.status, database("select * from TABLE")) == (3, "failed", [("x", 5.0, 1)])
    assert "word" not in broken.message + "".join(map(Path.read_text, Path(".dqmap").rglob("*.json")))


def test_an_incremental_load_takes_each_row_once(database):
    for ids in ([1, 2], [1, 2], [3]):
        arrive(f"{ids[0]}.csv", ids)
        assert load(database, incremental=True).status == "passed"
    assert database("select id from TABLE order by id") == [(1,), (2,), (3,)]


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
@pytest.mark.parametrize(
    ("type", "fits", "rounds"),
    [
        ("numeric(9, 1)", "1.50", "1.25"),
        ("integer", "2.0::double", "2.5::double"),
        ("real", "0.1::double", "16777217"),
        ("date", "timestamp '2026-03-04'", "timestamp '2026-03-04 10:00'"),
        ("timestamptz(0)", "timestamptz '2026-03-04 10:00Z'", "timestamptz '2026-03-04 10:00:00.5Z'"),
    ],
)
def test_a_narrower_column_rounds_nothing(database, type, fits, rounds):
    database(f"create table TABLE (x {type})")
    arrive("a.csv", [1])
    assert load(database, f"select {fits} as x", mode="append").status == "passed"
    assert "would round 1 of" in load(database, f"select {rounds} as x", mode="append").message
    assert database("select count(*) from TABLE") == [(1,)]


@pytest.mark.parametrize("query", ["from orders", "select id::tinyint as id from orders"])
def test_no_error_quotes_a_sensitive_value(database, query):
    rules(columns={"id": {"type": "int", "sensitive": True}, "amount": "int"})
    database("create table TABLE (id bigint check (id < 10), amount integer)")
    arrive("a.csv", [987654321])
    step = load(database, query)
    assert step.status == "failed"
    assert "987654321" not in step.message + "".join(map(Path.read_text, Path(".dqmap").rglob("*.json")))


def test_no_gate_shows_a_sensitive_value(database):
    rules(columns={"id": {"type": "int", "sensitive": True}, "amount": "int"})
    arrive("a.csv", [987654321])
    assert "sensitive" in load(database, gates=[{"metric": "max(id)", "max": 1}]).message


@pytest.mark.parametrize("scale", [0, 1, 2, 3, 4, 5, 9, 18])
def test_decimals_arrive_exactly(database, scale):
    """Some releases of the PostgreSQL driver shift the point."""
    arrive("a.csv", [1])
    digits = [0, *(sign * base * 10**power for sign in (1, -1) for base in (1, 125, 10001) for power in range(22))]
    values = [Decimal(number).scaleb(-scale) for number in digits]
    listed = ", ".join(f"'{value:f}'" for value in values)
    assert load(database, f"select unnest([{listed}])::decimal(38, {scale}) as x").status == "passed"
    assert [Decimal(text) for (text,) in database("select cast(x as text) from TABLE")] == values


@pytest.mark.parametrize(("name", "stub"), [("find_spec", None), ("version", "1.10.0")])
def test_a_missing_or_faulty_driver_names_what_to_install(name, stub, monkeypatch):
    monkeypatch.setattr(f"dqmap.pipeline.database.{name}", lambda _: stub)
    step = {"sql": {"query": "select 1", "database": "postgresql://127.0.0.1/shop", "table": "t"}}
    with pytest.raises(dqmap.UsageError, match=r"pip install '?adbc-driver-postgresql"):
        dqmap.run(pipeline({"load": step}), dry_run=True)
