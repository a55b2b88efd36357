"""Arguments in, one library call, exit status out."""

import atexit
import gc
import os
import pkgutil
import signal
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

import dqmap
from dqmap.cli import commands
from dqmap.errors import DqmapError
from dqmap.reports.terminal import inert
from dqmap.reports.text import inert_json
from dqmap.startup import collect_less

INTERRUPTED = 130

app = typer.Typer(help=dqmap.__doc__, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for _module in pkgutil.iter_modules(commands.__path__):
    app.command(_module.name.rstrip("_"))(import_module(f"{commands.__name__}.{_module.name}").command)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"dqmap {dqmap.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


class _Interrupted(BaseException):
    """Stands in for KeyboardInterrupt, which Typer would swallow."""


def _interrupt(*_: object) -> NoReturn:
    raise _Interrupted


def main() -> None:
    collect_less()
    atexit.register(gc.freeze)  # or leaving would search every object for cycles
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="dqmap")
    except DqmapError as error:
        _stop(str(error), error.exit_status)
    except _Interrupted:
        _stop("interrupted; no partial output was left", INTERRUPTED)
    except Exception as error:
        if os.environ.get("DQMAP_DEBUG"):
            raise
        _stop(
            f"{type(error).__name__}: {error}\nSet DQMAP_DEBUG=1 to see where this came from.", DqmapError.exit_status
        )


def _stop(message: str, status: int) -> NoReturn:
    typer.echo("dqmap: " + "\n  ".join(map(inert, message.split("\n"))), err=True)
    if "--json" in sys.argv:
        typer.echo(inert_json({"status": "failed", "errors": [{"file": None, "message": message}]}))
    sys.exit(status)
