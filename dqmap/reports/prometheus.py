"""Metrics in Prometheus's text format, for node_exporter's textfile collector."""

import time
from collections.abc import Iterator

from dqmap.jobs.result import Result
from dqmap.reports.outline import Run, Section, sections
from dqmap.reports.text import visible

_HELP = {
    "passed": "1 if the run passed or only warned, else 0.",
    "finished_timestamp_seconds": "When the run ended.",
    "status": "1 for the status that the job or step has.",
    "duration_seconds": "How long the job or step took.",
    "records": "Records, by outcome.",
    "counter": "The job's counters, such as its reasons for rejects.",
    "check_failures": "Rows that failed each check.",
    "repairs": "Rows that each repair changed.",
    "unreadable_files": "Files that could not be read.",
    "gate_passed": "1 if the gate held, else 0.",
    "gate_value": "The value of the gate's metric.",
    "gate_limit": "The gate's bounds, with percentages worked out.",
}

START = b"# HELP dqmap_passed "

Sample = tuple[str, dict[str, str], float]


def prometheus(run: "Run | None", name: str) -> str:
    """`run` is None if it broke. `name` labels every sample, since the collector refuses a series in two files."""
    passed = int(run is not None and run.passed)
    samples: list[Sample] = [("passed", {}, passed), ("finished_timestamp_seconds", {}, int(time.time()))]
    for section in sections(run) if run is not None else ():
        step = {"step": section.name} if section.name else {}
        samples += [(metric, step | labels, value) for metric, labels, value in _of_section(section)]
    lines = []
    for family, meaning in _HELP.items():
        lines += [f"# HELP dqmap_{family} {meaning}", f"# TYPE dqmap_{family} gauge"]
        lines += [
            f"dqmap_{family}{_spelled({'name': name} | labels)} {value}"
            for metric, labels, value in samples
            if metric == family
        ]
    return "\n".join(lines) + "\n"


def _of_section(section: Section) -> Iterator[Sample]:
    for status in ("passed", "warned", "failed", "skipped"):
        yield "status", {"status": status}, int(section.status == status)
    yield "duration_seconds", {}, section.seconds
    for number, gate in enumerate(section.gates, 1):
        labels = {"gate": str(number), "metric": gate.metric}
        yield "gate_passed", labels, int(gate.status not in ("failed", "warned"))
        if gate.value is not None:
            yield "gate_value", labels, gate.value
        for bound, limit in (("min", gate.min), ("max", gate.max)):
            if limit is not None:
                yield "gate_limit", labels | {"bound": bound}, limit
    if section.job:
        yield from _of_job(section.job)


def _of_job(job: Result) -> Iterator[Sample]:
    yield "unreadable_files", {}, len(job.errors)
    for metric, label, counts in (
        ("records", "outcome", job.records),
        ("counter", "counter", job.counters),
        ("check_failures", "check", {**dict.fromkeys(job.checks, 0), **job.failures}),
        ("repairs", "repair", job.repairs),
    ):
        yield from ((metric, {label: name}, count) for name, count in counts.items())


def _spelled(labels: dict[str, str]) -> str:
    escaped = {key: visible(value).replace("\\", "\\\\").replace('"', '\\"') for key, value in labels.items()}
    return "{" + ",".join(f'{key}="{value}"' for key, value in escaped.items()) + "}"
