"""What a pipeline did."""

from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from dqmap.gates import Status, Verdict
from dqmap.jobs.result import Result


@dataclass
class StepResult:
    kind: str
    status: Status | Literal["skipped"]
    message: str = ""
    result: Result | None = None  # of a step that ran a job
    gates: list[Verdict] = field(default_factory=list)  # the step's own, on the counters of the steps it needs
    seconds: float = 0
    exit_status: int = 0  # of the error that broke it, if one did
    plan: dict[str, str] = field(default_factory=dict)  # of a dry run: what it would do

    def to_dict(self) -> dict[str, Any]:
        job = self.result.to_dict() if self.result else {}
        gates = [*map(asdict, self.gates), *job.get("gates", ())]
        job |= {"plan": self.plan} if self.plan else {}
        return job | {"kind": self.kind, "status": self.status, "message": self.message, "gates": gates}


@dataclass
class PipelineResult:
    name: str
    status: Status
    steps: dict[str, StepResult]
    ended: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def passed(self) -> bool:
        return self.status != "failed"

    @property
    def exit_status(self) -> int:
        return max([int(not self.passed), *(step.exit_status for step in self.steps.values())])

    def to_dict(self) -> dict[str, Any]:
        steps = {name: step.to_dict() for name, step in self.steps.items()}
        return {"status": self.status, "pipeline": self.name, "steps": steps}
