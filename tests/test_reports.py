"""The HTML report, and what every report file shares."""

import os
import random
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hostile import SCRIPT, hostile_job
from support import ANY_REJECTS, ORDERS_RULES, cli, write

import dqmap

ORDERS = "order_id,item,amount\n1, Chai ,10\n-5,vada,-5\n3,idli\n4,dosa,\n"
EVERY_REPORT = {"report": "r.html", "junit": "r.xml", "prometheus": "r.prom"}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.open, self.tags, self.pieces = [], set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.open += [tag] * (tag != "meta")

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.pieces.append((tuple(self.open), data))

    def texts(self, *within):
        return [text for tags, text in self.pieces if set(within) <= set(tags)]

    @property
    def text(self):
        return "".join(self.texts("body"))


def report(*arguments, run=dqmap.check, **options):
    run(*arguments, report="r.html", **options)
    return Page(Path("r.html").read_text())


def test_the_page_gives_the_verdict_then_the_evidence():
    page = report(write("a.csv", ORDERS), ORDERS_RULES, "out", run=dqmap.clean)
    assert page.text.startswith("Failed3 of 4 rows rejected (75%). Nothing was published to out.rejected is 3")
    assert page.texts("h2") == [
        "Where every record went",
        "Gates",
        "Why rows were rejected",
        "Repairs",
        "Where the rejects lie",
    ]
    assert page.texts("b") == ["5", "1", "3", "1"]
    assert page.texts("h3", "code")[:2] == ["BAD_AMOUNT", "WRONG_FIELDS"]
    assert page.texts("mark") == ["amount", "-5", "amount", "empty"]  # not order_id, which is -5 too
    assert "3,idli" in page.texts("code")
    assert " Chai  → Chai" in page.text


def test_the_marked_cell_of_a_wide_record_is_among_those_shown():
    names = [f"c{place}" for place in range(200)]
    text = ",".join(names) + "\n" + ",".join("x" if name == "c150" else "1" for name in names)
    page = report(write("a.csv", text), {"columns": {name: {"type": "int"} for name in names}})
    assert page.texts("mark") == ["c150", "x"]
    assert {"c149", "c151"} <= set(page.texts("small"))


def test_the_picture_counts_each_stretch_whatever_the_split_size():
    bad = {*random.Random(1).sample(range(2, 601), 40), *range(300, 330)}
    write("a.csv", "n\n" + "".join("x\n" if line in bad else "1\n" for line in range(2, 601)))
    counts = {first: len(bad & set(range(first, first + 10))) for first in range(1, 601, 10)}
    expected = [f"lines {first} to {first + 9}: {count} rejected" for first, count in counts.items() if count]
    for size in (None, 37):
        assert report("a.csv", {"columns": {"n": {"type": "int"}}}, split_size=size).texts("rect") == expected


def test_trends_appear_with_history():
    first = report(write("a.csv", "n,m\n" + "1,2\n" * 999 + "3\n"), {"gates": ANY_REJECTS}, "out", run=dqmap.clean)
    second = report(write("a.csv", ORDERS), {"gates": ANY_REJECTS}, "out", mode="overwrite", run=dqmap.clean)
    assert "Trends" not in first.text
    assert "Rows4 after 1,000" in second.text
    assert "Rejected25% after 0.1%" in second.text


def test_a_pipeline_has_its_steps_then_each_job():
    write("a.csv", ORDERS)
    steps = f"orders: {{check: {{input: a.csv, rules: {ORDERS_RULES}}}}}, load: {{needs: [orders], run: ['true']}}"
    dqmap.run(write("daily.yaml", f"steps: {{{steps}}}"), rejects="r.csv", **EVERY_REPORT)
    page = Page(Path("r.html").read_text())
    assert page.text.startswith("Failed2 steps: 1 failed, 1 skipped. orders")
    assert re.search(r"daily.yaml, \d{4}-", page.text)
    assert "orders: rejected is 3" in page.text and "skippedload" in page.text
    assert page.texts("mark")[:2] == ["amount", "-5"]
    assert len(Path("r.csv").read_text().splitlines()) == 4
    assert 'name="load"><skipped' in Path("r.xml").read_text()
    assert 'name="item.required"></testcase>' in Path("r.xml").read_text()
    assert 'dqmap_status{name="r",step="load",status="skipped"} 1' in Path("r.prom").read_text()


