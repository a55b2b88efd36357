"""Metrics in, verdicts out. Gates fail closed: what no gate allows fails the run."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

import pyarrow as pa
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from dqmap.config import Invalid, Model, within
from dqmap.counters import BROKEN, DUPLICATE, GOOD, SKIPPED, TOTALS, Tally
from dqmap.errors import listing, suggest
from dqmap.gates.scales import Scale, scale_for
from dqmap.runtime.statistics import COUNTS, Statistic

Status = Literal["passed", "warned", "failed"]

BUILT_IN = (*TOTALS, "rows", "files", "bad_files", GOOD, *SKIPPED, *BROKEN, DUPLICATE)


def _counter_name(name: str) -> str:
    if not re.fullmatch(r"[^\W\d]\w*", name) or name in (*TOTALS, "rows", "files", "bad_files", "history"):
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
    of: Names = Field(("rows",), description="What a percentage is of.")
    level: Literal["fail", "warn"] = "fail"

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if not self.bounds:
            raise Invalid("a gate needs `min` or `max`")
        if "of" in self.model_fields_set and not any(text.endswith("%") for text in self.bounds.values()):
            raise Invalid("`of` goes with a percentage, such as 80%", "of")
        return self

    @property
    def bounds(self) -> dict[str, str]:
        return {key: text for key, text in (("min", self.min), ("max", self.max)) if text is not None}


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
    statistics: Mapping[str, Fraction | None] = field(default_factory=dict)

    def total(self, names: Sequence[str]) -> Fraction | None:
        """None if a statistic has no value, for want of rows."""
        values = [self.statistics[name] if name in self.statistics else self._count(name) for name in names]
        return None if None in values else Fraction(sum(filter(None, values)))

    def _count(self, name: str) -> int:
        tally = self.tally
        if name in TOTALS:
            return tally.records[name]
        derived = {"rows": tally.rows, "files": self.files, "bad_files": self.bad_files}
        both = tally.causes[name, name] if tally.failures[name] else 0  # a row check's id is also its reason
        return derived.get(name, tally.counters[name] + tally.failures[name] + tally.repairs[name] - both)


def check_gates(gates: Sequence[Gate], metrics: Collection[str], schema: pa.Schema, sensitive: Collection[str]) -> None:
    """Raises `Invalid` for a metric that cannot be counted, or a bound that is not one."""
    known = dict.fromkeys([*BUILT_IN, *metrics])
    for place, gate in enumerate(gates):
        for key, names in (("metric", gate.metric), ("of", gate.of)):
            for name in names:
                with within(place, key):
                    statistic = Statistic.parse(name, schema) if name not in known or name.endswith(")") else None
                    if not statistic and name not in known:
                        raise Invalid(f"unknown metric '{name}'; {suggest(name, known)}")
                    if statistic and statistic.column in sensitive and statistic.function not in COUNTS:
                        raise Invalid(f"{name} would show a value of a sensitive column; only {listing(COUNTS)} may")
        scale = _scale(gate, statistics_of([gate], schema))
        for key, text in gate.bounds.items():
            with within(place, key):
                _bound(text, Fraction(1), scale)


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
) -> list[Verdict]:
    """A verdict for each gate, then one for each thing that went wrong and that no gate speaks of."""
    verdicts = [_verdict(gate, metrics, _scale(gate, statistics), allow_empty) for gate in gates]
    limits = [gate for gate, verdict in zip(gates, verdicts, strict=True) if verdict.max is not None]
    return [*verdicts, *_ungated(limits, metrics, allow_empty, aborting)]


def overall(verdicts: Sequence[Verdict]) -> Status:
    statuses = {verdict.status for verdict in verdicts}
    return "failed" if "failed" in statuses else "warned" if "warned" in statuses else "passed"


def _verdict(gate: Gate, metrics: Metrics, scale: Scale, allow_empty: bool) -> Verdict:
    name, value, whole = " + ".join(gate.metric), metrics.total(gate.metric), metrics.total(gate.of)
    broken: Status = "failed" if gate.level == "fail" else "warned"
    if value is None or whole is None:
        excused = allow_empty and not metrics.tally.rows
        return Verdict(name, "not judged" if excused else broken, "has no value, since no clean row has one")
    bounds = {key: _bound(text, whole, scale) for key, text in gate.bounds.items()}
    holds = bounds.get("min", value) <= value <= bounds.get("max", value)
    shown = scale.show(value)
    if any(text.endswith("%") for text in gate.bounds.values()):
        share = f"{float(100 * value / whole):.4g}% " if whole else ""
        shown += f" ({share}of {Scale().show(whole)} {' + '.join(gate.of)})"
    limits = ", ".join(f"{key} {text}" for key, text in gate.bounds.items())
    numbers = {key: float(bound) for key, bound in bounds.items()}
    return Verdict(name, "passed" if holds else broken, f"is {shown}; {limits}", float(value), **numbers)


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
    return Scale().read(text[:-1]) * whole / 100 if text.endswith("%") else scale.read(text)
