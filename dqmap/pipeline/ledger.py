"""The files that an incremental step has published, by name and by content."""

import hashlib
import os
from collections.abc import Collection, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import cache
from typing import Any

from dqmap.errors import UnreadableFile
from dqmap.formats.files import InputFile
from dqmap.jobs.pending import Changes
from dqmap.jobs.result import FileNote
from dqmap.runtime.workspace import WorkFolder, run_time
from dqmap.storage import Location

_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class _Arrival:
    file: InputFile
    place: str
    stamp: str
    content: "Future[str]"


class Ledger:
    """A file is read again only if its stamp (size and times) is not the one noted here."""

    def __init__(self, work: WorkFolder, path: str) -> None:
        self.path, stored = path, work.load(path)
        self.exists = bool(stored)
        self.files: dict[str, list[str]] = stored.get("files", {})  # stamp and content, by place
        self.contents: dict[str, list[str]] = stored.get("contents", {})  # the name and run that published each
        self.warnings: list[FileNote] = []
        self.errors: list[FileNote] = []
        self.ignored: list[str] = []
        self._arrivals: list[_Arrival] = []
        self._folder_place = cache(lambda path, root: work.place(Location(path, path, root)))

    def place(self, location: Location) -> str:
        folder, _, name = location.path.rpartition("/")
        return f"{self._folder_place(folder or '/', location.root)}/{name}"

    def unknown(self, files: Sequence[InputFile]) -> list[InputFile]:
        by_place = {self.place(file.location): file for file in files}
        return [file for place, file in by_place.items() if self.files.get(place, [""])[0] != _stamp(file)]

    def choose(self, files: Sequence[InputFile], on_change: str, pool: Executor) -> list[InputFile]:
        """Of unknown files, those to load. One whose size is new cannot be a copy, so the job need not wait for it."""
        for stored in files:
            for file in stored.unpacked():
                place = self.place(stored.location) + file.name.removeprefix(stored.name)
                self._arrivals.append(_Arrival(file, place, _stamp(stored), pool.submit(_content, file)))
        sizes = {content.partition(":")[0] for content in self.contents}
        chosen: list[InputFile] = []
        unhashed: dict[str, _Arrival] = {}  # the chosen files that no other has matched in size, by size
        originals: dict[str, str] = {}  # the names of the other chosen files, by content
        for one in self._arrivals:
            before, name, size = self.files.get(one.place), one.file.name, _size(one)
            if not before and size not in sizes:
                sizes.add(size)
                unhashed[size] = one
                chosen.append(one.file)
                continue
            if first := unhashed.pop(size, None):
                originals[first.content.result()] = first.file.name
            if (content := one.content.result()) and before and before[1] == content:
                continue
            if before and on_change == "fail":
                advice = "to decide, set `on_change: load` or `on_change: ignore`"
                self.errors.append(FileNote(name, f"it has changed since {self._when(before[1])}; {advice}"))
            elif before and on_change == "ignore":
                self.ignored.append(name)
            elif content in self.contents:
                self._report_copy(name, f"{self.contents[content][0]}, when {self._when(content)}")
            elif content and content in originals:
                self._report_copy(name, originals[content])
            else:
                sizes.add(size)
                originals[content] = name
                chosen.append(one.file)
        return [] if self.errors else chosen

    def changes(self, run_id: str, published: Collection[str]) -> Changes:
        """Also notes the copies of what is published, so that each is reported once."""
        files, contents = dict(self.files), dict(self.contents)
        for one in self._arrivals:
            if one.file.name in published and one.content.result():
                contents.setdefault(one.content.result(), [one.file.name, run_id])
        archives: dict[str, Any] = {}
        for one in self._arrivals:
            if is_settled := one.content.result() in contents and one.file.name not in self.ignored:
                files[one.place] = [one.stamp, one.content.result()]
            if one.file.member:
                place = self.place(one.file.location)
                archives[place] = is_settled and archives.get(place, True) and [one.stamp, ""]
        files |= {place: entry for place, entry in archives.items() if entry}
        return {} if self.exists and files == self.files else {self.path: {"files": files, "contents": contents}}

    def _report_copy(self, name: str, original: str) -> None:
        self.warnings.append(FileNote(name, f"it is not loaded again: it has the same content as {original}"))

    def _when(self, content: str) -> str:
        if content not in self.contents:
            return "it was published"
        return f"it was published on {run_time(self.contents[content][1]).astimezone():%Y-%m-%d %H:%M}"


def _stamp(file: InputFile) -> str:
    """A copy can keep a file's time of modification, but not its time of change."""
    try:
        changed = os.stat(file.location.path).st_ctime_ns if file.location.is_local else 0  # noqa: PTH116
    except FileNotFoundError:
        changed = 0
    return f"{file.stored_size}:{file.modified}:{changed}"


def _size(arrival: _Arrival) -> str:
    try:
        is_packed = bool(arrival.file.codec)
    except (UnreadableFile, PermissionError):
        is_packed = True
    return arrival.content.result().partition(":")[0] if is_packed else str(arrival.file.size)


def _content(file: InputFile) -> str:
    """Size and hash, once unpacked: gzip stores a name and time. Empty if it cannot be read, as the job will say."""
    digest, size = hashlib.sha256(), 0
    try:
        with file.stream() as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                digest.update(chunk)
                size += len(chunk)
    except (UnreadableFile, PermissionError):
        return ""
    return f"{size}:{digest.hexdigest()[:32]}"
