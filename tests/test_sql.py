import pickle
import random
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
from support import ANY_REJECTS, ORDERS_RULES, rows, write

import dqmap
from dqmap.rules.cells import Cells
from dqmap.rules.compiled import Rules
from dqmap.rules.sql.engine import Clock, Engine
from dqmap.rules.sql.expression import Binder

COLUMNS = {"qty": {"type": "int"}, "code": {}}


@pytest.mark.parametrize(
    ("sql", "says"),
    [
        ("sum(qty) > 1", "aggregate"),
        ("geomean(qty) > 1", "aggregate"),
        ("row_number() over () > 1", "window"),
        ("random() > 0.5", "volatile"),
        ("unnest([true, false])", "UNNEST"),
        ("qty in (select 1 from read_text('in.csv'))", "subquery"),
        ("current_setting('home_directory') = ''", "where the job runs"),
        ("getenv('HOME') = ''", "where the job runs"),
        ("system.main.now() is null", "plain call"),
        ("input is null", "unknown column"),
        ("columns('.*') is null", "name each column"),
        ("true; select 1", "one SQL expression"),
        ("true from range(3)", "one SQL expression"),
        ("qtyy > 1", "did you mean 'qty'"),
        ("qty >", "syntax error"),
        ("qty + 1", "true or false"),
        ("code + 1 > 2", "VARCHAR"),
        ("qty > 'many'", "many"),
        ("regexp_matches(code, '(')", "missing"),
        ("qty > $limit", "-D limit=VALUE"),
    ],
)
def test_mistakes_are_found_before_any_data_is_read(sql, says):
    write("rules.yaml", f'columns: {{qty: {{type: int}}, code: }}\nchecks:\n  BAD: "{sql}"\n')
    with pytest.raises(dqmap.UsageError, match=r"rules\.yaml:3") as raised:
        dqmap.check("no-such-file.csv", "rules.yaml")
    assert says in str(raised.value)


def test_the_engine_itself_reaches_no_file():
    write("in.csv", "a\n1\n")
    connection = Engine(Clock(datetime.now(UTC), "UTC")).connection
    for statement in ("from 'in.csv'", "copy (select 1) to 'made.csv'", "set enable_external_access = true"):
        with pytest.raises(duckdb.Error):
            connection.execute(statement)


def test_parameters_are_values_and_never_rounded():
    write("in.csv", "qty,code\n5,012\n")
    compute = {
        "more": "qty > $limit",
        "same": "code = $code",
        "starts": "starts_with(code, $zero)",
        "scaled": "qty * $limit",
        "text": "$text",
    }
    params = {"limit": "4.6", "code": "12", "zero": "0", "text": "'); select ('"}
    dqmap.clean("in.csv", {"columns": COLUMNS, "compute": compute}, "out", params=params)
    expected = {"more": True, "same": False, "starts": True, "scaled": Decimal("23.0"), "text": params["text"]}
    assert rows() == [{"qty": 5, "code": "012", **expected}]


def test_a_job_has_one_now_in_every_spelling():
    write("in.csv", "qty,code\n" + "1,a\n" * 6)
    spellings = ["now()", "current_timestamp", "transaction_timestamp()", "localtimestamp::timestamptz"]
    compute = {f"t{place}": f"epoch_us({sql})" for place, sql in enumerate([*spellings, "ago(interval 0 day)"])}
    before = datetime.now(UTC).timestamp()
    dqmap.clean("in.csv", {"columns": COLUMNS, "compute": compute}, "out", split_size=4)
    [moment] = {row[name] for row in rows() for name in compute}
    assert before <= moment / 1e6 <= datetime.now(UTC).timestamp()


