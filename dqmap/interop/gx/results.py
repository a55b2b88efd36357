"""A run, as a validation result that Data Docs renders."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from html import escape
from pathlib import Path
from typing import Any

from dqmap.errors import UsageError
from dqmap.interop.draft import Keys
from dqmap.interop.gx.export import Expectation, to_suite
from dqmap.interop.imports import read_data
from dqmap.jobs.result import Result
from dqmap.rules.compiled import Rules, RulesSource


def validation_result(run: Result | Mapping[str, Any], rules: Rules | RulesSource) -> Keys:
    """`run` is a result of `rules`, or what `--json` printed. `success` is the run's own verdict."""
    rules = rules if isinstance(rules, Rules) else Rules.load(rules)
    summary = run.to_dict() if isinstance(run, Result) else dict(run)
    suite, now = to_suite(rules), datetime.now(UTC)
    results = list(_results(suite.expectations, summary))
    passed = sum(result["success"] for result in results)
    files = list(dict.fromkeys(split["file"] for split in summary["splits"]))
    return {
        "success": summary["status"] != "failed",
        "suite_name": _safe(suite.name),
        "results": results,
        "suite_parameters": {},
        "statistics": {
            "evaluated_expectations": len(results),
            "successful_expectations": passed,
            "unsuccessful_expectations": len(results) - passed,
            "success_percent": 100 * passed / len(results) if results else None,
        },
        "meta": {
            "great_expectations_version": "1.25.0",
            "run_id": {"run_name": _safe(summary["run_id"]), "run_time": now.isoformat()},
            "validation_time": now.strftime("%Y%m%dT%H%M%S.%fZ"),
            "active_batch_definition": {"data_asset_name": _safe(Path(files[0]).name) if files else "none"},
            "batch_markers": {},
            "batch_spec": {},
            "dqmap": {"format_version": 1, "records": summary["records"]},
        },
    }


def read_summary(path: Path, rules: Rules) -> Keys:
    summary = read_data(path)
    if not summary.keys() >= {"status", "run_id", "records", "failures", "gates", "errors", "splits"}:
        raise UsageError(f"{path}: not what --json prints at the end of a run")
    gates = [" + ".join(gate.metric) for gate in rules.spec.gates]
    if [verdict["metric"] for verdict in summary["gates"][: len(gates)]] != gates:
        raise UsageError(f"{path}: not a run of {rules.name}, whose gates differ")
    return summary


def store_result(result: Keys, project: Path) -> Path:
    """Writes it where the Great Expectations project in this folder keeps its validation results."""
    meta = result["meta"]
    folder = project.joinpath("uncommitted", "validations", result["suite_name"], meta["run_id"]["run_name"])
    path = folder.joinpath(meta["validation_time"], "dqmap.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(result, indent=2), encoding="utf-8")
    return path


def _results(expectations: list[Expectation], summary: Keys) -> Iterator[Keys]:
    rows, failures = summary["records"]["clean"] + summary["records"]["rejected"], summary["failures"]
    told: set[str | int] = set()
    for expectation in expectations:
        if (rule := expectation.check) and expectation.type != "unexpected_rows_expectation":
            told.add(rule)
            yield _check_result(expectation, rule, failures.get(rule, 0), rows, summary)
        elif expectation.gate is not None:
            verdict = summary["gates"][expectation.gate]
            told.add(expectation.gate)
            yield _entry(expectation.to_dict(), verdict["status"] == "passed", {"observed_value": verdict["value"]})
        elif rule:
            told.add(rule)
            yield _described(f"No row fails the check {rule}", not failures.get(rule), failures.get(rule, 0))
    for rule, count in failures.items():
        if rule not in told:
            yield _described(f"No row fails the check {rule}", False, count)
    for place, verdict in enumerate(summary["gates"]):
        if place not in told:
            holds = verdict["status"] in ("passed", "not judged")
            yield _described(f"Gate: {verdict['metric']} {verdict['message']}", holds, verdict["value"])
    for error in summary["errors"]:
        yield _described(f"{error['file']} cannot be read: {error['message']}", False, None)


def _check_result(expectation: Expectation, rule: str, count: int, rows: int, summary: Keys) -> Keys:
    own = [gate for gate in summary["gates"] if rule in gate["metric"].split(" + ") and gate["max"] is not None]
    allowed = (1 - Decimal(str(expectation.kwargs.get("mostly", 1)))) * rows
    holds = all(gate["status"] == "passed" for gate in own) if own else count <= allowed
    result = {"element_count": rows, "unexpected_count": count, "unexpected_percent": 100 * count / rows if rows else 0}
    return _entry(expectation.to_dict(), holds, result)


def _described(text: str, holds: bool, value: Any) -> Keys:
    """Data Docs skips a whole result that holds a type it does not know, but shows any description."""
    kwargs = {"unexpected_rows_query": "SELECT * FROM {batch} WHERE false"}
    config = {"type": "unexpected_rows_expectation", "kwargs": kwargs, "description": escape(text), "meta": {}}
    return _entry(config, holds, {"observed_value": value})


def _entry(config: Keys, holds: bool, result: Keys) -> Keys:
    if column := config["kwargs"].get("column"):  # Data Docs puts it in a heading as it is
        config = config | {"kwargs": config["kwargs"] | {"column": escape(column)}}
    no_error = {"raised_exception": False, "exception_traceback": None, "exception_message": None}
    return {"success": holds, "expectation_config": config, "result": result, "meta": {}, "exception_info": no_error}


def _safe(name: str) -> str:
    """These names become folders."""
    return re.sub(r"[^\w-]+", "_", name)
