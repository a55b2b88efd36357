"""The plan for `check` and `clean`."""

from collections.abc import Sequence

from dqmap.errors import UsageError
from dqmap.formats.files import Address
from dqmap.formats.options import OutputOptions
from dqmap.jobs.flow import Plan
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
        job=Job(rules.mapper, quarantines=keep_rejects, sensitive=rules.sensitive),
        rules=rules.name,
        declared=rules.schema,
        gates=rules.spec.gates,
        allow_empty=rules.spec.allow_empty,
        aborting=rules.aborting,
        output=None if output is None else Location.of(output),
        mode=mode,
        options=with_format(rules.spec.output, format),
        reads=[Location.of(file) for file in rules.files],
        reports=reports,
    )


def with_format(options: OutputOptions, format: str | None) -> OutputOptions:
    if format not in (None, "parquet", "csv", "jsonl"):
        raise UsageError(f"--format {format}: expected parquet, csv or jsonl")
    return options.model_copy(update={"format": format}) if format else options
