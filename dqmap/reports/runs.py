"""Past runs, and the plan of a pipeline, for a terminal."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from statistics import median
from typing import TYPE_CHECKING, Any

import typer

from dqmap.reports.text import inert

if TYPE_CHECKING:
    from dqmap.pipeline.result import PipelineResult

Record = Mapping[str, Any]

_BARS = "▁▂▃▄▅▆▇█"


def print_plan(pipeline: "PipelineResult") -> None:
    for place, (name, step) in enumerate(pipeline.steps.items(), 1):
        typer.echo(f"{place}. {typer.style(inert(name), bold=True)} ({step.kind})")
        _print_table([["  ", label, value] for label, value in step.plan.items()])
    typer.echo(f"\n{inert(pipeline.name)} is valid. Nothing was run.")


def print_runs(runs: Sequence[Record], trends: Mapping[str, Sequence[Record]]) -> None:
    if not runs:
        typer.echo("No runs are recorded here. --work-dir names another work folder.")
        return
    rows = [
        [run["run_id"], _started(run), run.get("job", ""), run["status"], *_counts(run), _fate(run)] for run in runs
    ]
    _print_table([["Run", "Started", "Job", "Status", "Clean", "Rejected", ""], *rows], right=(4, 5))
    busy = {job: [run for run in recent if run["records"]["read"]] for job, recent in trends.items()}
    if rows := [[job, *_trend(recent)] for job, recent in busy.items() if len(recent) > 1]:
        typer.echo()
        _print_table([["Trend, oldest first", "Clean rows", "", "Share rejected", ""], *rows])


def print_run(run: Record) -> None:
    facts = [("Run", run["run_id"]), ("Started", _started(run)), ("Job", run.get("job")), ("Status", run["status"])]
    facts += [("Outcome", _fate(run)), ("Rules", run.get("rules")), ("Output", run.get("output"))]
    facts.append(("Quarantine", run["quarantine"]))
    for label, key in (("Records", "records"), ("Counters", "counters"), ("Failed checks", "failures")):
        facts.append((label, ", ".join(f"{count:,} {name}" for name, count in run.get(key, {}).items())))
    facts += [("Gate", f"{gate['status']}: {gate['metric']} {gate['message']}") for gate in run.get("gates", ())]
    for label, key in (("Error", "errors"), ("Warning", "warnings")):
        facts += [(label, f"{note['file']}: {note['message']}") for note in run.get(key, ())]
    _print_table([[label, value] for label, value in facts if value])


def _started(run: Record) -> str:
    return f"{datetime.fromisoformat(run['started']).astimezone():%Y-%m-%d %H:%M}"


def _counts(run: Record) -> list[str]:
    return [f"{run['records'][name]:,}" if "records" in run else "" for name in ("clean", "rejected")]


def _fate(run: Record) -> str:
    if run.get("replayed_by"):
        return f"published; replayed by {run['replayed_by']}"
    is_idle = "records" in run and not run["records"]["read"] and run["status"] != "failed"
    return "published" if run.get("published") else "nothing new" if is_idle else str(run.get("message", ""))


def _trend(recent: Sequence[Record]) -> Iterator[str]:
    clean = [run["records"]["clean"] for run in recent]
    rejected = [run["records"]["rejected"] for run in recent]
    shares = [bad / (good + bad or 1) for good, bad in zip(clean, rejected, strict=True)]
    for values, style in ((clean, ",.0f"), (shares, ".2%")):
        yield "".join(_BARS[round((len(_BARS) - 1) * value / (max(values) or 1))] for value in values)
        yield f"last {values[-1]:{style}}, median {median(values):{style}}"


def _print_table(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> None:
    texts = [list(map(inert, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        cells = (f"{text:{'>' if place in right else '<'}{widths[place]}}" for place, text in enumerate(row))
        typer.echo("  ".join(cells).rstrip())
