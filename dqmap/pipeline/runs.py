"""The run records in a work folder: finding, listing and pruning them."""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from dqmap.errors import UsageError, listing
from dqmap.runtime.workspace import DEFAULT_WORK_DIR, WorkFolder, record_path, run_time
from dqmap.storage import Location

Record = dict[str, Any]
Found = tuple[WorkFolder, Record]

_BRIEF_KEYS = ("run_id", "job", "kind", "status", "published", "records", "message", "replayed_by")


def work_folders(named: str | os.PathLike[str] | None) -> list[WorkFolder]:
    """By default also those one folder down, since a pipeline's is beside its file."""
    paths = [named] if named else [DEFAULT_WORK_DIR, *sorted(glob.glob(f"*/{DEFAULT_WORK_DIR}"))]  # noqa: PTH207
    works = [WorkFolder(Location.of(path)) for path in paths]
    return [work for work in works if work.runs.exists()] or works[:1]


def only(works: Sequence[WorkFolder]) -> WorkFolder:
    if len(works) > 1:
        raise UsageError(f"name one of {listing(work.location.name for work in works)} with --work-dir")
    return works[0]


def newest_first(works: Sequence[WorkFolder], named: Callable[[str], bool] = bool) -> Iterator[Found]:
    """Reads each record only when it is asked for. A run that is under way, or was killed, has none."""
    homes = {run_id: work for work in reversed(works) for run_id in work.run_ids() if named(run_id)}
    for run_id in sorted(homes, reverse=True):
        if record := homes[run_id].load(record_path(run_id)):
            yield homes[run_id], record


def find(works: Sequence[WorkFolder], run: str, *preferences: Callable[[Record], bool]) -> Found:
    """`run` is an id, its start or end if no other has it, or `last` for the latest of the first preference met."""
    if run == "last":
        matches = list(islice((found for fits in preferences for found in newest_first(works) if fits(found[1])), 1))
    else:
        matches = list(islice(newest_first(works, lambda name: name.startswith(run) or name.endswith(run)), 5))
    if len(matches) > 1:
        raise UsageError(f"'{run}' names several runs, such as {listing(record['run_id'] for _, record in matches)}")
    if not matches:
        place = listing(work.location.name for work in works)
        raise UsageError(f"{place} has no run '{run}'; `dqmap runs` lists them, and --work-dir looks elsewhere")
    return matches[0]


def is_eventful(record: Record) -> bool:
    """Not an alert that was sent, nor a night with nothing new."""
    return bool(record["status"] != "passed" or record.get("records", {}).get("read"))


def brief(record: Record) -> Record:
    return {"started": run_time(record["run_id"]).isoformat(), **{k: record[k] for k in _BRIEF_KEYS if k in record}}


def shown(work: WorkFolder, record: Record) -> Record:
    """Without what only a replay needs."""
    folder = work.runs / record["run_id"] / "quarantine"
    own = {key: value for key, value in record.items() if key not in ("replay", "history", "place", "pipeline")}
    return brief(record) | own | {"quarantine": folder.name if record.get("quarantine_parts") else None}


def trends(found: Sequence[Found]) -> dict[str, list[Record]]:
    """The latest runs of each of these runs' jobs, oldest first."""
    paths = {record["job"]: (work, record["history"]) for work, record in found if record.get("history")}
    return {job: work.load(path).get("recent", []) for job, (work, path) in paths.items()}


def prune(work: WorkFolder, seconds: float, pipeline: str | None = None) -> int:
    """Removes older runs, with their quarantine. Ledgers and histories are kept apart, and need none of them."""
    now, count = datetime.now(UTC), 0
    unsettled = (work.location / "pending").entries()
    for run_id in work.run_ids():
        if (now - run_time(run_id)).total_seconds() <= seconds:
            break
        record = work.load(record_path(run_id))
        may_be_running = not record and (now - run_time(run_id)).days < 1
        if f"{run_id}.json" in unsettled or may_be_running or (pipeline and record.get("pipeline") != pipeline):
            continue
        (work.location / record_path(run_id)).remove()  # first, so that no record is left with half its quarantine
        (work.runs / run_id).remove()
        count += 1
    return count
