"""Publishing: what OUT may be, and how finished parts get there."""

import fcntl
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Literal

from dqmap.errors import RunError, UsageError
from dqmap.runtime.driver import Driver
from dqmap.storage import Location

Mode = Literal["overwrite", "append"]

SUCCESS = "_SUCCESS"
NAMED_SUFFIX = ".outputs"  # named outputs are the folders in OUT.outputs, since OUT holds only its own parts
_PART = r"part-[mr]-\d{5,}-\d{8}T\d{12}-[0-9a-f]{4}\.(?:parquet|csv|jsonl)"


class Target(ABC):
    """An output folder."""

    def __init__(self, location: Location, mode: Mode | None) -> None:
        if mode not in (None, "overwrite", "append"):
            raise UsageError(f"--mode {mode}: expected overwrite or append")
        self.location, self.mode = location, mode
        folder = r"[\w-]+" if location.path.endswith(NAMED_SUFFIX) else r"[^/]+=[^/]*"
        self._own_folder = re.compile(rf"(?:{folder}/)*(?:{folder})?")
        self._own_part = re.compile(rf"(?:{folder}/)*{_PART}")

    @abstractmethod
    def claimed(self) -> AbstractContextManager[None]:
        """Keeps other runs away, and clears up after one that was killed."""

    @abstractmethod
    def publish(self, parts: Mapping[str, Location], driver: Driver) -> None:
        """Puts `parts` at their paths within the folder, and `_SUCCESS` last."""

    def check_holds_none(self, others: Iterable[Location]) -> None:
        inside = self.location.identity.rstrip("/") + "/"
        for other in others:
            if (other.identity + "/").startswith(inside):
                raise UsageError(f"the output folder {self.location} holds {other}; choose another output")

    def check(self) -> None:
        """Refuses a folder whose content must not be replaced or added to."""
        if self.location.info().is_file:
            raise UsageError(f"the output {self.location} is a file; -o names a folder")
        entries = self.location.entries(recursive=True)
        for name, info in entries.items():
            if name != SUCCESS and not (self._own_part if info.is_file else self._own_folder).fullmatch(name):
                raise UsageError(
                    f"the output folder {self.location} holds '{name}', which dqmap did not write, "
                    "so no --mode will replace it or add to it; choose another output, or empty this one"
                )
        if entries and not self.mode:
            raise UsageError(f"the output folder {self.location} is not empty; add --mode overwrite or --mode append")

    def parts(self) -> dict[str, Location]:
        """The published parts, by path within the folder."""
        names = self.location.entries(recursive=True)
        return {name: self.location / name for name in names if self._own_part.fullmatch(name)}

    @property
    def _busy(self) -> str:
        return f"another dqmap run is writing {self.location}; wait for it to end"


def target_for(location: Location, mode: Mode | None) -> Target:
    from dqmap.runtime.journal import JournalTarget
    from dqmap.runtime.swap import SwapTarget

    can_swap = location.is_local and not os.path.ismount(location.identity)
    return (SwapTarget if can_swap else JournalTarget)(location, mode)


@contextmanager
def exclusive(path: Path, refusal: str) -> Iterator[None]:
    """Holds a lock that the system drops if the process dies."""
    while True:
        with path.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise RunError(refusal) from None
            if os.fstat(file.fileno()).st_nlink:  # or else its holder removed it just now
                try:
                    yield
                finally:
                    path.unlink(missing_ok=True)
                return
