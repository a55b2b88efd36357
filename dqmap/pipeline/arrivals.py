"""The files in a landing zone whose upload is over."""

import glob
import re
import time
from collections.abc import Sequence

from dqmap.errors import UsageError
from dqmap.formats.files import InputFile, matching_files
from dqmap.storage import Location

# What browsers, transfer tools, Hadoop and Office call a file that they have yet to finish.
_UNFINISHED = re.compile(
    r"(\.(part|partial|filepart|tmp|temp|crdownload|download|uploading|inprogress|_copying_|lock|swp)|~|/~\$[^/]*)\Z",
    re.IGNORECASE,
)
_POLL_SECONDS = 0.5
_MARKER_SLACK_NS = 2 * 10**9  # a folder that is copied whole may get its marker a moment early


def listed(patterns: Sequence[Location]) -> list[InputFile]:
    found = {file.location.path: file for pattern in patterns for file in matching_files(pattern)}
    return [file for path, file in found.items() if not _UNFINISHED.search(path[-260:] if "~" in path else path[-12:])]


def check_folder(pattern: Location) -> None:
    """A misspelt or unmounted folder must not pass for a quiet night, night after night."""
    if not pattern.is_local:
        return
    parts = pattern.path.split("/")
    fixed = next((place for place, part in enumerate(parts) if glob.has_magic(part)), len(parts) - ("." in parts[-1]))
    if not (folder := Location.of("/".join(parts[:fixed]) or "/")).exists():
        raise UsageError(f"{pattern}: there is no folder {folder}")


def settled(files: Sequence[InputFile], seconds: float) -> list[InputFile]:
    young = {file.name for file in files if seconds and (file.modified or 0) > time.time_ns() - seconds * 1e9}
    if young:
        time.sleep(seconds)
    return [file for file in files if file.name not in young or not file.has_changed()]


class Marker:
    """One file that speaks for all, or with `{file}` in it a name for each input's own."""

    def __init__(self, template: str, location: Location) -> None:
        self.location = location
        self.suffix = template.removeprefix("{file}") if template.startswith("{file}") else None

    def __repr__(self) -> str:
        return f"its {self.suffix} marker" if self.suffix else f"the marker {self.location}"

    def is_one(self, file: InputFile) -> bool:
        return file.name.endswith(self.suffix) if self.suffix else file.location.path == self.location.path

    def wait(self, files: Sequence[InputFile], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not (files and len(self.vouched(files)) == len(files)):
            if not files and (self.suffix or self.location.exists()):
                return
            time.sleep(min(_POLL_SECONDS, seconds))
            files = [InputFile.of(file.location, file.location.info()) for file in files]

    def vouched(self, files: Sequence[InputFile]) -> list[InputFile]:
        """A marker says nothing of a file that came after it: it may be left from last night."""
        shared = None if self.suffix else self.location.info()
        markers = (file.location.with_suffix(self.suffix).info() if self.suffix else shared for file in files)
        return [
            file
            for file, info in zip(files, markers, strict=True)
            if info and info.is_file and (file.modified or 0) <= (info.mtime_ns or 0) + _MARKER_SLACK_NS
        ]
