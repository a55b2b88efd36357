"""What can go wrong, each with the exit status that it gives."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class DqmapError(Exception):
    """A fault with a message written for the user."""

    exit_status = 3


class UnreadableFile(DqmapError):
    """One input cannot be read at all. The message gives the cause; whoever reports it adds the file's name."""

    exit_status = 1


class UsageError(DqmapError):
    """Wrong arguments, or a mistake in a rules or pipeline file."""

    exit_status = 2


class RunError(DqmapError):
    """The run broke: disk, network, or a task out of attempts."""


def is_hopeless(error: BaseException) -> bool:
    """Whether another attempt is sure to meet the same error."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


def describe_os_error(error: OSError) -> str:
    if not error.errno:
        return str(error)
    if is_hopeless(error):
        return f"{os.strerror(error.errno)}; a job needs room in its work folder (--work-dir) and beside its output"
    place = f" ({error.filename})" if error.filename else ""
    detail = "" if error.strerror == os.strerror(error.errno) else f": {error.strerror}"
    return f"{os.strerror(error.errno)}{place}{detail}"


@contextmanager
def os_errors_as_run_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(describe_os_error(error)) from error


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, or else the choices."""
    by_folded = {choice.casefold(): choice for choice in known}
    if close := get_close_matches(name.casefold(), by_folded, n=1):
        return f"did you mean '{by_folded[close[0]]}'?"
    return f"expected one of: {listing(by_folded.values(), 30)}"


def listing(names: Iterable[str], most: int = 10) -> str:
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if len(every) > most else "")
