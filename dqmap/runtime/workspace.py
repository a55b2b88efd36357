"""The work folder: scratch space while a job runs, and its run record and quarantine afterwards."""

import hashlib
import json
import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from dqmap.runtime import quarantine
from dqmap.storage import Location

RECORD_VERSION = 1
DEFAULT_WORK_DIR = ".dqmap"


def new_run_id() -> str:
    """Sorts by time."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{secrets.token_hex(2)}"


class WorkFolder:
    def __init__(self, location: Location) -> None:
        self.location = location
        self.runs = location / "runs"

    def scratch_for(self, key: str) -> Location:
        """The same key gives the same folder, so a run finds what a killed one left."""
        return self.private("scratch") / hashlib.sha256(key.encode()).hexdigest()[:16]

    def logs(self, run_id: str) -> Location:
        folder = self.private("runs") / run_id / "logs"
        folder.make_folder()
        return folder

    def store_quarantine(self, run_id: str, parts: Sequence[Location]) -> list[Location]:
        folder = self.private("runs") / run_id / "quarantine"
        stored = [folder / f"rejects-{index:05}.parquet" for index in range(len(parts))]
        if parts:
            folder.make_folder()
        for part, target in zip(parts, stored, strict=True):
            part.system.move(part.path, target.path)
            if target.is_local:
                Path(target.path).chmod(0o600)
        return stored

    def store_record(self, run_id: str, record: Mapping[str, Any]) -> None:
        folder = self.private("runs") / run_id
        folder.make_folder()
        (folder / "run.json").write(
            json.dumps(
                {"format_version": RECORD_VERSION, "quarantine_version": quarantine.FORMAT_VERSION, **record}
            ).encode()
        )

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
