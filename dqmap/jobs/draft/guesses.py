"""What one column's sample suggests. Every guess is tried with the rules' own readers."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import Flags, flags
from dqmap.formats.options import InputOptions
from dqmap.rules.causes import USUAL_MARKERS
from dqmap.rules.column import Column
from dqmap.rules.column_spec import ColumnSpec
from dqmap.rules.kinds import Notation
from dqmap.rules.numbers import MAX_PRECISION
from dqmap.rules.text import has_byte, trimmed

Keys = dict[str, Any]

_FORMS = ("email", "url", "uuid", "ip", "iban")
_TIMES = ("", " %H:%M", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", ", %H:%M", ", %H:%M:%S", ", %I:%M:%S %p")
# Those that need a `format`: a separator, and the year's directive and digits.
_SHORT_DATES = (("/", "%Y", 4), ("-", "%Y", 4), ("/", "%y", 2), ("-", "%y", 2), (".", "%y", 2))
MAX_CHOICES = 12
MAX_SCALE = 6


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words in a column's name.
_CODES = _words("zip zipcode postal postcode pin pincode plz phone tel mobile fax ssn aadhaar card isbn ean upc")
_PERSONAL = _words(
    "firstname lastname surname fullname username email mail phone telephone tel mobile address street dob birth "
    "birthday birthdate ssn aadhaar passport password token secret iban salary diagnosis religion ethnicity"
)
_PEOPLE = _words("name first last middle full given family customer client user contact employee patient student owner")
# Values are copied only from columns named like these: elsewhere a few repeated values may be people.
_CATEGORIES = _words("status state type kind category level tier priority channel method mode unit size stage item")
_BIRTH = _words("dob birth birthday birthdate born")
_TIMELY = _words("date day dt dob time ts timestamp at on")


@dataclass
class Guess:
    failing: Flags  # by row
    keys: Keys = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)


def guess_column(name: str, values: pa.Array, notation: Notation, stored: pa.DataType | None = None) -> Guess:
    """`stored` is the type that the files give the column."""
    return _Profile(name, values, notation).guess(_keys_of(stored) if stored else {})


def _keys_of(stored: pa.DataType) -> Keys:
    """For the types that a sample's text would narrow: a float that is whole in the sample need not always be."""
    if pa.types.is_floating(stored):
        return {"type": "float"}
    if pa.types.is_decimal(stored):
        fits = 0 <= stored.scale <= stored.precision <= MAX_PRECISION
        return {"type": "decimal", "scale": stored.scale, "precision": stored.precision} if fits else {"type": "string"}
    if pa.types.is_timestamp(stored):
        return {"type": "timestamp"} | ({"timezone": stored.tz} if stored.tz else {})
    return {}


