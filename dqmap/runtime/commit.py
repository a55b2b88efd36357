"""Publishing: finished parts become OUT in one step, or not at all."""

import ctypes
import errno
import fcntl
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from pyarrow.fs import FileType

from dqmap.errors import RunError, UsageError
from dqmap.storage import Location

Mode = Literal["overwrite", "append"]

SUCCESS = "_SUCCESS"
_PART = re.compile(r"(?:[^/]+=[^/]*/)*part-[mr]-\d{5,}-\d{8}T\d{12}-[0-9a-f]{4}\.(?:parquet|csv|jsonl)")
_PARTITION = re.compile(r"(?:[^/]+=[^/]*/)*[^/]+=[^/]*")


class Target:
    """The folder OUT, on a local disk. A new folder is built beside it, and the two trade places."""

    def __init__(self, location: Location, mode: Mode | None) -> None:
        if mode not in (None, "overwrite", "append"):
            raise UsageError(f"--mode {mode}: expected overwrite or append")
        self.location, self.mode = location, mode
        self.path = Path(location.identity)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps other runs away, and clears up after one that was killed."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with exclusive(self._beside("lock"), f"another dqmap run is writing {self.location}; wait for it to end"):
            self._recover()
            try:
                yield
            finally:
                self._recover()

    def check(self, held: Iterable[Location] = ()) -> None:
        """Refuses an OUT that must not be replaced. `held` are the inputs and the work folder."""
        inside = self.location.identity.rstrip("/") + "/"
        for other in held:
            if (other.identity + "/").startswith(inside):
                raise UsageError(f"the output folder {self.location} holds {other}; choose another output")
        if self.location.info().type == FileType.File:
            raise UsageError(f"the output {self.location} is a file; -o names a folder")
        entries = self.location.entries(recursive=True)
        for name, info in entries.items():
            if not (name == SUCCESS or (_PART if info.is_file else _PARTITION).fullmatch(name)):
                raise UsageError(
                    f"the output folder {self.location} holds '{name}', which dqmap did not write, "
                    "so no --mode will replace it or add to it; choose another output, or empty this one"
                )
        if entries and not self.mode:
            raise UsageError(f"the output folder {self.location} is not empty; add --mode overwrite or --mode append")

    def parts(self) -> dict[str, Location]:
        """The published parts, by path within OUT."""
        return {name: self.location / name for name in self.location.entries(recursive=True) if _PART.fullmatch(name)}

    def publish(self, parts: Mapping[str, Location]) -> None:
        """Moves `parts` to their paths within OUT."""
        self.check()
        new = self._beside("new")
        new.mkdir()
        kept = self.parts() if self.mode == "append" else {}
        for folder in {(new / name).parent for name in (*kept, *parts)}:
            folder.mkdir(parents=True, exist_ok=True)
        for name, part in kept.items():
            _link(Path(part.path), new / name)
        for name, part in parts.items():
            if part.is_local:
                _link(Path(part.path), new / name)
            else:
                part.copy_to(Location.of(new / name))
        (new / SUCCESS).touch()
        # Without this, a power cut could leave empty parts where the old output was.
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(_flush_to_disk, [*(new / name for name in parts), new]))
        if not self.path.exists():
            new.rename(self.path)
            return
        shutil.copymode(self.path, new)
        if not _exchange(new, self.path):
            self.path.rename(self._beside("old"))
            new.rename(self.path)

    def _recover(self) -> None:
        old = self._beside("old")
        if old.exists() and not self.path.exists():
            old.rename(self.path)
        for leftover in (old, self._beside("new")):
            with suppress(FileNotFoundError):
                shutil.rmtree(leftover)

    def _beside(self, role: str) -> Path:
        return self.path.parent / f".{self.path.name}.dqmap-{role}"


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


def _link(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:  # another file system, or one without links
        shutil.copyfile(source, target)


def _flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _exchange(one: Path, other: Path) -> bool:
    """Swaps two folders in one step, if the system can."""
    rename = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None) if sys.platform == "linux" else None
    if rename is None:
        return False
    at_cwd, exchange = -100, 2
    if rename(at_cwd, bytes(one), at_cwd, bytes(other), exchange) == 0:
        return True
    if (code := ctypes.get_errno()) in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
        return False
    raise OSError(code, os.strerror(code), str(other))
