"""The course of one job, the same for rules and for a Mapper written in Python."""

import hashlib
import tempfile
import time
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

import pyarrow as pa

import dqmap
from dqmap.errors import RunError, UnreadableFile, UsageError, listing, os_errors_as_run_errors
from dqmap.formats.files import InputFile, find_files
from dqmap.formats.schemas import stored_schema
from dqmap.formats.source import Source
from dqmap.gates import Metrics
from dqmap.jobs.columns import OutputColumns
from dqmap.jobs.earlier import refuse_unreadable, with_earlier_keys
from dqmap.jobs.judging import Judge
from dqmap.jobs.memory import Memory
from dqmap.jobs.pending import Changes, apply, pending, recover
from dqmap.jobs.plan import Plan
from dqmap.jobs.publishing import Publisher
from dqmap.jobs.result import Result
from dqmap.runtime.attempt import MAIN_TASKS
from dqmap.runtime.driver import Driver, TaskFailed
from dqmap.runtime.execution import Execution, map_tasks
from dqmap.runtime.executors import executor_for
from dqmap.runtime.job import Job, Settings
from dqmap.runtime.resume import Checkpoints
from dqmap.runtime.shuffle import partitions_for
from dqmap.runtime.workspace import DEFAULT_WORK_DIR, WorkFolder, new_run_id
from dqmap.storage import Location


def run_job(plan: Plan, settings: Settings) -> Result:
    return run_measured(plan, settings)[0]


def run_measured(plan: Plan, settings: Settings) -> tuple[Result, Metrics]:
    """A plan with no input at all gives a result that says so, and touches no output."""
    with os_errors_as_run_errors(), ExitStack() as stack:
        run = _Run(plan, settings, stack)
        return run.work_through() if run.files else run.stay_idle()


