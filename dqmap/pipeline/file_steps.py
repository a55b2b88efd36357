"""`check`, `clean` and `map` steps."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from dqmap.config import Document, Invalid, within
from dqmap.errors import UsageError, listing
from dqmap.formats.files import InputFile, matching_files
from dqmap.gates import Gate, Values
from dqmap.jobs.clean import plan_rules
from dqmap.jobs.plan import Plan
from dqmap.jobs.result import FileNote
from dqmap.pipeline import arrivals
from dqmap.pipeline.ledger import Ledger
from dqmap.pipeline.params import PLACEHOLDER
from dqmap.pipeline.result import StepResult
from dqmap.pipeline.spec import CheckSpec, CleanSpec, MapSpec, StepSpec, WritingSpec
from dqmap.pipeline.step import Scope, Step
from dqmap.rules.compiled import Rules
from dqmap.rules.model import RulesSpec
from dqmap.runtime.commit import target_for
from dqmap.runtime.workspace import record_path, run_of
from dqmap.storage import Location


class FileStep(Step):
    def __init__(self, name: str, spec: StepSpec, needs: Sequence[str], scope: Scope) -> None:
        super().__init__(name, spec, needs, scope)
        self.job: CheckSpec = getattr(spec, spec.kind)
        job, params = self.job, scope.params
        with within("input"):
            self.inputs = [params.pattern(template) for template in job.input]
        with within("marker"):
            self.marker = arrivals.Marker(job.marker, params.path(job.marker)) if job.marker else None
            if self.marker and "{file}" in (self.marker.suffix or self.marker.location.path):
                raise Invalid("write each file's marker as {file} and then an ending, as in '{file}.done'")
        with within("rules"):
            self.rules = params.path(job.rules).name if job.rules else None
        self.undated: Location | None = None
        if isinstance(job, WritingSpec):
            with within("output"):
                self.output, self.undated = params.path(job.output), params.undated(job.output)
            self.mode = "append" if job.incremental else job.mode
            self.check_output()
        # The ledger is the output's, so that renaming a step or a pipeline loads nothing twice.
        self.ledger_key = scope.work.key(["ledger", *([self.undated] if self.undated else self.identity)])
        self.ledger_path = f"ledgers/{self.ledger_key}.json"
        self.has_lookups = False
        if not self._awaits_lookups():
            self.plan = self._plan()

    def prepare(self) -> None:
        if self.has_lookups:  # an earlier step may have changed them
            self.plan = self._plan()

    def describe(self) -> Iterator[tuple[str, str]]:
        files = arrivals.listed(self.inputs)
        count = _files(len(files))
        if self.job.incremental:
            count += f", {len(Ledger(self.scope.work, self.ledger_path).unknown(files)):,} new or changed"
        yield "input", f"{', '.join(map(str, self.inputs))} ({count})"
        if isinstance(self.job, MapSpec):
            yield "mapper", self.job.mapper or " ".join(self.job.command or ())
        if self.rules:
            yield "rules", self.rules
        if self.output:
            yield "output", f"{self.output} ({self.mode or 'new'})"
        if self.job.incremental:
            yield "ledger", (self.scope.work.location / self.ledger_path).name

    def run(self, gates: Sequence[Gate], given: Values) -> StepResult:
        assert self.plan
        if self.job.incremental:
            with self.scope.work.locked(self.ledger_key, f"another pipeline is loading {self.output}; wait for it"):
                return self._run_on_new_files(self.plan, gates, given)
        self.recover()
        if not self.marker:
            return self.run_plan(self.plan, gates, given, self.scope.settings)
        files, waiting = self._arrived(None)
        if waiting or not files:
            return StepResult(self.spec.kind, "failed", waiting[0] if waiting else "no file matches its `input`")
        members = [member for file in files for member in file.unpacked()]
        return self.run_plan(replace(self.plan, inputs=(), files=members), gates, given, self.scope.settings)

    def _run_on_new_files(self, plan: Plan, gates: Sequence[Gate], given: Values) -> StepResult:
        self.recover(self.ledger_path)
        for template, pattern in zip(self.job.input, self.inputs, strict=True):
            if not any((name or "").startswith("date") for name in PLACEHOLDER.findall(template)):
                arrivals.check_folder(pattern)
        ledger = Ledger(self.scope.work, self.ledger_path)
        files, notes = self._arrived(ledger)
        if not ledger.exists:
            self._check_first_load(files)
        elif ledger.contents and self.output and self.output == self.undated and not self.output.exists():
            path = self.scope.work.location / self.ledger_path
            ledger.warnings.append(FileNote(self.output.name, f"it is gone; to load its files again, remove {path}"))
        pool = ThreadPoolExecutor(self.scope.settings.worker_count)
        try:
            files = ledger.choose(files, self.job.on_change, pool)
            plan = replace(plan, inputs=(), files=files, changes=ledger.changes, record={"in_ledger": True})
            plan = replace(plan, warnings=ledger.warnings, errors=ledger.errors)
            step = self.run_plan(plan, gates, given, self.scope.settings)
        finally:
            pool.shutdown(cancel_futures=True)
        if ledger.ignored:
            notes.append(f"changed since they were loaded, and ignored: {listing(ledger.ignored)}")
        found = (
            _files(len(files), "new file") if files else "a loaded file has changed" if ledger.errors else "nothing new"
        )
        step.message = "; ".join([found, *notes])
        return step

    def _arrived(self, ledger: Ledger | None) -> tuple[list[InputFile], list[str]]:
        """The files that are whole, and what to say of the others."""

        def look() -> list[InputFile]:
            files = arrivals.listed(self.inputs)
            files = [file for file in files if not self.marker.is_one(file)] if self.marker else files
            return ledger.unknown(files) if ledger else files

        files, notes = look(), []
        if self.marker:
            self.marker.wait(files, self.job.wait)
            files = self.marker.vouched(found := look())
            if len(files) < len(found) or not (self.marker.suffix or self.marker.location.exists()):
                notes.append(f"waiting for {self.marker}{_left(found, files)}")
        whole = arrivals.settled(files, self.job.settle if ledger else 0)
        if len(whole) < len(files):
            notes.append(f"still being written{_left(files, whole)}")
        return whole, notes

    def _check_first_load(self, files: Sequence[InputFile]) -> None:
        """With no ledger, the rows in the output may be of these very files."""
        if not (self.output and isinstance(self.job, WritingSpec)) or self.job.adopt:
            return
        names = {file.name.rpartition("/")[2] for file in files}
        for run_id in set(map(run_of, target_for(self.output, None).parts())):
            record = self.scope.work.load(record_path(run_id))
            taken = {part for split in record.get("splits", ()) for part in split["file"].split("/")}
            if not record or record.get("in_ledger") or taken & names:
                raise UsageError(
                    f"{self.output} holds rows, but {self.scope.work.location} has no ledger of the files they came "
                    "from, so some could be loaded twice; restore the work folder or name it with --work-dir, "
                    "or move the files that were loaded out of the input and set `adopt: true`"
                )

    def _awaits_lookups(self) -> bool:
        """Whether a lookup's file is missing that an earlier step may be about to make."""
        if isinstance(self.job, MapSpec) or not (self.rules and self.upstream):
            return False
        document = Document.load(Path(self.rules))
        lookups = [lookup.file for lookup in document.parse(RulesSpec).lookups.values()]
        self.has_lookups = bool(lookups)
        files = [Location.of(file if "://" in file else document.folder / file) for file in lookups]
        outputs = tuple(f"{step.output.identity}/" for step in self.upstream.values() if step.output)
        runs_commands = any(step.spec.run for step in self.upstream.values())
        return any(
            (runs_commands or f"{file.identity}/".startswith(outputs)) and not any(matching_files(file))
            for file in files
        )

    def _plan(self) -> Plan:
        job, scope = self.job, self.scope
        if isinstance(job, MapSpec):
            return self._plan_map(job)
        rules = Rules.load(self.rules, scope.settings.params)
        if not isinstance(job, CleanSpec):
            return plan_rules(self.inputs, rules, keep_rejects=scope.keep_rejects)
        plan = plan_rules(self.inputs, rules, output=self.output, mode=self.mode, format=job.format)
        if job.unique == "run":
            return replace(plan, earlier_keys=None)
        if plan.earlier_keys and self.mode == "append":
            try:
                plan.earlier_keys()
            except UsageError as error:
                raise Invalid(f"{error}; or set `unique: run` in this step") from None
        return plan

    def _plan_map(self, job: MapSpec) -> Plan:
        from dqmap.jobs.map import plan_map

        params = self.scope.params
        assert self.output
        return plan_map(
            self.inputs,
            self.output,
            mapper=job.mapper and params.path(job.mapper).name,
            command=job.command and [params.text(argument) for argument in job.command],
            reducer=job.reducer and params.path(job.reducer).name,
            rules=self.rules,
            cache=[params.uri(file) if "://" in file else params.path(file).path for file in job.cache],
            mode=self.mode,
            folder=params.folder,
            **job.model_dump(include={"reducers", "input_format", "lines_per_split", "format", "header"}),
        )


def _files(count: int, noun: str = "file") -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _left(found: Sequence[InputFile], taken: Sequence[InputFile]) -> str:
    names = {file.name for file in taken}
    left = [file.name for file in found if file.name not in names]
    return f", so left for now: {listing(left)}" if left else ""
