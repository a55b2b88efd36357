"""The plan for `check` and `clean`."""

import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

from dqmap.formats.files import Address
from dqmap.gates import statistics_of
from dqmap.jobs.plan import Plan, with_format
from dqmap.rules.compiled import Rules
from dqmap.runtime.commit import Mode
from dqmap.runtime.job import Job
from dqmap.storage import Location

_CLOCK = re.compile(r"\b(now|today|age|(get_)?current_\w+|localtime\w*|transaction_timestamp)\b", re.IGNORECASE)


def plan_rules(
    inputs: Sequence[Address],
    rules: Rules,
    *,
    output: Address | None = None,
    mode: Mode | None = None,
    format: str | None = None,
    keep_rejects: bool = True,
    reports: Sequence[Location] = (),
) -> Plan:
    """`check` is `clean` with no output."""
    out = None if output is None else Location.of(output)
    file = Location.of(rules.name) if Path(rules.name) in rules.files else None  # or else a mapping
    return Plan(
        inputs=inputs,
        request=rules.request,
        job=Job(
            mapper=rules.mapper,
            runs_user_code=rules.runs_python,
            quarantines=keep_rejects,
            sensitive=rules.sensitive,
            statistics=statistics_of(rules.spec.gates, rules.schema),
        ),
        rules=rules.name,
        declared=rules.schema,
        gates=rules.spec.gates,
        allow_empty=rules.spec.allow_empty,
        aborting=rules.aborting,
        on_local_clock=_on_local_clock(rules),
        output=out,
        mode=mode,
        options=with_format(rules.spec.output, format),
        definition=rules.definition,
        circumstances=_circumstances(rules),
        reads=[Location.of(file) for file in rules.files],
        reports=reports,
        checks=rules.checks,
        metrics=lambda gates: rules.metrics,
        earlier_keys=(lambda: (rules.key_mapper, rules.key_request)) if rules.unique else None,
        kind="clean" if out else "check",
        identity=(file or "", out) if out else (),
        name=f"{rules.name} -> {out}",
    )


def _on_local_clock(rules: Rules) -> set[str]:
    if not (time.timezone or time.altzone):
        return set()
    program = rules.program
    texts = [(check.text, check.reads) for check in program.checks]
    texts += [(rules.spec.compute[one.column.name], one.expression.reads) for one in program.computations]
    aged = {one.column for one in statistics_of(rules.spec.gates, rules.schema) if one.function == "age"}
    return aged.union(*(reads for text, reads in texts if _CLOCK.search(text)))


def _circumstances(rules: Rules) -> tuple[object, ...]:
    clock = rules.program.clock
    tells_time = _CLOCK.search(repr((rules.spec.compute, rules.spec.checks)))
    secrets = [os.environ.get(getattr(column.mask, "variable", "")) for column in rules.columns]
    return (clock and clock.zone, clock and tells_time and clock.now, *secrets)
