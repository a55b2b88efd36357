"""Runs each case in cases/*.yaml through `clean`, whole and in tiny splits.

A case gives `files` (or one `csv`), `rules`, and what must come of them: `exit` (default 0), `counters` (all that are
not zero), `failures`, `repairs`, `rows` (as text), `rejects` ([line, reason], and the raw record if given), `says`
(words in the summary or the reject messages) and `hides` (words never in the summary). `beside` holds files that are
not inputs. Rules with no `gates` get one that allows any rejects, unless `default_gates` is set.
"""

import gzip
import json
import zlib
from pathlib import Path

import pytest
import yaml
from support import ROOT, rows, write

import dqmap
from dqmap.reports.terminal import summary

CASES = {
    f"{path.stem}-{name}": case
    for path in sorted((ROOT / "tests" / "cases").glob("*.yaml"))
    for name, case in yaml.safe_load(path.read_text(encoding="utf-8")).items()
}


def file_bytes(name, text, case):
    data = text.encode(case.get("save_as", "utf-8"))
    if name.endswith(".gz"):
        data = gzip.compress(data[: len(data) // 2]) + gzip.compress(data[len(data) // 2 :])
    return data[: len(data) - case.get("cut_last_bytes", 0)]


def outcome(case, split_size):
    files = case.get("files") or {"in.csv": case["csv"]}
    for name, text in (files | case.get("beside", {})).items():
        write(name, file_bytes(name, text, case))
    rules = case["rules"]
    if "gates:" not in rules and not case.get("default_gates"):
        rules += "\ngates: [{metric: rejected, max: 100%}]\n"
    try:
        result = dqmap.clean(list(files), write("rules.yaml", rules), "out", split_size=split_size)
    except dqmap.DqmapError as error:
        return {"exit": error.exit_status}, str(error), ""
    rejects = result.rejects.to_pylist()
    width = max(map(len, case.get("rejects", [])), default=2)
    seen = {
        "exit": 0 if result.passed else 1,
        "counters": dict(result.counters),
        "failures": dict(result.failures),
        "repairs": dict(result.repairs),
        "rows": [[None if value is None else str(value) for value in row.values()] for row in rows()],
        "rejects": [[reject["line"], reject["reason"], reject["raw"]][:width] for reject in rejects],
    }
    shown = json.dumps(result.to_dict(), ensure_ascii=False) + "\n".join(summary(result))
    return seen, shown, " ".join(reject["message"] for reject in rejects)


@pytest.mark.parametrize("tiny", [False, True], ids=["whole", "tiny"])
@pytest.mark.parametrize("name", CASES)
def test_case(name, tiny):
    case = {"exit": 0} | CASES[name]
    seen, shown, messages = outcome(case, 3 + zlib.crc32(name.encode()) % 9 if tiny else None)

    expected = {key: case[key] for key in ("exit", "counters", "failures", "repairs", "rows", "rejects") if key in case}
    assert {key: seen.get(key) for key in expected} == expected, shown
    for word in case.get("says", []):
        assert word.lower() in (shown + messages).lower()
    for word in case.get("hides", []):
        assert word not in shown
    assert Path("out/_SUCCESS").exists() == (case["exit"] == 0)
