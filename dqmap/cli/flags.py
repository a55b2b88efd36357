"""The arguments that several commands share."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from dqmap.errors import UsageError
from dqmap.reports.terminal import progress_bar
from dqmap.startup import load_arrow, reuse_memory


def _choice(choices: str, help: str) -> Any:
    """The API judges the value; this shows the choices and completes them."""
    return typer.Option(metavar=choices, help=help, autocompletion=lambda: choices.split("|"))


Inputs = Annotated[list[str], typer.Argument(metavar="INPUT...", help="Files, folders, globs or URIs; - for a pipe.")]
Output = Annotated[str, typer.Option("-o", "--output", metavar="OUT", help="The folder to publish.")]
Format = Annotated[str | None, _choice("parquet|csv|jsonl", "Of the parts. Default: parquet.")]
Mode = Annotated[str | None, _choice("overwrite|append", "What to do if OUT is not empty.")]
Params = Annotated[list[str] | None, typer.Option("-D", metavar="KEY=VALUE", help="A parameter. Can be repeated.")]

RUN_FLAGS = {
    "params": Params,
    "split_size": Annotated[str | None, typer.Option(metavar="SIZE", help="Such as 64MiB. Default: 8 to 128 MiB.")],
    "workers": Annotated[int | None, typer.Option(metavar="N", help="Tasks at once. Default: one per core.")],
    "work_dir": Annotated[str | None, typer.Option(metavar="DIR", help="For run records and rejects. Default: .dqmap")],
    "fail_on": Annotated[str | None, _choice("fail|warn", "With warn, a warning fails the run.")],
    "accept_history": Annotated[
        bool | None,
        typer.Option("--accept-history", help="Pass `of: history` gates once, and start the history again."),
    ],
    "cluster": Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run the tasks on this Dask scheduler.")],
    "resume": Annotated[bool | None, typer.Option("--resume", help="Reuse the finished splits of an interrupted run.")],
    "task_timeout": Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Kill a worker that is stuck this long. Default: 600.")
    ],
}

Command = Callable[..., None]


def with_flags(*groups: dict[str, Any]) -> Callable[[Command], Command]:
    """Gives a command the flags of `groups`, which reach it in `**flags`. Each is None unless it was given."""

    def extend(command: Command) -> Command:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        shared = {name: annotation for group in groups for name, annotation in group.items()}
        added = [
            inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=a) for n, a in shared.items()
        ]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        command.__annotations__ |= shared
        return command

    return extend


def parse_params(pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or ():
        if not pair.partition("=")[0] or "=" not in pair:
            raise UsageError("-D takes KEY=VALUE")
    return dict(pair.split("=", 1) for pair in pairs or ())


@contextmanager
def api_options(flags: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """`flags` as the API takes them, with a progress bar."""
    reuse_memory()
    load_arrow()
    try:
        with progress_bar() as progress:
            yield {**flags, "params": parse_params(flags["params"]), "progress": progress}
    except BaseException:
        if flags["prometheus"]:
            from dqmap.reports.files import note_breakdown

            note_breakdown(flags["prometheus"])
        raise
