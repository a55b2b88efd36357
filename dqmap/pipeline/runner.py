"""Checks a whole pipeline file, then runs its steps one at a time."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from dqmap.config import Document, Invalid, within
from dqmap.errors import DqmapError, RunError, UsageError, describe_os_error, suggest
from dqmap.gates import gravest
from dqmap.jobs.judging import status_of
from dqmap.pipeline.command_step import CommandStep
from dqmap.pipeline.file_steps import FileStep
from dqmap.pipeline.params import Params
from dqmap.pipeline.result import PipelineResult, StepResult
from dqmap.pipeline.runs import prune
from dqmap.pipeline.spec import PipelineSpec
from dqmap.pipeline.sql_step import SqlStep
from dqmap.pipeline.step import Scope, Step
from dqmap.pipeline.step_gates import StepGates
from dqmap.runtime.job import Settings
from dqmap.runtime.workspace import DEFAULT_WORK_DIR, WorkFolder, machine_lock, new_run_id, record_path, short_path
from dqmap.storage import Location


def default_work_dir(file: Path) -> str:
    return short_path(str(file.absolute().parent.resolve() / DEFAULT_WORK_DIR))


class Pipeline:
    def __init__(
        self, file: Path, settings: Settings, reports: Sequence[Location] = (), *, keep_rejects: bool = False
    ) -> None:
        self.document = document = Document.load(file)
        self.spec = spec = document.parse(PipelineSpec)
        given = {name: str(value) for name, value in settings.params.items()}
        params = Params(spec.params | given, folder := document.folder.resolve())
        settings = replace(
            settings,
            params={name: value for name, value in params.values.items() if value is not None},
            work_dir=settings.work_dir or default_work_dir(file),
        )
        work = WorkFolder(Location.of(settings.work_dir or ""))
        self.scope = scope = Scope(folder / file.name, params, settings, work, reports, keep_rejects)
        self.place = work.place(Location.of(scope.file))
        with document.locating():
            params.value("date")
        for name in spec.order:
            step = spec.steps[name]
            kind = CommandStep if step.run else SqlStep if step.sql else FileStep
            with document.locating(), within("steps", name, step.kind):
                try:
                    scope.steps[name] = kind(name, step, spec.needs[name], scope)
                except UsageError as error:
                    raise Invalid(str(error)) from None
        self.gates = self._bind_gates()
        self._check_given(given)

    def describe(self) -> PipelineResult:
        """The plan, as a run in which every step is skipped."""
        steps = {}
        for name, step in self.scope.steps.items():
            plan = {"needs": ", ".join(step.needs), "when": "" if step.spec.when == "passed" else step.spec.when}
            gates = [*step.spec.gates, *(step.plan.gates if step.plan else ())]
            plan |= dict(step.describe()) | {"gates": "; ".join(map(str, gates))}
            steps[name] = StepResult(step.spec.kind, "skipped", "dry run", plan={k: v for k, v in plan.items() if v})
        return PipelineResult(self.document.name, "passed", steps)

    def run(self) -> PipelineResult:
        scope, refusal = self.scope, f"{self.document.name} is already running; wait for it to end"
        with ExitStack() as stack:
            stack.enter_context(machine_lock(str(scope.file.resolve()), refusal))
            stack.enter_context(scope.work.locked(scope.work.key([self.place]), refusal))
            for name, step in scope.steps.items():
                started, why = time.monotonic(), self._why_not(step)
                scope.results[name] = result = StepResult(step.spec.kind, "skipped", why) if why else self._run(step)
                result.seconds = round(time.monotonic() - started, 3)
            if self.spec.keep is not None:
                prune(scope.work, self.spec.keep, self.place)
        status = gravest({result.status for result in scope.results.values()})
        return PipelineResult(self.document.name, status, scope.results)

    def _why_not(self, step: Step) -> str:
        results = self.scope.results
        failed = [name for name in step.upstream if results[name].status == "failed"]
        if step.spec.when == "failed":
            return "" if failed else "nothing that it needs failed"
        stopped = [name for name in step.needs if results[name].status in ("failed", "skipped")]
        if step.spec.when == "always" or not stopped:
            return ""
        return f"it needs {stopped[0]}, which {'failed' if stopped[0] in failed else 'was skipped'}"

    def _run(self, step: Step) -> StepResult:
        """Whatever breaks a step, the other branches and the alerts still run."""
        kind, verdicts = step.spec.kind, self.gates[step.name].judge()
        status = status_of(verdicts, self.scope.settings)
        try:
            if status == "failed":
                result = StepResult(kind, "failed", "it did not start, since one of its gates failed")
            else:
                with self.document.locating(), within("steps", step.name, kind):
                    step.prepare()
                gates = self._bind_gates()[step.name]
                result = step.run(gates.own, gates.given())
        except OSError as error:
            result = StepResult(kind, "failed", describe_os_error(error), exit_status=RunError.exit_status)
        except DqmapError as error:
            result = StepResult(kind, "failed", str(error), exit_status=error.exit_status)
        except Exception as error:
            if os.environ.get("DQMAP_DEBUG"):
                raise
            result = StepResult(kind, "failed", f"{type(error).__name__}: {error}", exit_status=RunError.exit_status)
        finally:
            step.close()
        result.gates = verdicts
        if (result.status, status) == ("passed", "warned"):
            result.status = "warned"
        if not result.result:  # a job keeps its own record
            record = {"run_id": (run_id := new_run_id()), "job": step.title, "pipeline": self.place}
            with suppress(OSError):  # a full disk must not silence the alert
                self.scope.work.store(record_path(run_id), result.to_dict() | record)
        return result

    def _bind_gates(self) -> dict[str, StepGates]:
        bound = {}
        for name, step in self.scope.steps.items():
            with self.document.locating(), within("steps", name):
                bound[name] = StepGates(step)
        return bound

    def _check_given(self, given: dict[str, str]) -> None:
        """A misspelt -D would leave the default in force."""
        plans = [step.plan for step in self.scope.steps.values() if isinstance(step, FileStep)]
        if any(not plan or plan.job.runs_user_code for plan in plans):
            return
        known = ["date", *self.spec.params, *self.scope.params.used]
        for name in given:
            if name not in known and not any(plan and plan.mentions(name) for plan in plans):
                raise UsageError(f"-D {name}: {self.document.name} has no such parameter; {suggest(name, known)}")
