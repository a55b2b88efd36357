"""Publishing on a local disk: a new folder is built beside OUT, and the two trade places."""

import ctypes
import errno
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from dqmap.errors import RunError
from dqmap.runtime.commit import SUCCESS, Target, exclusive
from dqmap.runtime.driver import Driver
from dqmap.storage import Location


class SwapTarget(Target):
    @cached_property
    def path(self) -> Path:
        return Path(self.location.identity)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with exclusive(self._beside("lock"), self._busy):
            self._recover()
            try:
                yield
            finally:
                self._recover()

    def publish(self, parts: Mapping[str, Location], driver: Driver) -> None:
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


def _link(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except FileExistsError:
        raise RunError(f"this disk cannot tell {target.parent.name} from a folder in other letter case") from None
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
