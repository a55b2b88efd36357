"""Where the parts of a date lie in its text: `strptime` patterns, as regular expressions over shapes."""

import re
from functools import lru_cache
from typing import NamedTuple

from dqmap.config import Invalid
from dqmap.rules.shapes import MINUS, SPACE

_MONTHS = b"january february march april may june july august september october november december".split()
_WEEKDAYS = b"monday tuesday wednesday thursday friday saturday sunday".split()


def _names(group: bytes, names: list[bytes], *more: bytes) -> bytes:
    return b"(?P<%b>%b)" % (group, b"|".join([*names, *more, *(name[:3] for name in names)]))


_MONTH_NAME, _WEEKDAY = _names(b"month_name", _MONTHS, b"sept"), _names(b"weekday", _WEEKDAYS)
_OFFSET = (
    rb"(?P<offset>(?:UTC|GMT)?(?:\+|(?P<west>%b))(?P<offset_hours>11)(?::?(?P<offset_minutes>11))?|Z|UTC|GMT)" % MINUS
)
_HALF = rb"(?P<half>[ap])\.?m\.?"
_NUMBERS = {  # each directive's field, and its least and most digits
    "Y": ("year", 4, 4),
    "y": ("short_year", 2, 2),
    "m": ("month", 1, 2),
    "d": ("day", 1, 2),
    "j": ("day_of_year", 1, 3),
    "H": ("hour", 1, 2),
    "I": ("hour", 1, 2),
    "M": ("minute", 1, 2),
    "S": ("second", 1, 2),
    "f": ("fraction", 1, 9),
}
_WORDS = {
    **dict.fromkeys("bBh", _MONTH_NAME),
    **dict.fromkeys("aA", _WEEKDAY),
    **dict.fromkeys("zZ", _OFFSET),
    "p": _HALF,
    "%": b"%",
}
_SHORTHAND = {"F": "%Y-%m-%d", "T": "%H:%M:%S", "R": "%H:%M", "D": "%m/%d/%y", "e": "%d", "k": "%H", "l": "%I"}
_EXAMPLE = "such as '%d/%m/%Y %H:%M'"


def _translated(format: str) -> bytes:
    format = re.sub(r"%[-#:]?(.)", lambda found: _SHORTHAND.get(found[1], f"%{found[1]}"), format.strip())
    tokens = re.findall(r"[.,]%f|%.?|\s+|.", format)
    is_number = [token[1:] in _NUMBERS or token in "0123456789" for token in tokens]
    parts = []
    for place, token in enumerate(tokens):
        if token[1:] == "%f":  # programs leave out a fraction that is zero
            parts.append(b"(?:%b(?P<fraction>1{1,9}))?" % re.escape(token[0].encode()))
        elif token[0] == "%" and token[1:] in _NUMBERS:
            field, least, most = _NUMBERS[token[1:]]
            crowded = token != "%f" and sum(is_number[max(place - 1, 0) : place + 2]) > 1  # is 1112026 in November?
            parts.append(b"(?P<%b>1{%d,%d})" % (field.encode(), most if crowded else least, most))
        elif token[0] == "%":
            if token[1:] not in _WORDS:
                known = " ".join(f"%{key}" for key in (*_NUMBERS, *_WORDS))
                raise Invalid(f"unknown directive '{token}'; expected one of: {known}")
            parts.append(_WORDS[token[1:]])
        elif token in "0123456789":
            parts.append(b"(?P<digit_%d_is_%b>1)" % (place, token.encode()))
        elif token == "Z" and place == len(tokens) - 1:
            parts.append(b"(?P<offset>Z)")
        else:
            parts.append(SPACE + b"+" if token.isspace() else re.escape(token.encode()))
    return b"".join(parts)


def compiled(format: str) -> re.Pattern[bytes]:
    try:
        pattern = re.compile(_translated(format), re.IGNORECASE)
    except re.error:
        raise Invalid(f"'{format}' holds one part twice; %m is the month and %M the minute") from None
    fields = pattern.groupindex.keys()
    if len(fields & {"year", "short_year"}) != 1 or len(fields & {"month", "month_name", "day_of_year"}) != 1:
        raise Invalid(f"'{format}' needs one year (%Y) and one month (%m or %b); write a `strptime` pattern {_EXAMPLE}")
    if "day_of_year" in fields and "day" in fields:
        raise Invalid(f"'{format}' holds the day twice")
    if re.search("%[-#]?[Il]", format) and "half" not in fields:
        raise Invalid(f"'{format}' has a 12-hour clock (%I) and no %p; %H is the 24-hour clock")
    return pattern


_TIME = (
    rb"(?:(?:T|,?%b+)(?P<hour>1{1,2}):(?P<minute>11)(?::(?P<second>11)(?:[.,](?P<fraction>1{1,9}))?)?" % SPACE
    + rb"(?:%b?%b)?(?:%b?%b)?)?" % (SPACE, _HALF, SPACE, _OFFSET)
)
ISO_DATES = ("%Y-%m-%d", "%Y%m%d")
USUAL_DATES = (
    *ISO_DATES,
    *("%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %b %Y", "%d %b, %Y", "%d-%b-%Y", "%d/%b/%Y", "%d%b%Y", "%b %d, %Y", "%b %d %Y"),
)


@lru_cache
def with_any_time(dates: tuple[str, ...]) -> tuple[re.Pattern[bytes], ...]:
    """Patterns for these date formats, each perhaps with a weekday before it and a time after it."""
    weekday = b"(?:%b,?%b)?" % (_WEEKDAY, SPACE)
    ordinal = (b"(?P<day>1{1,2})", b"(?P<day>1{1,2})(?:st|nd|rd|th)?")
    patterns = (re.compile(weekday + _translated(date).replace(*ordinal) + _TIME, re.IGNORECASE) for date in dates)
    return (*patterns, compiled("%Y%m%dT%H%M%S"), compiled("%Y%m%dT%H%M%S%z"))


class Layout(NamedTuple):
    spans: dict[str, tuple[int, int]]  # of each field written in digits
    words: dict[str, int]  # what the rest of the text says


@lru_cache(maxsize=1 << 12)
def layouts(shape: bytes, patterns: tuple[re.Pattern[bytes], ...]) -> tuple[Layout, ...]:
    """One for each pattern that `shape` fits."""
    return tuple(_layout(match) for pattern in patterns if (match := pattern.fullmatch(shape)))


def _layout(match: re.Match[bytes]) -> Layout:
    found = {name: text.lower() for name, text in match.groupdict().items() if text}
    words = {"fits": 1, "fraction_digits": len(found.get("fraction", b""))}
    for field, names in (("month_name", _MONTHS), ("weekday", _WEEKDAYS), ("half", [b"a", b"p"])):
        if field in found:
            words[field] = 1 + [name[:3] for name in names].index(found[field][:3])
    if "offset" in found:
        words["offset_sign"] = -1 if "west" in found else 1
    return Layout({name: match.span(name) for name, text in found.items() if text.isdigit()}, words)
