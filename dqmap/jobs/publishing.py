"""OUT and the named outputs beside it."""

from collections.abc import Mapping
from contextlib import ExitStack

import pyarrow as pa

from dqmap.errors import RunError
from dqmap.jobs.columns import OutputColumns
from dqmap.jobs.plan import Plan
from dqmap.runtime.commit import NAMED_SUFFIX, target_for
from dqmap.runtime.execution import Execution
from dqmap.runtime.outputs import Written
from dqmap.storage import Location


class Publisher:
    def __init__(self, plan: Plan, output: Location, run_id: str) -> None:
        self.plan, self.run_id = plan, run_id
        self.main = target_for(output, plan.mode)
        self.named = target_for(output.with_suffix(NAMED_SUFFIX), plan.mode)
        self.targets = [self.main] if plan.declared is not None else [self.main, self.named]

    def claim(self, stack: ExitStack) -> None:
        for target in self.targets:
            stack.enter_context(target.claimed())

    def check(self, others: list[Location]) -> None:
        """`others` must be safe from it."""
        for target in self.targets:
            target.check_holds_none(others)
            target.check()

    def kept(self) -> dict[str, Location]:
        """The parts of OUT that stay."""
        return self.main.parts() if self.plan.mode == "append" else {}

    def stage(self, execution: Execution, columns: OutputColumns, schema: pa.Schema, clean: int) -> list[Location]:
        """Finishes the parts, and refuses them if they do not fit. Returns where they will be."""
        written = execution.parts(None, schema)
        if self.plan.declared is not None and sum(part.rows for part in written.values()) != clean:
            raise RunError("the parts do not hold one row for each clean record")
        self.parts, self.named_parts = self._paths("", written, columns), dict[str, Location]()
        kept = self.named.parts() if self.plan.mode == "append" and self.named in self.targets else {}
        for name in execution.named_outputs():
            own = {path.partition("/")[2]: part for path, part in kept.items() if path.startswith(f"{name}/")}
            columns = OutputColumns(pa.schema([]), execution.job.options_for(name), own)
            self.named_parts |= self._paths(f"{name}/", execution.parts(name, pa.schema([])), columns)
        return [self.main.location / path for path in self.parts]

    def publish(self, execution: Execution) -> None:
        """OUT goes last, so its `_SUCCESS` speaks for the named outputs too."""
        if self.named_parts or (self.named in self.targets and self.named.parts()):
            self.named.publish(self.named_parts, execution.driver)
        self.main.publish(self.parts, execution.driver)

    def _paths(self, top: str, written: Mapping[str, Written], columns: OutputColumns) -> dict[str, Location]:
        columns.check(next(iter(written.values())).schema)
        ending = f"{self.run_id}.{self.plan.options.format}"
        return {
            f"{top}{folder}{name}-{ending}": file
            for name, part in written.items()
            for folder, file in part.files.items()
        }