def decimal_mark(columns: Iterable[pa.Array], notation: Notation) -> str | None:
    """The mark that the numbers show, if some of them cannot be read without it."""
    columns = [values for values in columns if has_byte(values, ",", ",") or has_byte(values, ".", ".")]
    if notation.marks == "." and not any(has_byte(values, ",", ",") for values in columns):
        return None
    votes, needed = Counter[str](), False
    for values in columns:
        profile = _Profile("", values, notation)
        point, comma = (profile.reads({"type": "float"}, Notation(mark)) for mark in ".,")
        if profile.enough(point | comma):
            votes += Counter({".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())})
            needed |= bool(((point | comma) & ~profile.reads({"type": "float"})).any())
    ranked = [*votes.most_common(), ("", 0), ("", 0)]
    return ranked[0][0] if needed and ranked[0][1] > 4 * ranked[1][1] else None


def reads_as_data(guesses: Mapping[str, Guess], notation: Notation) -> bool:
    """Whether the column names are a row like the others. Years are taken for names."""
    if _passes(pa.array(list(guesses)), {"is": "email", "required": True}, notation).any():
        return True
    telling = {name: guess.keys for name, guess in guesses.items() if guess.keys.keys() & {"type", "is"}}
    if len(telling) > 1 and all(re.fullmatch(r"(19|20)\d\d", name) for name in telling):
        return False
    fits = [_passes(pa.array([name]), keys, notation)[0] for name, keys in telling.items()]
    return 2 * sum(fits) > len(fits)


def _passes(values: pa.Array, keys: Keys, notation: Notation) -> Flags:
    return _column(json.dumps(keys)).accepts(values, notation)


@lru_cache(maxsize=256)
def _column(keys: str) -> Column:
    return Column("", ColumnSpec.model_validate(json.loads(keys)), InputOptions())


class _Profile:
    def __init__(self, name: str, values: pa.Array, notation: Notation) -> None:
        self.values, self.notation = values.fill_null(""), notation
        self.words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
        self.bare = trimmed(self.values)
        self.markers = pa.array(USUAL_MARKERS).filter(pc.is_in(pa.array(USUAL_MARKERS), self.bare)).to_pylist()
        counts = self.bare.filter(pc.invert(pc.is_in(self.bare, pa.array(["", *USUAL_MARKERS])))).value_counts()
        # The distinct values that are not blank or a marker, and how many rows have each.
        self.distinct, self.counts = counts.field("values"), counts.field("counts").to_numpy()
        self.total = int(self.counts.sum())
        self.result = Guess(np.zeros(len(values), bool))
        self._read: dict[tuple[str, Notation], Flags] = {}

    def guess(self, stored: Keys) -> Guess:
        guess = self.result
        if not self.total and not stored:
            guess.notes.append("empty in the sample")
            return guess
        if stored.get("type") == "timestamp" and self._matching(r"\.\d{6}\d*[1-9]").any():
            stored["scale"] = 9
        if keys := stored or self._typed():
            keys |= {"nulls": self.markers} if self.markers else {}
        else:
            keys = self._text()
        if self.total and not flags(pc.is_in(self.bare, pa.array(["", *keys.get("nulls", ())]))).any():
            keys["required"] = True
        guess.failing = ~_passes(self.values, keys, self.notation)
        if failing := int(guess.failing.sum()):
            guess.notes.append(f"{failing:,} of {len(self.values):,} values fail")
        if self.words & {"id", "uuid", "key"} and len(self.distinct) == len(self.values) >= 20:
            guess.notes.append("no repeats; add `unique: true` if it is a key")
        if keys.get("is") in ("email", "ip", "iban", "luhn") or self._is_personal():
            keys["sensitive"] = True
            guess.notes.append("looks personal; `mask` would hide it in the output too")
        guess.keys = keys
        return guess

    def reads(self, keys: Keys, notation: Notation | None = None) -> Flags:
        notation = notation or self.notation
        if (question := (repr(keys), notation)) not in self._read:
            self._read[question] = _passes(self.distinct, keys, notation)
        return self._read[question]

    def enough(self, passing: Flags) -> bool:
        """Whether the values that do not pass are few enough to be dirt."""
        return self.total - self._rows(passing) <= max(self.total / 10, min(2, self.total / 4))

    def _rows(self, which: Flags) -> int:
        return int(self.counts[which].sum())

    def _matching(self, pattern: str) -> Flags:
        return flags(pc.match_substring_regex(self.distinct, pattern))

    def _is_personal(self) -> bool:
        return bool(self.words & _PERSONAL or (self.words and self.words <= _PEOPLE))

    def _typed(self) -> Keys | None:
        # A lone Y or F is as likely a grade or a sex.
        words = self._matching(r"^\D" if len(self.distinct) > 1 else r"^\D\w")
        if self.enough(words) and self.enough(words & self.reads({"type": "bool"})):
            return {"type": "bool"}
        if not self.enough(self._matching(r"\d")):
            return None
        keys = self._dated() if self.words & _TIMELY or not self.enough(self._matching(r"^-?\d+([.,]\d+)?$")) else None
        return keys if keys or self.result.questions or self._is_code() else self._number()

    def _is_code(self) -> bool:
        if self._matching(r"^\d+E\d+$").any() and not self._matching(r"[.,]|[eE][-+]").any():
            self.result.notes.append("text, since a value such as 12E3 is more likely a code than a number")
            return True
        if not self.enough(digits := self._matching(r"^\+?\d+$")):
            return False
        zero_led = self._rows(self._matching(r"^0\d"))
        same_length = len(pc.binary_length(self.distinct.filter(pa.array(digits))).unique()) == 1
        if zero_led and (same_length or zero_led > self.total / 100):
            self.result.notes.append("text, to keep its leading zeros")
            return True
        is_long = self._rows(self._matching(r"^(\d{16,}|\+\d{9,})$")) > self.total / 10
        return is_long or bool(self.words & _CODES and self.enough(self._matching(r"\d{4}")))

    def _number(self) -> Keys | None:
        for repair in ({}, {"repair": ["money"]}):
            if repair and self._mixes_currencies():
                self.result.questions.append(
                    "Are these in one currency? If so, add `type: decimal, repair: [money]`, which drops the symbols."
                )
                break
            floats, ints = (self.reads({"type": type} | repair) for type in ("float", "int"))
            if self.notation.delimiter != ",":
                ints &= floats  # that 1.234 could be an int does not show that it is one
            if floats.all():
                return self._number_type(floats, ints, repair) | repair
            either = np.logical_or(*(self.reads({"type": "float"} | repair, Notation(mark)) for mark in ".,"))
            if not repair and self.reads({"type": "float", "repair": ["money"]})[~either].any():
                continue
            if self.enough(floats | ints):
                return self._number_type(floats | ints, ints, repair) | repair
            if self.enough(either):
                self.result.questions.append(
                    "Is 1,234 or 1.234 here over a thousand? Set `input: {decimal_mark: '.'}` or `','`, then a `type`."
                )
                break
        return None

    def _mixes_currencies(self) -> bool:
        amounts = self.reads({"type": "float", "repair": ["money"]}, Notation("."))
        amounts = amounts | self.reads({"type": "float", "repair": ["money"]}, Notation(","))
        symbols = pc.replace_substring_regex(self.distinct.filter(pa.array(amounts)), r"[^\pL\p{Sc}]|\d[eE]", "")
        return self.enough(amounts) and len({*pc.utf8_upper(symbols).unique().to_pylist()} - {""}) > 1

    def _number_type(self, numbers: Flags, ints: Flags, repair: Keys) -> Keys:
        has_cents = self._rows(self._matching(r"[.,]\d\d\D*$")) > self.total / 2
        if ints[numbers].all() and not has_cents and not repair:
            return {"type": "int"}
        if not (self._matching(r"\d[eE][-+]?\d") & numbers).any():
            numbers = self.reads({"type": "float"} | repair)
            for scale in range(2, MAX_SCALE + 1):
                if self.reads({"type": "decimal", "scale": scale} | repair)[numbers].all():
                    return {"type": "decimal", "scale": scale}
        return {"type": "float"}

    def _dated(self) -> Keys | None:
        keys: Keys = {}
        for separator, year, digits in _SHORT_DATES:
            start = re.escape(separator).join([r"^\d\d?", r"\d\d?", rf"\d{{{digits}}}\b"])
            if self._rows(self._matching(start)) > self.total / 2:
                if not (formats := self._ordered(separator, year)):
                    return None
                if year == "%y" and self.words & _BIRTH:
                    self.result.questions.append("Which century? This stays text, since `%y` reads 55 as 2055.")
                    return None
                self.result.notes += ["two-digit years are read as 1969 to 2068"] * (year == "%y")
                keys = {"format": formats if len(formats) > 1 else formats[0]}
                break
        micros = self.reads({"type": "timestamp"} | keys)
        moments = micros if micros.all() else micros | self.reads({"type": "timestamp", "scale": 9} | keys)
        if not self.enough(moments):
            return None
        if self.reads({"type": "date"} | keys)[moments].all():
            return {"type": "date"} | keys
        zoned = self._matching(r"(?i):\d\d(\.\d+)? ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$")[moments]
        if zoned.all():
            keys["timezone"] = "UTC"
        elif zoned.any():
            self.result.questions.append(
                "Where are the times with no offset? This stays text until you add `type: timestamp` and a `timezone`."
            )
            return None
        return {"type": "timestamp"} | keys | ({} if micros[moments].all() else {"scale": 9})

    def _ordered(self, separator: str, year: str) -> list[str]:
        """The formats of dates that start with a day and a month, if the sample shows which comes first."""
        orders, times = [], _TIMES if self._matching(":").any() else [""]
        for date in (separator.join(["%d", "%m", year]), separator.join(["%m", "%d", year])):
            fits = {date + time: self.reads({"type": "timestamp", "format": date + time}) for time in times}
            used = [format for format, fit in fits.items() if fit.any()]
            orders.append((used, np.logical_or.reduce([*fits.values()])))
        (day_first, by_day), (month_first, by_month) = orders
        only_day, only_month = self._rows(by_day & ~by_month), self._rows(by_month & ~by_day)
        if not self.enough(by_day | by_month) or (separator == "." and not self.words & _TIMELY):
            return []
        if max(only_day, only_month) > 10 * min(only_day, only_month):
            return day_first if only_day > only_month else month_first
        day, month = (formats[0] if formats else "" for formats in (day_first, month_first))
        type = "timestamp" if " " in day else "date"
        self.result.questions += [
            "Does the day or the month come first? The order is ambiguous, so this stays text until you add one of:",
            f'  type: {type}, format: "{day}"    or    type: {type}, format: "{month}"',
        ]
        return []

    def _text(self) -> Keys:
        repairs = ["trim"] if not self.bare.equals(self.values) else []
        keys: Keys = {}
        forms = [*_FORMS, *(form for form in ("country", "currency") if form in self.words)]
        if self.enough(self._matching(r"^(\d[ -]?){13,19}$")):
            forms.append("luhn")
        for form in forms:
            fits = self.reads({"is": form})
            upper = self.reads({"is": form, "repair": "upper"}) if form in ("country", "currency") else fits
            if self.enough(upper):
                keys = {"is": form} | ({"nulls": self.markers} if self.markers and form != "country" else {})
                repairs += ["upper"] * bool((upper & ~fits).any())
                break
        else:
            keys = self._choices(repairs)
        return ({"repair": repairs} if repairs else {}) | keys

    def _choices(self, repairs: list[str]) -> Keys:
        if not self.words & _CATEGORIES or self._is_personal() or len(self.distinct) > 5 * MAX_CHOICES:
            return {}
        counts = Counter[str]()
        values = self.distinct.to_pylist()
        folds = len({value.lower() for value in values}) < len(values)
        for value, count in zip(values, self.counts.tolist(), strict=True):
            counts[value.lower() if folds else value] += count
        is_plain = all(re.fullmatch(r"[^\W\d]{1,20}(?:[ _/-][^\W\d]{1,20}){0,2}\d?", value) for value in counts)
        if not is_plain or not 2 <= len(counts) <= MAX_CHOICES or self.total < 10 * len(counts):
            return {}
        repairs += ["lower"] * folds
        if min(counts.values()) < 3:  # so rare a value may be a typing error, or one of many that were not seen
            self.result.notes.append(f"{len(counts)} different values, some rare; consider `in`")
            return {}
        return {"in": sorted(counts)} | ({"nulls": self.markers} if self.markers else {})
