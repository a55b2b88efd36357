"""`dqmap import`, without the other tools."""

import json
import re

import pytest
from support import cli, write

import dqmap
from dqmap.interop.imports import import_rules


def suite(*items):
    expectations = [{"type": f"expect_{name}", "kwargs": kwargs, **dict(*more)} for name, kwargs, *more in items]
    return write("suite.json", json.dumps({"name": "s", "expectations": expectations}))


def judged(file, csv, **options):
    return dqmap.check(write("in.csv", csv), write("rules.yaml", import_rules(file, **options).text))


def test_what_has_no_equivalent_is_named_and_refused():
    file = suite(
        ("column_values_to_not_be_null", {"column": "a"}),
        ("column_values_to_be_increasing", {"column": "a"}),
        ("column_values_to_match_regex", {"column": "b", "regex": "(?!x)"}),
        ("column_values_to_be_between", {"column": "c", "min_value": 1, "parse_strings_as_datetimes": True}),
        ("column_values_to_be_null", {"column": "d", "row_condition": "a.str.len() > 1"}),
        ("column_mean_to_be_between", {"column": "e", "min_value": {"$PARAMETER": "least"}}),
        ("column_values_to_be_lucky", {}),
    )
    refused = cli("import", file, status=2)
    for words in ("increasing", "look-around", "parse_strings", "a.str.len", "-D least", "lucky"):
        assert words in refused.stderr
    assert not refused.stdout
    skipped = cli("import", file, "--skip-unsupported")
    assert skipped.stdout.count("# NOT IMPORTED") == skipped.stderr.count("not imported") == 6
    assert dqmap.check(write("in.csv", "a\n1\n"), write("rules.yaml", skipped.stdout)).status == "passed"


def test_severity_parameters_dates_and_old_conditions():
    file = suite(
        ("column_values_to_be_between", {"column": "day", "min_value": "2026-01-01"}, {"severity": "warning"}),
        ("column_max_to_be_between", {"column": "day", "max_value": "2026-02-01", "strict_max": True}),
        ("column_values_to_be_between", {"column": "n", "max_value": {"$PARAMETER": "most"}}),
        ("column_values_to_not_be_null", {"column": "day", "row_condition": 'col("n") > 3'}),
    )
    statuses = {
        "2026-01-01,5\n,3": "passed",
        "2025-12-31,5": "warned",
        "2026-02-01,5": "failed",
        "2026-01-01,6": "failed",
        "2026-01-01,x": "failed",
        "2026-01-01,5\n,4": "failed",
    }
    assert {rows: judged(file, f"day,n\n{rows}\n", params={"most": "5"}).status for rows in statuses} == statuses


def test_awkward_names_and_values_stay_text():
    name, values = "a\": #'b, {c}", ["no", "1.10", "x\ny: z", "'); --", "\\", "", "é\u2028"]
    condition = {"type": "comparison", "column": {"name": name}, "operator": "NOT_IN", "parameter": values[1:]}
    file = suite(
        ("column_values_to_be_in_set", {"column": name, "value_set": values}),
        ("column_values_to_not_be_in_set", {"column": name, "value_set": values, "row_condition": condition}),
    )
    result = judged(file, "".join('"' + text.replace('"', '""') + '"\n' for text in [name, *values, "1.1"]))
    assert sorted(example.value for example in result.examples) == ["1.1", "no"]


TABLE_SCHEMA = {
    "fields": [
        {"name": "id", "type": "integer", "constraints": {"minimum": 1}},
        {"name": "code", "constraints": {"pattern": "[A-Z]{2}", "required": True}},
        {
            "name": "price",
            "type": "number",
            "decimalChar": ",",
            "groupChar": ".",
            "constraints": {"exclusiveMaximum": 2000},
        },
        {"name": "day", "type": "date", "format": "%d/%m/%Y", "constraints": {"maximum": "31/12/2026"}},
        {"name": "paid", "type": "boolean", "trueValues": ["J"], "falseValues": ["N"]},
        {"name": "tags", "type": "array"},
    ],
    "missingValues": ["", "-"],
    "primaryKey": "id",
    "foreignKeys": [{"fields": "code", "reference": {"resource": "codes", "fields": "iso"}}],
}


def test_a_frictionless_package():
    resources = [{"name": "sales", "schema": TABLE_SCHEMA}, {"name": "codes", "path": "codes.csv"}]
    file = write("datapackage.json", json.dumps({"resources": resources}))
    write("codes.csv", "iso\nDE\n")
    header, good = "id;code;price;day;paid;tags\n", "1;DE;1.234,5;04/03/2026;J;[1]\n2;DE;-;-;-;-\n"
    assert judged(file, header + good, table="sales").status == "passed"
    result = judged(file, header + good + "2;DE;;;;\n0;de;2000;01/01/2027;true;{}\n", table="sales")
    checks = "id.unique id.min code.pattern codes.lookup price.lt day.max paid.type TAGS_NOT_ARRAY"
    assert (result.status, result.failures) == ("failed", dict.fromkeys(checks.split(), 1))
    assert judged(file, "code;id;price;day;paid;tags\nDE;1;;;;\n", table="sales").errors
    with pytest.raises(dqmap.UsageError, match="--table"):
        import_rules(file)


