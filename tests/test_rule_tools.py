"""`dqmap test`, `dqmap schema`, the reference and the example rules."""

import json

import jsonschema
import pytest
import yaml
from support import ROOT, cli, rows, write
from test_cases import CASES

import dqmap
from dqmap.rules.examples import run_tests
from dqmap.rules.json_schema import json_schema
from dqmap.rules.reference import reference

EXAMPLES = sorted((ROOT / "rules").glob("*.yaml"))
RULES = "columns: {qty: {type: int, min: 1}, price: {type: decimal, scale: 2}}\nchecks: {BIG: qty < $most}\ntests:\n"


def test_the_example_rules_pass_their_own_tests():
    assert cli("test", *EXAMPLES).stdout.endswith(" passed, 0 failed\n")


@pytest.mark.parametrize(
    ("rules", "data", "rejects"),
    [
        ("menu_prices", "orders", {"WRONG_PRICE", "UNKNOWN_ITEM", "BAD_AMOUNT", "WRONG_FIELDS", "DUPLICATE"}),
        ("customers", "customers", {"BAD_CONTACT", "BAD_JOINED", "DUPLICATE"}),
    ],
)
def test_the_example_rules_clean_their_samples(rules, data, rejects):
    result = dqmap.clean(ROOT / "sample_data" / f"{data}.csv", ROOT / "rules" / f"{rules}.yaml", "out")
    assert (result.status, sorted(result.rejects["reason"].to_pylist())) == ("passed", sorted(rejects))
    assert "5550100" not in str(rows())


@pytest.mark.parametrize(
    ("test", "problems"),
    [
        ("{row: {qty: 2, price: 1.5}, expect: {price: 1.50, qty: 2}}", []),
        ("{row: {qty: 2}, expect: {price: }}", []),
        ("{row: {qty: 0}, fails: qty.min}", []),
        ("{row: {qty: 20}, params: {most: 30}}", []),
        (
            "{row: {qty: 2}, expect: {qty: 3, price: 1}}",
            ["qty: expected '3', got '2'", "price: expected '1', got null"],
        ),
        ("{row: {qty: 0}}", ["expected a clean row, got BAD_QTY: qty must be at least 1"]),
        ("{row: {qty: 20}, reason: BAD_QTY}", ["expected BAD_QTY, got BIG: must meet: qty < $most"]),
        ("{row: {qty: 2}, reason: BIG}", ["expected BIG, got a clean row"]),
        ("{row: {qty: x}, fails: [qty.min]}", ["expected to fail [qty.min], failed [qty.type]"]),
    ],
)
def test_a_test_says_what_differs(test, problems):
    [outcome] = run_tests(write("r.yaml", f"{RULES}  - {test}"), {"most": "10"})
    assert outcome.problems == problems


def test_a_failed_test_is_exit_1_and_a_mistaken_one_exit_2():
    write("r.yaml", RULES + "  - {name: too many, row: {qty: 20}}")
    assert "r.yaml:4: too many: expected a clean row" in cli("test", "r.yaml", "-D", "most=10", status=1).stdout
    write("r.yaml", RULES + "  - {row: {qyt: 20}}")
    assert "did you mean 'qty'" in cli("test", "r.yaml", "-D", "most=10", status=2).stderr


def as_an_editor_reads(text):
    return json.loads(json.dumps(yaml.safe_load(text), default=str))


def test_the_schema_accepts_valid_rules():
    schema = json.loads(cli("schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    valid = {case["rules"] for case in CASES.values() if case.get("exit") != 2}
    for text in (*(path.read_text(encoding="utf-8") for path in EXAMPLES), *sorted(valid)):
        assert [error.message for error in validator.iter_errors(as_an_editor_reads(text))] == [], text


def test_the_schema_refuses_typos():
    validator = jsonschema.Draft202012Validator(json_schema())
    for keys in ("requird: true", "type: integer", "repair: [trimm]", "on_fail: skip", "mask: stars", "min: [1]"):
        assert not validator.is_valid(as_an_editor_reads(f"columns: {{a: {{{keys}}}}}")), keys


def test_the_reference_is_up_to_date():
    written = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert written == reference(), "run: python -m dqmap.rules.reference > docs/reference.md"


def test_null_in_an_example_is_null():
    rules = """
columns: {item: {required: true}, note: string, qty: int}
tests:
  - {row: {item: null}, reason: BAD_ITEM}
  - {row: {item: chai, qty: null}, expect: {note: null, qty: ~}}
"""
    cli("test", write("rules.yaml", rules))
    cli("test", write("rules.yaml", rules.replace("qty: null", "note: x")), status=1)
