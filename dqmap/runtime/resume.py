"""Finished splits, noted in the scratch folder so that `--resume` can reuse them."""

import pickle
from collections.abc import Iterator
from typing import Any

from dqmap.storage import Location


class Checkpoints:
    """With no folder, it notes nothing."""

    def __init__(self, scratch: Location | None = None, fingerprint: str = "") -> None:
        """`fingerprint` covers whatever a split's result depends on, so stale results are never found."""
        self.folder = scratch and scratch / f"done-{fingerprint}"
        self.saved = 0

    def load(self) -> Iterator[tuple[str, Any]]:
        for name in self.folder.entries() if self.folder else ():
            if self.folder and "." not in name:  # not a draft
                self.saved += 1
                yield name, pickle.loads((self.folder / name).read())

    def save(self, name: str, result: object) -> None:
        if self.folder:
            if not self.saved:
                self.folder.make_folder()
            (self.folder / name).write(pickle.dumps(result))
            self.saved += 1
