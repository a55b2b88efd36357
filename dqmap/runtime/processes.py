"""Attempts in worker processes, which can crash, hang and be killed without harm to the driver."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing import Pipe
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle

from dqmap.runtime.attempt import MAIN_TASKS, Attempt, AttemptError, Cancelled, Progress, Task, Threads
from dqmap.storage import Location

_POLL_SECONDS = 0.1
_START_SECONDS = 120
_LOG_TAIL_LINES = 12
# Not multiprocessing's own start, which would run the caller's script again or fork its threads.
_START = "import sys; sys.path[:] = sys.argv[2:]; from dqmap.runtime.worker import serve; serve(int(sys.argv[1]))"


@dataclass(frozen=True)
class Supervision:
    timeout: float  # seconds without a sign of life
    logs: Location | None  # the folder for a log per attempt
    quotes_logs: bool = True  # false if what the code prints may be sensitive


class Worker:
    """A process that runs one attempt at a time."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="dqmap-worker-"))
        self.output = self.folder / "output"
        self.pipe, theirs = Pipe()
        with theirs, self.output.open("ab") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-c", _START, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                env={**os.environ, "TMPDIR": str(self.folder)},
                start_new_session=True,  # so that whatever it starts can be killed with it
            )

    def run(self, task: Task, attempt: Attempt, supervision: Supervision) -> Any:
        message = cloudpickle.dumps((task, replace(attempt, on_beat=None)))
        try:
            self.pipe.send_bytes(message)
            kind, outcome = self._wait(attempt, supervision)
        except (EOFError, ConnectionError):
            raise AttemptError(self._last_words(self._death(), supervision)) from None
        finally:
            self._store_log(attempt, supervision)
        if kind == "error":
            raise outcome
        return outcome

    def _wait(self, attempt: Attempt, supervision: Supervision) -> tuple[str, Any]:
        deadline = time.monotonic() + max(supervision.timeout, _START_SECONDS)
        while not attempt.cancelled:
            if self.pipe.poll(_POLL_SECONDS):
                message = pickle.loads(self.pipe.recv_bytes())
                if not isinstance(message, Progress):
                    return tuple(message)
                attempt.progress, deadline = message, time.monotonic() + supervision.timeout
            elif self.process.poll() is not None:  # a child of its own may hold the pipe open
                raise EOFError
            elif time.monotonic() > deadline:
                self.process.send_signal(signal.SIGUSR1)  # has it print where it is stuck
                time.sleep(_POLL_SECONDS)
                self.kill()
                cause = f"it hung: timed out after {supervision.timeout:g} s with no progress (see --task-timeout)"
                raise AttemptError(self._last_words(cause, supervision))
        self.kill()
        raise Cancelled

    def _death(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        self.kill()
        if (status := self.process.returncode) < 0:
            return f"its worker process was killed by {signal.Signals(-status).name}"
        return f"its worker process exited with status {status}"

    def _last_words(self, cause: str, supervision: Supervision) -> str:
        with self.output.open("rb") as output:
            output.seek(max(self.output.stat().st_size - 8192, 0))
            lines = output.read().decode(errors="replace").splitlines()
        own = str(Path(__file__).parents[1])
        theirs = [
            line for line in lines if line.strip() and own not in line and not line.startswith("Extension modules")
        ]
        return "\n".join([cause, *theirs[-_LOG_TAIL_LINES:]]) if supervision.quotes_logs else cause

    def _store_log(self, attempt: Attempt, supervision: Supervision) -> None:
        if supervision.logs and attempt.task.startswith(MAIN_TASKS):
            Location.of(self.output).copy_to(supervision.logs / f"{attempt.name}.log")
        os.truncate(self.output, 0)

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def close(self) -> None:
        self.kill()
        self.pipe.close()
        shutil.rmtree(self.folder, ignore_errors=True)


class Workers:
    """Keeps healthy workers for the next attempt, and starts more as they are needed."""

    def __init__(self) -> None:
        self.idle: SimpleQueue[Worker] = SimpleQueue()

    def run(self, task: Task, attempt: Attempt, supervision: Supervision) -> Any:
        worker = self._take()
        try:
            result = worker.run(task, attempt, supervision)
        except BaseException:
            worker.close()  # whatever went wrong may have left its state unsound
            raise
        self.idle.put(worker)
        return result

    def close(self) -> None:
        while not self.idle.empty():
            self.idle.get().close()

    def _take(self) -> Worker:
        with suppress(Empty):
            while (worker := self.idle.get_nowait()).process.poll() is not None:
                worker.close()
            return worker
        return Worker()


class Processes(Threads):
    """Each thread only watches over a worker process."""

    def __init__(self, slots: int, supervision: Supervision) -> None:
        super().__init__(slots)
        self.supervision, self.workers = supervision, Workers()

    def submit(self, task: Task, attempt: Attempt) -> "Future[Any]":
        return self.pool.submit(self.workers.run, task, attempt, self.supervision)

    def close(self) -> None:
        super().close()
        self.workers.close()
