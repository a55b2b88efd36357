"""`sql` steps."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from dqmap.config import Invalid, within
from dqmap.formats.columns import Request
from dqmap.formats.options import OutputOptions
from dqmap.gates import Gate, Values, check_metric
from dqmap.jobs.plan import Plan
from dqmap.mapper import BatchMapper
from dqmap.pipeline.database import Table
from dqmap.pipeline.result import StepResult
from dqmap.pipeline.spec import StepSpec
from dqmap.pipeline.step import Scope, Step
from dqmap.runtime.commit import target_for
from dqmap.runtime.job import Job
from dqmap.runtime.statistics import Statistic
from dqmap.runtime.workspace import run_of

if TYPE_CHECKING:
    from dqmap.pipeline.query import Session


class SqlStep(Step):
    def __init__(self, name: str, spec: StepSpec, needs: Sequence[str], scope: Scope) -> None:
        from dqmap.pipeline.query import parameters_of

        super().__init__(name, spec, needs, scope)
        assert spec.sql
        self.job = job = spec.sql
        self.stack, params = ExitStack(), scope.params
        self.mode = "append" if job.incremental else job.mode
        self.table: Table | None = None
        if job.output:
            with within("output"):
                self.output = params.path(job.output)
                self.ledger_path = f"ledgers/{scope.work.key(['query', params.undated(job.output)])}.json"
            self.check_output()
        else:
            with within("database"):
                self.table = Table(job.database or "", params.text(job.table or ""), params)
        with within("query"):
            self.query, self.values = params.query(job.query)
        self.query = re.sub(r";(\s|;|--[^\n']*)*\Z", "", self.query)
        self.values |= {name: params.value(name) for name in parameters_of(self.query) - self.values.keys()}
        text = self.query.casefold()
        self.sources = [step for name, step in self.upstream.items() if step.output and name.casefold() in text]
        if job.incremental and all(step.mode != "append" for step in self.sources):
            raise Invalid("its query reads no step that appends, so no rows are ever new", "incremental")
        with closing(self._session()) as session:
            for step in self.sources:
                session.add_view(step.name, {}, step.schema, self.options)
            session.check_tables(self.query, self.values)

    @property
    def options(self) -> OutputOptions:
        return OutputOptions(format=self.job.format, header=self.job.header, partition_by=self.job.partition_by)

    def check_metric(self, name: str, gate: Gate) -> Statistic | None:
        return check_metric(name, (), self.schema, self.sensitive) if self.plan or not name.endswith(")") else None

    def describe(self) -> Iterator[tuple[str, str]]:
        yield "query", " ".join(self.job.query.split())
        yield "output", f"{self.output or self.table} ({self.mode or 'new'})"

    def prepare(self) -> None:
        from dqmap.pipeline.query import RowsMapper

        session = self.stack.enter_context(closing(self._session()))
        seen, new, has_gaps = self._seen(), set[str](), False
        for step in self.sources:
            assert step.output
            parts = target_for(step.output, None).parts()
            has_gaps |= not parts
            shown = parts
            if self.job.incremental and step.mode == "append":
                shown = {path: part for path, part in parts.items() if run_of(path) not in seen}
                new.update(map(run_of, shown))
            session.add_view(step.name, shown or parts, step.schema, step.options, is_empty=not shown)
        if self.job.incremental and not new:
            return
        try:
            source = session.source(f"the query of {self.name}", self.query, self.values, bool(self.sensitive))
        except Invalid:
            if has_gaps:  # until a step has published, the columns that it does not declare are unknown
                return
            raise
        self.options.check(source.schema)
        self.plan = Plan(
            inputs=(),
            files=[source.file],
            request=Request(),
            open=lambda file, request: source,
            job=Job(mapper=RowsMapper),
            declared=source.schema,
            allow_empty=self.job.allow_empty or self.job.incremental or has_gaps,
            output=self.output,
            mode=self.mode,
            options=self.options,
            kind="sql",
        )
        if self.table:
            load = partial(self.table.load, self.mode, sorted(new), bool(self.sensitive))
            self.plan = replace(self.plan, keeps_rows=True, deliver=load)
        elif self.job.incremental:
            self.plan = replace(self.plan, changes=lambda *_: {self.ledger_path: {"runs": sorted(seen | new)}})

    def run(self, gates: Sequence[Gate], given: Values) -> StepResult:
        settings = replace(self.scope.settings, cluster=None, resume=False)
        plan = self.plan or Plan(inputs=(), request=Request(), job=Job(mapper=BatchMapper), kind="sql")
        step = self.run_plan(plan, gates, given, settings)
        if not self.plan:
            step.message = "nothing new"
        elif self.table and step.result:
            loaded = f"loaded {step.result.records['clean']:,} rows" if step.result.published else "loaded nothing"
            step.message = f"{loaded} into {self.table}"
        return step

    def close(self) -> None:
        self.stack.close()

    def _seen(self) -> set[str]:
        """The runs of other steps whose rows an incremental step has taken."""
        if self.table:
            return self.table.loaded_runs() if self.job.incremental else set()
        self.recover(self.ledger_path)
        ledger = self.scope.work.load(self.ledger_path) if self.job.incremental else {"runs": ()}
        if not ledger and self.output and target_for(self.output, None).parts():
            raise Invalid(f"{self.output} holds rows, but {self.scope.work.location} has no ledger of them; empty it")
        return set(ledger.get("runs", ()))

    def _session(self) -> "Session":
        from dqmap.pipeline.query import Session

        types = [type for step in self.sources for type in step.schema.types]
        return Session(self.scope.params.folder, self.job.memory, self.scope.settings.worker_count, types)
