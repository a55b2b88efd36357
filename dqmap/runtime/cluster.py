"""Attempts on a Dask cluster. Dask only places them; the driver still decides what runs, and how often."""

import logging
import math
import pickle
import secrets
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import cloudpickle

import dqmap
from dqmap.errors import RunError, UsageError
from dqmap.formats.files import InputFile
from dqmap.runtime.attempt import Attempt, AttemptError, Cancelled, Executor, Progress, Task
from dqmap.runtime.driver import TaskFailed
from dqmap.runtime.processes import Supervision, Workers
from dqmap.startup import reuse_memory
from dqmap.storage import Location, public_name

_CONNECT_SECONDS = 15
_STOP_SECONDS = 10

# On each Dask worker, by job.
_running: dict[tuple[str, str], Attempt] = {}
_workers: dict[str, Workers] = {}


class Cluster(Executor):
    speculates = True

    def __init__(self, address: str, slots: int | None, supervision: Supervision | None, patience: float) -> None:
        """With `supervision`, each attempt runs in a process of ours beside the Dask worker.

        Dask would wait for ever for a worker to come back; this waits `patience` seconds.
        """
        try:
            from distributed import Client
        except ImportError:
            raise UsageError("--cluster needs the extra dqmap[dask]: pip install distributed") from None
        self.job, self.supervision, self.futures = secrets.token_hex(8), supervision, dict[str, Any]()
        self.name, self.patience = f"the Dask cluster at {public_name(address)}", patience
        self.next_look, self.deadline = 0.0, math.inf
        self.messenger = ThreadPoolExecutor(1)  # a frozen worker, the usual straggler, must not hold up the driver
        try:
            self.client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise RunError(f"no Dask scheduler answers at {public_name(address)}") from None
        try:
            self.client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            self.client.close()
            raise RunError(f"{self.name} has no workers") from None
        self.slots = slots or sum(self.client.nthreads().values())

    def check_reach(self, files: Sequence[InputFile], scratch: Location) -> None:
        """Fails unless every worker sees the inputs that the driver sees, and shares its work folder."""
        token = secrets.token_hex(8)
        (scratch / token).write(b"")
        one_per_folder = {file.location.path.rpartition("/")[0]: file for file in files}
        answers = self.client.run(_probe, list(one_per_folder.values())[:100], scratch / token, on_error="return")
        for worker, answer in answers.items():
            if isinstance(answer, Exception):
                raise RunError(f"worker {worker} cannot start a task ({answer}); is dqmap installed there?")
            if answer != dqmap.__version__:
                raise RunError(f"worker {worker} {answer if ' ' in answer else f'has dqmap {answer}, another version'}")

    def submit(self, task: Task, attempt: Attempt) -> "Future[Any]":
        local: Future[Any] = Future()

        def relay(remote: Any) -> None:
            self.futures.pop(attempt.name, None)
            try:
                attempt.progress, error, result = remote.result()
            except BaseException as lost:
                error, result = AttemptError(f"the cluster lost it: {lost!r}"), None
            local.set_exception(error) if error else local.set_result(result)

        key, packed = f"dqmap-{attempt.name}-{self.job}", cloudpickle.dumps((task, attempt, self.supervision))
        if self.client.status != "running":
            raise TaskFailed(f"{self.name} no longer answers; once it is back, run again with --resume")
        remote = self.futures[attempt.name] = self.client.submit(_run, self.job, packed, key=key, pure=False)
        remote.add_done_callback(relay)
        return local

    def cancel(self, attempt: Attempt) -> None:
        """Dask's own cancel does not stop a task that has started."""
        if future := self.futures.pop(attempt.name, None):
            with suppress(Exception):
                future.cancel()
            self.messenger.submit(self._tell_workers, _cancel, attempt.name)

    def watch(self) -> None:
        if (now := time.monotonic()) < self.next_look:
            return
        self.next_look, self.deadline = now + 1, min(self.deadline, now + self.patience)
        with suppress(Exception):
            if self.client.nthreads(callback_timeout=_STOP_SECONDS):
                self.deadline = math.inf
        if now >= self.deadline:
            raise TaskFailed(
                f"{self.name} has had no workers for {self.patience:g} s (see --task-timeout); "
                "once they are back, run again with --resume"
            )

    def close(self) -> None:
        from distributed.utils import silence_logging_cmgr

        with silence_logging_cmgr(logging.CRITICAL):  # or a lost scheduler would print a traceback
            self.messenger.shutdown(cancel_futures=True)
            self._tell_workers(_release)
            self.client.close()

    def _tell_workers(self, function: Callable[..., None], *arguments: str) -> None:
        with suppress(Exception):  # the cluster may be the reason for stopping
            if self.client.status == "running":
                self.client.run(function, self.job, *arguments, on_error="ignore", callback_timeout=_STOP_SECONDS)


def _run(job: str, packed: bytes) -> tuple[Progress, BaseException | None, Any]:
    task, attempt, supervision = pickle.loads(packed)
    _running[job, attempt.name] = attempt
    reuse_memory()  # Dask has its workers hand back every freed page at once, which doubles a task's time
    try:
        result = _workers.setdefault(job, Workers()).run(task, attempt, supervision) if supervision else task(attempt)
    except Cancelled:
        return attempt.progress, AttemptError("it was cancelled"), None
    except Exception as error:
        return attempt.progress, error, None
    finally:
        _running.pop((job, attempt.name), None)
    return attempt.progress, None, result


def _cancel(job: str, name: str) -> None:
    if attempt := _running.get((job, name)):
        attempt.cancelled = True


def _release(job: str) -> None:
    """Waits for this job's attempts to end, so that none writes to its scratch folder after that is removed."""
    deadline = time.monotonic() + _STOP_SECONDS / 2
    while (names := [name for owner, name in list(_running) if owner == job]) and time.monotonic() < deadline:
        for name in names:
            _cancel(job, name)
        time.sleep(0.02)
    if workers := _workers.pop(job, None):
        workers.close()
    reuse_memory(False)


def _probe(files: Sequence[InputFile], token: Location) -> str:
    """What is wrong, or else this worker's version."""
    advice = "put it on storage that every worker shares, such as a mounted folder or an s3:// URI"
    for file in files:
        try:
            file.location.open().close()
        except OSError:
            return f"cannot reach the input {file.name}; {advice}"
    with suppress(OSError):
        if token.exists():
            token.with_suffix(secrets.token_hex(4)).write(b"")
            return dqmap.__version__
    return f"cannot reach the work folder ({token.name.rpartition('/scratch/')[0]}); with --work-dir, {advice}"
