"""The Python API. Each command is a thin wrapper around one of these."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from dqmap.errors import UsageError, suggest
from dqmap.formats.files import Address
from dqmap.jobs.clean import plan_rules
from dqmap.jobs.flow import run_job
from dqmap.jobs.result import Result
from dqmap.reports.files import Reports
from dqmap.rules.compiled import Rules, RulesSource
from dqmap.runtime.commit import Mode
from dqmap.runtime.job import Settings

__all__ = ["Result", "check", "clean", "map"]

Inputs = Address | Sequence[Address]


def check(inputs: Inputs, rules: RulesSource = None, *, keep_rejects: bool = True, **options: Any) -> Result:
    """Judges files, and writes only the reports asked for. Without rules, it judges structure alone.

    `options` are the command's, with `_` for `-`, and `params` for -D. Bad data gives a failed result, not an
    exception. `keep_rejects=False` saves the time it takes to make `result.rejects`.
    """
    settings, reports = split_options(options)
    compiled = Rules.load(rules, settings.params)
    keep_rejects = keep_rejects or reports.need_rejects
    plan = plan_rules(listed(inputs), compiled, keep_rejects=keep_rejects, reports=reports.locations)
    return reports.write(run_job(plan, settings))


def clean(
    inputs: Inputs,
    rules: RulesSource,
    output: Address,
    *,
    mode: Mode | None = None,
    format: str | None = None,
    **options: Any,
) -> Result:
    """Judges, repairs and quarantines, and publishes `output` if the gates hold. `options` are as for `check`."""
    settings, reports = split_options(options)
    compiled = Rules.load(rules, settings.params)
    plan = plan_rules(listed(inputs), compiled, output=output, mode=mode, format=format, reports=reports.locations)
    return reports.write(run_job(plan, settings))


def map(mapper: str | type | None, inputs: Inputs, output: Address, **options: Any) -> Result:
    """Runs a Mapper, given as a class or as "FILE.py:Class", or with None the program in `command`.

    `options` are those of `dqmap map`, with `_` for `-`, and `params` for -D.
    """
    from dqmap.jobs.map import plan_map

    own = {name: options.pop(name) for name in inspect.signature(plan_map).parameters if name in options}
    settings, reports = split_options(options)
    return reports.write(
        run_job(plan_map(listed(inputs), output, mapper=mapper, reports=reports.locations, **own), settings)
    )


def listed(inputs: Inputs) -> list[Address]:
    found = list(inputs) if isinstance(inputs, Sequence) and not isinstance(inputs, str) else [inputs]
    if not found or any(not os.fspath(address) for address in found if isinstance(address, str)):
        raise UsageError("no input was named")
    return found


def split_options(options: Mapping[str, Any]) -> tuple[Settings, Reports]:
    settings, reports = ({field.name for field in fields(group)} for group in (Settings, Reports))
    for name in options:
        if name not in settings | reports:
            raise UsageError(f"unknown option '{name}'; {suggest(name, settings | reports)}")
    given = {name: value for name, value in options.items() if value is not None}
    return (
        Settings(**{name: value for name, value in given.items() if name in settings}),
        Reports(**{name: value for name, value in given.items() if name in reports}),
    )
