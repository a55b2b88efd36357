"""JUnit XML: a case for each gate and check. It has a failure exactly when the run failed."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from dqmap.jobs.result import FAILED_ON_WARNING, Result
from dqmap.reports.markup import Content, Markup, tag
from dqmap.reports.outline import Run, Section, causes, sections
from dqmap.reports.text import counted

_BREAK = Markup("\n")


@dataclass(frozen=True)
class _Case:
    group: str
    name: str
    status: str
    message: str = ""
    details: Sequence[str] = ()


def junit(run: Run) -> str:
    suites = [(section, list(_cases(section))) for section in sections(run)]
    every = [case for _, cases in suites for case in cases]
    if not run.passed and not any(case.status == "failed" for case in every):
        why = "; ".join(" ".join(cause) for section, _ in suites for cause in causes(section))
        every.append(whole := _Case("run", "run", "failed", why))
        suites.append((Section("run", "failed", (), None), [whole]))
    content = ([_BREAK, _suite(*suite)] for suite in suites)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tag("testsuites", content, _BREAK, **_totals(every))}\n'


def _cases(section: Section) -> Iterator[_Case]:
    if section.name:
        yield _Case("steps", section.name, section.status, section.message or f"the step {section.status}")
    failing = ("failed", "warned") if FAILED_ON_WARNING in section.gates else ("failed",)
    seen: Counter[str] = Counter()
    for gate in section.gates:
        seen[gate.metric] += 1  # CI tools merge cases of one name
        name = gate.metric if seen[gate.metric] == 1 else f"{gate.metric} ({seen[gate.metric]})"
        yield _Case("gates", name, "failed" if gate.status in failing else gate.status, f"{gate.metric} {gate.message}")
    if job := section.job:
        broken = [gate.metric for gate in section.gates if gate.status in failing]
        yield from _checks(job, {*broken, *(name for m in broken for gap in (" + ", ", ") for name in m.split(gap))})
        yield from (_Case("files", note.file, job.status, note.message) for note in job.errors)
        status = "failed" if "warned" in failing else "warned"
        yield from (_Case("files", note.file, status, note.message) for note in job.warnings)


def _checks(job: Result, broken: Collection[str]) -> Iterator[_Case]:
    """A check fails if its failures count towards one of the `broken` metrics."""
    reasons: dict[str, set[str]] = {}
    for reason, rule in +job.tally.causes:
        reasons.setdefault(rule, set()).add(reason)
    for rule in dict.fromkeys([*job.checks, *sorted({*job.failures, *reasons})]):
        own = reasons.get(rule, set())
        count = job.tally.failures[rule] or job.tally.causes[rule, rule]
        feeds = {rule, *own, *(["rejected"] if own else [])}
        if not count:
            yield _Case("checks", rule, "passed" if job.tally.rows else "skipped", "" if job.tally.rows else "no rows")
        else:
            status = "failed" if any(name in broken for name in feeds) else "passed"
            places = [f"{one.file}:{one.line}: {one.message}" for one in job.examples if one.rule == rule]
            yield _Case("checks", rule, status, f"{counted(count, 'row')} failed", places)


def _suite(section: Section, cases: Sequence[_Case]) -> Markup:
    name = section.name or (section.job and section.job.rules) or "dqmap"
    content = ([_BREAK, _case(name, case)] for case in cases)
    return tag("testsuite", content, _BREAK, name=name, time=f"{section.seconds:.3f}", **_totals(cases))


def _case(suite: str, case: _Case) -> Markup:
    lines = [[line, _BREAK] for line in (case.message, *case.details) if line]
    outcome: Content = lines and tag("system-out", lines)
    if case.status == "failed":
        outcome = tag("failure", lines, message=case.message)
    elif case.status in ("skipped", "not judged"):
        outcome = tag("skipped", message=case.message)
    return tag("testcase", outcome, classname=f"{suite}.{case.group}", name=case.name)


def _totals(cases: Sequence[_Case]) -> dict[str, int]:
    counts = Counter(case.status for case in cases)
    skipped = counts["skipped"] + counts["not judged"]
    return {"tests": len(cases), "failures": counts["failed"], "errors": 0, "skipped": skipped}
