"""A step's `gates`: on the steps that it needs, judged before it starts, and on itself, judged with its job."""

from dataclasses import replace

from dqmap.config import Invalid, within
from dqmap.counters import Tally
from dqmap.errors import suggest
from dqmap.gates import HISTORY, Gate, Metrics, Values, Verdict, check_bounds, value_in, verdict_of
from dqmap.pipeline.step import Step
from dqmap.runtime.statistics import Statistic


class StepGates:
    """Raises `Invalid`. Tells each step which statistics to work out."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.before: list[Gate] = []
        self.own: list[Gate] = []
        self.statistics: list[Statistic] = []
        self.others: dict[str, tuple[Step, str]] = {}  # a metric of another step, by its name here
        for place, gate in enumerate(step.spec.gates):
            with within("gates", place):
                self._add(gate)

    def given(self) -> Values:
        return {
            name: step.metrics.total([metric]) if step.metrics else None for name, (step, metric) in self.others.items()
        }

    def judge(self) -> list[Verdict]:
        verdicts, given = [], self.given()
        for gate in self.before:
            read = {name: self.others[name] for _, name in gate.names}
            measured = [step.metrics for step, _ in read.values()]
            past = measured[0].past if measured[0] else ()
            metrics = Metrics(
                Tally(),
                statistics=given,
                bad_files=sum(one.bad_files for one in measured[:1] if one),
                held_files=sum(one.held_files for one in measured[:1] if one),
                past=[{name: value_in(run, metric) for name, (_, metric) in read.items()} for run in past],
                accepts_history=self.step.scope.settings.accept_history,
            )
            is_quiet = not all(one and one.files for one in measured)
            if is_quiet and gate.of == HISTORY and all(metric != "files" for _, metric in read.values()):
                verdicts.append(Verdict(" + ".join(gate.metric), "not judged", "had no input"))
            else:
                verdicts.append(verdict_of(gate, metrics, self.statistics, excuses_empty=is_quiet))
        return verdicts

    def _add(self, gate: Gate) -> None:
        first, _ = self._owner(gate.metric[0], "metric")
        if "of" not in gate.model_fields_set:
            gate = gate.model_copy(update={"of": (f"{first.name}.rows",)})
        names: dict[str, list[str]] = {"metric": [], "of": []}
        owners, is_known = set(), True
        for key, written in gate.names:
            owner, metric = self._owner(written, key)
            names[key].append(name := metric if owner is self.step else written)
            owners.add(owner)
            if owner is not self.step:
                self.others[name] = owner, metric
            with within(key):
                if statistic := owner.check_metric(metric, gate):
                    owner.wanted[metric] = statistic
                    self.statistics.append(replace(statistic, name=name))
            is_known &= bool(owner.plan) or not metric.endswith(")")
        gate = gate.model_copy(update={key: tuple(spelled) for key, spelled in names.items() if spelled})
        if gate.of == HISTORY and len(owners) > 1:
            raise Invalid("`of: history` takes the metrics of one step", "of")
        if gate.per == "file" and self.step not in owners:
            raise Invalid("`per: file` belongs in the step that reads the files, or in its rules", "per")
        if is_known:
            check_bounds(gate, self.statistics)
        (self.own if self.step in owners else self.before).append(gate)

    def _owner(self, name: str, key: str) -> tuple[Step, str]:
        step, (prefix, _, metric) = self.step, name.partition(".")
        if metric and prefix in step.upstream:
            return step.upstream[prefix], metric
        if metric and prefix == step.name:
            return step, metric
        if metric and prefix in step.scope.steps:
            raise Invalid(f"'{step.name}' does not need '{prefix}'; add it to `needs`", key)
        if metric and prefix.isidentifier() and (step.spec.run or step.spec.sql):
            raise Invalid(f"unknown step '{prefix}'; {suggest(prefix, step.upstream or step.scope.steps)}", key)
        return step, name
