"""Files and folders by local path or URI."""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from dqmap.errors import UsageError

_URI = re.compile(r"(?P<scheme>[a-z][a-z0-9+]+)://(?:(?P<login>[^/]*|[^/:]*:[^?]*?)@)?(?P<rest>.*)", re.DOTALL)
_SETTINGS = re.compile(r"\?(?=\w+=)")  # a lone ? is a glob
_LARGEST_COPY = 5 << 30  # that S3 makes in one request, which is all that Arrow sends


def public_name(address: str) -> str:
    """`address` without the login and settings that a URI can carry."""
    if not (uri := _URI.fullmatch(address)):
        return address
    place = _SETTINGS.split(uri["rest"])[0]
    if uri["login"] and uri["scheme"].startswith("abfs") and ".dfs." in place.partition("/")[0]:
        place = f"{uri['login'].partition(':')[0]}@{place}"  # a container, and no user
    return f"{uri['scheme']}://{place}"


@cache
def _file_system(root: str) -> tuple[fs.FileSystem, str]:
    if not root:
        return fs.LocalFileSystem(), ""
    try:
        system, path = fs.FileSystem.from_uri(root)
    except ValueError:  # Arrow's message repeats the URI, login and all
        raise UsageError(f"{public_name(root)}: not a URI that pyarrow.fs understands") from None
    return system, path


def _path(root: str, key: str) -> str:
    top = _file_system(root)[1]  # empty for an Azure account, whose paths must not start with a slash
    return (f"{top.rstrip('/')}/{key}" if top else key).rstrip("/")


@dataclass(frozen=True, repr=False)
class Location:
    """A file or folder. It shows as `name`, which never holds credentials."""

    name: str
    path: str  # as its file system knows it
    root: str = ""  # the URI that opens its file system; empty for the local one

    @classmethod
    def of(cls, address: "str | os.PathLike[str] | Location") -> "Location":
        if isinstance(address, Location):
            return address
        address = os.fspath(address)
        if re.search("[\ud800-\udfff]", address):
            raise UsageError(f"{public_name(address)}: the name is not UTF-8; rename it")
        uri = _URI.fullmatch(address)
        if not uri:
            return cls(address, str(Path(address).expanduser().absolute()))
        if uri["scheme"] == "file":
            return cls(address, _file_system(address)[1])
        place, *settings = _SETTINGS.split(uri["rest"], maxsplit=1)
        host, _, key = place.partition("/")
        root = "?".join([address[: uri.start("rest")] + host + "/", *settings])
        return cls(public_name(address), _path(root, key), root)

    def __repr__(self) -> str:
        return self.name

    def __truediv__(self, child: str) -> "Location":
        return replace(self, name=f"{self.name.rstrip('/')}/{child}", path=f"{self.path.rstrip('/')}/{child}")

    def with_suffix(self, suffix: str) -> "Location":
        """The neighbour whose name is this one's followed by `suffix`."""
        return replace(self, name=self.name.rstrip("/") + suffix, path=self.path + suffix)

    @property
    def system(self) -> fs.FileSystem:
        return _file_system(self.root)[0]

    @property
    def is_local(self) -> bool:
        return not self.root

    @property
    def identity(self) -> str:
        """The same for every way of spelling this place."""
        if self.is_local:
            return os.path.realpath(self.path)
        return (public_name(self.root) + self.path.removeprefix(_path(self.root, "")).lstrip("/")).rstrip("/")

    def on_same_store(self, identity: str) -> "Location | None":
        """Another place, reached with this one's login and settings."""
        if self.is_local or not identity.startswith(top := public_name(self.root)):
            return None
        return replace(self, name=identity, path=_path(self.root, identity.removeprefix(top)))

    def info(self) -> fs.FileInfo:
        return self.system.get_file_info(self.path)

    def exists(self) -> bool:
        return bool(self.info().type != fs.FileType.NotFound)

    def entries(self, *, recursive: bool = False) -> dict[str, fs.FileInfo]:
        """What this folder holds, by path within it, in order. Empty if there is no such folder."""
        found = self.system.get_file_info(fs.FileSelector(self.path, allow_not_found=True, recursive=recursive))
        start = len(self.path.rstrip("/")) + 1
        try:
            return {info.path[start:]: info for info in sorted(found, key=lambda info: info.path)}
        except UnicodeDecodeError as error:
            raise UsageError(
                f"{error.object.decode(errors='backslashreplace')}: the name is not UTF-8; rename it"
            ) from None

    def open(self) -> pa.NativeFile:
        return self.system.open_input_file(self.path)

    def create(self) -> pa.NativeFile:
        if self.is_local:
            return pa.OSFile(self.path, "wb")  # which has a `fileno`
        return self.system.open_output_stream(self.path, compression=None)

    def read(self) -> bytes:
        with self.open() as file:
            return bytes(file.read())

    def write(self, data: bytes) -> None:
        """Writes the whole file in one step: no reader sees a part of it."""
        draft = self.with_suffix(".draft") if self.is_local else self
        with draft.create() as file:
            file.write(data)
        if draft is not self:
            Path(draft.path).replace(self.path)

    def make_folder(self) -> None:
        # Object stores need no folders, and Arrow would leave marker objects for them.
        if self.system.type_name not in ("s3", "gcs"):
            self.system.create_dir(self.path)

    def copy_to(self, target: "Location") -> None:
        if self.root == target.root and (self.is_local or self.info().size <= _LARGEST_COPY):
            self.system.copy_file(self.path, target.path)
        else:
            with self.open() as source, target.create() as sink:
                sink.upload(source, 8 << 20)

    def move_to(self, target: "Location") -> None:
        if self.is_local and target.is_local:
            shutil.move(self.path, target.path)
        else:
            self.copy_to(target)
            self.remove()

    def remove(self) -> None:
        """Removes this file or folder, if it is there."""
        with suppress(FileNotFoundError):
            if self.info().type == fs.FileType.Directory:
                self.system.delete_dir(self.path)
            else:
                self.system.delete_file(self.path)
