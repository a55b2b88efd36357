"""One try at one task, and what every executor must be able to do with it."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from dqmap.errors import RunError

MAIN_TASKS = ("map-", "reduce-")  # the others only finish what these wrote


class Cancelled(BaseException):
    """Not an Exception, so that a Mapper's own `except Exception` lets it through."""


class AttemptError(RunError):
    """Another attempt may fare better."""


@dataclass(frozen=True)
class Progress:
    done: int = 0  # bytes of the split
    began: int | None = None  # where reading began, if that was a guess
    line: int | None = None  # of the record in hand, counted from the split's first line
    record: str | None = None  # its text, unless that is sensitive
    is_exact: bool = True  # if not, the record in hand is that one or a later one


@dataclass
class Attempt:
    task: str
    number: int
    suspect: int | None = None  # the line from which the previous attempt was not heard of
    progress: Progress = field(default_factory=Progress)
    cancelled: bool = False
    on_beat: Callable[[Progress], None] | None = None

    @property
    def name(self) -> str:
        return f"{self.task}-{self.number}"

    def file_stem(self) -> str:
        """New each time: an attempt given up for dead may still be writing."""
        return f"{self.name}-{secrets.token_hex(4)}"

    def beat(self, progress: Progress | None = None) -> None:
        """Says that the attempt is alive, and ends it if it is no longer wanted."""
        self.progress = progress or self.progress
        if self.on_beat:
            self.on_beat(self.progress)
        if self.cancelled:
            raise Cancelled


Task = Callable[[Attempt], Any]


class Executor(ABC):
    slots: int
    speculates = False  # whether a second attempt elsewhere can be faster

    @abstractmethod
    def submit(self, task: Task, attempt: Attempt) -> "Future[Any]": ...

    def cancel(self, attempt: Attempt) -> None:
        attempt.cancelled = True

    def watch(self) -> None:  # noqa: B027
        """Called while the driver waits. Raises if no attempt could ever end."""

    @abstractmethod
    def close(self) -> None:
        """Returns once no attempt is running."""


class Threads(Executor):
    """For code that spends its time in Arrow and numpy, which release the GIL."""

    def __init__(self, slots: int) -> None:
        self.slots, self.pool = slots, ThreadPoolExecutor(slots, "dqmap")

    def submit(self, task: Task, attempt: Attempt) -> "Future[Any]":
        return self.pool.submit(task, attempt)

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)
