"""What a pipeline did."""

from dataclasses import asdict, dataclass, field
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

    def to_dict(self) -> dict[str, Any]:
        job = self.result.to_dict() if self.result else {}
        gates = [*map(asdict, self.gates), *job.get("gates", ())]
        return job | {"kind": self.kind, "status": self.status, "message": self.message, "gates": gates}


@dataclass
class PipelineResult:
    name: str
    status: Status
    steps: dict[str, StepResult]

    @property
    def passed(self) -> bool:
        return self.status != "failed"

    def to_dict(self) -> dict[str, Any]:
        steps = {name: step.to_dict() for name, step in self.steps.items()}
        return {"status": self.status, "pipeline": self.name, "steps": steps}