class _Run:
    def __init__(self, plan: Plan, settings: Settings, stack: ExitStack) -> None:
        self.plan, self.settings, self.stack = plan, settings, stack
        self.id, self.started = new_run_id(), time.monotonic()
        self.work = WorkFolder(Location.of(settings.work_dir or DEFAULT_WORK_DIR))
        self.publisher = Publisher(plan, plan.output, self.id) if plan.output else None
        self.checkpoints, self.keeps_scratch = Checkpoints(), False
        self.files = [*find_files(plan.inputs, lambda: self.scratch / new_run_id()), *plan.files]

    def stay_idle(self) -> tuple[Result, Metrics]:
        memory = Memory(self.work, self.plan, self.settings)
        result, metrics = Judge(self.plan, self.settings, memory).without_input(self.id)
        apply(self.work, memory.changes(result, metrics, []))
        return result, metrics

    def work_through(self) -> tuple[Result, Metrics]:
        plan = self.plan
        self._prepare()
        kept = self.publisher.kept() if self.publisher else {}
        memory = Memory(self.work, plan, self.settings, adds_to_rows=bool(kept))
        judge = Judge(plan, self.settings, memory)
        columns = OutputColumns(plan.declared or pa.schema([]), plan.options, kept)
        sources, unreadable = self._open_files(columns)
        schema = pa.schema([]) if plan.declared is None else columns.schema(sources)
        execution = self._execution(self._job(sources, schema), sources, kept)
        try:
            execution.map()
            refuse_unreadable(kept, execution.phase.unreadable)
            judge.reduce(execution)
        except RunError:
            self._check_unchanged()  # the likelier cause
            raise
        self._check_unchanged()
        result, metrics = judge.result(self.id, execution, self.files, sources, unreadable)
        rejects = execution.quarantine() if plan.job.quarantines else None
        result.quarantine = self.work.quarantine(self.id, len(rejects)) if rejects and plan.identity else rejects
        if self.publisher and result.passed and (plan.kind != "replay" or result.records["clean"]):
            result.parts = self.publisher.stage(execution, columns, schema, result.records["clean"])
            result.published = True
        elif plan.keeps_rows and not self.publisher:
            result.parts = [file for part in execution.parts(None, schema).values() for file in part.files.values()]
        if not self.publisher and (result.parts or rejects):
            self.keeps_scratch = True  # what a `check` kept lasts as long as its result
            weakref.finalize(result, self.scratch.remove)
        if plan.deliver and result.passed:
            plan.deliver(result.parts)
            result.published = True
        result.runtime = self._figures(execution)
        if plan.identity:
            self._commit(result, memory.changes(result, metrics, execution.mapped), rejects or [], execution)
        result.runtime = self._figures(execution)
        return result, metrics

    def _commit(self, result: Result, changes: Changes, rejects: Sequence[Location], execution: Execution) -> None:
        if not (self.publisher and result.published):
            self.work.store_quarantine(self.id, rejects)
            apply(self.work, changes)
            return
        self._check_unchanged()
        with pending(self.work, self.id, self.publisher.main, changes):
            self.work.store_quarantine(self.id, rejects)
            self.publisher.publish(execution)

    @cached_property
    def scratch(self) -> Location:
        if self.publisher:
            self.publisher.claim(self.stack)
            recover(self.work, self.publisher.main.location, is_claimed=True)
            scratch = self.work.scratch_for(self.publisher.main.location.identity)
            if not self.settings.resume:
                scratch.remove()
        elif self.settings.cluster:
            scratch = self.work.scratch_for(self.id)
        else:
            scratch = Location.of(tempfile.mkdtemp(prefix="dqmap-"))
        scratch.make_folder()

        @self.stack.push
        def clear(kind: object, error: BaseException | None, traceback: object) -> None:
            was_cut_short = error is not None and (isinstance(error, TaskFailed) or not isinstance(error, Exception))
            if not self.keeps_scratch and not (was_cut_short and self.checkpoints.saved):
                scratch.remove()

        return scratch

    def _prepare(self) -> None:
        read = [*(file.location for file in self.files), *self.plan.reads]
        for report in self.plan.reports:
            if any(report.identity == other.identity for other in read):
                raise UsageError(f"{report} is an input, so it cannot be written over; choose another name")
        if self.publisher:
            others = [*read, self.work.location, *self.plan.reports]
            self.publisher.main.check_holds_none(others)  # before anything is made there
            self.checkpoints = Checkpoints(self.scratch, self._fingerprint())
            self.publisher.check(others)

    def _fingerprint(self) -> str:
        plan = self.plan
        sides = [InputFile.of(side, side.info()) for side in plan.job.cache.values()]
        stamps = [(file.name, file.location.identity, file.size, file.modified) for file in (*self.files, *sides)]
        kept = list(self.publisher.kept()) if self.publisher else []
        given = (
            dqmap.__version__,
            stamps,
            kept,
            plan.options,
            plan.circumstances,
            bool(plan.earlier_keys),
            self.settings.split_size,
            sorted(self.settings.params.items()),
        )
        return hashlib.sha256(plan.definition + repr(given).encode(errors="replace")).hexdigest()[:32]

    def _open_files(self, columns: OutputColumns) -> tuple[list[Source], dict[str, str]]:
        sources, unreadable = [], {}
        request = self.plan.request if self.plan.declared is None else columns.request(self.plan.request)
        for file in self.files:
            try:
                sources.append(self.plan.open(file, request))
            except UnreadableFile as error:
                unreadable[file.name] = str(error)
            except PermissionError:
                unreadable[file.name] = "this user may not read it"
            else:
                request = request.following(sources[-1].schema.names)
        return sources, unreadable

    def _job(self, sources: Sequence[Source], schema: pa.Schema) -> Job:
        job, cache = self.plan.job, self.plan.job.cache
        if self.plan.declared is not None and not any(source.open_ended for source in sources):
            job = replace(job, schemas={None: stored_schema(schema, self.plan.options.format)})
        if self.settings.cluster:
            cache = {
                name: self.scratch / f"{place}-{file.path.rpartition('/')[2]}"
                for place, (name, file) in enumerate(cache.items())
            }
            for name, file in job.cache.items():
                file.copy_to(cache[name])
        return replace(
            job,
            config=dict(self.settings.params),
            cache=cache,
            output=self.plan.options if self.publisher or self.plan.keeps_rows else None,
            scratch=self.scratch,
            partitions=partitions_for([source.file for source in sources]),
        )

    def _execution(self, job: Job, sources: Sequence[Source], kept: Mapping[str, Location]) -> Execution:
        tasks = map_tasks(with_earlier_keys(self.plan, job, sources, kept), self.settings)
        job = tasks[-1].job if sources else job
        logs = self.work.logs(self.id) if job.runs_user_code and self.publisher else None
        executor = self.stack.enter_context(executor_for(job, tasks, self.settings, logs))
        return Execution(job, tasks, Driver(executor), self.settings, self.checkpoints)

    def _check_unchanged(self) -> None:
        if changed := [file.name for file in self.files if file.has_changed()]:
            raise RunError(
                f"{listing(changed)} changed while being read, so nothing was published; run again once it is complete"
            )

    def _figures(self, execution: Execution) -> dict[str, float]:
        driver = execution.driver
        main = [name for name in driver.attempts if name.startswith(MAIN_TASKS)]
        return {
            "tasks": len(execution.phase.tasks) + len(execution.reduced),
            "attempts": sum(driver.attempts[name] for name in main),
            **+driver.figures,
            "bytes": sum(file.size for file in self.files),
            "seconds": round(time.monotonic() - self.started, 3),
        }
