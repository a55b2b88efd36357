"""A short account in unstyled HTML, for a notebook or a GitHub step summary.

It is one line, which Markdown leaves alone. Users' text is inside <code>, where neither makes links or formulas of it.
"""

from collections.abc import Iterator, Sequence

from dqmap.reports.markup import Content, Markup, tag
from dqmap.reports.outline import Run, Section, accounts, causes, findings, headline, sections
from dqmap.reports.text import shortened

MAX_BYTES = 900_000  # GitHub drops a summary of over 1 MiB
_ROWS = 20
_SIGNS = {"passed": "✅", "warned": "⚠️", "failed": "❌"}
_MARKDOWN = str.maketrans({sign: f"&#{ord(sign)};" for sign in "[]|`*$"})


def brief(run: Run) -> str:
    parts, size = [tag("h3", f"{_SIGNS[run.status]} dqmap {run.status}: {headline(run)}").translate(_MARKDOWN)], 0
    for place, section in enumerate(every := sections(run)):
        part = tag("div", _section(section)).translate(_MARKDOWN)
        if (size := size + len(part.encode())) > MAX_BYTES:
            parts.append(tag("p", f"and {len(every) - place:,} more"))
            break
        parts.append(part)
    return tag("div", map(Markup, parts))


def _section(section: Section) -> Iterator[Content]:
    if section.name:
        yield tag("h4", _code(section.name), f" {section.status}")
    if job := section.job:
        yield tag("p", accounts(job))
    yield _table(["Why", ""], [[_code(subject), _code(message)] for subject, message in causes(section)])
    passed = [verdict for verdict in section.gates if verdict.status not in ("failed", "warned")]
    yield _table(["Gate", "", ""], [[_code(v.metric), v.status, _code(v.message)] for v in passed])
    if not job:
        return
    for title, outcome in (("Rejected as", "rejected"), ("Kept despite", "kept")):
        rows: list[list[Content]] = [
            [_code(found.name), f"{found.count:,}", *map(_code, (f"{one.file}:{one.line}", one.message, one.value))]
            for found in findings(job, outcome)
            for one in found.examples[:1]
        ]
        yield _table([title, "Rows", "First at", "Problem", "Value"], rows)
    yield _table(["Repair", "Rows"], [[_code(name), f"{count:,}"] for name, count in job.repairs.items()])


def _code(text: str | None) -> Content:
    return text and tag("code", shortened(text, 300))


def _table(titles: Sequence[str], rows: Sequence[Sequence[Content]]) -> Content:
    left = {"align": "left", "style": "text-align: left"}  # GitHub keeps only the first; Jupyter heeds only the second
    lines = [tag("tr", (tag("td", cell, **left) for cell in row)) for row in rows[:_ROWS]]
    if len(rows) > _ROWS:
        lines.append(tag("tr", tag("td", f"and {len(rows) - _ROWS:,} more", colspan=len(titles), **left)))
    return lines and tag("table", tag("tr", (tag("th", title, **left) for title in titles)), lines)
