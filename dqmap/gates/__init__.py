"""Metrics in, verdicts out. Gates fail closed: what no gate allows fails the run."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from fractions import Fraction
from statistics import median
from typing import Annotated, Any, Literal, Self

import pyarrow as pa
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from dqmap.config import Invalid, Model, within
from dqmap.counters import BROKEN, DUPLICATE, GOOD, SKIPPED, TOTALS, Clocked, Tally
from dqmap.errors import listing, suggest
from dqmap.gates.scales import Scale, scale_for
from dqmap.runtime.statistics import COUNTS, Statistic

Status = Literal["passed", "warned", "failed"]

_DERIVED = ("rows", "files", "bad_files", "held_files")
BUILT_IN = (*TOTALS, *_DERIVED, GOOD, *SKIPPED, *BROKEN, DUPLICATE)
HISTORY = ("history",)
_OPPOSITE = {"min": "max", "max": "min"}

Values = Mapping[str, Fraction | None]  # by metric


def _counter_name(name: str) -> str:
    if not re.fullmatch(r"[^\W\d]\w*", name) or name in (*TOTALS, *_DERIVED, *HISTORY):
        raise Invalid(f"'{name}' cannot name a counter; use letters, digits and _, as in BAD_PRICE")
    return name


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


CounterName = Annotated[str, AfterValidator(_counter_name)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Gate(Model):
    metric: Names = Field(min_length=1, description="A total, counter, check or repair id, or statistic. Lists add up.")
    min: str | None = Field(None, description="A count or value, or a percentage. Inclusive.")
    max: str | None = Field(None, description="A count or value, or a percentage. Inclusive.")
    of: Names = Field(("rows",), description="What a percentage is of: a metric, or `history`.")
    level: Literal["fail", "warn"] = "fail"
    per: Literal["run", "file"] = Field("run", description="With `file`, a file that fails is held back whole.")

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if not self.bounds:
            raise Invalid("a gate needs `min` or `max`")
        if "of" in self.model_fields_set and not any(text.endswith("%") for text in self.bounds.values()):
            raise Invalid("`of` goes with a percentage, such as 80%", "of")
        if "history" in self.of and (self.of != HISTORY or self.per == "file"):
            raise Invalid("`history` stands alone, and is of whole runs, not `per: file`", "of")
        return self

    def __str__(self) -> str:
        of = f" of {' + '.join(self.of)}" if "of" in self.model_fields_set else ""
        return f"{' + '.join(self.metric)} {self.limits}{of}{' per file' * (self.per == 'file')}"

    @property
    def limits(self) -> str:
        return ", ".join(f"{key} {text}" for key, text in self.bounds.items())

    @property
    def bounds(self) -> dict[str, str]:
        return {key: text for key, text in (("min", self.min), ("max", self.max)) if text is not None}

    @property
    def names(self) -> list[tuple[str, str]]:
        """The metrics that it reads, each after the key that names it."""
        return [*(("metric", name) for name in self.metric), *(("of", name) for name in self.of if self.of != HISTORY)]


@dataclass(frozen=True)
class Verdict:
    metric: str
    status: Status | Literal["not judged"]
    message: str
    value: float | None = None
    min: float | None = None  # the bounds, with percentages worked out
    max: float | None = None


@dataclass(frozen=True)
class Metrics:
    tally: Tally
    files: int = 0
    bad_files: int = 0
    statistics: Values = field(default_factory=dict)  # and any other metric that the tally does not hold
    held_files: int = 0
    past: Sequence[Values] = ()  # the runs that `of: history` compares with
    accepts_history: bool = False

    def total(self, names: Sequence[str]) -> Fraction | None:
        """None if a statistic has no value, for want of rows."""
        return _sum([self.statistics[name] if name in self.statistics else self._count(name) for name in names])

    def usual(self, names: Sequence[str]) -> Fraction | None:
        """The median over the past runs that have a value."""
        totals = [_sum([value_in(run, name) for name in names]) for run in self.past]
        known = [total for total in totals if total is not None]
        return median(known) if known else None

    def values(self) -> Values:
        """Every metric. A count that is left out is 0."""
        tally = self.tally
        names = (*TOTALS, *_DERIVED, *tally.counters, *tally.failures, *tally.repairs, *self.statistics)
        return {name: self.total([name]) for name in names}

    def _count(self, name: str) -> Fraction:
        tally = self.tally
        if name in TOTALS:
            return Fraction(tally.records[name])
        if name in _DERIVED:
            return Fraction(tally.rows if name == "rows" else getattr(self, name))
        both = tally.causes[name, name] if tally.failures[name] else 0  # a row check's id is also its reason
        return Fraction(tally.counters[name] + tally.failures[name] + tally.repairs[name] - both)


def value_in(values: Values, name: str) -> Fraction | None:
    return values.get(name, None if name.endswith(")") else Fraction())


def _sum(values: Sequence[Fraction | None]) -> Fraction | None:
    return None if None in values else Fraction(sum(filter(None, values)))


def check_gates(gates: Sequence[Gate], metrics: Collection[str], schema: pa.Schema, sensitive: Collection[str]) -> None:
    """Raises `Invalid` for a metric that cannot be counted, or a bound that is not one."""
    for place, gate in enumerate(gates):
        for key, name in gate.names:
            with within(place, key):
                check_metric(name, metrics, schema, sensitive)
        with within(place):
            check_bounds(gate, statistics_of([gate], schema))


def check_metric(
    name: str, metrics: Collection[str], schema: pa.Schema, sensitive: Collection[str]
) -> Statistic | None:
    known = dict.fromkeys([*BUILT_IN, *metrics])
    statistic = Statistic.parse(name, schema) if name not in known or name.endswith(")") else None
    if not statistic and name not in known:
        raise Invalid(f"unknown metric '{name}'; {suggest(name, known)}")
    if statistic and statistic.column in sensitive and statistic.function not in COUNTS:
        raise Invalid(f"{name} would show a value of a sensitive column; only {listing(COUNTS)} may")
    return statistic


def check_bounds(gate: Gate, statistics: Sequence[Statistic]) -> None:
    for key, text in gate.bounds.items():
        with within(key):
            _bound(text, Fraction(1), _scale(gate, statistics))


def statistics_of(gates: Sequence[Gate], schema: pa.Schema) -> list[Statistic]:
    """Of gates that were checked."""
    names = dict.fromkeys(name for gate in gates for name in (*gate.metric, *gate.of))
    return [statistic for name in names if (statistic := Statistic.parse(name, schema))]


def judge(
    gates: Sequence[Gate],
    metrics: Metrics,
    statistics: Sequence[Statistic] = (),
    *,
    allow_empty: bool = False,
    aborting: Collection[str] = (),
    by_file: Mapping[str, Metrics] | None = None,
    held: Collection[str] = (),
) -> list[Verdict]:
    """A verdict for each gate, in order, then one for each further file or other thing that went wrong.

    `by_file` is for the `per: file` gates. The files in `held` are among its keys, but not counted in `metrics`.
    """
    verdicts, further, limits = [], [], []
    for gate in gates:
        if gate.per == "file":
            first, *rest = _file_verdicts(gate, by_file or {}, statistics, held)
            verdicts.append(first)
            further += rest
        else:
            verdicts.append(verdict_of(gate, metrics, statistics, excuses_empty=allow_empty and not metrics.tally.rows))
        if "max" in gate.bounds and (gate.of != HISTORY or verdicts[-1].max is not None or metrics.accepts_history):
            limits.append(gate)
    verdicts += further
    if held and not metrics.files:
        return [*verdicts, Verdict("held_files", "failed", f"is {len(held):,}, which is every file", len(held))]
    return [*verdicts, *_ungated(limits, metrics, allow_empty, aborting)]


def clock_verdicts(own: Set[Clocked], earlier: Set[Clocked], local: Collection[str]) -> Iterator[Verdict]:
    """A column with no zone keeps plain times as written and turns the others into UTC, so it can hold only one kind.

    `earlier` are those of the rows that an append adds to. The columns in `local` are compared with a local clock.
    """
    for column, zoned in sorted(own):
        if zoned and (column, False) in own:
            fault = "holds times with an offset and times without one"
        elif (column, not zoned) in earlier - own:
            fault = f"holds times {'with' if zoned else 'without'} an offset, unlike the rows already published"
        elif zoned and column in local:
            fault = "holds times with an offset, and is compared with this machine's local time"
        else:
            continue
        yield Verdict(column, "failed", f"{fault}; set its `timezone` to the zone of any times that have no offset")


def gravest(statuses: Collection[str]) -> Status:
    return "failed" if "failed" in statuses else "warned" if "warned" in statuses else "passed"


def verdict_of(gate: Gate, metrics: Metrics, statistics: Sequence[Statistic], *, excuses_empty: bool) -> Verdict:
    name, value, scale = " + ".join(gate.metric), metrics.total(gate.metric), _scale(gate, statistics)
    whole = metrics.usual(gate.metric) if gate.of == HISTORY else metrics.total(gate.of)
    broken: Status = "failed" if gate.level == "fail" else "warned"
    if value is None or (whole is None and gate.of != HISTORY):
        return Verdict(name, "not judged" if excuses_empty else broken, "has no value, since no clean row has one")
    shown, judged = scale.show(value), gate.bounds
    holding: Literal["passed", "not judged"] = "passed"
    if gate.of == HISTORY and (whole is None or metrics.accepts_history):
        judged = {key: text for key, text in judged.items() if not text.endswith("%")}
        holding = "passed" if metrics.accepts_history else "not judged"
        shown += " (accepted: the history starts again)" if metrics.accepts_history else " (no history yet)"
    elif whole is not None and any(text.endswith("%") for text in judged.values()):
        share = f"{float(100 * value / whole):.4g}% " if whole else ""
        of = f"the usual {scale.show(whole)}" if gate.of == HISTORY else f"{Scale().show(whole)} {' + '.join(gate.of)}"
        shown += f" ({share}of {of})"
    bounds = {key: _bound(text, whole or Fraction(), scale) for key, text in judged.items()}
    if gate.of == HISTORY and whole and whole < 0:  # 80% of a loss lies above it
        bounds = {_OPPOSITE[key] if judged[key].endswith("%") else key: bound for key, bound in bounds.items()}
    holds = bounds.get("min", value) <= value <= bounds.get("max", value)
    limits = gate.limits
    if gate.of == HISTORY and not holds:
        left_out = metrics.held_files + metrics.bad_files  # the likelier cause, and no new normal
        limits += (
            f"; this leaves out the files that are held back or unreadable ({left_out:,})"
            if left_out
            else "; if this is the new normal, run once with --accept-history"
        )
    numbers = {key: float(bound) for key, bound in bounds.items()}
    return Verdict(name, holding if holds else broken, f"is {shown}; {limits}", float(value), **numbers)


def fails_alone(gates: Sequence[Gate], file: Metrics, statistics: Sequence[Statistic]) -> bool:
    """Whether one file, with these metrics, fails a `per: file` gate."""
    return any(_of_file(gate, file, statistics).status == "failed" for gate in gates if gate.per == "file")


def _of_file(gate: Gate, file: Metrics, statistics: Sequence[Statistic]) -> Verdict:
    return verdict_of(gate, file, statistics, excuses_empty=not file.tally.rows)


def _file_verdicts(
    gate: Gate, by_file: Mapping[str, Metrics], statistics: Sequence[Statistic], held: Collection[str]
) -> list[Verdict]:
    """One for each file that breaks the gate, or else one for all."""
    verdicts = []
    for file, metrics in by_file.items():
        verdict = _of_file(gate, metrics, statistics)
        if verdict.status == "failed" and file in held:
            verdicts.append(replace(verdict, status="warned", message=f"of {file} {verdict.message}; it is held back"))
        elif verdict.status in ("failed", "warned"):
            verdicts.append(replace(verdict, message=f"of {file} {verdict.message}"))
    return verdicts or [Verdict(" + ".join(gate.metric), "passed", f"holds in each file; {gate.limits}")]


def _ungated(
    limits: Sequence[Gate], metrics: Metrics, allow_empty: bool, aborting: Collection[str]
) -> Iterator[Verdict]:
    tally = metrics.tally
    covered = {name for gate in limits if gate.level == "fail" for name in gate.metric}
    watched = {name for gate in limits for name in gate.metric}
    for rule in aborting:
        if count := tally.failures[rule]:
            yield Verdict(rule, "failed", f"is {count:,}, and has `on_fail: abort`", count, max=0)
    if "rejected" not in covered:
        for reason in sorted({reason for reason, rule in +tally.causes if not {reason, rule} & covered}):
            count = tally.counters[reason]
            advice = f"to allow some, add `gates: [{{metric: {reason}, max: {count}}}]`, or a gate on `rejected`"
            yield Verdict(reason, "failed", f"is {count:,}, and no gate allows these rejects; {advice}", count, max=0)
    if metrics.bad_files and "bad_files" not in covered:
        advice = "to allow some, set `input: {bad_files: skip}` and add `gates: [{metric: bad_files, max: 1}]`"
        yield Verdict("bad_files", "failed", f"is {metrics.bad_files:,}; {advice}", metrics.bad_files, max=0)
    elif not tally.rows and not allow_empty:
        yield Verdict("rows", "failed", "is 0; if that can be right, set `allow_empty: true`", 0, min=1)
    if kept := sorted(set(+tally.kept) - watched):
        count = sum(tally.kept[rule] for rule in kept)
        yield Verdict(
            listing(kept), "warned", f"failed {count:,} times on rows that were kept; a gate can limit this", count
        )


def _scale(gate: Gate, statistics: Sequence[Statistic]) -> Scale:
    return next((scale_for(statistic) for statistic in statistics if (statistic.name,) == gate.metric), Scale())


def _bound(text: str, whole: Fraction, scale: Scale) -> Fraction:
    if len(text) > 100:
        raise Invalid("a bound is at most 100 characters long")
    return Scale().read(text[:-1]) * whole / 100 if text.endswith("%") else scale.read(text)
