"""The work folder: scratch space while a job runs, and what is remembered of it afterwards."""

import hashlib
import json
import os
import secrets
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from dqmap.errors import RunError, UsageError
from dqmap.runtime.commit import exclusive
from dqmap.storage import Location

FORMAT_VERSION = 1  # of run records, histories, ledgers and pending runs
DEFAULT_WORK_DIR = ".dqmap"


def new_run_id() -> str:
    """Sorts by time."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{secrets.token_hex(2)}"


def run_time(run_id: str) -> datetime:
    return datetime.fromisoformat(run_id[:15]).replace(tzinfo=UTC)


def run_of(part: str) -> str:
    """The id of the run that wrote the part of this name."""
    return part.rpartition("/")[2].split("-", 3)[3].partition(".")[0]


def record_path(run_id: str) -> str:
    return f"runs/{run_id}/run.json"


def short_path(path: str) -> str:
    """An absolute path, from the current folder if it lies within that."""
    return path.removeprefix(f"{Path.cwd()}/")


def machine_lock(key: str, refusal: str) -> AbstractContextManager[None]:
    return exclusive(Path(tempfile.gettempdir(), f"dqmap-{os.getuid()}-{_digest(key)}.held"), refusal)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]


class WorkFolder:
    def __init__(self, location: Location) -> None:
        self.location = location
        self.runs = location / "runs"

    def scratch_for(self, key: str) -> Location:
        """The same key gives the same folder, so a run finds what a killed one left."""
        return self.private("scratch") / _digest(key)

    def logs(self, run_id: str) -> Location:
        folder = self.private("runs") / run_id / "logs"
        folder.make_folder()
        return folder

    def quarantine(self, run_id: str, count: int) -> list[Location]:
        return [self.runs / run_id / "quarantine" / f"rejects-{index:05}.parquet" for index in range(count)]

    def store_quarantine(self, run_id: str, parts: Sequence[Location]) -> None:
        if parts:
            (self.private("runs") / run_id / "quarantine").make_folder()
        for part, target in zip(parts, self.quarantine(run_id, len(parts)), strict=True):
            part.move_to(target)
            if target.is_local:
                Path(target.path).chmod(0o600)

    def run_ids(self) -> list[str]:
        """Oldest first."""
        return [name for name in self.runs.entries() if name[:1].isdigit()]

    def load(self, path: str) -> dict[str, Any]:
        """The document at `path` within this folder. Empty if there is none, but never if it is damaged."""
        location = self.location / path
        try:
            document: dict[str, Any] = json.loads(location.read())
            version = int(document["format_version"])
        except FileNotFoundError:
            return {}
        except (ValueError, KeyError, TypeError):
            raise RunError(f"{location} is damaged; restore it from a backup, or remove it to do without") from None
        if version > FORMAT_VERSION:
            raise UsageError(f"{location} was written by a later dqmap, in format {version}; upgrade this one")
        return document

    def store(self, path: str, document: Mapping[str, Any]) -> None:
        """In one step, and to the disk itself: what is stored here must outlast a power cut as OUT does."""
        self.private(path.partition("/")[0])
        (self.location / path.rpartition("/")[0]).make_folder()
        target, text = self.location / path, json.dumps({"format_version": FORMAT_VERSION, **document}).encode()
        if not target.is_local:
            target.write(text)
            return
        with (draft := Path(target.path + ".draft")).open("wb") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target.path)

    def place(self, location: Location) -> str:
        """The same for every spelling of `location`, and after it has been moved along with this folder."""
        if location.is_local and self.location.is_local:
            return os.path.relpath(location.identity, self.location.identity)
        return location.identity

    def locate(self, place: str) -> str:
        """The path, or the URI without its login, that `place` was made from."""
        return place if "://" in place else short_path(os.path.normpath(Path(self.location.identity, place)))

    def key(self, identity: Sequence[Location | str]) -> str:
        """A file name for the thing that `identity` stands for."""
        return _digest(json.dumps([part if isinstance(part, str) else self.place(part) for part in identity]))

    def locked(self, key: str, refusal: str) -> AbstractContextManager[None]:
        if self.location.is_local:
            return exclusive(Path(self.private("locks").path, key), refusal)
        return machine_lock(self.location.identity + key, refusal)

    def private(self, name: str) -> Location:
        """A folder that only its owner can read, and that git ignores. The work folder itself may be the user's."""
        folder = self.location / name
        if folder.is_local and not (path := Path(folder.path)).is_dir():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not any(path.parent.iterdir()):
                path.parent.chmod(0o700)
                (path.parent / ".gitignore").write_text("*\n")
            path.mkdir(mode=0o700, exist_ok=True)
            (path / ".gitignore").write_text("*\n")
        return folder
