"""The Python API. Each command is a thin wrapper around one of these."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import partial
from typing import Any, TypeAlias

from dqmap.errors import UsageError, suggest
from dqmap.formats.files import Address
from dqmap.jobs.clean import plan_rules
from dqmap.jobs.flow import run_job
from dqmap.jobs.project import NO_RULES, Project, summed
from dqmap.jobs.rerun import run_rules
from dqmap.jobs.result import Result
from dqmap.reports.files import Reports
from dqmap.rules.compiled import Rules, RulesSource
from dqmap.runtime.commit import Mode
from dqmap.runtime.job import Settings
from dqmap.storage import Location

__all__ = ["Result", "check", "clean", "map"]

Inputs = Address | Sequence[Address]
Table: TypeAlias = Any  # from pyarrow, pandas or Polars, or any other with Arrow's C stream interface
_NAMES = (str, os.PathLike, Location)


def check(
    inputs: Inputs | Table | None = None, rules: RulesSource = None, *, keep_rejects: bool = True, **options: Any
) -> Result:
    """Judges files or in-memory tables, and writes only the reports asked for.

    Without `rules`, files take theirs from `[tool.dqmap.rules]` in pyproject.toml, or else have only their structure
    judged. `options` are the command's, with `_` for `-`, and `params` for -D. Bad data gives a failed result, not an
    exception. `keep_rejects=False` saves the time it takes to make `result.rejects`.
    """
    settings, reports = split_options(options)
    run = partial(_run, settings=settings, keep_rejects=keep_rejects or reports.need_rejects, reports=reports.locations)
    given = [] if inputs is None else listed(inputs)
    project = Project.find() if rules is None and all(isinstance(one, _NAMES) for one in given) else None
    if not project:
        return reports.write(run(listed(given), Rules.load(rules, settings.params)))
    groups = project.grouped(given or project.files())
    loaded = {name: Rules.load(name, settings.params) for name in groups}  # every mistake before any data
    return reports.write(summed({name or NO_RULES: run(files, loaded[name]) for name, files in groups.items()}))


def clean(
    inputs: Inputs | Table,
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
    return reports.write(
        _run(listed(inputs), compiled, settings, output=output, mode=mode, format=format, reports=reports.locations)
    )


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


def _run(inputs: Sequence[Address | Table], rules: Rules, settings: Settings, **how: Any) -> Result:
    plan = plan_rules([one for one in inputs if isinstance(one, _NAMES)], rules, **how)
    if frames := [one for one in inputs if not isinstance(one, _NAMES)]:
        from dqmap.jobs.tables import with_tables

        plan = with_tables(plan, frames, settings)
    return run_rules(plan, rules, settings)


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
