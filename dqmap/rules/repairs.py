"""Repairs."""

import pyarrow as pa
import pyarrow.compute as pc

from dqmap.rules.kinds import Repair
from dqmap.rules.text import is_ascii, trimmed


class Trim(Repair):
    """Removes spaces from both ends, no-break spaces too."""

    key = "trim"

    def apply(self, text: pa.Array) -> pa.Array:
        return trimmed(text)


class Lower(Repair):
    """Makes letters lower case."""

    key = "lower"

    def apply(self, text: pa.Array) -> pa.Array:
        return pc.ascii_lower(text) if is_ascii(text) else pc.utf8_lower(text)


class Upper(Repair):
    """Makes letters upper case; ß becomes SS."""

    key = "upper"

    def apply(self, text: pa.Array) -> pa.Array:
        return pc.ascii_upper(text) if is_ascii(text) else pc.utf8_upper(pc.replace_substring(text, "ß", "SS"))
