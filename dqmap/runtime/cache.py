"""Side files that every task can open, as Hadoop's distributed cache gives them."""

import shutil
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path, PurePosixPath

from dqmap.errors import RunError, UsageError
from dqmap.storage import Location

_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


def named_files(addresses: Iterable[object]) -> dict[str, Location]:
    """Each of FILE or FILE#NAME, by the name that a Mapper knows it as."""
    files: dict[str, Location] = {}
    for address in map(str, addresses):
        path, alias = address.rsplit("#", 1) if "#" in address and not Path(address).exists() else (address, "")
        location = Location.of(path)
        if not location.info().is_file:
            raise UsageError(f"--cache {location}: no such file")
        if files.setdefault(name := alias or PurePosixPath(location.name).name, location) != location:
            raise UsageError(f"--cache names '{name}' twice; tell them apart as FILE#NAME")
    return files


@cache
def local_path(file: Location) -> str:
    """Fetches a remote file, and unpacks an archive, once per worker. The worker's temporary folder goes with it."""
    path = file.path
    if not file.is_local:
        path = str(Path(tempfile.mkdtemp(), PurePosixPath(file.path).name))
        file.copy_to(Location.of(path))
    if not path.endswith(_ARCHIVES):
        return path
    folder = tempfile.mkdtemp()
    try:
        shutil.unpack_archive(path, folder, filter=None if path.endswith(".zip") else "data")
    except Exception as error:
        raise RunError(f"--cache {PurePosixPath(file.name).name} cannot be unpacked: {error}") from None
    return folder
