"""Classes that users name as FILE.py:Class."""

import hashlib
import linecache
import sys
import traceback
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from dqmap.errors import UsageError, suggest

_OWN_FOLDER = str(Path(__file__).parent)
_FRAMES_SHOWN = 20


@dataclass(frozen=True)
class UserClass:
    """Carries its file's source, so a worker needs no copy of the file. Calling it makes an instance."""

    path: Path
    name: str
    source: bytes

    @classmethod
    def load(cls, address: str, base: type | tuple[type, ...], folder: Path | None = None) -> "UserClass":
        file, _, name = address.rpartition(":")
        if not file or not name.isidentifier():
            raise UsageError(f"{address}: expected FILE.py:Class")
        path = ((folder or Path()) / file).absolute()
        try:
            loaded = cls(path, name, path.read_bytes())
        except OSError as error:
            raise UsageError(f"{file}: cannot be read: {error.strerror}") from None
        try:
            with redirect_stdout(sys.stderr):  # standard output may be promised to --json
                defined = vars(loaded._module())
        except (Exception, SystemExit) as error:
            raise UsageError(f"{file} cannot be imported: {describe_exception(error)}") from None
        bases = base if isinstance(base, tuple) else (base,)
        fitting = [key for key, item in defined.items() if isinstance(item, type) and issubclass(item, bases)]
        if name not in fitting:
            kinds = " or ".join(f"dqmap.{kind.__name__}" for kind in bases)
            hint = f"; {suggest(name, fitting)}" if fitting else ""
            raise UsageError(f"{file} defines no {kinds} named '{name}'{hint}")
        return loaded

    @property
    def type(self) -> Any:
        return getattr(self._module(), self.name)

    def __call__(self) -> Any:
        return self.type()

    def _module(self) -> ModuleType:
        name = "dqmap_user_" + hashlib.sha256(bytes(self.path) + self.source).hexdigest()[:16]
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = file = str(self.path)
            if str(self.path.parent) not in sys.path:
                sys.path.append(str(self.path.parent))  # for the modules beside it
            try:
                linecache.cache[file] = (len(self.source), None, decode_source(self.source).splitlines(True), file)
                exec(compile(self.source, file, "exec"), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]


def describe_exception(error: BaseException, *, with_message: bool = True) -> str:
    """The exception, and then its traceback without dqmap's own frames."""
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_OWN_FOLDER)
    ]
    summary = f"{type(error).__name__}: {error}" if with_message else type(error).__name__
    return "\n".join([summary, "".join(traceback.format_list(frames[-_FRAMES_SHOWN:]))]).rstrip()
