"""The `money` repair."""

import re
from functools import cache, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import without
from dqmap.rules.kinds import Repair
from dqmap.rules.numerals import signs
from dqmap.rules.shapes import Shapes, substrings
from dqmap.rules.typed import missing

_AMOUNT = re.compile(r"(?P<before>.*?)(?P<number>(?:(?<![^\W\d])[.,])?1(?:[1.,'’\s]*1)?)(?P<after>\D*)", re.DOTALL)
# Not ¢ or p, which would turn cents into dollars, and not CR or DR, whose sign depends on whose books these are.
_SYMBOL = re.compile(r"[A-Z]{0,3}\$|[£¤¥฿៛֏؋৳\u20a0-\u20c0￡￥＄円元]|(?i:rs|kr|fr|rp|rm|zł|kč|ft|lei|руб)\.?|R")
_MINUS = str.maketrans("−–—‒﹣－", "------")
_SIGNS = {("", ""): False, ("+", ""): False, ("", "+"): False, ("-", ""): True, ("", "-"): True, ("(", ")"): True}


class Money(Repair):
    """Removes a currency symbol or code, and reads `(5)`, `5-` and `-$5` as `-5`. It never loses a sign."""

    key = "money"

    def apply(self, text: pa.Array) -> pa.Array:
        if not len(text):
            return text
        shapes = Shapes(text)
        fronts, backs, negative = map(shapes.spread, zip(*map(_margins, shapes.distinct), strict=True))
        if not fronts.any() and not backs.any():
            return text
        amounts = substrings(text, fronts, shapes.lengths - backs)
        if negative.any():
            amounts = pc.binary_join_element_wise(signs(np.broadcast_to(negative, len(text))), amounts, "")
        return without(amounts, missing(text))


@lru_cache(maxsize=1 << 12)
def _margins(shape: bytes) -> tuple[int, int, bool]:
    """The bytes to cut from each end, and whether they held a minus. Anything not understood is left whole."""
    if match := _AMOUNT.fullmatch(shape.decode(errors="replace")):
        before, after = (re.sub(r"\s", "", match[side].translate(_MINUS)) for side in ("before", "after"))
        after = re.sub(r"^,--?|/-$", "", after)  # as in 5,- and 500/-, where the dash stands for no cents
        (open_, first), (close, second) = _sign_and_currency(before), _sign_and_currency(after)
        if (open_, close) in _SIGNS and _is_currency(first) and _is_currency(second):
            return len(match["before"].encode()), len(match["after"].encode()), _SIGNS[open_, close]
    return 0, 0, False


def _sign_and_currency(margin: str) -> tuple[str, str]:
    return "".join(re.findall(r"[-+()]", margin)), margin.strip("-+()")


def _is_currency(text: str) -> bool:
    return not text or bool(_SYMBOL.fullmatch(text)) or text in currency_codes() or text in ("usd", "eur", "gbp", "inr")


@cache
def currency_codes() -> frozenset[str]:
    import pycountry

    return frozenset(currency.alpha_3 for currency in pycountry.currencies)