CONTRACT = """
apiVersion: v3.1.0
kind: DataContract
schema:
  - name: orders
    quality: [{metric: rowCount, mustBeGreaterThan: 3}]
    properties:
      - {name: id, physicalName: order_no, logicalType: integer, primaryKey: true}
      - name: price
        logicalType: number
        physicalType: DECIMAL(8,2)
        logicalTypeOptions: {minimum: 0, exclusiveMinimum: true, multipleOf: 0.05}
      - {name: day, logicalType: date, logicalTypeOptions: {format: dd.MM.yyyy}}
      - name: unit
        logicalTypeOptions: {pattern: 'k|l', maxLength: 2}
        quality:
          - {metric: nullValues, mustBeLessThan: 50, unit: percent}
          - {metric: invalidValues, arguments: {validValues: [kg, lb]}, mustBe: 0, severity: warning}
          - {metric: duplicateValues, mustBeLessThan: 3}
"""


@pytest.mark.parametrize(
    ("more", "status"),
    [
        ("4,1,,kg", "passed"),
        ("", "failed"),
        ("4,1,,ml", "warned"),
        ("4,1,,", "failed"),
        ("4,1,,kg\n5,1,,kg\n6,1,,kg", "failed"),
        ("3,1,,kg", "failed"),
        ("4,0,,kg", "failed"),
        ("4,1.01,,kg", "failed"),
        ("4,1,2026-03-04,kg", "failed"),
        ("4,1,,g", "failed"),
    ],
)
def test_a_data_contract(more, status):
    csv = f"order_no,price,day,unit\n1,0.15,04.03.2026,kg\n2,3,,lb\n3,3,,\n{more}\n"
    assert judged(write("orders.odcs.yaml", CONTRACT), csv).status == status


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (CONTRACT + "          - {type: sql, query: select 1, mustBe: 1}", "another engine"),
        (CONTRACT + "          - {metric: nullValues, mustNotBe: 1}", "mustNotBe"),
        (CONTRACT + "      - {name: box, logicalType: object}", "box"),
        (CONTRACT.replace("v3.1.0", "v2.2.0"), "v3"),
        ('{"fields": [{"name": "at", "type": "geopoint"}]}', "geopoint"),
        ('{"fields": [{"name": "a", "constraints": {"jsonSchema": {}}}]}', "jsonSchema"),
        ('{"fields": 3}', "form"),
        ('{"expectations": [3, {"type": "expect_column_to_exist"}]}', "column"),
        ("columns: {a: }", "not a Great Expectations suite"),
        ("[1]", "keys with values"),
    ],
)
def test_refusals(content, says):
    with pytest.raises(dqmap.UsageError, match=says):
        import_rules(write("other.yaml", content))


def test_null_in_a_contract_is_an_absent_key():
    contract = """
apiVersion: v3.0.2
kind: DataContract
schema:
  - name: staff
    quality: null
    properties:
      - {name: id, physicalName: null, logicalType: integer, logicalTypeOptions: null, classification: null,
         primaryKey: true, primaryKeyPosition: null, unique: true}
      - name: code
        physicalName: ~
        logicalTypeOptions: {pattern: null}
        quality:
          - {metric: invalidValues, arguments: {validValues: [NO, 007, "null", null]}, mustBe: 0, mustNotBe: null}
          - {metric: missingValues, arguments: {missingValues: [null, "", "null"]}, mustBeLessThan: 2}
"""
    file = write("staff.yaml", contract)
    assert "sensitive" not in import_rules(file).text
    statuses = {"3,null": "passed", "3,7": "failed", "3,null\n4,": "failed", "2,NO": "failed"}
    assert {more: judged(file, f"id,code\n1,NO\n2,007\n{more}\n").status for more in statuses} == statuses


def test_a_foreign_key_is_read_in_its_own_dialect():
    key = {"fields": "town", "reference": {"resource": "towns", "fields": "name"}}
    resources = [
        {"name": "shops", "schema": {"fields": [{"name": "town", "format": None}], "foreignKeys": [key]}},
        {"name": "towns", "path": "towns.csv", "encoding": "cp1252", "dialect": {"delimiter": ":"}},
    ]
    write("towns.csv", "name:size\nKöln:1\n".encode("cp1252"))
    result = judged(write("package.json", json.dumps({"resources": resources})), "town\nKöln\nBonn\n", table="shops")
    assert (result.records["clean"], result.failures) == (1, {"towns.lookup": 1})


@pytest.mark.parametrize(("regex", "misses"), [("^a{,2}$", 2), (r"^[{,}]{,1}a\Z", 2), (r"\{,}", 4)])
def test_a_repeat_with_no_minimum_means_what_it_does_in_python(regex, misses):
    file = suite(("column_values_to_match_regex", {"column": "v", "regex": regex}))
    values = ["a", "aa", "aaa", "{a"]
    assert judged(file, "\n".join(["v", *values])).failures.total() == misses
    assert sum(not re.search(regex, value) for value in values) == misses
