"""The flags that ask for reports, and how a command ends."""

import os
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from dqmap.errors import describe_os_error
from dqmap.reports.terminal import print_result
from dqmap.reports.text import inert, inert_json

if TYPE_CHECKING:
    from dqmap.reports.outline import Run

Json = Annotated[bool, typer.Option("--json", help="Print the result as one line of JSON.")]


def _file(metavar: str, help: str) -> Any:
    return Annotated[str | None, typer.Option(metavar=metavar, help=help)]


REPORT_FLAGS = {
    "rejects": _file("FILE", "Write every rejected record to this .csv, .xlsx, .jsonl or .parquet file."),
    "report": _file("FILE.html", "Write a page that shows what was wrong, and where."),
    "junit": _file("FILE.xml", "Write a JUnit test case for each gate and check."),
    "prometheus": _file("FILE.prom", "Write the counts as Prometheus metrics."),
}


def finish(result: "Run", as_json: bool) -> NoReturn:
    if as_json:
        typer.echo(inert_json(result.to_dict()))
    else:
        print_result(result)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        _tell_github(result, as_json)
    raise typer.Exit(0 if result.passed else 1)


def _tell_github(result: "Run", as_json: bool) -> None:
    from dqmap.reports import github

    for annotation in github.annotations(result):
        typer.echo(annotation, err=as_json)  # the runner reads both streams
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            github.add_summary(result, summary)
        except OSError as error:  # as in a container that was handed the variable but not the file
            typer.echo(f"dqmap: no step summary was written: {inert(describe_os_error(error))}", err=True)
