"""The parts of the HTML report that describe one job."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from dqmap.counters import GOOD, SKIPPED
from dqmap.gates import Verdict
from dqmap.jobs.result import PastRun, Result
from dqmap.jobs.spread import Stretch
from dqmap.reports import charts
from dqmap.reports.markup import Content, Markup, tag
from dqmap.reports.outline import Finding, files_of, findings
from dqmap.reports.text import counted, percent, shortened
from dqmap.runtime.quarantine import Example

EXAMPLES_OPEN = 3
STRETCHES = 60
_CELL_CHARACTERS = 60

T = TypeVar("T")


def job_panels(job: Result, gates: Sequence[Verdict], most: int) -> Iterator[Content]:
    """No list has over `most` entries."""
    yield _panel("Where every record went", _accounts(job, most))
    yield gates_panel(gates, most)
    for title, notes in (("Files that could not be read", job.errors), ("Warnings", job.warnings)):
        yield _panel(title, capped(notes, most, lambda note: tag("p", name_of(note.file), ": ", said(note.message))))
    for title, outcome in (("Why rows were rejected", "rejected"), ("Kept, though they failed a check", "kept")):
        yield _panel(title, capped(findings(job, outcome), most, partial(_finding, job, outcome, most)))
    yield _panel("Repairs", capped(findings(job, "repaired"), most, _repair))
    yield _panel("Where the rejects lie" if job.records["rejected"] else "Files", _files(job, most))
    if job.history:
        yield _panel("Trends", _trends([*job.history, PastRun(job.run_id, job.status, job.records)]))


def gates_panel(gates: Sequence[Verdict], most: int) -> Content:
    gravest_first = sorted(gates, key=lambda verdict: (verdict.status != "failed", verdict.status == "passed"))
    return _panel("Gates", capped(gravest_first, 4 * most, _gate))


def capped(items: Sequence[T], most: int, show: Callable[[T], Content], element: str = "p") -> list[Content]:
    rest = [tag(element, f"and {len(items) - most:,} more", class_="muted")] if len(items) > most else []
    return [*map(show, items[:most]), *rest]


def name_of(name: str) -> Markup:
    return tag("code", name if len(name) <= 200 else f"{name[:60]}…{name[-139:]}")


def pill(status: str) -> Markup:
    return tag("span", status, class_=f"pill {status}")


def started(run_id: str) -> str:
    return re.sub(r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d).*", r"\1-\2-\3 \4:\5 UTC", run_id)


def _panel(title: str, content: list[Content]) -> Content:
    return content and tag("section", tag("h2", title), content)


def said(message: str) -> Content:
    """Messages put a key of the rules between backticks."""
    pieces = re.split(r"`([a-z_]+)`", shortened(message, 600))
    return [tag("code", piece) if place % 2 else piece for place, piece in enumerate(pieces)]


def _accounts(job: Result, most: int) -> list[Content]:
    records, counters = job.records, job.counters
    reasons = {reason for reason, _ in job.tally.causes}
    details = {
        "read": counted(len(files_of(job)), "file"),
        "clean": f"{records['repaired']:,} of them repaired",
        "rejected": counted(len(findings(job, "rejected")), "reason"),
        "skipped": ", ".join(f"{counters[kind]:,} {kind.lower()}" for kind in SKIPPED if counters[kind]),
    }
    tiles = (
        tag("div", tag("span", total), tag("b", f"{records[total]:,}"), tag("small", detail), class_=total)
        for total, detail in details.items()
    )
    others = [item for item in counters.items() if item[0] not in (GOOD, *SKIPPED) and item[0] not in reasons]
    return [
        charts.shares({total: records[total] for total in ("clean", "rejected", "skipped")}, records["read"]),
        tag("div", tiles, class_="tiles"),
        _counts(others, most),
    ]


def _counts(counts: Sequence[tuple[str, int]], most: int) -> Content:
    shown = capped(counts, most, lambda item: tag("span", name_of(item[0]), f" {item[1]:,}"), "span")
    return shown and tag("div", shown, class_="counts")


def _gate(verdict: Verdict) -> Markup:
    words = tag("span", name_of(verdict.metric), " ", said(verdict.message))
    return tag("div", pill(verdict.status), words, charts.gauge(verdict), class_="gate")


def _finding(job: Result, outcome: str, most: int, finding: Finding) -> Markup:
    whole = job.records["rejected" if outcome == "rejected" else "clean"]
    causes = [(rule, n) for (reason, rule), n in job.tally.causes.items() if reason == finding.name != rule and n]
    causes = sorted(causes if outcome == "rejected" else (), key=lambda cause: (-cause[1], cause[0]))
    share = f"{percent(finding.count, whole)} of {'rejects' if outcome == 'rejected' else 'clean rows'}"
    return tag(
        "article",
        _heading(finding.name, finding.amount, share if finding.count else ""),
        charts.shares({outcome: finding.count}, whole),
        _counts(causes, most),
        _examples(_varied(finding.examples), _failure),
    )


def _heading(name: str, amount: str, detail: str = "") -> Markup:
    return tag("h3", name_of(name), tag("span", amount, detail and tag("small", f" {detail}")))


def _varied(examples: Sequence[Example]) -> list[Example]:
    """One of each fault before a second of any."""
    turns = [[other.message for other in examples[:place]].count(one.message) for place, one in enumerate(examples)]
    return [examples[place] for place in sorted(range(len(examples)), key=turns.__getitem__)]


def _examples(examples: Sequence[Example], show: Callable[[Example], Content]) -> Content:
    first, rest = examples[:EXAMPLES_OPEN], examples[EXAMPLES_OPEN:]
    more = rest and tag("details", tag("summary", counted(len(rest), "more example")), map(show, rest))
    return [*map(show, first), more or None]


def _place(example: Example) -> Markup:
    return tag("small", name_of(example.file), f" line {example.line}")


def _failure(example: Example) -> Markup:
    cells = dict(example.cells)
    if example.column and example.column not in cells and (cells or example.value is not None):
        cells[example.column] = example.value  # computed, or the one cell that may be shown
    if cells:
        shown = (_cell(name, value, is_faulty=name == example.column) for name, value in cells.items())
        record = tag("div", shown, class_="cells", title=example.raw)
    elif example.raw is not None:
        record = tag("div", _value(example.raw), class_="raw")
    else:
        record = tag("small", "Not shown, since it holds sensitive values.")
    return tag("div", tag("p", tag("span", said(example.message)), _place(example)), record, class_="example")


def _cell(name: str, value: str | None, *, is_faulty: bool) -> Markup:
    text = value if is_faulty or not value else shortened(value, _CELL_CHARACTERS)
    return tag("mark" if is_faulty else "span", tag("small", shortened(name, _CELL_CHARACTERS)), _value(text))


def _value(text: str | None) -> Markup:
    """Spaces at either end are what `trim` removes, so they must show."""
    if not text:
        return tag("i", "null" if text is None else "empty")
    start = len(text) - len(text.lstrip())
    before, middle, after = text[:start], text.strip(), text[start + len(text.strip()) :]
    return tag("code", before and tag("u", before), middle, after and tag("u", after))


def _repair(finding: Finding) -> Markup:
    distinct = {(one.value, one.repaired_to): one for one in reversed(finding.examples)}
    examples = [one for one in finding.examples if distinct[one.value, one.repaired_to] is one]
    return tag("article", _heading(finding.name, finding.amount), _examples(examples, _change))


def _change(example: Example) -> Markup:
    change: Content = [tag("del", _value(example.value)), " → ", tag("ins", _value(example.repaired_to))]
    if example.value is None and example.repaired_to is None:
        change = tag("small", "Not shown, since the column is sensitive.")
    return tag("div", tag("p", tag("span", change), _place(example)), class_="example")


def _files(job: Result, most: int) -> list[Content]:
    """Every file's picture has one scale, so that a few stray rejects do not look like a burst."""
    files = sorted(files_of(job).items(), key=lambda file: -file[1]["rejected"])
    if len(files) < 2 and not job.records["rejected"]:
        return []
    drawn = [name for name, totals in files[:most] if totals["rejected"] and name in job.spreads]
    stretches = {name: job.spreads[name].stretches(STRETCHES) for name in drawn}
    top = max((one.share for some in stretches.values() for one in some), default=1)
    return capped(files, most, lambda file: _file(*file, stretches.get(file[0], ()), top))


