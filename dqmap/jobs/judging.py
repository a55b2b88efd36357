"""From what the tasks counted to a result, holding back the files that fail a `per: file` gate."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from dqmap.counters import Tally
from dqmap.formats.files import InputFile
from dqmap.formats.source import Source
from dqmap.gates import Metrics, Status, Verdict, clock_verdicts, fails_alone, gravest, judge, verdict_of
from dqmap.jobs.memory import Memory
from dqmap.jobs.plan import Plan
from dqmap.jobs.result import FAILED_ON_WARNING, FileNote, Result
from dqmap.jobs.spread import spreads_of
from dqmap.runtime.execution import Execution
from dqmap.runtime.job import Settings
from dqmap.runtime.quarantine import Example, first_examples
from dqmap.runtime.statistics import merged_value


class Judge:
    def __init__(self, plan: Plan, settings: Settings, memory: Memory) -> None:
        self.plan, self.settings, self.history, self.clocks = plan, settings, memory.history, memory.clocks
        self.per_file = [gate for gate in plan.gates if gate.per == "file"]
        self.by_file: dict[str, Metrics] = {}
        self.held: dict[str, list[Example]] = {}

    def reduce(self, execution: Execution) -> None:
        """A file that is held back claims no `unique` key, so each is judged before `unique` and after."""
        phase = execution.phase
        before = dict(phase.tasks), dict(phase.results), phase.mapped
        self._hold_back(execution)
        execution.reduce(set(self.held))
        while phase.mapped is not before[2] and self._hold_back(execution):
            phase.tasks, phase.results, phase.mapped = dict(before[0]), dict(before[1]), before[2]
            execution.reduce(set(self.held))

    def result(
        self,
        run_id: str,
        execution: Execution,
        files: Sequence[InputFile],
        sources: Sequence[Source],
        unreadable: dict[str, str],
    ) -> tuple[Result, Metrics]:
        plan, unreadable = self.plan, unreadable | execution.phase.unreadable
        taken = len(files) - len(unreadable) - len(self.held)
        statistics = {**plan.given, **execution.statistics()}
        metrics = self._with_past(Metrics(execution.tally(), taken, len(unreadable), statistics, len(self.held)))
        verdicts = judge(
            plan.gates,
            metrics,
            plan.job.statistics,
            allow_empty=plan.allow_empty,
            aborting=plan.aborting,
            by_file=self.by_file,
            held=self.held,
        )
        verdicts += clock_verdicts(metrics.tally.clocks, self.clocks, plan.on_local_clock)
        errors = [FileNote(file.name, unreadable[file.name]) for file in files if file.name in unreadable]
        warnings = [FileNote(source.file.name, warning) for source in sources for warning in source.warnings]
        for file in self.held:
            tally = self.by_file[file].tally
            counts = f"{tally.records['rejected']:,} of its {tally.rows:,} rows are rejects"
            warnings.append(FileNote(file, f"it is held back whole, and is in no count above; {counts}"))
        result = self._result(run_id, metrics, verdicts, errors, warnings)
        result.splits = [(mapped.split, mapped.result.tally) for mapped in execution.mapped]
        result.spreads = spreads_of(
            (m.split.file, m.result.cursor.lines, m.result.rejected_lines) for m in execution.mapped
        )
        examples = [*self.held.values(), *(mapped.examples for mapped in execution.mapped)]
        result.examples = first_examples(example for some in examples for example in some)
        return result, metrics

    def without_input(self, run_id: str) -> tuple[Result, Metrics]:
        """Only a gate on `files` can fail it."""
        statistics = {**self.plan.given, **dict.fromkeys(statistic.name for statistic in self.plan.job.statistics)}
        metrics = self._with_past(Metrics(Tally(), statistics=statistics))
        gates = [gate for gate in self.plan.gates if "files" in gate.metric and gate.per == "run"]
        result = self._result(run_id, metrics, [verdict_of(g, metrics, (), excuses_empty=True) for g in gates], [], [])
        result.quarantine = []
        return result, metrics

    def _with_past(self, metrics: Metrics) -> Metrics:
        return replace(metrics, past=self.history.baseline, accepts_history=self.settings.accept_history)

    def _result(
        self, run_id: str, metrics: Metrics, verdicts: list[Verdict], errors: list[FileNote], warnings: list[FileNote]
    ) -> Result:
        plan, warnings = self.plan, [*self.plan.warnings, *warnings]
        is_stopped = plan.errors or (errors and plan.request.options.bad_files == "fail")
        return Result(
            run_id=run_id,
            status="failed" if is_stopped else status_of(verdicts, self.settings, has_warnings=bool(warnings)),
            tally=metrics.tally,
            gates=verdicts,
            errors=[*plan.errors, *errors],
            warnings=warnings,
            splits=[],
            examples=[],
            rules=plan.rules,
            output=plan.output,
            history=self.history.recent,
            checks=plan.checks,
        )

    def _hold_back(self, execution: Execution) -> bool:
        """Whether any more files are."""
        plan, count = self.plan, len(self.held)
        named = {name for gate in self.per_file for name in (*gate.metric, *gate.of)}
        statistics = [statistic for statistic in plan.job.statistics if statistic.name in named]
        for file, group in groupby(execution.mapped if self.per_file else (), lambda mapped: mapped.split.file):
            splits = list(group)
            tally, observed = Tally.of(m.result.tally for m in splits), [m.result.observed for m in splits]
            values = {one.name: merged_value(one, observed, execution.driver) for one in statistics}
            self.by_file[file] = Metrics(tally, 1, 0, {**plan.given, **values})
            aborts = any(tally.failures[rule] for rule in plan.aborting)
            if plan.output and not aborts and fails_alone(self.per_file, self.by_file[file], statistics):
                self.held[file] = [example for mapped in splits for example in mapped.examples]
        return len(self.held) > count


def status_of(verdicts: list[Verdict], settings: Settings, *, has_warnings: bool = False) -> Status:
    """Where --fail-on decides, that is added to `verdicts`."""
    status = gravest({verdict.status for verdict in verdicts})
    if status == "failed" or (status == "passed" and not has_warnings):
        return status
    if settings.fail_on == "fail":
        return "warned"
    verdicts.append(FAILED_ON_WARNING)
    return "failed"
