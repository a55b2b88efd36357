"""What makes a row the header, a title or a repeat of the header, in any format that has one."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import Ints, arrow_flags, flags
from dqmap.counters import BLANK, COMMENT, HEADER, TITLE
from dqmap.errors import UnreadableFile, listing
from dqmap.formats.columns import Request, fold
from dqmap.formats.options import InputOptions
from dqmap.mapper import Spelling

MAX_TITLE_LINES = 1000


class NoHeader(UnreadableFile):
    pass


def find_header(rows: Iterable[Sequence[str]], request: Request) -> tuple[list[str], Sequence[str]]:
    """For rows already cut into cells: the counter of each row above the data, and the header's cells."""
    options, above, titles = request.options, list[str](), dict[int, Sequence[str]]()
    for number, cells in enumerate(rows, 1):
        if number > options.skip_lines + MAX_TITLE_LINES:
            break
        if number <= options.skip_lines:
            above.append(TITLE)
        elif not "".join(cells).strip():
            above.append(BLANK)
        elif options.comment and "".join(cells).startswith(options.comment):
            above.append(COMMENT)
        elif not options.header:
            break
        elif not request.declared or request.is_header(cells):
            _refuse_cells_above(request, cells, titles)
            return [*above, HEADER], cells
        else:
            above.append(TITLE)
            titles[number] = cells
    if options.header:
        raise NoHeader(no_header(request, list(titles.values())))
    return above, ()


def _refuse_cells_above(request: Request, header: Sequence[str], titles: Mapping[int, Sequence[str]]) -> None:
    """A title may lie in a margin beside the table, which is no column of it."""
    named = [place for place, name in enumerate(header) if name.strip()]
    rows = {line: [row[p] for p in named] for line, row in titles.items() if not "".join(row[named[-1] + 1 :]).strip()}
    filled = {line: row for line, row in rows.items() if any(row)}
    refuse_data_above(request, [header[p] for p in named], filled, max(titles, default=0), Spelling())


def refuse_data_above(
    request: Request, names: Sequence[str], titles: Mapping[int, Sequence[str]], last_title: int, spelling: Spelling
) -> None:
    bound = request.bind(names) if titles else []
    for line, values in titles.items():
        if len(values) < len(bound) or any(values[len(bound) :]):
            continue
        row = {name: pa.array([value]) for name, value in zip(bound, values, strict=False) if name}
        if request.passes(pa.record_batch(row), spelling):
            raise UnreadableFile(
                f"line {line} is above the header, yet would pass as a row; "
                f"if it is a title, set `input: {{skip_lines: {last_title}}}`"
            )


def no_header(request: Request, candidates: Sequence[Sequence[str]]) -> str:
    if not candidates:
        return "it has no header: it holds only blank or skipped lines"
    nearest = max(candidates, key=request.count_declared)
    if request.count_declared(nearest):
        return request.describe_missing(request.missing(nearest), nearest)
    return (
        f"no header among its first {MAX_TITLE_LINES:,} lines names the columns "
        f"{listing(column.name for column in request.declared)}; add `aliases`, "
        "or under `input` set `header: false`, the `delimiter` or the `encoding`"
    )


def match_footer(line: str, options: InputOptions, padding: str) -> re.Match[str] | None:
    """A spreadsheet pads the footer with separators to the width of the table."""
    footer = re.compile(options.footer or "")
    return footer.fullmatch(line) or footer.fullmatch(line.rstrip(" " + padding))


def stated_rows(footer: re.Match[str]) -> int | None:
    if "rows" not in footer.re.groupindex:
        return None
    digits = re.sub(r"[,. ']", "", footer["rows"] or "")
    if not digits.isdecimal() or len(digits) > 30:
        raise UnreadableFile("its footer's `rows` group is not a whole number")
    return int(digits)


class Heading:
    """A file's header, as later rows are compared with it: joined files repeat theirs."""

    def __init__(
        self, names: tuple[str, ...], spellings: tuple[tuple[str, str], ...], required: tuple[str, ...]
    ) -> None:
        self.spellings = {fold(name): fold(name) for name in names} | dict(spellings)
        self.order = self._meanings(names)
        self.required = set(required or self.order)
        forms: dict[str, list[str]] = {}
        for name in (*names, *self.spellings):
            forms.setdefault(self.spellings[fold(name)], []).append(name.strip())
        self.forms = [form for spelled in forms.values() for form in spelled]
        telling = [name for name in self.order if name in self.required][:3]
        self.patterns = ["(?i)" + "|".join(map(_loose_pattern, forms[name])) for name in telling]

    @staticmethod
    def of(names: Sequence[str], request: Request) -> "Heading":
        required = tuple(column.name for column in request.declared if not column.optional)
        return _shared_heading(tuple(names), tuple(request.spellings.items()), required)

    def suspects(self, numbers: Ints, texts: pa.Array) -> tuple[Ints, pa.Array]:
        """Those of some records whose text may be a header."""
        for pattern in self.patterns:
            found = flags(pc.match_substring_regex(texts, pattern))
            numbers, texts = numbers[found], texts.filter(arrow_flags(found))
        return numbers, texts

    def repeats(self, numbers: Ints, texts: pa.Array, names_in: Callable[[bytes], Sequence[str]]) -> Ints:
        """Those of some records that repeat the header. Each distinct text is cut into names once."""
        numbers, texts = self.suspects(numbers, texts)
        distinct = texts.view(pa.binary()).dictionary_encode()
        verdicts = pa.array(
            (self.is_repeated_by(names_in(text)) for text in distinct.dictionary.to_pylist()), pa.bool_()
        )
        return numbers[flags(verdicts.take(distinct.indices))]

    def is_repeated_by(self, names: Sequence[str]) -> bool:
        """A header with other columns, or another order, makes the file unreadable."""
        meanings = self._meanings(names)
        if meanings == self.order:
            return True
        if self.required <= set(meanings) and len(set(meanings) & set(self.order) - {""}) > 1:
            raise UnreadableFile(
                "a later header has other columns than the first, or another order; "
                "if this is several files joined together, pass them one by one"
            )
        return False

    def _meanings(self, names: Sequence[str]) -> list[str]:
        return [self.spellings.get(fold(name), fold(name)) for name in names]


_shared_heading = lru_cache(maxsize=64)(Heading)


def _loose_pattern(name: str) -> str:
    return ".*".join(re.findall(r"[^\W_]+", name))
