"""What every kind of step has."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa

from dqmap.config import Invalid
from dqmap.formats.options import OutputOptions
from dqmap.gates import Gate, Metrics, Values, check_metric
from dqmap.jobs.flow import run_measured
from dqmap.jobs.memory import history_path
from dqmap.jobs.pending import recover
from dqmap.jobs.plan import Plan
from dqmap.pipeline.params import Params
from dqmap.pipeline.result import StepResult
from dqmap.pipeline.spec import StepSpec
from dqmap.runtime.commit import Mode, target_for
from dqmap.runtime.job import Settings
from dqmap.runtime.statistics import Statistic
from dqmap.runtime.workspace import WorkFolder
from dqmap.storage import Location


@dataclass
class Scope:
    """What the steps of one run of a pipeline share."""

    file: Path
    params: Params
    settings: Settings
    work: WorkFolder
    reports: Sequence[Location]
    keep_rejects: bool  # of `check` steps
    steps: dict[str, "Step"] = field(default_factory=dict)
    results: dict[str, StepResult] = field(default_factory=dict)


class Step(ABC):
    """Making one checks all that can be checked before any step runs, and raises `Invalid`."""

    plan: Plan | None = None  # None if it has no job, or that waits for what earlier steps make
    mode: Mode | None = None
    metrics: Metrics | None = None  # once its job has run

    def __init__(self, name: str, spec: StepSpec, needs: Sequence[str], scope: Scope) -> None:
        self.name, self.spec, self.needs, self.scope = name, spec, needs, scope
        self.upstream: dict[str, Step] = {}  # the steps that it needs, and those that they do
        for need in needs:
            self.upstream |= {**scope.steps[need].upstream, need: scope.steps[need]}
        self.identity: Sequence[Location | str] = (Location.of(scope.file), name)
        self.output: Location | None = None
        self.wanted: dict[str, Statistic] = {}  # the statistics that step gates ask of it

    @abstractmethod
    def describe(self) -> Iterator[tuple[str, str]]:
        """What it would do, as labels and values."""

    @abstractmethod
    def run(self, gates: Sequence[Gate], given: Values) -> StepResult:
        """`gates` are on its own metrics, and may compare them with those in `given`."""

    def prepare(self) -> None:  # noqa: B027
        """Makes a `plan` that had to wait, now that the steps it needs have run."""

    def close(self) -> None:  # noqa: B027
        """Lets go of what `prepare` took."""

    def check_metric(self, name: str, gate: Gate) -> Statistic | None:
        if not self.plan:
            return None
        counted = self.plan.metrics([gate.model_copy(update={"metric": (name,)})])
        return check_metric(name, counted, self.schema, self.plan.job.sensitive)

    @property
    def schema(self) -> pa.Schema:
        """The columns of its output that are known before any data is read."""
        return (self.plan and (self.plan.declared or self.plan.job.schemas.get(None))) or pa.schema([])

    @property
    def sensitive(self) -> frozenset[str]:
        """The columns whose values no message may show, its own and those of the steps before it."""
        plans = [step.plan for step in (self, *self.upstream.values()) if step.plan]
        return frozenset(name for plan in plans for name in plan.job.sensitive)

    @property
    def options(self) -> OutputOptions:
        return self.plan.options if self.plan else OutputOptions()

    @property
    def title(self) -> str:
        return f"{self.scope.file.stem}.{self.name}"

    def check_output(self) -> None:
        if self.output and not self.mode and target_for(self.output, None).parts():
            raise Invalid(f"the output {self.output} is not empty; add `mode: overwrite` or `mode: append`", "output")

    def recover(self, *documents: str) -> None:
        if self.output:
            recover(self.scope.work, self.output, [history_path(self.scope.work, self.identity), *documents])

    def run_plan(self, plan: Plan, gates: Sequence[Gate], given: Values, settings: Settings) -> StepResult:
        statistics = {statistic.name: statistic for statistic in plan.job.statistics} | self.wanted
        plan = replace(
            plan,
            job=replace(plan.job, statistics=list(statistics.values())),
            gates=[*plan.gates, *gates],
            given=given,
            identity=self.identity,
            name=self.title,
            record={**plan.record, "pipeline": self.scope.work.place(Location.of(self.scope.file))},
            reports=self.scope.reports,
        )
        result, self.metrics = run_measured(plan, settings)
        return StepResult(self.spec.kind, result.status, result=result)
