"""What the work folder remembers of a job: a record of each run, and one small history of the latest."""

from collections.abc import Sequence
from dataclasses import asdict
from fractions import Fraction
from typing import Any

from dqmap.counters import Clocked
from dqmap.gates import Metrics, Values
from dqmap.jobs.layouts import layout_of
from dqmap.jobs.pending import Changes
from dqmap.jobs.plan import Plan
from dqmap.jobs.result import PastRun, Result
from dqmap.runtime import quarantine
from dqmap.runtime.job import Settings
from dqmap.runtime.mapping import Mapped
from dqmap.runtime.workspace import WorkFolder, record_path
from dqmap.storage import Location

BASELINE_RUNS = 7
RECENT_RUNS = 30


def history_path(work: WorkFolder, identity: Sequence[Location | str]) -> str:
    return f"history/{work.key(identity)}.json"


class History:
    def __init__(self, stored: dict[str, Any]) -> None:
        self.recent = [PastRun(**run) for run in stored.get("recent", ())]
        # The latest published runs that had rows, since the history was last accepted.
        self.baseline: list[Values] = [
            {name: Fraction(value) for name, value in run.items()} for run in stored.get("baseline", ())
        ]

    def after(self, result: Result, metrics: Metrics) -> dict[str, Any]:
        baseline = self.baseline
        if result.passed and metrics.tally.rows:
            baseline = [*([] if metrics.accepts_history else baseline), metrics.values()][-BASELINE_RUNS:]
        recent = [*self.recent, PastRun(result.run_id, result.status, result.records)][-RECENT_RUNS:]
        return {
            "recent": [asdict(run) for run in recent],
            "baseline": [{name: str(value) for name, value in run.items() if value is not None} for run in baseline],
        }


class Memory:
    def __init__(self, work: WorkFolder, plan: Plan, settings: Settings, *, adds_to_rows: bool = False) -> None:
        self.work, self.plan, self.settings = work, plan, settings
        self.path = history_path(work, plan.identity) if plan.identity and plan.kind != "replay" else None
        self.history = History(work.load(self.path) if self.path else {})
        self.clocks_path = f"clocks/{work.key([plan.output or ''])}.json"  # of OUT, whichever job wrote it
        stored = work.load(self.clocks_path).get("clocks", ()) if adds_to_rows else ()
        self.clocks: set[Clocked] = {(column, zoned) for column, zoned in stored}

    def changes(self, result: Result, metrics: Metrics, mapped: Sequence[Mapped]) -> Changes:
        """To make once the run has published, or has failed."""
        plan = self.plan
        if not plan.identity:
            return {}
        record = result.to_dict() | {"job": plan.name, "kind": plan.kind, "history": self.path}
        record |= {"quarantine_version": quarantine.FORMAT_VERSION, "quarantine_parts": len(result.quarantine or ())}
        if plan.output:
            record["place"] = self.work.place(plan.output)
        if (plan.kind == "replay" and result.passed) or (plan.kind == "clean" and result.published):
            record["replay"] = self._for_replay(mapped)
        changes: dict[str, Any] = {record_path(result.run_id): record | dict(plan.record)}
        if self.path:
            changes[self.path] = {"job": plan.name, **self.history.after(result, metrics)}
        if result.published and plan.output:
            clocks = sorted(self.clocks | result.tally.clocks)
            changes[self.clocks_path] = {"clocks": clocks} if clocks else None
        if result.passed:
            changes |= plan.changes(result.run_id, dict.fromkeys(one.split.file for one in mapped))
        return changes

    def _for_replay(self, mapped: Sequence[Mapped]) -> dict[str, Any]:
        plan, files = self.plan, dict[str, Any]()
        rejecting = (one for one in mapped if one.result.tally.records["rejected"])
        for part, one in enumerate(rejecting):
            if one.split.file not in files:
                files[one.split.file] = {"layout": layout_of(one.task.source), "parts": []}
            files[one.split.file]["parts"].append(part)
        rules = next((file for file in plan.reads if file.name == plan.rules), None)
        return {
            "rules": rules and self.work.place(rules),
            "format": plan.options.format,
            # Others may be secrets, meant for another step.
            "params": {name: str(v) for name, v in self.settings.params.items() if plan.mentions(name)},
            "files": files,
        }
