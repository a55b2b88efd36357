"""Imports, exports and results, held against the real Great Expectations."""

import json
import os
import random
import sqlite3
from pathlib import Path

import pandas as pd
import pytest
from support import ORDERS_RULES, ROOT, cli, write

import dqmap
from dqmap.interop.gx.export import to_suite
from dqmap.interop.gx.results import store_result, validation_result
from dqmap.interop.gx.suites import TRANSLATORS
from dqmap.interop.imports import import_rules
from dqmap.rules.compiled import Rules

os.environ["GX_ANALYTICS_ENABLED"] = "false"
pytestmark = pytest.mark.filterwarnings("ignore")


def seeded_csv():
    chance = random.Random(7)
    values = {
        "qty": range(1, 9),
        "cap": range(3, 7),
        "price": [0.1, 2.5, 7.25, 30.0, -4.5],
        "status": ["paid", "refunded", "it's late", "Paid"],
        "was": ["paid", "refunded"],
        "order": ["AB-12", "AB-1234", "xAB-12", "zoë", "50%"],
        "day": ["2026-03-04", "2026-3-4", "26-03-04", "2026-02-30", "04/03/2026", "2026-03-04 "],
        "unit price": ['"{""a"": 1}"', "[1]", "{a}", "oops"],
    }
    lines = [",".join(["id", "twin", "half", *values])]
    for n in range(200):
        cells = [chance.choice(["", "N/A"]) if chance.random() < 0.1 else chance.choice(v) for v in values.values()]
        lines.append(",".join(map(str, [n, n - n % 2 if n < 20 else n, "" if n < 10 else n // 2, *cells])))
    return "\n".join(lines) + "\n"


def compare(column, operator, value):
    return {"type": "comparison", "column": {"name": column}, "operator": operator, "parameter": value}


PAIR, LIST = {"column_A": "qty", "column_B": "cap"}, {"column_list": ["qty", "cap"]}
WORDS = {"column_A": "status", "column_B": "was"}
STATUSES = ["paid", "refunded", "it's late", "Paid"]
# Each is tried as it is, and with a `mostly` just above and just below its share of expected values.
ROW_EXPECTATIONS = [
    ("column_values_to_be_null", {"column": "qty"}),
    ("column_values_to_not_be_null", {"column": "status"}),
    ("column_values_to_be_between", {"column": "qty", "min_value": 2, "max_value": 6.5}),
    ("column_values_to_be_between", {"column": "price", "min_value": 0.1, "strict_min": True}),
    ("column_values_to_be_in_set", {"column": "status", "value_set": ["paid", "it's late"]}),
    ("column_values_to_be_in_set", {"column": "price", "value_set": [0.1, 30]}),
    ("column_values_to_not_be_in_set", {"column": "qty", "value_set": [1, 2]}),
    ("column_values_to_match_regex", {"column": "order", "regex": r"AB-\d\d"}),
    ("column_values_to_match_regex", {"column": "order", "regex": r"^AB-\d\d$"}),
    ("column_values_to_match_regex", {"column": "order", "regex": r"^AB|12$"}),
    ("column_values_to_not_match_regex", {"column": "order", "regex": "^x"}),
    ("column_values_to_match_regex_list", {"column": "order", "regex_list": ["^A", "2$"], "match_on": "all"}),
    ("column_values_to_match_regex_list", {"column": "order", "regex_list": ["^A", "2$"]}),
    ("column_values_to_not_match_regex_list", {"column": "order", "regex_list": ["^A", "2$"]}),
    ("column_values_to_match_like_pattern", {"column": "order", "like_pattern": "AB-__"}),
    ("column_values_to_not_match_like_pattern", {"column": "order", "like_pattern": "%!%", "escape": "!"}),
    ("column_values_to_match_like_pattern_list", {"column": "order", "like_pattern_list": ["A%", "%2"]}),
    ("column_values_to_not_match_like_pattern_list", {"column": "order", "like_pattern_list": ["A%", "%2"]}),
    ("column_value_lengths_to_be_between", {"column": "order", "min_value": 4, "max_value": 6}),
    ("column_value_lengths_to_equal", {"column": "order", "value": 3}),
    ("column_values_to_match_strftime_format", {"column": "day", "strftime_format": "%Y-%m-%d"}),
    ("column_values_to_be_json_parseable", {"column": "unit price"}),
    ("column_values_to_be_unique", {"column": "twin"}),
    ("compound_columns_to_be_unique", {"column_list": ["twin", "half"]}),
    ("column_pair_values_to_be_equal", WORDS),
    ("column_pair_values_to_be_equal", PAIR | {"ignore_row_if": "neither"}),
    ("column_pair_values_a_to_be_greater_than_b", PAIR),
    (
        "column_pair_values_a_to_be_greater_than_b",
        PAIR | {"or_equal": True, "ignore_row_if": "either_value_is_missing"},
    ),
    ("column_pair_values_to_be_in_set", WORDS | {"value_pairs_set": [["paid", "paid"], [None, "refunded"]]}),
    ("multicolumn_sum_to_equal", LIST | {"sum_total": 9}),
    ("multicolumn_values_to_be_equal", LIST | {"ignore_row_if": "never"}),
    ("select_column_values_to_be_unique_within_record", {"column_list": ["qty", "cap", "id"]}),
]
CONDITIONS = [
    compare("status", "!=", "paid"),
    compare("status", "NOT_IN", ["paid"]),
    {"type": "and", "conditions": [compare("price", ">", 1), compare("cap", "IN", [3, 4])]},
    {
        "type": "or",
        "conditions": [compare("cap", "==", 3), {"type": "nullity", "column": {"name": "was"}, "is_null": True}],
    },
    {"type": "column_comparison", "column": {"name": "qty"}, "operator": "!=", "other_column": {"name": "cap"}},
    {"type": "pass_through", "pass_through_filter": "2 < cap <= 5 & ~(status == 'paid') | `unit price`.isnull()"},
    {"type": "pass_through", "pass_through_filter": "status != was and cap not in [3]"},
]
# Each is tried with bounds on both sides of the value that Great Expectations observes.
RANGES = [
    *(
        (f"column_{name}_to_be_between", {"column": "price"})
        for name in ("min", "max", "mean", "median", "stdev", "sum")
    ),
    ("column_unique_value_count_to_be_between", {"column": "status"}),
    ("column_proportion_of_unique_values_to_be_between", {"column": "qty"}),
    ("column_proportion_of_non_null_values_to_be_between", {"column": "qty"}),
    ("table_row_count_to_be_between", {}),
]
NAMES = seeded_csv().partition("\n")[0].split(",")
# An expectation's arguments, then one argument's value that holds and one that does not.
VERDICTS = [
    ("column_distinct_values_to_be_in_set", {"column": "status"}, "value_set", [*STATUSES, "x"], STATUSES[1:]),
    ("column_distinct_values_to_contain_set", {"column": "qty"}, "value_set", [1, 8], [1, 9]),
    ("column_distinct_values_to_equal_set", {"column": "status"}, "value_set", STATUSES, [*STATUSES, "x"]),
    ("column_values_to_be_of_type", {"type_": "int64"}, "column", "id", "price"),
    ("column_type_to_be", {"type_": "float64"}, "column", "price", "status"),
    ("column_values_to_be_in_type_list", {"type_list": ["int64", "float64"]}, "column", "qty", "order"),
    ("column_to_exist", {}, "column", "qty", "nope"),
    ("column_to_exist", {"column": "twin"}, "column_index", 1, 2),
    ("table_row_count_to_equal", {}, "value", 200, 201),
    ("table_column_count_to_equal", {}, "value", len(NAMES), len(NAMES) - 1),
    ("table_column_count_to_be_between", {"max_value": 50}, "min_value", len(NAMES), len(NAMES) + 1),
    ("table_columns_to_match_ordered_list", {}, "column_list", NAMES, NAMES[::-1]),
    ("table_columns_to_match_set", {}, "column_set", NAMES[::-1], NAMES[1:]),
    ("table_columns_to_match_set", {"exact_match": False}, "column_set", NAMES[1:], ["nope"]),
    (
        "column_quantile_values_to_be_between",
        {"column": "qty"},
        "quantile_ranges",
        {"quantiles": [0.05, 0.95], "value_ranges": [[1, 1], [8, None]]},
        {"quantiles": [0.05, 0.95], "value_ranges": [[1, 1], [None, 7]]},
    ),
]


@pytest.fixture(scope="module")
def gx():
    import great_expectations

    return great_expectations


def batch_of(context, frame):
    asset = context.data_sources.add_pandas("frames").add_dataframe_asset("frame")
    return asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})


def quiet_context(gx):
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    return context


@pytest.fixture(scope="module")
def both(gx, tmp_path_factory):
    """Runs one expectation in each tool. Gives what Great Expectations found, once the verdicts agree."""
    folder = tmp_path_factory.mktemp("gx")
    frame, context = pd.read_csv(write(folder / "data.csv", seeded_csv())), quiet_context(gx)
    with sqlite3.connect(folder / "data.db") as database:
        frame.to_sql("data", database)
    source = context.data_sources.add_sqlite("tables", connection_string=f"sqlite:///{folder / 'data.db'}")
    table = source.add_table_asset("data", table_name="data").add_batch_definition_whole_table("all").get_batch()
    batch = batch_of(context, frame)

    def run(name, kwargs):
        expectation = gx.expectations.registry.get_expectation_impl(f"expect_{name}")(**kwargs)
        theirs = (table if "like" in name else batch).validate(expectation)  # LIKE needs SQL
        suite = {"expectations": [expectation.configuration.to_json_dict()]}
        rules = import_rules(write("suite.json", json.dumps(suite))).text
        ours = dqmap.check(folder / "data.csv", write("rules.yaml", rules), keep_rejects=False)
        assert ours.status == ("passed" if theirs.success else "failed"), f"{kwargs}\n{rules}\n{theirs.result}"
        if "unexpected_percent" in theirs.result:
            copies = 2 if name.endswith("to_be_unique") else 1  # the repeats in the data are pairs
            assert copies * ours.failures.total() == theirs.result["unexpected_count"], rules
        return theirs

    return run


def at_the_edge_of_mostly(both, name, kwargs):
    found = both(name, kwargs).result
    assert 0 < found["unexpected_percent"] < 100
    expected = 1 - found["unexpected_percent"] / 100
    assert both(name, kwargs | {"mostly": round(expected - 0.0005, 4)}).success
    assert not both(name, kwargs | {"mostly": round(expected + 0.0005, 4)}).success


def test_every_imported_type_is_compared():
    assert {f"expect_{case[0]}" for case in (*ROW_EXPECTATIONS, *RANGES, *VERDICTS)} == TRANSLATORS.keys()


@pytest.mark.parametrize(("name", "kwargs"), ROW_EXPECTATIONS)
def test_the_same_values_are_unexpected(both, name, kwargs):
    at_the_edge_of_mostly(both, name, kwargs)


@pytest.mark.parametrize("place", range(len(CONDITIONS)))
def test_row_conditions_choose_the_same_rows(both, place):
    name, kwargs = ROW_EXPECTATIONS[[1, 2, 7, 26][place % 4]]
    at_the_edge_of_mostly(both, name, kwargs | {"row_condition": CONDITIONS[place]})


@pytest.mark.parametrize(("name", "kwargs"), RANGES)
def test_aggregates_have_the_same_values(both, name, kwargs):
    for condition in ({}, {"row_condition": CONDITIONS[2]}):
        seen = both(name, kwargs | condition | {"max_value": 1 if "proportion" in name else 10**6})
        value = float(seen.result["observed_value"])
        if "count" in name or "min" in name or "max" in name:
            assert both(name, kwargs | condition | {"min_value": value, "max_value": value}).success
            assert not both(name, kwargs | condition | {"max_value": value, "strict_max": True}).success
        else:
            assert both(name, kwargs | condition | {"min_value": value - 1e-9, "max_value": value + 1e-9}).success
            assert not both(name, kwargs | condition | {"min_value": value + 1e-9}).success


@pytest.mark.parametrize(("name", "kwargs", "key", "holds", "fails"), VERDICTS)
def test_the_same_verdicts(both, name, kwargs, key, holds, fails):
    assert [both(name, kwargs | {key: value}).success for value in (holds, fails)] == [True, False]


def test_a_whole_suite_judges_as_its_expectations_do_alone(gx):
    """Together, they use a column both as text and as a number, and one column key twice."""
    cases = [case for case in ROW_EXPECTATIONS if "like" not in case[0] and not case[0].endswith("to_be_unique")]
    cases.append(("column_values_to_match_regex", {"column": "id", "regex": "^1"}))
    items = [{"type": f"expect_{name}", "kwargs": kwargs} for name, kwargs in cases]
    frame = pd.read_csv(write("data.csv", seeded_csv()))
    theirs = batch_of(quiet_context(gx), frame).validate(gx.ExpectationSuite(name="all", expectations=items))
    rules = import_rules(write("suite.json", json.dumps({"expectations": items}))).text
    ours = dqmap.check("data.csv", write("rules.yaml", rules), split_size=4000)
    counts = [verdict.value for verdict in ours.gates if not verdict.metric.endswith(".type")]
    assert sorted(counts) == sorted(result.result["unexpected_count"] for result in theirs.results)


def test_an_exported_suite_finds_what_the_rules_do(gx):
    columns = {
        "qty": {"type": "int", "required": True, "gt": 1, "max": 7},
        "cap": {"type": "int", "not_in": [3]},
        "price": {"type": "decimal", "scale": 2, "min": 0.1},
        "status": {"in": ["paid", "Paid"], "min_length": 5},
        "order": {"pattern": r"AB-\d\d|zoë"},
        "id": {"type": "int", "unique": True},
    }
    gates = [{"metric": "rejected", "max": "100%"}, {"metric": "qty.max", "max": "1%"}, {"metric": "rows", "min": 9}]
    spec = {"input": {"nulls": ["", "N/A"]}, "columns": columns, "checks": {"OVER": "qty <= cap"}, "gates": gates}
    frame = pd.read_csv(write("data.csv", seeded_csv()))
    ours, suite = dqmap.check("data.csv", spec), to_suite(Rules.load(spec))
    batch, seen = batch_of(quiet_context(gx), frame), {}
    loaded = gx.ExpectationSuite(**json.loads(json.dumps(suite.to_dict())))
    for exported, expectation in zip(suite.expectations, loaded.expectations, strict=True):
        theirs = batch.validate(expectation)
        # pandas turns a column of whole numbers into floats at its first null.
        assert theirs.success == (exported.check not in ("qty.max", "qty.type")), exported
        seen[exported.check] = theirs.result.get("unexpected_count")
    assert {rule: count for rule, count in seen.items() if count} == ours.failures


def test_export_names_what_it_leaves_out():
    done = cli("export", ORDERS_RULES, "--to", "gx")
    assert "not exported: the repair item.trim" in done.stderr
    kwargs = [item["kwargs"] for item in json.loads(done.stdout)["expectations"]]
    assert {"column": "amount", "min_value": 0, "strict_min": True, "mostly": 0.999} in kwargs


def test_data_docs_builds_a_page_from_a_run(gx):
    context = gx.get_context(mode="file", project_root_dir=".")
    rules, data = ROOT / "rules" / "menu_prices.yaml", ROOT / "sample_data" / "orders.csv"
    write("run.json", cli("check", data, "-r", rules, "--json").stdout)
    cli("export", rules, "--to", "gx", "--result", "run.json", "--project", "gx")
    markup = {"columns": {"<i>a</i>": {"in": ["<u>$x</u>"]}}}
    run = dqmap.check([write("<s>.csv", "x\n"), write("a.csv", "<i>a</i>\n<b>\n")], markup)
    store_result(validation_result(run, markup), Path("gx"))
    context.build_data_docs()
    [priced, marked] = (page.read_text() for page in sorted(Path("gx/uncommitted/data_docs").rglob("dqmap.html")))
    for words in ("Succeeded", "order_id", "WRONG_PRICE", "menu.lookup", "rejected is 5"):
        assert words in priced
    assert "Failed" in marked
    assert not [tag for tag in ("<i>a", "<u>", "<s>") if tag in marked]
