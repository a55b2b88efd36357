"""The one loop that owns attempts, whatever the executor."""

import time
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from dqmap.errors import DqmapError, RunError, is_hopeless
from dqmap.runtime.attempt import Attempt, AttemptError, Executor, Progress, Task

MAX_ATTEMPTS = 4
_TICK_SECONDS = 0.1
_STRAGGLER_SECONDS, _STRAGGLER_FACTOR = 2, 3

T = TypeVar("T")


@dataclass(frozen=True)
class OutOfAttempts:
    cause: str
    progress: Progress

    def error(self, task: str, lines_before: int = 0) -> "TaskFailed":
        progress, where = self.progress, ""
        if progress.line is not None:
            where = f", at{'' if progress.is_exact else ' or after'} line {lines_before + progress.line}"
            where += "" if progress.record is None else f" ({progress.record!r})"
        return TaskFailed(f"{task} failed in all {MAX_ATTEMPTS} attempts{where}:\n{self.cause}")


class TaskFailed(RunError):
    """A task is out of attempts, or has nowhere to run."""


@dataclass
class _Running:
    attempt: Attempt
    since: float


class Driver:
    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        self.attempts: Counter[str] = Counter()  # started, by task
        self.figures: Counter[str] = Counter()

    def run_all(self, kind: str, tasks: Sequence[Callable[[Attempt], T]]) -> list[T]:
        results = self.run({f"{kind}-{index:05}": task for index, task in enumerate(tasks)})
        for name, result in results.items():
            if isinstance(result, OutOfAttempts):
                raise result.error(f"task {name}")
        return list(results.values())

    def run(
        self,
        tasks: Mapping[str, Task],
        on_result: Callable[[str, Any], None] = lambda name, result: None,
        on_tick: Callable[[int], None] = lambda done: None,
    ) -> dict[str, Any]:
        """Each task's result, in order. Once one is `OutOfAttempts`, those after it are left out."""
        order = {name: place for place, name in enumerate(tasks)}
        waiting, results, failures = deque(tasks), dict[str, Any](), Counter[str]()
        running: dict[Future[Any], _Running] = {}
        ended: SimpleQueue[Future[Any]] = SimpleQueue()
        durations: list[float] = []
        suspects: dict[str, int | None] = {}
        last = len(tasks)

        def start(name: str) -> None:
            self.attempts[name] += 1
            attempt = Attempt(name, self.attempts[name], suspects.get(name))
            running[future := self.executor.submit(tasks[name], attempt)] = _Running(attempt, time.monotonic())
            future.add_done_callback(ended.put)

        def stop(should: Callable[[str], bool]) -> None:
            for future in [future for future, run in running.items() if should(run.attempt.task)]:
                self.executor.cancel(running.pop(future).attempt)

        try:
            while waiting or running:
                while waiting and len(running) < self.executor.slots:
                    if order[name := waiting.popleft()] < last:
                        start(name)
                if not waiting and (straggler := self._straggler(list(running.values()), durations)):
                    self.figures["speculative_attempts"] += 1
                    start(straggler)
                on_tick(sum(run.attempt.progress.done for run in running.values()))
                try:
                    future = ended.get(timeout=_TICK_SECONDS if running else 0)
                except Empty:
                    self.executor.watch()
                    continue
                if not (run := running.pop(future, None)):
                    continue
                name = run.attempt.task
                try:
                    results[name] = future.result()
                except Exception as error:
                    failures[name] += 1
                    self.figures["failed_attempts"] += 1
                    cause, progress = _cause(error), run.attempt.progress
                    if not progress.is_exact:
                        suspects[name] = progress.line
                    if failures[name] >= MAX_ATTEMPTS:
                        results[name], last = OutOfAttempts(cause, progress), min(last, order[name])
                        stop(lambda other, last=last: order[other] >= last)  # type: ignore[misc]
                    elif all(twin.attempt.task != name for twin in running.values()):
                        waiting.appendleft(name)
                else:
                    durations.append(time.monotonic() - run.since)
                    stop(name.__eq__)
                    on_result(name, results[name])
        finally:
            stop(lambda _: True)
        return {name: results[name] for name in tasks if name in results}

    def _straggler(self, running: Sequence[_Running], durations: Sequence[float]) -> str | None:
        if not (self.executor.speculates and durations and len(running) < self.executor.slots):
            return None
        patience = max(_STRAGGLER_SECONDS, _STRAGGLER_FACTOR * sorted(durations)[len(durations) // 2])
        twins = Counter(run.attempt.task for run in running)
        late = (run.attempt.task for run in running if time.monotonic() - run.since > patience)
        return next((task for task in late if twins[task] == 1), None)


def _cause(error: Exception) -> str:
    """Describes an error that is worth another attempt, and raises any other."""
    if isinstance(error, AttemptError):
        return str(error)
    if isinstance(error, DqmapError) or is_hopeless(error):
        raise error
    return f"{type(error).__name__}: {error}"
