"""Text that some reader of a report would obey, and a file that has it in its name, its header and its values."""

import csv
import io

from support import write

SCRIPT = "<script>document.title='taken'</script><img src=x onerror=alert(1)>"
TEXTS = [
    SCRIPT,
    "\x1b[2J\x1b]0;title\x07",
    "[bold red]loud[/] [link](x) `a|b` $x$",
    "=1+1",
    "@SUM(A1)",
    " +1+1",
    "-2+3",
    "x;=1+1\n=2+2",
    "x\n::error::forged\n\n# heading",
    "##[error]forged",
    "<r><t>a</t></r></is></c><c><f>1+1</f></c><r></r>",
    "]]>\x00\uffff\u202e%0A\"'&amp;",
]
COLUMN = '::warning::<b>"x",\x1b[31m'
FILE = "::error::=<i>,%0A\n##[group]\x1b[1m.csv"


def hostile_job():
    """The file and its rules, under which each text is an example of a reason of its own."""
    names = [COLUMN, *(f"c{place}" for place in range(1, len(TEXTS)))]
    rows = [[text if place == other else "1" for other in range(len(names))] for place, text in enumerate(TEXTS)]
    csv.writer(content := io.StringIO()).writerows([names, *rows])
    columns = {name: {"type": "int", "reason": f"BAD_{place}"} for place, name in enumerate(names)}
    return write(FILE, content.getvalue()), {"columns": columns}