def test_errors_are_those_of_duckdb_on_each_row_alone():
    chance = random.Random(4)

    def number(depth):
        if not depth:
            return chance.choice(["qty", "code::int", "3", "year(strptime(code, '%Y'))"])
        form = chance.choice(
            ["({} + {})", "({} // {})", "({} % {})", "coalesce({}, {})", "if({} > 1, {}, {})", "try({})", "({} * {})"]
        )
        return form.format(*(number(chance.randrange(depth)) for _ in range(3)))

    pairs = [(qty, code) for qty in (0, 2, None, 2**62) for code in ("0", "2024", "x", None)]
    columns = {"qty": pa.array([pair[0] for pair in pairs]), "code": pa.array([pair[1] for pair in pairs])}
    engine, alone = Engine(Clock(datetime.now(UTC), "UTC")), duckdb.connect()
    alone.execute("pragma disable_optimizer; create table pairs(qty bigint, code varchar)")
    alone.executemany("insert into pairs values (?, ?)", pairs)
    binder = Binder(engine, {})

    def outcomes(expression, start, size):
        given = {name: Cells(values.slice(start, size)) for name, values in columns.items()}
        cells, errors = expression.evaluate(engine, given, size)
        return ["error" if error else value for value, error in zip(cells.values.to_pylist(), errors, strict=True)]

    for _ in range(25):
        sql = f"{number(3)} + qty"
        expected = []
        for place in range(len(pairs)):
            try:
                expected += alone.execute(f"select {sql} from pairs where rowid = {place}").fetchone()
            except duckdb.Error:
                expected.append("error")
        expression = binder.bind(sql, {name: values.type for name, values in columns.items()})
        seen = outcomes(expression, 0, len(pairs))
        assert seen[:-1] == expected[:-1], sql  # DuckDB may skip an overflow beside a null, which the last row has
        assert seen[-1:] == outcomes(expression, len(pairs) - 1, 1), sql


def test_repetitive_and_distinct_values_give_the_same_outcome():
    chance = random.Random(1)
    data = [(chance.choice(["1", "2", "x", ""]), chance.choice(["7", "8", "y", ""])) for _ in range(3000)]
    write("in.csv", "id,qty,code\n" + "".join(f"{n},{qty},{code}\n" for n, (qty, code) in enumerate(data)))
    write("codes.csv", "code,rate\n7,1\ny,2\n")
    rules = {
        "columns": {"id": {}, **COLUMNS},
        "lookups": {"codes": {"file": "codes.csv", "key": "code", "add": {"rate": {"type": "int"}}}},
        "compute": {"n": "code::int", "m": "coalesce(qty * rate, 0)"},
        "checks": {"SMALL": "m < 2", "KNOWN": "qty is not null"},
        "gates": ANY_REJECTS,
    }
    whole, small = dqmap.clean("in.csv", rules, "whole"), dqmap.clean("in.csv", rules, "small", split_size=9000)
    assert (rows("whole"), whole.rejects, whole.failures) == (rows("small"), small.rejects, small.failures)
    assert whole.counters["GOOD"] == sum(row in (("1", "7"), ("1", ""), ("2", "")) for row in data)


def test_rules_carry_their_lookup_to_workers():
    write("codes.csv", "code,rate\n7,2\n")
    lookups = {"codes": {"file": "codes.csv", "key": "code", "add": {"rate": {"type": "int"}}}}
    rules = Rules.load({"columns": COLUMNS, "lookups": lookups, "checks": {"OFF": "qty = rate"}})
    [file] = rules.files
    file.unlink()
    request = pickle.loads(pickle.dumps(rules)).request
    passes = [request.passes(pa.record_batch({"qty": [qty], "code": ["7"]}), dqmap.mapper.Spelling()) for qty in "23"]
    assert passes == [True, False]


def test_rules_without_sql_do_not_load_duckdb():
    write("in.csv", "order_id,item,amount\n1,chai,15\n")
    script = (
        f"import sys, dqmap; assert dqmap.check('in.csv', {str(ORDERS_RULES)!r}).passed; print('duckdb' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_every_decimal_that_fits_passes_the_cast():
    chance = random.Random(2)
    prices = [f"{chance.randrange(10 ** chance.randrange(1, 17))}.{chance.randrange(100):02}" for _ in range(3000)]
    write("in.csv", "\n".join(["code", *prices]))
    rules = {"columns": {"code": {}}, "compute": {"short": "code::decimal(18, 2)", "long": "code::decimal(38, 12)"}}
    assert dqmap.check("in.csv", rules).failures == {}
