from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from dqmap.cli.reporting import Json
from dqmap.errors import UsageError
from dqmap.reports.runs import print_run, print_runs
from dqmap.reports.text import inert_json
from dqmap.startup import load_arrow


def command(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Show this run, by its id or as `last`.")] = None,
    job: Annotated[str, typer.Option(metavar="TEXT", help="List only the jobs with this in their name.")] = "",
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="How many runs to list.")] = 20,
    prune: Annotated[
        str | None, typer.Option(metavar="AGE", help="Remove older runs and their rejects, as in --prune 90d.")
    ] = None,
    work_dir: Annotated[
        str | None, typer.Option(metavar="DIR", help="Default: .dqmap, here or in a folder here.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show past runs, and each job's trend.

    \b
    Examples:
      dqmap runs --job orders
      dqmap runs last --json
    """
    load_arrow()
    from dqmap.config import Document
    from dqmap.pipeline import runs
    from dqmap.pipeline.spec import age_of

    works = runs.work_folders(work_dir)
    if prune is not None:
        if run or job:
            raise UsageError("--prune goes by age alone, so it takes no RUN and no --job")
        with Document("--prune", Path()).locating():
            count = runs.prune(runs.only(works), age_of(prune))
        typer.echo(inert_json({"pruned": count}) if as_json else f"Removed {count:,} run{'s' * (count != 1)}.")
    elif run:
        work, record = runs.find(works, run, runs.is_eventful, bool)
        record = runs.shown(work, record)
        typer.echo(inert_json(record)) if as_json else print_run(record)
    else:
        found = list(islice((one for one in runs.newest_first(works) if job in one[1].get("job", "")), limit))
        listed, trends = [runs.brief(record) for _, record in found], runs.trends(found)
        typer.echo(inert_json({"runs": listed, "trends": trends})) if as_json else print_runs(listed, trends)
