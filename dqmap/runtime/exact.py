"""Arithmetic on columns that neither rounds nor overflows."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqmap.arrays import PER_SECOND

SAMPLE_VALUES = 1 << 20
_LIMB_ROWS = 1 << 16  # products of 16-bit limbs, summed over this many rows, are exact in a float


def as_numbers(values: pa.Array) -> pa.Array:
    """As int64, float64 or decimal128. Dates and times become counts of their unit."""
    if pa.types.is_decimal(values.type):
        return values.cast(pa.decimal128(38, values.type.scale))
    if pa.types.is_date(values.type):
        values = values.cast(pa.date32()).view(pa.int32())
    return values.cast(pa.float64() if pa.types.is_floating(values.type) else pa.int64())


def scale_of(type: pa.DataType) -> Fraction:
    """What turns `as_numbers` into seconds, for dates and times."""
    if pa.types.is_timestamp(type):
        return Fraction(1, PER_SECOND[type.unit])
    return Fraction(86400 if pa.types.is_date(type) else 1)


def exact_sums(numbers: pa.Array) -> tuple[Fraction, Fraction]:
    """The sum of `numbers`, which hold no null, and the sum of their squares."""
    groups: list[tuple[Any, Fraction]]  # integers as rows of 16-bit limbs, and the unit that they count
    if pa.types.is_floating(numbers.type):
        fractions, exponents = np.frexp(numbers.to_numpy())
        order = np.argsort(exponents.astype(np.int16), kind="stable")
        limbs = (fractions[order] * 2**53).astype("<i8").view("<u2").reshape(-1, 4)
        starts = np.flatnonzero(np.diff(exponents[order], prepend=-9999))
        units = [Fraction(2) ** (exponent - 53) for exponent in exponents[order[starts]].tolist()]
        groups = list(zip(np.split(limbs, starts[1:]), units, strict=True))
    else:
        width = numbers.type.byte_width
        words = np.frombuffer(numbers.buffers()[1], "<u2", len(numbers) * width // 2, numbers.offset * width)
        groups = [(words.reshape(len(numbers), -1), Fraction(10) ** -getattr(numbers.type, "scale", 0))]
    total = squares = Fraction()
    for limbs, unit in groups:
        for start in range(0, len(limbs), _LIMB_ROWS):
            part = limbs[start : start + _LIMB_ROWS]
            floats = part.T.astype(np.float64, order="C")
            floats[-1] = part[:, -1].view("<i2")  # the top limb carries the sign
            total += unit * sum(int(value) << 16 * place for place, value in enumerate(floats.sum(axis=1)))
            squares += unit**2 * sum(int(value) << 16 * sum(at) for at, value in np.ndenumerate(floats @ floats.T))
    return total, squares


def ranked(chunks: Callable[[], Iterator[pa.Array]], count: int, rank: int) -> Any:
    """The value at `rank`, from 0, among `count` values that need not fit in memory.

    A sample picks two values around the rank, a pass counts on which side of them it lies, and the search narrows.
    """
    step = -(-count // SAMPLE_VALUES)
    sample = pa.concat_arrays([chunk.take(np.arange(0, len(chunk), step)) for chunk in chunks()])
    if step == 1:
        return sample[pc.partition_nth_indices(sample, pivot=rank)[rank].as_py()].as_py()
    ordered, middle, margin = sample.sort(), rank * len(sample) // count, 1 + len(sample) // 200
    low, high = ordered[max(middle - margin, 0)], ordered[min(middle + margin, len(sample) - 1)]
    tests = ((pc.less, low), (pc.less_equal, low), (pc.less, high), (pc.less_equal, high))
    counts = np.sum([[test(chunk, bound).true_count for test, bound in tests] for chunk in chunks()], axis=0)
    below, through_low, below_high, through_high = counts.tolist()

    def within(keep: Callable[[pa.Array], pa.Array], first: int, end: int) -> Any:
        return ranked(lambda: (chunk.filter(keep(chunk)) for chunk in chunks()), end - first, rank - first)

    if rank < below:
        return within(lambda chunk: pc.less(chunk, low), 0, below)
    if rank < through_low:
        return low.as_py()
    if rank < below_high:
        return within(lambda chunk: pc.and_(pc.greater(chunk, low), pc.less(chunk, high)), through_low, below_high)
    return high.as_py() if rank < through_high else within(lambda chunk: pc.greater(chunk, high), through_high, count)
