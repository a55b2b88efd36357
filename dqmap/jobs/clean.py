"""The plan for `check` and `clean`."""

from collections.abc import Sequence

from dqmap.formats.files import Address
from dqmap.gates import statistics_of
from dqmap.jobs.plan import Plan, with_format
from dqmap.rules.compiled import Rules
from dqmap.runtime.commit import Mode
from dqmap.runtime.job import Job
from dqmap.storage import Location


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
        output=None if output is None else Location.of(output),
        mode=mode,
        options=with_format(rules.spec.output, format),
        definition=repr(
            (rules.spec, [(file.stat().st_size, file.stat().st_mtime_ns) for file in rules.files])
        ).encode(),
        reads=[Location.of(file) for file in rules.files],
        reports=reports,
    )