def test_a_file_that_is_held_back_has_examples_and_no_clean_rows():
    files = [write("a.csv", "n\n1\n"), write("b.csv", "n\n2\nx\n")]
    gates = [{"metric": "rejected", "max": 0, "per": "file"}]
    result = dqmap.clean(
        files, {"columns": {"n": {"type": "int"}}, "gates": gates}, "out", format="csv", report="r.html"
    )
    page = Page(Path("r.html").read_text())
    assert "BAD_NHeld-back rows" in page.text
    assert page.texts("mark") == ["n", "x"]
    assert result.clean["n"].to_pylist() == [1]


def test_the_page_stays_small_and_says_what_it_leaves_out():
    names = [f"c{place}" for place in range(70)]
    rows = [",".join("&" * 900 if name == bad else "" for name in names) for bad in names for _ in range(10)]
    rules = {"columns": {name: {"type": "int"} for name in names}}
    page = report(write("a.csv", "\n".join([",".join(names), *rows])), rules)
    assert Path("r.html").stat().st_size < 2_000_000
    assert "and 50 more" in page.text


def test_hostile_text_stays_text_on_the_page_and_in_a_notebook():
    result = dqmap.check(*hostile_job(), report="r.html")
    for html in (Path("r.html").read_text(), result._repr_html_()):
        page = Page(html)
        assert not page.tags & {"script", "img", "r", "f"}
        assert SCRIPT in page.texts("code")
        assert not re.search("[\x00\x07\x1b\u202e]", html)


def test_a_sensitive_value_is_only_in_the_rejects(monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    write("a.csv", "n,pin,mail\nx,SECRET1,\n2,SECRET22,\n3,SECRET3\n4, SECRET4 ,SECRET5\n5,SECRET4,\n")
    rules = write(
        "rules.yaml",
        """
        columns:
          n: {type: int}
          pin: {repair: [trim], max_length: 7, unique: true, mask: {keep_first: 1}}
          mail: {is: email, on_fail: warn, sensitive: true}
        """,
    )
    flags = [part for kind, name in EVERY_REPORT.items() for part in (f"--{kind}", name)]
    shown = [cli("check", "a.csv", "-r", rules, *flags, *more, status=1).output for more in ([], ["--json"])]
    shown += [Path(name).read_text() for name in (*EVERY_REPORT.values(), "summary.md")]
    shown.append(dqmap.check("a.csv", rules, rejects="r.csv")._repr_html_())
    assert all("BAD_PIN" in text or "pin.max_length" in text for text in shown)
    assert not any("SECRET" in text for text in shown)
    assert Path("r.csv").read_text().count("SECRET") >= 4


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"rejects": "a.csv"}, "is an input"),
        ({"rejects": "link.csv"}, "is an input"),
        ({"junit": "a.csv"}, "holds something else"),
        ({"report": "a.csv"}, "must end in .html"),
        ({"rejects": "r.txt"}, "must end in .parquet or .csv"),
        ({"report": "r.html", "junit": "./r.html"}, "the same file"),
        ({"junit": "."}, "needs the name of a file"),
        ({"junit": "pipe"}, "needs the name of a file"),
        ({"report": "a.csv/r.html"}, "is not a folder"),
        *(({kind: f"out/{name}"}, "holds out/r") for kind, name in EVERY_REPORT.items()),
    ],
)
def test_a_report_in_the_wrong_place_is_refused_before_the_job(options, says):
    Path("link.csv").symlink_to(write("a.csv", ORDERS))
    os.mkfifo("pipe")
    with pytest.raises(dqmap.UsageError, match=says):
        dqmap.clean("a.csv", {"gates": ANY_REJECTS}, "out", **options)
    assert (Path("a.csv").read_text(), Path("out").exists()) == (ORDERS, False)


@pytest.mark.parametrize("content", ["", "order_id,item,amount\n", "other\n1\n"])
def test_reports_are_written_when_there_were_no_rows(content):
    page = report(write("a.csv", content), ORDERS_RULES, junit="new/r.xml", prometheus="r.prom", rejects="r.xlsx")
    assert page.text.startswith("FailedNo rows were read.")
    assert ("a.csv could not be read" in page.text) == ("order_id" not in content)
    assert "<failure" in Path("new/r.xml").read_text()
