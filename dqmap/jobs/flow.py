"""The course of one job, the same for rules and for a Mapper written in Python."""

import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

import pyarrow as pa

from dqmap.errors import RunError, UnreadableFile, UsageError, listing
from dqmap.formats.columns import Request
from dqmap.formats.files import Address, find_files
from dqmap.formats.options import OutputOptions
from dqmap.formats.readers import open_source
from dqmap.formats.source import Source
from dqmap.gates import Gate, Metrics, judge, overall
from dqmap.jobs.columns import OutputColumns
from dqmap.jobs.result import FileNote, Result
from dqmap.runtime.attempt import Threads
from dqmap.runtime.commit import Mode, Target
from dqmap.runtime.driver import Driver
from dqmap.runtime.execution import Execution
from dqmap.runtime.job import Job, Settings
from dqmap.runtime.quarantine import first_examples
from dqmap.runtime.workspace import DEFAULT_WORK_DIR, WorkFolder, new_run_id
from dqmap.storage import Location


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What a job reads, runs, judges and writes."""

    inputs: Sequence[Address]
    request: Request
    job: Job
    rules: str | None = None  # for the record
    declared: pa.Schema = field(default_factory=lambda: pa.schema([]))
    gates: Sequence[Gate] = ()
    allow_empty: bool = False
    aborting: frozenset[str] = frozenset()
    output: Location | None = None  # None only judges
    mode: Mode | None = None
    options: OutputOptions = field(default_factory=OutputOptions)
    reads: Sequence[Location] = ()  # files besides the inputs, such as the rules
    reports: Sequence[Location] = ()  # files that the caller will write


def run_job(plan: Plan, settings: Settings) -> Result:
    with _explained(), ExitStack() as stack:
        return _Run(plan, settings, stack).result()


class _Run:
    def __init__(self, plan: Plan, settings: Settings, stack: ExitStack) -> None:
        self.plan, self.settings, self.stack = plan, settings, stack
        self.id, self.started = new_run_id(), time.monotonic()
        self.work = WorkFolder(Location.of(settings.work_dir or DEFAULT_WORK_DIR))
        self.target = Target(plan.output, plan.mode) if plan.output else None
        self.temporary = self._temporary_folder()
        self.files = find_files(plan.inputs, lambda: self.temporary / new_run_id())
        self._check_places()
        self.scratch = self._scratch_folder()
        kept = self.target.parts() if self.target and plan.mode == "append" else {}
        self.columns = OutputColumns(plan.declared, plan.options, kept)

    def result(self) -> Result:
        plan = self.plan
        sources, unreadable = self._open_files()
        schema = self.columns.schema(sources)
        is_known = not any(source.open_ended for source in sources)
        output = plan.options if self.target else None
        job = replace(plan.job, schema=schema if is_known else None, output=output, scratch=self.scratch)
        executor = Threads(self.settings.worker_count)
        self.stack.callback(executor.close)
        execution = Execution(job, sources, Driver(executor), self.settings)
        try:
            execution.map_splits()
        finally:
            self._check_unchanged()
        result = self._judge(execution, sources, unreadable | execution.unreadable)
        if job.quarantines:
            result.quarantine = execution.finish_quarantine(self.scratch)
        if self.target:
            self._commit(self.target, execution, schema, result)
        else:
            self._measure(execution, result)
            if result.quarantine:
                self._hand_over_temporary(result)
        return result

    def _temporary_folder(self) -> Location:
        folder = tempfile.mkdtemp(prefix="dqmap-")
        self._remove_temporary = weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.stack.callback(self._remove_temporary)
        return Location.of(folder)

    def _hand_over_temporary(self, result: Result) -> None:
        """The rejects of a `check` last as long as its result."""
        self._remove_temporary.detach()
        weakref.finalize(result, shutil.rmtree, self.temporary.path, ignore_errors=True)

    def _check_places(self) -> None:
        read = [*(file.location for file in self.files), *self.plan.reads]
        for report in self.plan.reports:
            if any(report.identity == other.identity for other in read):
                raise UsageError(f"{report} is an input, so it cannot be written over; choose another name")
        if self.target:
            self.target.check([*read, self.work.location, *self.plan.reports])

    def _scratch_folder(self) -> Location:
        if not self.target:
            return self.temporary
        self.stack.enter_context(self.target.claimed())
        scratch = self.work.scratch_for(self.target.location.identity)
        scratch.remove()
        scratch.make_folder()
        self.stack.callback(scratch.remove)
        return scratch

    def _open_files(self) -> tuple[list[Source], dict[str, str]]:
        sources, unreadable, request = [], {}, self.columns.request(self.plan.request)
        for file in self.files:
            try:
                sources.append(open_source(file, request))
            except UnreadableFile as error:
                unreadable[file.name] = str(error)
            except PermissionError:
                unreadable[file.name] = "this user may not read it"
            else:
                request = request.following(sources[-1].schema.names)
        return sources, unreadable

    def _check_unchanged(self) -> None:
        if changed := [file.name for file in self.files if file.has_changed()]:
            raise RunError(
                f"{listing(changed)} changed while being read, so nothing was published; run again once it is complete"
            )

    def _judge(self, execution: Execution, sources: Sequence[Source], unreadable: dict[str, str]) -> Result:
        plan, tally = self.plan, execution.tally()
        metrics = Metrics(tally, len(self.files) - len(unreadable), len(unreadable))
        verdicts = judge(plan.gates, metrics, allow_empty=plan.allow_empty, aborting=plan.aborting)
        warnings = [FileNote(source.file.name, warning) for source in sources for warning in source.warnings]
        status = overall(verdicts)
        if unreadable and plan.request.options.bad_files == "fail":
            status = "failed"
        elif warnings and status == "passed":
            status = "warned"
        return Result(
            run_id=self.id,
            status=status,
            tally=tally,
            gates=verdicts,
            errors=[FileNote(file.name, unreadable[file.name]) for file in self.files if file.name in unreadable],
            warnings=warnings,
            splits=[(mapped.split, mapped.result.tally) for mapped in execution.mapped],
            examples=first_examples(example for mapped in execution.mapped for example in mapped.examples),
            rules=plan.rules,
            output=plan.output,
        )

    def _commit(self, target: Target, execution: Execution, schema: pa.Schema, result: Result) -> None:
        result.quarantine = self.work.store_quarantine(self.id, result.quarantine or [])
        if result.passed:
            written = execution.finish_parts(None, self.scratch, self.plan.options, schema)
            if sum(part.rows for part in written) != result.records["clean"]:
                raise RunError("the parts do not hold one row for each clean record")
            self.columns.check(written[0].schema)
            parts = {
                f"{folder}part-m-{index:05}-{self.id}.{self.plan.options.format}": file
                for index, part in enumerate(written)
                for folder, file in part.files.items()
            }
            self._check_unchanged()
            target.publish(parts)
            result.parts, result.published = [target.location / name for name in parts], True
        self._measure(execution, result)
        self.work.store_record(self.id, result.to_dict())

    def _measure(self, execution: Execution, result: Result) -> None:
        driver = execution.driver
        result.runtime = {
            "tasks": len(execution.tasks),
            "attempts": sum(driver.attempts[name] for name in execution.tasks),
            **driver.figures,
            "bytes": sum(file.size for file in self.files),
            "seconds": round(time.monotonic() - self.started, 3),
        }


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(describe_os_error(error)) from error


def describe_os_error(error: OSError) -> str:
    if not error.errno:
        return str(error)
    place = f" ({error.filename})" if error.filename else ""
    detail = "" if error.strerror == os.strerror(error.errno) else f": {error.strerror}"
    return f"{os.strerror(error.errno)}{place}{detail}"
