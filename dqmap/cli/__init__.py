"""Arguments in, one library call, exit status out."""

import atexit
import gc
import os
import pkgutil
import signal
import sys
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperArgument, TyperCommand

import dqmap
from dqmap.cli import commands
from dqmap.errors import DqmapError
from dqmap.reports.text import inert, inert_json
from dqmap.startup import collect_less

INTERRUPTED = 130


class _Command(TyperCommand):
    """Shows arguments as they are written: Typer would add brackets and Python types."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(str(one.metavar) for one in self.params if isinstance(one, TyperArgument))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments = [(one.metavar, one.help or "") for one in self.params if isinstance(one, TyperArgument)]
        options = [one.get_help_record(ctx) for one in self.get_params(ctx) if not isinstance(one, TyperArgument)]
        for title, records in (("Arguments", arguments), ("Options", options)):
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


app = typer.Typer(
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _module in pkgutil.iter_modules(commands.__path__):
    app.command(_module.name.rstrip("_"), cls=_Command)(import_module(f"{commands.__name__}.{_module.name}").command)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"dqmap {dqmap.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Clean and gate data files, with every record accounted for.

    \b
    Example:
      dqmap init export.csv > rules.yaml
      dqmap clean export.csv -r rules.yaml -o clean --report report.html
    """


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
