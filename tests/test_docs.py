"""The manual: its examples run, its links lead somewhere, and `--help` agrees with it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from support import ROOT, cli, parts, rows, write
from typer.main import get_command
from typer.testing import CliRunner

import dqmap
from dqmap.cli import app
from dqmap.config import Document
from dqmap.pipeline.spec import PipelineSpec
from dqmap.rules.model import RulesSpec

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = get_command(app).commands
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
ORDERS = "order_id,item,amount\n1,Chai,15\n2,dosa,45\n"

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return [text for kind, text in BLOCK.findall((ROOT / page).read_text()) if kind == language]


def shell(lines):
    """Each line must end with the status in its `# exit N`, or else with 0."""
    script = [f'dqmap() {{ {shlex.quote(sys.executable)} -m dqmap "$@"; }}']
    for line in lines:
        status = re.search(r"# exit (\d)$", line)
        script += [line, f"[ $? = {status[1] if status else 0} ] || {{ echo FAILED: {shlex.quote(line)}; exit 1; }}"]
    done = subprocess.run(["sh", "-c", "\n".join(script)], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout


def test_the_three_jobs():
    shutil.copytree(ROOT / "sample_data", "sample_data")
    lines = []
    for kind, text in BLOCK.findall((ROOT / "docs/jobs.md").read_text()):
        lines += text.splitlines() if kind == "sh" else [f"printf %s {shlex.quote(text)} > {text.split()[1]}"]
    assert "108 clean" in shell(lines)
    assert parts("build/tour/delivery")[0].read_text().count("\n") == 1 + 8
    assert len({row["order_id"] for row in rows("build/tour/clean/orders")}) == 129
    assert "Total" in cli("init", "sample_data/delivery.csv", "--encoding", "cp1252").stdout


def test_the_readme_commands():
    write("export.csv", ORDERS)
    shell(line for text in blocks("README.md", "sh") for line in text.splitlines() if line.startswith("dqmap "))
    assert len(rows("clean")) == 2
    assert dqmap.check("export.csv", write("shown.yaml", blocks("README.md", "yaml")[0])).passed


def check_commands(text):
    for name, rest in re.findall(r"^ *dqmap ([a-z]+)(.*)", text.replace("\\\n", ""), re.MULTILINE):
        known = {flag for one in COMMANDS[name].params for flag in (*one.opts, *one.secondary_opts)}
        assert {word for word in shlex.split(rest, comments=True) if re.match(r"--?\w", word)} <= known


@every_page
def test_commands_and_options_exist(page):
    check_commands("".join(blocks(page, "sh")))


@every_page
def test_rules_and_pipelines_have_valid_keys(page):
    for text in blocks(page, "yaml"):
        keys = set(yaml.load(text, yaml.BaseLoader))
        if keys & {"repos", "jobs"} or page.name == "CONTRIBUTING.md":  # for pre-commit, GitHub, and our tests
            continue
        if text.startswith("  "):
            text, keys = f"steps:\n  orders: {{run: [ls]}}\n  revenue: {{run: [ls]}}\n{text}", {"steps"}
        elif keys == {"params"}:
            text += "steps: {one: {run: [ls]}}\n"
        Document.load(Path(write("shown.yaml", text))).parse(PipelineSpec if keys & {"steps", "params"} else RulesSpec)


def test_whole_rules_files_compile_and_their_tests_pass():
    shutil.copy(ROOT / "sample_data/menu.csv", ".")
    first, *others = blocks("docs/rules.md", "yaml")
    cli("test", write("shown.yaml", first + next(text for text in others if text.startswith("tests:"))))
    for text in (text for page in PAGES for text in blocks(page, "yaml") if text.startswith("columns:")):
        dqmap.check(write("in.csv", ORDERS), write("shown.yaml", text), params={"rate": "0.18"})


def test_the_first_pipeline_runs():
    shutil.copytree(ROOT / "rules", "rules")
    os.utime(write("landing/a.csv", ORDERS), (0, 0))
    text = blocks("docs/pipelines.md", "yaml")[0].replace("[python,", f"[{sys.executable},")
    write("pipelines/load.py", "")
    assert dqmap.run(write("pipelines/p.yaml", text)).passed


def test_the_python_page_runs():
    shutil.copytree(ROOT / "rules", "rules")
    write("landing/a.csv", ORDERS)
    names = {"frame": pd.DataFrame({"order_id": [1, 2], "item": ["chai", "dosa"], "amount": [5, -5]})}
    exec("".join(blocks("docs/python.md", "python")), names)
    assert (len(rows("clean/orders")), list(names["good"].order_id), list(names["bad"].order_id)) == (2, [1], [2])


def test_the_mapper_and_the_stage_run():
    write("orders.csv", ORDERS)
    write("prices.py", blocks("docs/mappers.md", "python")[0])
    shell(blocks("docs/mappers.md", "sh")[0].splitlines())
    assert (len(rows("priced")), len(rows("priced.outputs/dear"))) == (1, 1)

    write("checks.py", blocks("docs/rules.md", "python")[0])
    rules = {"columns": {"day": "date"}, "stage": "checks.py:Weekend"}
    assert dqmap.check(write("days.csv", "day\n2026-03-06\n2026-03-07\n"), rules).counters["WEEKEND"] == 1


@every_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!\w+://)([^)\s]+)\)", BLOCK.sub("", page.read_text())):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", BLOCK.sub("", target.read_text()), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], link


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in PAGES[0].read_text()] == []


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_an_example_and_is_not_cut(command):
    text = CliRunner().invoke(app, [*command.split(), "--help"], terminal_width=78).output
    assert re.search(rf"Examples?:\n +dqmap {command}", text)
    assert not re.search(r"[a-z]\.\.\.$|<\w+", text, re.MULTILINE)
    check_commands(text)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("dqmap cl", "clean"), ("dqmap check --rej", "--rejects"), ("dqmap clean --mode a", "append")],
)
def test_completion(typed, offered):
    asked = {"_DQMAP_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert cli(env=os.environ | asked).stdout.split() == [offered]