def _file(file: str, totals: Counter[str], stretches: Sequence[Stretch], top: float) -> Markup:
    rejected, rows = totals["rejected"], totals["clean"] + totals["rejected"]
    heading = _heading(file, f"{rejected:,} rejected", f"of {counted(rows, 'row')}")
    if not stretches:
        return tag("article", heading)
    bars = [("rejected", one.share, f"lines {one.first} to {one.last}: {one.rejects:,} rejected") for one in stretches]
    worst = "Densest in " + max(bars, key=lambda bar: bar[1])[2]
    axis = _axis("line 1", f"line {stretches[-1].last}")
    return tag("article", heading, charts.columns(worst, bars, top), axis, tag("small", worst, "."))


def _trends(runs: Sequence[PastRun]) -> list[Content]:
    rows = [run.records["clean"] + run.records["rejected"] for run in runs]
    rejected = [run.records["rejected"] / (whole or 1) for run, whole in zip(runs, rows, strict=True)]
    figures = _trend("Rows", runs, rows, "{:,}".format), _trend("Rejected", runs, rejected, partial(percent, whole=1))
    return [tag("div", figures, class_="trends"), tag("small", "A bar for each run, in the colour of its verdict.")]


def _trend(title: str, runs: Sequence[PastRun], values: Sequence[float], spell: Callable[[float], str]) -> Markup:
    bars = [
        (run.status, value, f"{started(run.run_id)}: {spell(value)}, {run.status}")
        for run, value in zip(runs, values, strict=True)
    ]
    latest = tag("span", spell(values[-1]), tag("small", f" after {spell(values[-2])}"))
    return tag(
        "div",
        tag("h3", title, latest),
        charts.columns(title, bars, max(values)),
        _axis(started(runs[0].run_id), "this run"),
    )


def _axis(start: str, end: str) -> Markup:
    return tag("div", tag("small", start), tag("small", end), class_="axis")
