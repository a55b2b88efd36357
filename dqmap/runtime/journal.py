"""Publishing where folders cannot trade places: object stores, and a folder that is a mount point."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from dqmap.errors import RunError, UsageError
from dqmap.runtime.attempt import Attempt
from dqmap.runtime.commit import SUCCESS, Target
from dqmap.runtime.driver import Driver
from dqmap.runtime.workspace import machine_lock
from dqmap.storage import Location

JOURNAL_VERSION = 1


class JournalTarget(Target):
    """`_SUCCESS` is away while parts come and go. A journal beside the folder lets the next run finish or undo that."""

    @contextmanager
    def claimed(self) -> Iterator[None]:
        if "/" not in self.location.path.strip("/") and not self.location.is_local:
            raise UsageError(f"the output {self.location} is a whole bucket; name a folder in it")
        with machine_lock(self.location.identity, self._busy):
            self._recover()
            try:
                yield
            finally:  # by now no task is still copying
                with suppress(OSError):  # the store may be why the run broke; the next run will see to it
                    self._recover()

    def publish(self, parts: Mapping[str, Location], driver: Driver) -> None:
        self.check()
        if self._journal.exists():
            raise RunError(self._busy)
        before = list(self.parts())
        old = before if self.mode == "overwrite" else []
        sizes = {name: part.info().size for name, part in parts.items()}
        journal = {"format_version": JOURNAL_VERSION, "new": sizes, "old": old, "had_parts": bool(before)}
        self._journal.write(json.dumps(journal).encode())
        (self.location / SUCCESS).remove()
        driver.run_all("publish", [partial(_copy, part, self.location, name) for name, part in parts.items()])
        if self.parts().keys() != {*before, *parts}:
            raise RunError(f"{self.location} changed while it was being published; is another machine writing it?")
        self._settle(remove=old, is_whole=True)

    def _recover(self) -> None:
        if not self._journal.exists():
            return
        journal = json.loads(self._journal.read())
        sizes = {name: info.size for name, info in self.location.entries(recursive=True).items()}
        if SUCCESS in sizes:
            self._journal.remove()
        elif journal["old"] and journal["new"].items() <= sizes.items():  # some old parts may be gone
            self._settle(remove=journal["old"], is_whole=True)
        else:  # so that running an append again does not add its rows twice
            self._settle(remove=list(journal["new"]), is_whole=journal["had_parts"])

    def _settle(self, remove: list[str], is_whole: bool) -> None:
        for name in remove:
            (self.location / name).remove()
        if any("/" in name for name in remove):  # even on a store, Arrow keeps a folder that it has emptied
            entries = self.location.entries(recursive=True)
            used = {
                str(folder) for name, info in entries.items() if info.is_file for folder in PurePosixPath(name).parents
            }
            for name, info in reversed(entries.items()):
                if not info.is_file and name not in used:
                    (self.location / name).remove()
        if is_whole:
            (self.location / SUCCESS).create().close()
        self._journal.remove()

    @property
    def _journal(self) -> Location:
        parent, _, name = self.location.path.rpartition("/")
        return replace(self.location, path=f"{parent}/.{name}.dqmap-commit")


def _copy(part: Location, folder: Location, name: str, attempt: Attempt) -> None:
    attempt.beat()
    (folder / name.rpartition("/")[0]).make_folder()
    part.copy_to(folder / name)
