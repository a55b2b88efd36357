"""JUnit, GitHub Actions, Prometheus, --fail-on, pyproject.toml and the pre-commit hook."""

import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from hostile import hostile_job
from support import ANY_REJECTS, ORDERS_RULES, ROOT, cli, cli_json, write

import dqmap

ORDERS = "order_id,item,amount\n1,chai,10\n2,vada,-5\n3,idli\n4,dosa,0\n"
COLUMNS = {"order_id": {"type": "int"}, "amount": {"type": "int", "gt": 0}}
PROJECT = '[tool.dqmap.rules]\n"data/menu*.csv" = "rules/menu.yaml"\n"data/**/*.csv" = "rules/orders.yaml"\n'


@pytest.fixture
def on_github(monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd()))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(Path("summary.md").absolute()))


@pytest.fixture
def project():
    write("pyproject.toml", PROJECT)
    write("rules/orders.yaml", ORDERS_RULES.read_text())
    write("rules/menu.yaml", "columns: {price: {type: int}}")
    write("data/menu.csv", "item,price\nchai,10\n")
    write("data/2026/03/orders.csv", ORDERS)
    write("notes.csv", "a,b\n1,2\n")


def junit_cases():
    """Whether each case failed, by name."""
    root = ElementTree.parse("r.xml").getroot()
    cases = [(case.get("name"), case.find("failure") is not None) for case in root.iter("testcase")]
    assert (int(root.get("tests")), int(root.get("failures"))) == (len(cases), sum(failed for _, failed in cases))
    return dict(cases)


@pytest.mark.parametrize(
    ("gates", "failed"),
    [
        (ANY_REJECTS, []),
        ([{"metric": "rejected", "max": 1}], ["rejected", "amount.gt", "WRONG_FIELDS"]),
        ([*ANY_REJECTS, {"metric": "rejected", "max": 0, "level": "warn"}], []),
        ([*ANY_REJECTS, {"metric": ["BAD_AMOUNT", "BLANK"], "max": 1}], ["BAD_AMOUNT + BLANK", "amount.gt"]),
    ],
)
def test_junit_fails_the_checks_behind_a_failed_gate(gates, failed):
    result = dqmap.check(write("a.csv", ORDERS), {"columns": COLUMNS, "gates": gates}, junit="r.xml")
    cases = junit_cases()
    assert [name for name, has_failed in cases.items() if has_failed] == failed
    assert {"order_id.type", "amount.type", "amount.gt"} <= cases.keys()
    assert result.passed == (not failed)
    assert "2 rows failed\na.csv:3: amount must be greater than 0\na.csv:5" in Path("r.xml").read_text()


def test_prometheus_has_counts_and_gates():
    dqmap.check(write("a.csv", ORDERS), ORDERS_RULES, prometheus="orders.prom")
    assert {
        'dqmap_passed{name="orders"} 0',
        'dqmap_records{name="orders",outcome="rejected"} 3',
        'dqmap_counter{name="orders",counter="BAD_AMOUNT"} 2',
        'dqmap_check_failures{name="orders",check="amount.type"} 0',
        'dqmap_gate_limit{name="orders",gate="1",metric="rejected",bound="max"} 0.004',
    } <= set(Path("orders.prom").read_text().splitlines())


def test_github_gets_an_annotation_per_reason_and_a_summary(on_github):
    write("data/a.csv", ORDERS)
    write("summary.md", "earlier")
    done = cli("check", "a.csv", "-r", ORDERS_RULES, "--json", status=1, cwd="data")
    assert json.loads(done.stdout)["status"] == "failed"
    amount, fields, gate = done.stderr.splitlines()
    assert amount == (
        "::error file=data/a.csv,line=3,title=BAD_AMOUNT::2 rows rejected. The first: amount must be greater than 0"
    )
    assert fields.startswith("::error file=data/a.csv,line=4,title=WRONG_FIELDS::1 row rejected.")
    assert gate == "::error title=Gate failed::rejected is 3 (75%25 of 4 rows); max 0.1%25"
    assert Path("summary.md").read_text().startswith("earlier\n\n<div><h3>❌ dqmap failed: 3 of 4 rows rejected")


def test_hostile_text_gives_ci_no_orders(on_github):
    file, rules = hostile_job()
    arguments = ["check", file, "-r", write("rules.yaml", yaml.safe_dump(rules)), "--junit", "r.xml"]
    log = cli(*arguments, "--prometheus", "r.prom", status=1).output
    commands = [line for line in log.split("\n") if line.lstrip().startswith("::")]
    ours = r"::error (file=[^:,]+,line=\d+,title=BAD_\d+|title=Gate failed)::.*"
    assert len(commands) == 2 * len(rules["columns"])
    assert all(re.fullmatch(ours, command) for command in commands)
    assert "[bold red]loud[/]" in log
    [summary] = Path("summary.md").read_text().strip().splitlines()
    assert not re.search(r"<script|<img|[\[`|$]", summary)
    as_json = cli(*arguments, "--json", status=1).stdout
    assert "##[error]forged" in [example["value"] for example in json.loads(as_json)["examples"]]
    assert not re.search(r"##\[|[\x00\x07\x1b]", log + as_json)
    assert any(junit_cases().values())
    sample = r'# .*|dqmap_\w+\{(\w+="([^"\\\x1b]|\\[\\"])*",?)+\} [\d.]+'
    assert all(re.fullmatch(sample, line) for line in Path("r.prom").read_text().splitlines())


