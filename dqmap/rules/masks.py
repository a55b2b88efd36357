"""Masks."""

import hashlib
import hmac
import os

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, NonNegativeInt

from dqmap.arrays import arrow_flags, text_buffers, without
from dqmap.config import Invalid, Model
from dqmap.errors import UsageError
from dqmap.rules.kinds import YAML_NULLS, Mask
from dqmap.rules.shapes import from_buffers
from dqmap.rules.text import is_ascii
from dqmap.rules.typed import missing


class Kept(Model):
    keep_first: NonNegativeInt = Field(0, le=1000, description="Characters left as they are at the start.")
    keep_last: NonNegativeInt = Field(0, le=1000, description="Characters left as they are at the end.")


class Ends(Mask):
    """Written `{keep_first: 2, keep_last: 2}`. Stars the middle of a value, and all of one too short to have one."""

    key = "ends"
    argument = Kept

    def __init__(self, argument: Kept) -> None:
        self.first, self.last = argument.keep_first, argument.keep_last

    def apply(self, text: pa.Array) -> pa.Array:
        if is_ascii(text):
            return without(self._starred_bytes(text), missing(text))
        lengths = pc.utf8_length(text).fill_null(0).to_numpy()
        short = lengths <= self.first + self.last
        stars = pc.binary_repeat("*", np.where(short, lengths, lengths - self.first - self.last))
        first = pc.utf8_slice_codeunits(text, 0, self.first)
        last = pc.utf8_slice_codeunits(text, -self.last) if self.last else ""
        masked = pc.if_else(arrow_flags(short), stars, pc.binary_join_element_wise(first, stars, last, ""))
        return without(masked, missing(text))

    def _starred_bytes(self, text: pa.Array) -> pa.Array:
        offsets, data = text_buffers(text)
        starred = np.full(offsets[-1], ord("*"), np.uint8)
        long = np.diff(offsets) > self.first + self.last
        starts, ends = offsets[:-1][long].astype(np.intp), offsets[1:][long].astype(np.intp)
        for places in (*(starts + n for n in range(self.first)), *(ends - 1 - n for n in range(self.last))):
            starred[places] = data.take(places)
        return from_buffers(offsets, starred)


class Redact(Mask):
    """Replaces each value with `***`, or with the text given."""

    key = "redact"
    argument = str | None

    def __init__(self, argument: str | None) -> None:
        if argument in ("false", "False"):
            raise Invalid("to leave the values as they are, remove `mask`")
        self.text = "***" if argument is None or argument in ("true", "True", *YAML_NULLS) else argument

    def apply(self, text: pa.Array) -> pa.Array:
        return without(pa.repeat(self.text, len(text)), missing(text))


class Secret(Model):
    env: str = Field("DQMAP_SECRET", pattern=r"^[A-Za-z_]\w*$", description="The variable that holds the secret.")


class Hash(Mask):
    """Replaces each value with its HMAC-SHA256 in hexadecimal, so that equal values still join.

    The secret comes from the environment variable `DQMAP_SECRET`, or the one named by `{hash: {env: NAME}}`.
    """

    key = "hash"
    argument = Secret | None

    def __init__(self, argument: Secret | None) -> None:
        self.variable = (argument or Secret()).env
        if not self._secret():
            raise Invalid(f"needs a secret; set the environment variable {self.variable} to a long random text")
        # Rules travel to workers, so they hold only enough to tell that a worker has the same secret.
        self.fingerprint = self._fingerprint()

    def apply(self, text: pa.Array) -> pa.Array:
        if self._fingerprint() != self.fingerprint:
            raise UsageError(f"a worker lacks the secret for `hash`; give every worker the same {self.variable}")
        # HMAC by its definition (RFC 2104): with the padded keys hashed once, it is much faster than `hmac`.
        secret = self._secret()
        key = (hashlib.sha256(secret).digest() if len(secret) > 64 else secret).ljust(64, b"\0")
        start_inner, start_outer = (hashlib.sha256(bytes(byte ^ pad for byte in key)).copy for pad in (0x36, 0x5C))
        digests = []
        for value in text.view(pa.binary()).fill_null(b"").to_numpy(zero_copy_only=False):
            inner, outer = start_inner(), start_outer()
            inner.update(value)
            outer.update(inner.digest())
            digests.append(outer.digest())
        digits = np.frombuffer(b"".join(digests).hex().encode(), np.uint8)
        return without(from_buffers(64 * np.arange(len(text) + 1), digits), missing(text))

    def _secret(self) -> bytes:
        return os.fsencode(os.environ.get(self.variable, ""))

    def _fingerprint(self) -> bytes:
        return hmac.digest(self._secret(), b"\xff", "sha256")[:4]  # no value is this byte, which is not UTF-8
