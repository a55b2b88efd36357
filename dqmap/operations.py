"""The Python API for what runs night after night: pipelines, and replays of their rejects."""

import os
from pathlib import Path
from typing import Any

from dqmap.api import split_options
from dqmap.errors import os_errors_as_run_errors
from dqmap.formats.files import Address
from dqmap.jobs.result import Result
from dqmap.pipeline.result import PipelineResult
from dqmap.rules.compiled import RulesSource

__all__ = ["PipelineResult", "replay", "run"]


def run(pipeline: str | os.PathLike[str], *, dry_run: bool = False, **options: Any) -> PipelineResult:
    """Runs a pipeline file. A step that fails or breaks gives a failed result, not an exception.

    `options` are those of `dqmap run`, with `_` for `-`, and `params` for -D. With `dry_run` every step is skipped,
    and its `plan` says what it would do.
    """
    from dqmap.pipeline.runner import Pipeline

    settings, reports = split_options(options)
    with os_errors_as_run_errors():
        checked = Pipeline(Path(pipeline), settings, reports.locations, keep_rejects=reports.need_rejects)
        return checked.describe() if dry_run else reports.write(checked.run())


def replay(run: str, rules: RulesSource = None, *, output: Address | None = None, **options: Any) -> Result:
    """Cleans a run's rejects again, by default with its rules file as that is now, and appends those that pass.

    `output` is needed only if the run's output is a URI, whose login is never stored, or has moved.
    """
    from dqmap.pipeline.replay import replay_run

    settings, reports = split_options(options)
    with os_errors_as_run_errors():
        return reports.write(replay_run(run, rules, output, settings, reports.locations))
