"""The `is` check, and the well-known forms of text that it tells."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BeforeValidator

from dqmap.arrays import Flags, Ints, arrow_flags, flags, text_buffers
from dqmap.config import Invalid
from dqmap.errors import suggest
from dqmap.rules.checks import require_text
from dqmap.rules.kinds import Check, Kind, ValueType
from dqmap.rules.money import currency_codes
from dqmap.rules.shapes import WholeMatch, from_buffers
from dqmap.rules.typed import missing

_WIDE = r"\x{a1}-\x{1fff}\x{2070}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{fffc}\x{10000}-\x{10ffff}"  # visible non-ASCII
_LABEL = rf"[A-Za-z0-9{_WIDE}]+(?:-+[A-Za-z0-9{_WIDE}]+)*"
_TOP_LABEL = rf"(?:[A-Za-z{_WIDE}]{{2,}}|xn--[a-z0-9-]+)"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"


def _ipv6() -> str:
    """The grammar of RFC 3986."""
    group = "[0-9A-Fa-f]{1,4}"
    last_two = f"(?:{group}:{group}|{_IPV4})"
    tails = [*(f"(?:{group}:){{{count}}}{last_two}" for count in range(5, -1, -1)), group, ""]
    heads = ["", *(f"(?:(?:{group}:){{0,{count}}}{group})?" for count in range(7))]
    return "|".join([f"(?:{group}:){{6}}{last_two}", *map("::".join, zip(heads, tails, strict=True))])


class Form(Kind):
    """What `is` can ask for."""

    kinds: ClassVar[dict[str, type["Form"]]] = {}
    noun: ClassVar[str]

    @abstractmethod
    def holds(self, text: pa.Array) -> pa.Array: ...


class _Patterned(Form):
    pattern: ClassVar[str]

    def __init__(self) -> None:
        self.whole = WholeMatch(self.pattern)

    def holds(self, text: pa.Array) -> pa.Array:
        return self.whole.matches(text)


class Email(_Patterned):
    """An email address with a dotted domain, in any script, with no display name or quoted part."""

    key, noun = "email", "an email address"
    _word = rf"[A-Za-z0-9!#$%&'*+/=?^_`{{|}}~{_WIDE}-]+"
    pattern = rf"{_word}(?:\.{_word})*@(?:{_LABEL}\.)+{_TOP_LABEL}"


class Url(_Patterned):
    """An absolute http, https or ftp URL."""

    key, noun = "url", "a URL that starts with http://, https:// or ftp://"
    _host = rf"(?:(?:{_LABEL}\.)*{_TOP_LABEL}\.?|[A-Za-z][\w-]*|{_IPV4}|\[[0-9A-Fa-f:.]{{2,}}\])"
    _port = r"(?:\d{1,4}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])"
    pattern = rf"(?i:https?|ftp)://(?:[\w.~%!$&'()*+,;=:-]+@)?{_host}(?::{_port})?(?:[/?#][!#-;=?-~{_WIDE}]*)?"


class Uuid(_Patterned):
    """A UUID with its four hyphens, in either letter case."""

    key, noun = "uuid", "a UUID"
    pattern = r"\d{8}(?:-\d{4}){3}-\d{12}"

    def holds(self, text: pa.Array) -> pa.Array:
        """With a digit for each of the letters a to f, all UUIDs have one shape."""
        offsets, data = text_buffers(text)
        is_letter = (data | 0x20) - np.uint8(ord("a")) < 6
        return super().holds(from_buffers(offsets, data - (data - np.uint8(ord("1"))) * is_letter.view(np.uint8)))


class Ipv4(_Patterned):
    """An IPv4 address, with no leading zeros."""

    key, noun = "ipv4", "an IPv4 address"
    pattern = _IPV4


class Ipv6(_Patterned):
    """An IPv6 address."""

    key, noun = "ipv6", "an IPv6 address"
    pattern = _ipv6()


class Ip(_Patterned):
    """An IPv4 or IPv6 address."""

    key, noun = "ip", "an IP address"
    pattern = f"{Ipv4.pattern}|{Ipv6.pattern}"


class _Checksummed(_Patterned):
    def holds(self, text: pa.Array) -> pa.Array:
        fits = flags(super().holds(text)) & ~missing(text)
        if fits.any():
            bare = pc.replace_substring(pc.replace_substring(text.filter(arrow_flags(fits)), " ", ""), "-", "")
            width = int(np.diff(text_buffers(bare)[0]).max())
            offsets, data = text_buffers(pc.ascii_lpad(self._arranged(bare), width, "0"))
            fits[fits] = self._adds_up(np.ascontiguousarray(data[: offsets[-1]].reshape(-1, width).T))
        return arrow_flags(fits)

    def _arranged(self, text: pa.Array) -> pa.Array:
        return text

    @abstractmethod
    def _adds_up(self, characters: Ints) -> Flags:
        """`characters` has a row per place, with the values aligned at their ends."""


class Iban(_Checksummed):
    """An IBAN in capitals, with or without spaces, whose check digits are right. Lengths by country are not checked."""

    key, noun = "iban", "an IBAN with the right check digits"
    pattern = r"[A-Z]{2}(?:0[2-9]|[1-8]\d|9[0-8])(?: ?[A-Z0-9]){11,30}"

    def _arranged(self, text: pa.Array) -> pa.Array:
        data = text.view(pa.binary())
        return pc.binary_join_element_wise(pc.binary_slice(data, 4, 34), pc.binary_slice(data, 0, 4), b"").view(
            text.type
        )

    def _adds_up(self, characters: Ints) -> Flags:
        rest = np.zeros(characters.shape[1], np.uint16)
        for place in characters.astype(np.uint16):
            is_letter = (place >= ord("A")).astype(np.uint16)
            rest = rest * (10 + 90 * is_letter) + place - ord("0") - 7 * is_letter
            rest -= rest // 97 * 97
        return np.asarray(rest == 1)


class Luhn(_Checksummed):
    """A card or other number of up to 64 digits whose last is its Luhn check digit. Spaces or hyphens may group it."""

    key, noun = "luhn", "a number with the right Luhn check digit"
    pattern = r"\d(?:[ -]?\d){1,63}"

    def _adds_up(self, characters: Ints) -> Flags:
        digits = characters[::-1] - ord("0")
        digits[1::2] = 2 * digits[1::2] - np.uint8(9) * (digits[1::2] > 4)
        return np.asarray(digits.sum(axis=0, dtype=np.uint16) % 10 == 0)


class _Listed(Form):
    codes: pa.Array

    def holds(self, text: pa.Array) -> pa.Array:
        return pc.is_in(text, self.codes)


class Country(_Listed):
    """A two-letter country code of ISO 3166-1, in capitals."""

    key, noun = "country", "a two-letter ISO country code"
    field = "alpha_2"

    def __init__(self) -> None:
        import pycountry

        self.codes = pa.array([getattr(country, self.field) for country in pycountry.countries])


class Country3(Country):
    """A three-letter country code of ISO 3166-1, in capitals."""

    key, noun = "country3", "a three-letter ISO country code"
    field = "alpha_3"


class Currency(_Listed):
    """A currency code of ISO 4217, in capitals."""

    key, noun = "currency", "an ISO currency code"

    def __init__(self) -> None:
        self.codes = pa.array(sorted(currency_codes()))


def _known_form(name: object) -> object:
    if isinstance(name, str) and name not in Form.kinds:
        raise Invalid(f"unknown form '{name}'; {suggest(name, Form.kinds)}")
    return name


class Is(Check):
    """The value has a well-known form: email, url, uuid, ip, ipv4, ipv6, iban, luhn, country, country3 or currency."""

    key = "is"
    if not TYPE_CHECKING:
        argument = Annotated[Literal[*Form.kinds], BeforeValidator(_known_form)]

    def __init__(self, argument: str, type: ValueType) -> None:
        require_text(type)
        self.form = Form.kinds[argument]()
        self.message = f"must be {self.form.noun}"

    def passes(self, values: pa.Array) -> pa.Array:
        return self.form.holds(values)