@pytest.mark.parametrize(
    ("content", "rules", "warning"),
    [
        ("n\n1\n", "gates: [{metric: rows, min: 5, level: warn}]", "rows"),
        ("n\nx\n", "columns: {n: {type: int, on_fail: clear}}", "n.type"),
        ("n,m\n" + "1,2,\n" * 20, "{}", "a.csv"),
    ],
)
def test_every_view_says_why_a_warning_failed_the_run(on_github, content, rules, warning):
    assert dqmap.check(write("a.csv", content), write("rules.yaml", rules)).status == "warned"
    reports = ["--junit", "r.xml", "--report", "r.html", "--prometheus", "r.prom"]
    done = cli("clean", "a.csv", "-r", "rules.yaml", "-o", "out", "--fail-on", "warn", *reports, status=1)
    terminal, _, annotations = done.stdout.partition("\n::")
    page = Path("r.html").read_text().partition("</header>")[0].partition("<header")[2]
    for view in (terminal, annotations, page, Path("summary.md").read_text()):
        assert "--fail-on warn" in view and warning in view
    assert junit_cases()["--fail-on warn"] and junit_cases()[warning]
    assert 'metric="--fail-on warn"} 0' in Path("r.prom").read_text()
    assert not Path("out").exists()


def test_fail_on_warn_passes_a_run_with_no_warning():
    assert dqmap.check(write("a.csv", "n\n1\n"), fail_on="warn").status == "passed"


def test_each_file_takes_the_rules_of_the_first_glob_that_matches(project):
    summary = cli_json("check", ".", "../notes.csv", "--rejects", "../r.csv", status=1, cwd="data")
    assert {name: job["status"] for name, job in summary["by_rules"].items()} == {
        "../rules/orders.yaml": "failed",
        "../rules/menu.yaml": "passed",
        "no rules (structure only)": "passed",
    }
    assert (summary["status"], summary["records"]["clean"], summary["counters"]["BAD_AMOUNT"]) == ("failed", 3, 2)
    assert len(Path("r.csv").read_text().splitlines()) == 4


def test_the_globs_are_the_default_input_and_rules_that_are_given_win(project):
    assert [split.file for split, _ in dqmap.check().splits] == ["data/menu.csv", "data/2026/03/orders.csv"]
    assert dqmap.check("data/menu.csv").clean["price"].to_pylist() == [10]
    assert dqmap.check("data/2026", {"gates": ANY_REJECTS}).records["rejected"] == 1


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("[tool.dqmap]\nrule = 1", "did you mean 'rules'"),
        ("[tool.dqmap]\nrules = 'a.yaml'", "give lines such as"),
        ("[tool.dqmap", "cannot be read"),
        ("[tool.dqmap.rules]\n'*.csv' = 'gone.yaml'", "gone.yaml: cannot be read"),
        ("[tool.dqmap.rules]\n'*.tsv' = 'a.yaml'", "no file matches"),
        ("[tool.other]", "no input was named"),
    ],
)
def test_a_mistake_in_pyproject_is_named(text, says):
    write("a.csv", ORDERS)
    write("pyproject.toml", text)
    with pytest.raises(dqmap.UsageError, match=says):
        dqmap.check()


def test_a_pyproject_above_the_repository_is_not_used(project, monkeypatch):
    Path("data/.git").mkdir()
    monkeypatch.chdir("data")
    assert dqmap.check("2026").counters["BAD_AMOUNT"] == 0


def test_the_pre_commit_hook_checks_the_files_of_a_commit(project):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    staged = ["data/2026/03/orders.csv", "rules/menu.yaml", write("--odd.csv", "a\n1\n")]
    program, *arguments = shlex.split(hook["entry"])
    done = cli(*arguments, *hook["args"], *(name for name in staged if re.search(hook["files"], name)), status=1)
    assert program == "dqmap"
    assert "data/2026/03/orders.csv:3: amount must be greater than 0" in done.stdout
    assert done.stdout.endswith("FAILED: 3 of 5 rows rejected (60%).\n")


def test_a_run_that_breaks_does_not_leave_its_metrics_passing():
    cli("check", write("a.csv", "n\n1\n"), "--prometheus", "m.prom")
    cli("check", "gone.csv", "--prometheus", "m.prom", status=2)
    assert 'dqmap_passed{name="m"} 0' in Path("m.prom").read_text()
    cli("check", "gone.csv", "--prometheus", "a.csv", status=2)
    assert Path("a.csv").read_text() == "n\n1\n"


def test_pipelines_and_past_runs_show_no_hostile_or_sensitive_text():
    file, rules = hostile_job()
    write(f"landing/{file}", Path(file).read_bytes())
    rules["columns"]["c3"]["sensitive"] = True  # it holds =1+1
    write("rules.yaml", yaml.safe_dump(rules))
    steps = {
        "load": {"clean": {"input": "landing", "rules": "rules.yaml", "output": "out"}},
        "tell": {"when": "failed", "run": ["sh", "-c", "printenv DQMAP_SUMMARY > told"]},
    }
    log = cli("run", write("p.yaml", yaml.safe_dump({"steps": steps})), "--report", "r.html", status=1).output
    log += "".join(cli("runs", *more).output for more in ([], ["last"], ["last", "--json"]))
    page = Path("r.html").read_text()
    assert "BAD_3" in log and "<script" not in page
    assert not re.search(r"^ *::|##\[|[\x00\x07\x1b]", log, re.MULTILINE)
    assert not re.search(r"(?<!;)=1\+1", log + page + Path("told").read_text())
