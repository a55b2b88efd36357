"""Makes OUT and the work folder change together, whenever a run is killed.

A run writes down its changes to the work folder, publishes, and then makes them. Each part's name holds its run's id,
so whoever finds such a note can tell from OUT whether to make the changes or to forget the run.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from dqmap.errors import UsageError
from dqmap.runtime.commit import NAMED_SUFFIX, Target, target_for
from dqmap.runtime.workspace import WorkFolder
from dqmap.storage import Location

Changes = Mapping[str, Mapping[str, Any] | None]  # by path in the work folder: a document, or None to remove it


def apply(work: WorkFolder, changes: Changes) -> None:
    for path, document in changes.items():
        if document is None:
            (work.location / path).remove()
        else:
            work.store(path, document)


@contextmanager
def pending(work: WorkFolder, run_id: str, target: Target, changes: Changes) -> Iterator[None]:
    """Publish within this."""
    path = f"pending/{run_id}.json"
    work.store(path, {"run_id": run_id, "output": work.place(target.location), "mode": target.mode, "changes": changes})
    yield
    apply(work, {**changes, path: None})


def recover(work: WorkFolder, output: Location, documents: Collection[str] = (), *, is_claimed: bool = False) -> None:
    """Settles the killed runs that were publishing to `output`, or that meant to change one of `documents`."""
    for name in (work.location / "pending").entries():
        if not name.endswith(".json") or not (note := work.load(path := f"pending/{name}")):
            continue
        is_same_output = note["output"] == work.place(output)
        if not is_same_output and note["changes"].keys().isdisjoint(documents):
            continue
        location = output if is_same_output else _beside(output, work.locate(note["output"]))
        main, named = (target_for(place, note["mode"]) for place in (location, location.with_suffix(NAMED_SUFFIX)))
        with ExitStack() as stack:
            if not (is_claimed and is_same_output):
                stack.enter_context(main.claimed())
                stack.enter_context(named.claimed())
            if not work.load(path):  # its own run was alive, and has ended since
                continue
            if parts_of(main, note["run_id"]):
                apply(work, {**note["changes"], path: None})
                continue
            for part in parts_of(named, note["run_id"]) if note["mode"] != "overwrite" else ():
                part.remove()  # named outputs are published first
            apply(work, {f"runs/{note['run_id']}": None, path: None})


def parts_of(target: Target, run_id: str) -> list[Location]:
    return [part for name, part in target.parts().items() if run_id in name]


def _beside(output: Location, address: str) -> Location:
    """A login is never stored, so a URI is reached with that of `output`."""
    if "://" not in address:
        return Location.of(address)
    if not (location := output.on_same_store(address)):
        raise UsageError(f"a run was killed while publishing to {address}; run once more with that output")
    return location
