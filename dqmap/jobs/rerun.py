"""The clean rows of a job that did not store them, found by running it again: only those who ask pay for them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from dqmap.counters import Tally
from dqmap.errors import UsageError, listing
from dqmap.formats.columns import Request
from dqmap.formats.files import InputFile
from dqmap.formats.options import OutputOptions
from dqmap.formats.source import Source
from dqmap.jobs.clean import plan_rules
from dqmap.jobs.flow import run_job
from dqmap.jobs.plan import Plan
from dqmap.jobs.result import Result
from dqmap.rules.compiled import Rules
from dqmap.runtime.job import Settings

Opener = Callable[[InputFile, Request], Source]


def run_rules(plan: Plan, rules: Rules, settings: Settings) -> Result:
    opened: list[InputFile] = []
    result = run_job(replace(plan, open=partial(_noting, opened, plan.open)), settings)
    if not (result.published and plan.options.format == "parquet" and not plan.options.partition_by):
        again = replace(settings, progress=None, resume=False)
        names = {split.file for split, _ in result.splits} | {note.file for note in result.errors}  # not held back
        files = [file for file in opened if file.name in names] or opened
        result.find_clean = partial(_clean_rows, files, plan.open, rules, again, result.tally)
    return result


def _noting(opened: list[InputFile], open: Opener, file: InputFile, request: Request) -> Source:
    opened.append(file)
    return open(file, request)


def _clean_rows(files: Sequence[InputFile], open: Opener, rules: Rules, settings: Settings, tally: Tally) -> pa.Table:
    if changed := [file.name for file in files if file.has_changed()]:
        raise UsageError(f"`clean` reads the input again, but {listing(changed)} has changed or gone since the run")
    plan = plan_rules([], rules, keep_rejects=False)
    again = run_job(replace(plan, files=files, open=open, keeps_rows=True, options=OutputOptions(), gates=()), settings)
    if again.tally != tally:
        raise UsageError("`clean` reads the input again, and that gave other counts than the run; read its output")
    return again.clean
