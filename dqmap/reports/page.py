"""The HTML report: one file, with no script, that loads nothing."""

from collections.abc import Iterator
from pathlib import Path

from dqmap.jobs.result import Result
from dqmap.reports.markup import Content, Markup, tag
from dqmap.reports.outline import Run, Section, causes, files_of, headline, sections
from dqmap.reports.panels import capped, gates_panel, job_panels, name_of, pill, said, started
from dqmap.reports.text import counted

MAX_BYTES = 1_900_000
_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)


def page(run: Run) -> str:
    """Lists get shorter until it fits, and each says how many entries it leaves out."""
    style = Markup(Path(__file__).with_suffix(".css").read_text("utf-8"))
    head = tag("head", _HEAD, tag("title", f"{run.status.title()}: {headline(run)}"), tag("style", style))
    for most in (60, 20, 6, 2, 0):
        text = "<!doctype html>\n" + tag("html", head, tag("body", tag("main", _body(run, most))), lang="en")
        if len(text.encode()) < MAX_BYTES:
            break
    return text


def _body(run: Run, most: int) -> Iterator[Content]:
    parts = sections(run)
    gravest_first = sorted(parts, key=lambda section: section.status != "failed")
    why = [(section.name, *cause) for section in gravest_first for cause in causes(section)]
    yield tag(
        "header",
        tag("h1", run.status.title()),
        tag("p", headline(run), " ", _fate(run) if isinstance(run, Result) else None, class_="headline"),
        why and tag("ul", capped(why, 8, lambda cause: _cause(*cause), "li"), class_="why"),
        tag("p", _subject(run), class_="muted"),
        class_=run.status,
    )
    if any(section.name for section in parts):
        yield tag("section", tag("h2", "Rules" if isinstance(run, Result) else "Steps"), map(_step, enumerate(parts)))
    for place, section in enumerate(parts):
        if section.name and (section.job or section.gates):
            yield tag("h2", pill(section.status), name_of(section.name), id=f"part-{place}", class_="part")
        yield job_panels(section.job, section.gates, most) if section.job else gates_panel(section.gates, most)
    yield tag("footer", "Checked by dqmap", f" in run {run.run_id}" if isinstance(run, Result) else None)


def _cause(step: str, subject: str, message: str) -> Markup:
    place = step and subject != f"{step}:" and [name_of(step), ": "]
    return tag("li", place or None, name_of(subject), " ", said(message))


def _fate(job: Result) -> Content:
    if not job.output:
        return None
    return ["Published to " if job.published else "Nothing was published to ", name_of(job.output.name), "."]


def _subject(run: Run) -> Content:
    if not isinstance(run, Result):
        return ["The pipeline ", name_of(run.name), f", {run.ended:%Y-%m-%d %H:%M} UTC"]
    files = [*files_of(run), *(note.file for note in run.errors)]
    return [
        name_of(files[0]) if len(files) == 1 else counted(len(files), "file"),
        run.rules and [" against ", name_of(run.rules)],
        f", {started(run.run_id)}",
    ]


def _step(numbered: tuple[int, Section]) -> Markup:
    place, section = numbered
    name, job = name_of(section.name), section.job
    outcome = ["; " if section.message else None, headline(job), " ", _fate(job)] if job else None
    return tag(
        "div",
        pill(section.status),
        tag("a", name, href=f"#part-{place}") if job or section.gates else name,
        tag("span", said(section.message), outcome, class_="muted"),
        class_="step",
    )
