"""`run` steps."""

import json
import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from dqmap.config import Invalid
from dqmap.errors import RunError
from dqmap.gates import Gate, Values, gravest
from dqmap.pipeline.result import StepResult
from dqmap.pipeline.spec import StepSpec
from dqmap.pipeline.step import Scope, Step

_GRACE_SECONDS = 2
_STANDARD_ERROR = 2
_SUMMARY_KEYS = ("kind", "status", "message", "run_id", "output", "published", "records")
_DETAIL_KEYS = ("counters", "gates", "errors", "warnings")
_MOST_BYTES = 100_000  # Linux takes no more than 128 KiB in one variable


class CommandStep(Step):
    def __init__(self, name: str, spec: StepSpec, needs: Sequence[str], scope: Scope) -> None:
        super().__init__(name, spec, needs, scope)
        self.arguments = [scope.params.text(argument) for argument in spec.run or ()]

    def check_metric(self, name: str, gate: Gate) -> None:
        steps = ", ".join(f"{step}.{name}" for step, one in self.upstream.items() if not one.spec.run)
        raise Invalid(
            f"the `run` step '{self.name}' has no counters; name a step that has, as in {steps or 'STEP.rows'}"
        )

    def describe(self) -> Iterator[tuple[str, str]]:
        """As written, since a value may be a secret."""
        yield "command", shlex.join(self.spec.run or ())
        program = self.arguments[0]
        if not shutil.which(str(self.scope.params.folder / program) if "/" in program else program):
            yield "warning", "its program is missing or not executable"
        yield "timeout", f"{self.spec.timeout:g} s"

    def run(self, gates: Sequence[Gate], given: Values) -> StepResult:
        program, timeout = self.arguments[0], self.spec.timeout
        try:
            process = subprocess.Popen(
                self.arguments,
                cwd=self.scope.params.folder,
                env=os.environ | self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=_STANDARD_ERROR,  # standard output is the summary's
                process_group=0,
            )
        except OSError as error:
            raise RunError(f"{program} cannot be started: {error.strerror}") from None
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            return StepResult(
                "run", "failed", f"{program} timed out after {timeout:g} s and was stopped; see `timeout`"
            )
        finally:
            if process.returncode is None:
                _stop(process)
        if status:
            ending = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
            return StepResult("run", "failed", f"{program} {ending}")
        return StepResult("run", "passed")

    def _environment(self) -> dict[str, str]:
        results = {name: self.scope.results[name] for name in self.upstream}
        failed = [name for name, result in results.items() if result.status == "failed"]
        status = gravest({result.status for result in results.values()})
        whole: dict[str, dict[str, Any]] = {name: result.to_dict() for name, result in results.items()}
        for keys in (_SUMMARY_KEYS + _DETAIL_KEYS, _SUMMARY_KEYS, ("status",)):
            steps = {name: {key: step[key] for key in keys if key in step} for name, step in whole.items()}
            if len(summary := json.dumps({"status": status, "steps": steps})) < _MOST_BYTES:
                break
        return {
            "DQMAP_PIPELINE": str(self.scope.file),
            "DQMAP_STEP": self.name,
            "DQMAP_DATE": self.scope.params.value("date"),
            "DQMAP_STATUS": status,
            "DQMAP_FAILED": " ".join(failed),
            "DQMAP_SUMMARY": summary,
        }


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """With whatever it started."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(_GRACE_SECONDS)
