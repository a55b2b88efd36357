"""A run as every view lays it out: sections, and in each what was found, largest first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from dqmap.gates import Verdict
from dqmap.jobs.result import Result
from dqmap.reports.text import counted, percent
from dqmap.runtime.quarantine import Example

if TYPE_CHECKING:
    from dqmap.pipeline.result import PipelineResult

Run: TypeAlias = "Result | PipelineResult"


@dataclass(frozen=True)
class Section:
    """A job, or a step of a pipeline. A lone job has no name."""

    name: str
    status: str
    gates: Sequence[Verdict]
    job: Result | None
    message: str = ""
    seconds: float = 0


@dataclass(frozen=True)
class Finding:
    name: str  # the reason of rejects; else the id of a check or repair
    count: int  # 0 if all are in files that were held back
    examples: Sequence[Example]

    @property
    def amount(self) -> str:
        return counted(self.count, "row") if self.count else "Held-back rows"


def sections(run: Run) -> list[Section]:
    if isinstance(run, Result):
        return [
            Section(name, job.status, job.gates, job, seconds=job.runtime.get("seconds", 0))
            for name, job in (run.by_rules or {"": run}).items()
        ]
    return [
        Section(name, s.status, [*s.gates, *(s.result.gates if s.result else ())], s.result, s.message, s.seconds)
        for name, s in run.steps.items()
    ]


def jobs(run: Run) -> list[Result]:
    return [section.job for section in sections(run) if section.job]


def findings(job: Result, outcome: str) -> list[Finding]:
    """Of the records that were `rejected`, `kept` in spite of a failure, or `repaired`."""
    tally, examples = job.tally, dict[str, list[Example]]()
    reasons = Counter({reason: tally.counters[reason] for reason, _ in +tally.causes})
    counts = +{"rejected": reasons, "kept": tally.kept, "repaired": tally.repairs}[outcome]
    for example in job.examples:
        if example.outcome == outcome:
            examples.setdefault(example.name, []).append(example)
    ranked = sorted({*counts, *examples}, key=lambda name: (-counts[name], name))
    return [Finding(name, counts[name], examples.get(name, ())) for name in ranked]


def causes(section: Section) -> Iterator[tuple[str, str]]:
    """Why it did not simply pass, the gravest first: a file, metric or step, and what is said of it."""
    if section.message and not section.job and section.status in ("failed", "warned"):  # a job's is no cause
        yield f"{section.name}:", section.message
    if section.job:
        yield from ((note.file, f"could not be read: {note.message}") for note in section.job.errors)
    for status in ("failed", "warned"):
        yield from ((verdict.metric, verdict.message) for verdict in section.gates if verdict.status == status)
    if section.job:
        yield from ((f"{note.file}:", note.message) for note in section.job.warnings)


def headline(run: Run) -> str:
    if not isinstance(run, Result):
        statuses = Counter(step.status for step in run.steps.values())
        return f"{counted(len(run.steps), 'step')}: {', '.join(f'{n} {status}' for status, n in statuses.items())}."
    rows, rejected = run.tally.rows, run.records["rejected"]
    if rejected:
        return f"{rejected:,} of {counted(rows, 'row')} rejected ({percent(rejected, rows)})."
    return f"{counted(rows, 'row')}, none rejected." if rows else "No rows were read."


def accounts(job: Result) -> str:
    records = job.records
    return (
        f"{counted(records['read'], 'record')} read: {records['clean']:,} clean ({records['repaired']:,} repaired), "
        f"{records['rejected']:,} rejected, {records['skipped']:,} skipped"
    )


def files_of(job: Result) -> dict[str, Counter[str]]:
    """The totals of each file that was read."""
    totals: dict[str, Counter[str]] = {}
    for split, tally in job.splits:
        totals.setdefault(split.file, Counter()).update(tally.records)
    return totals
