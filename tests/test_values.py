"""How one value is read: by example, and against the standard library on random values."""

import hmac
import ipaddress
import pickle
import random
import re
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest

from dqmap import UsageError
from dqmap.arrays import as_text
from dqmap.formats.options import InputOptions
from dqmap.rules.cells import Cells
from dqmap.rules.column import Column
from dqmap.rules.column_spec import ColumnSpec
from dqmap.rules.kinds import Notation

COMMAS, SEMICOLONS = Notation(None, ","), Notation(None, ";")


class Rejected:
    """Equal to a failure whose message has these words."""

    def __init__(self, words=""):
        self.words = words

    def __eq__(self, other):
        return isinstance(other, Rejected) and (self.words in other.words or other.words in self.words)

    def __repr__(self):
        return f"Rejected({self.words!r})"


BAD, AMBIGUOUS = Rejected(), Rejected("ambiguous")


def column(**spec):
    return Column("a", ColumnSpec.model_validate(spec), InputOptions())


def read(values, notation=COMMAS, **spec):
    bound = column(**spec)
    reading = bound.read(Cells(values if isinstance(values, pa.Array) else pa.array(values, pa.string())), notation)
    bound.check(reading)
    reading.cells.values.validate(full=True)
    assert reading.cells.values.type == bound.type.arrow
    results = reading.cells.values.to_pylist()
    for failure in reading.failures:
        for place, row in enumerate(failure.rows):
            results[row] = Rejected(
                failure.message if isinstance(failure.message, str) else str(failure.message[place])
            )
    return results


def assert_reads(expected, notation=COMMAS, **spec):
    """A value's neighbours decide which path it takes, and must not decide its result."""
    texts = list(expected)
    assert dict(zip(texts, read(texts, notation, **spec), strict=True)) == expected
    assert read(pa.array(["x", *texts])[1:], notation, **spec) == list(expected.values())
    for text in texts[:60]:
        assert (text, read([text, text], notation, **spec)) == (text, [expected[text]] * 2)


def test_whole_numbers():
    good = {"+5": 5, " 12.0 ": 12, "1.5e3": 1500, "1,234": 1234, "1,000": 1000, "3,00,000": 300000, "−7": -7, "007": 7}
    good |= {"1 234": 1234, "1'234": 1234, "-0": 0, "0e99": 0, str(-(2**63)): -(2**63), "0" * 30 + "1": 1, "": None}
    bad = ["2.6", "0x10", "1_000", "NaN", "inf", "0,123", "1,23", "1,2345", "--1", "-", ".", "e5", "1e", "1e-1", "٣"]
    bad += [str(2**63), str(-(2**63) - 1), "1e19", "1e999999999", "9" * 600, "1,234 567", "12 34", "1,234e3"]
    assert_reads(good | dict.fromkeys(bad, BAD) | {"1.000": AMBIGUOUS, "1.234": Rejected("decimal_mark")}, type="int")
    assert_reads({"1,234": 1234, "1,000": AMBIGUOUS, "1.000": AMBIGUOUS, "2,0": 2}, SEMICOLONS, type="int")
    assert_reads({"1,234": 1234, "1,000": AMBIGUOUS, "1,000,000": 10**6}, Notation(None, "\t"), type="int")
    assert_reads({"1.000": 1000, "1,000": 1, "1,234": BAD}, Notation(","), type="int")


@pytest.mark.parametrize(("type", "number"), [("decimal", Decimal), ("float", float)])
@pytest.mark.parametrize(
    ("notation", "expected"),
    [
        (COMMAS, {"1.234": "1.234", "1,234": AMBIGUOUS, "2,50": Rejected("decimal_mark"), "0,123": BAD, ".5": ".5"}),
        (COMMAS, {"-1,234.50": "-1234.5", "1,234,567": "1234567", "1.234,50": BAD, "5.": "5", "+1E-2": ".01"}),
        (SEMICOLONS, {"1.234": AMBIGUOUS, "-1,234": AMBIGUOUS, "0,123": ".123", "-0.123": "-.123", "2.50": "2.5"}),
        (SEMICOLONS, {"1.234,5": "1234.5", "1234,567": "1234.567", "1\u202f234,567": "1234.567", "1,234E+3": "1234"}),
        (Notation(","), {"1.234": "1234", "1,234": "1.234", "2.50": Rejected("decimal_mark"), "0.123": BAD}),
        (Notation(".", ";"), {"1.234": "1.234", "1,234": "1234", "2,50": BAD, "1e-999": BAD, "1e999": BAD}),
    ],
)
def test_decimal_marks(type, number, notation, expected):
    expected = {text: number(value) if isinstance(value, str) else value for text, value in expected.items()}
    assert_reads(expected, notation, type=type, **({"scale": 3} if type == "decimal" else {}))


def random_numerals(count):
    rng = random.Random(1)
    for _ in range(count):
        whole = rng.randrange(10 ** rng.choice([1, 3, 8, 16, 17, 19, 20, 37]))
        fraction = rng.choice(["", "", f".{rng.randrange(1000)}" + "0" * rng.choice([0, 0, 1, 25])])
        grouped = f"{whole:,}{fraction}"
        yield rng.choice(["", "-", "+"]) + rng.choice(
            [grouped, f"{whole}{fraction}", f"{whole}{fraction}e{rng.randint(-22, 22)}"]
        )


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize(
    ("spec", "scale", "limit"),
    [
        ({"type": "int"}, 0, 2**63),
        ({"type": "decimal"}, 2, 10**18),
        ({"type": "decimal", "scale": 1, "precision": 5}, 1, 10**5),
        ({"type": "decimal", "scale": 10}, 10, 10**38),
        ({"type": "float"}, None, None),
    ],
)
def test_random_numbers(spec, scale, limit, mark):
    expected = {}
    for text in random_numerals(2000):
        value = Decimal(text.replace(",", ""))
        if scale is None:
            value = float(value)
        elif (units := Fraction(value) * 10**scale).denominator != 1 or abs(units) >= limit:
            value = BAD
        expected[text.translate(str.maketrans(".,", ",.")) if mark == "," else text] = value
    assert_reads(expected, Notation(mark), **spec)


@pytest.mark.parametrize(("type", "number"), [("int", int), ("decimal", Decimal), ("float", float)])
def test_values_of_only_digits_points_and_minus_signs(type, number):
    rng = random.Random(4)
    for _ in range(400):
        text = "".join(rng.choices("0019.-/", [4, 4, 4, 4, 2, 1, 0.2], k=rng.choice([1, 2, 3, 5, 14, 15, 16])))
        try:
            exact = type == "float" or Decimal(text) % Decimal(1 if type == "int" else "0.01") == 0
            expected = number(Decimal(text)) if exact else BAD
        except ArithmeticError:
            expected = BAD
        assert (text, read([text, None], Notation("."), type=type)) == (text, [expected, None])


@pytest.mark.parametrize("type", ["int", "decimal", "float"])
@pytest.mark.parametrize("mark", [".", ",", None])
def test_a_number_reads_the_same_whatever_its_neighbours(type, mark):
    rng, notation = random.Random(5), Notation(mark)
    odd = [
        "",
        "-",
        "+5",
        "0x1F",
        "1e3",
        "1,234",
        "1.234",
        "2,5",
        "2.5",
        ".",
        ",5",
        "5-",
        "--5",
        "1.2.3",
        "9" * 19,
        None,
    ]
    for _ in range(60):
        values = [*rng.sample(odd, 2), *(str(rng.randint(-99, 99)) for _ in range(8))]
        rng.shuffle(values)
        among_words = read([*values, *["word"] * 20], notation, type=type)  # too odd a batch for any short cut
        assert (values, read(values, notation, type=type)) == (values, among_words[:10])


def test_a_message_names_the_key_that_settles_it():
    keys = {"(5)": "money", "5-": "money", "€5": "money", "5 kg": "extract", "N/A": "nulls", "１２": "normalize"}
    assert_reads({text: Rejected(key) for text, key in keys.items()}, type="decimal")
    assert_reads({"46085": Rejected("excel"), "1772625600": Rejected("epoch"), "NULL": Rejected("nulls")}, type="date")


def test_in_and_not_in_compare_values_and_not_spellings():
    assert read(["1.50", "2", "3"], type="decimal", **{"in": ["1.5", "2e0"]}) == [1.5, 2, BAD]
    days = {"type": "date", "format": "%d/%m/%Y", "not_in": ["2026-03-04", "5/3/2026"]}
    assert read(["04/03/2026", "05/03/2026", "06/03/2026"], **days) == [BAD, BAD, date(2026, 3, 6)]
    assert [read(["1"], type=type, **{"in": []}) for type in ("int", "decimal", "float", "date")] == [[BAD]] * 4


def test_bools():
    assert_reads({"TRUE": True, " y": True, "0": False, "No": False, "2": Rejected("true_values")}, type="bool")
    assert_reads({"Ja": True, "NEIN": False, "yes": BAD}, type="bool", true_values="ja", false_values="nein")


def test_usual_dates():
    good = ["2026-03-04", "2026/3/4", "20260304", "04.03.2026", "4 Mar 2026", "04-MAR-2026", "March 4th, 2026"]
    good += ["Wed, 4 March 2026", "2026-03-04 00:00:00", "2026-03-04T00:00:00.000Z", "04MAR2026"]
    bad = ["2026-02-29", "2026-13-01", "0000-01-01", "4 Mar 26", "26-03-04", "Thu, 4 Mar 2026", "46085", "03.25.2026"]
    others = {"04/03/2026": AMBIGUOUS, "04-03-2026": AMBIGUOUS, "03/03/2026": date(2026, 3, 3)}
    others |= {"03/25/2026": date(2026, 3, 25), "2026-03-04 10:00": Rejected("timestamp"), "": None}
    assert_reads(dict.fromkeys(good, date(2026, 3, 4)) | dict.fromkeys(bad, BAD) | others, type="date")


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        (["%d/%m/%Y", "iso"], {"4/3/2026": date(2026, 3, 4), "2026-03-04": date(2026, 3, 4), "4 Mar 2026": BAD}),
        (["%d/%m/%Y", "%m/%d/%Y"], {"04/03/2026": AMBIGUOUS, "03/25/2026": date(2026, 3, 25)}),
        (["%d.%m.%y", "%Y-%j"], {"1.2.69": date(1969, 2, 1), "2024-366": date(2024, 12, 31), "2026-366": BAD}),
        ("%d%m%Y", {"01112026": date(2026, 11, 1), "1112026": BAD}),
        ("%b %Y", {"Sept 2026": date(2026, 9, 1)}),
        ("%Y年%-m月%-d日 00", {"2026年3月4日 00": date(2026, 3, 4), "2026年3月4日 01": BAD}),
        (["excel", "iso"], {"46085": date(2026, 3, 4), "46085.5": BAD, "60": BAD, "2026-03-04": date(2026, 3, 4)}),
        ("excel_1904", {"44623": date(2026, 3, 4)}),
    ],
)
def test_date_formats(format, expected):
    assert_reads(expected, type="date", format=format)


def test_timestamps():
    noon = datetime(2026, 3, 4, 12)
    same = ["2026-03-04T12:00", "4 Mar 2026 12:00\u202fPM", "2026-03-04T17:30:00+05:30", "20260304T120000Z"]
    bad = ["2026-03-04 24:00:00", "2026-03-04 12:00:60", "2026-03-04 13:00 PM", "2026-03-04 12:00 EST", "1772625600"]
    others = {"2026-03-04": datetime(2026, 3, 4), "2026-03-04 12:00:00.1234567": Rejected("scale: 9")}
    others |= {"2026-03-04 12:00:00,5": noon.replace(microsecond=500_000), "0001-01-01 00:00+01": BAD}
    assert_reads(dict.fromkeys(same, noon) | dict.fromkeys(bad, BAD) | others, type="timestamp")
    utc = noon.replace(tzinfo=UTC)
    assert_reads({"1772625600": utc, "1772625600000": BAD, "x": BAD}, type="timestamp", format="epoch")
    assert_reads({"-1": datetime(1969, 12, 31, 23, 59, 59, 999_000, UTC)}, type="timestamp", format="epoch_ms")
    assert_reads({"46085.520833333": noon.replace(minute=30)}, type="timestamp", format="excel")
    assert_reads({"2026-03-04T12Z": utc}, type="timestamp", format="%Y-%m-%dT%HZ", timezone="Asia/Kolkata")
    assert_reads({"2026-03-04 17:30": utc, "2026-03-04 12:00Z": utc}, type="timestamp", timezone="+05:30")
    fine = column(type="timestamp", scale=9).type.parse(
        pa.array(["1970-01-01 00:00:01.000000001", "9999-01-01"]), COMMAS
    )
    assert fine.cast(pa.int64()).to_pylist() == [10**9 + 1, None]


@pytest.mark.parametrize(
    "format", ["%Y-%m-%d %H:%M:%S.%f", "%d/%m/%Y %I:%M %p", "%A, %d %B %Y", "%Y%m%d%H%M%S", "%y%j", "%d %b %Y %H:%M %z"]
)
def test_random_timestamps(format):
    rng, expected = random.Random(2), {}
    for _ in range(1500):
        moment = datetime(1000, 1, 1, tzinfo=ZoneInfo("Etc/GMT+3")) + timedelta(days=rng.uniform(0, 3_280_000))
        text = moment.strftime(format)
        place = rng.randrange(len(text))
        if (
            text[place].isdigit()
            and "%A" not in format
            and "%j" not in format
            and not text[place - 1 :].startswith("-0")
        ):
            text = text[:place] + rng.choice("0123456789") + text[place + 1 :]
        try:
            value = datetime.strptime(text, format)
            expected[text] = value if "%H%M" not in format or f"{value.year:04}{value:%m%d%H%M%S}" == text else BAD
        except ValueError:
            expected[text] = BAD
    assert_reads(expected, type="timestamp", format=format)


@pytest.mark.parametrize("name", ["Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia"])
def test_clock_changes(name):
    zone, expected = ZoneInfo(name), {}
    for year in (2011, 2050):
        for step in range(0, 366 * 24 * 60, 45):
            local = datetime(year, 1, 1, tzinfo=zone) + timedelta(minutes=step)
            is_clear = local.utcoffset() == local.replace(fold=1).utcoffset()
            expected[str(local.replace(tzinfo=None))] = local.astimezone(UTC) if is_clear else Rejected("clock change")
    assert_reads(expected, type="timestamp", timezone=name)


MIXED = pa.UnionArray.from_sparse(
    pa.array([0, 0, 1, 1, 2, 0], pa.int8()),
    [pa.array(["x", " 7 ", "", "", "", None]), pa.array([0, 0, 12.0, 1.234, 0, 0]), pa.array([True] * 6)],
)
LATE = datetime(2026, 3, 4, 18, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("values", "spec", "expected"),
    [
        (MIXED, {"type": "int"}, [BAD, 7, 12, Rejected("whole"), BAD, None]),
        (MIXED[1:], {"repair": ["trim", {"zero_pad": 3}]}, ["007", "012", "1.234", "true", None]),
        (MIXED, {"type": "decimal", "scale": 3, "nulls": ["x", "12"]}, [None, 7, None, Decimal("1.234"), BAD, None]),
        (pa.array([2**64 - 1, 5, None], pa.uint64()), {"type": "int"}, [Rejected("too large"), 5, None]),
        (pa.array([1e17, float("nan"), -3.0, None]), {"type": "int"}, [BAD, BAD, -3, None]),
        (pa.array([Decimal("1.00"), Decimal("1.50")]), {"type": "int"}, [1, BAD]),
        (pa.array([0.1, 0.1 + 0.2, float("nan"), None]), {"type": "decimal"}, [Decimal("0.1"), BAD, BAD, None]),
        (pa.array([0.1, 1e15, 1e16, float("inf")]), {"type": "decimal"}, [Decimal("0.1"), 10**15, BAD, BAD]),
        (pa.array([0.1], pa.float32()), {"type": "decimal"}, [Decimal("0.1")]),
        (pa.array([10**16 - 1, 10**16]), {"type": "decimal"}, [10**16 - 1, BAD]),
        (pa.array([Decimal("1.5")], pa.decimal32(4, 1)), {"type": "decimal"}, [Decimal("1.5")]),
        (pa.array([Decimal("1.5"), Decimal("1.505")], pa.decimal256(50, 20)), {"type": "decimal"}, [1.5, BAD]),
        (pa.array([2**53 + 1, 2**53, 2**63 - 1]), {"type": "float"}, [BAD, 2**53, BAD]),
        (pa.array(np.array([1.5, np.inf], np.float16)), {"type": "float"}, [1.5, BAD]),
        (pa.array([1, 0, 2], pa.int8()), {"type": "bool"}, [True, False, BAD]),
        (pa.array([98765432101.0, 0.5, None]), {}, ["98765432101", "0.5", None]),
        (pa.array([Decimal("1E-8"), Decimal(0)]), {}, ["0.00000001", "0.00000000"]),
        (pa.array([datetime(2026, 3, 4), datetime(2026, 3, 4, 1)]), {"type": "date"}, [date(2026, 3, 4), BAD]),
        (pa.array([LATE], pa.timestamp("s", "Asia/Kolkata")), {"type": "date"}, [date(2026, 3, 5)]),
        (pa.array([LATE, None]), {"type": "timestamp", "timezone": "Asia/Kolkata"}, [LATE, None]),
        (pa.array([date(2026, 3, 5)], pa.date64()), {"type": "timestamp", "timezone": "Asia/Kolkata"}, [LATE]),
        (pa.array([1, 2**62], pa.timestamp("ns")), {"type": "timestamp"}, [Rejected("scale: 9"), BAD]),
        (pa.array([2**62], pa.timestamp("s")), {"type": "timestamp"}, [Rejected("years")]),
        (pa.array([datetime(2026, 3, 4, 1)]), {}, ["2026-03-04 01:00:00"]),
        (pa.array([20260304, 46085]), {"type": "date"}, [date(2026, 3, 4), Rejected("format")]),
        (pa.array([46085.0]), {"type": "date", "format": "excel"}, [date(2026, 3, 4)]),
        (pa.array([time(1, 2)]), {"type": "timestamp"}, [BAD]),
        (pa.array([[1], None]), {"type": "int", "nulls": ["-"]}, [BAD, None]),
        (pa.array([{"k": 1}]), {}, ['{"k": 1}']),
        (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), {"is": "uuid"}, [str(uuid.UUID(int=1))]),
        (pa.array([b"ok", b"\xff"]), {}, ["ok", Rejected("UTF-8")]),
        (pa.array(["1", "x"], pa.string_view()), {"type": "int"}, [1, BAD]),
        (pa.array([90], pa.duration("s")), {}, ["90s"]),
        (pa.nulls(1), {"type": "date", "required": True}, [Rejected("missing")]),
        (pa.array([], pa.float64()), {"type": "date"}, []),
    ],
)
def test_typed_cells(values, spec, expected):
    assert read(values, SEMICOLONS, **spec) == expected


@pytest.mark.parametrize(
    ("form", "good", "bad"),
    [
        ("email", ["a.b+c@x-y.example.co", "o'é@bücher.example"], ["a@b", "a..b@x.org", "a b@x.org"]),
        ("email", ["1@2.org"], ["a@x.org\n", "a@-x.org", "a@x.org\u00a0"]),
        ("url", ["https://example.com:8080/a?b=%20#c", "HTTP://[::1]/"], ["example.com", "http://"]),
        ("url", ["ftp://u@192.0.2.1"], ["http://a b.org", "http://x.org:70000"]),
        ("uuid", [str(uuid.UUID(int=2**127 + 171)).upper()], ["0" * 32]),
        ("ipv4", ["192.0.2.1"], ["192.0.2.256", "192.0.02.1", "::1"]),
        ("ipv6", ["2001:db8::1"], ["192.0.2.1"]),
        ("iban", ["GB82 WEST 1234 5698 7654 32", "NO9386011117947"], ["GB82WEST12345698765423", "GB82"]),
        ("luhn", ["4111-1111-1111-1111", "79927398713", "59"], ["79927398731", "4111 1111 1111 111x", "0"]),
        ("country", ["NA", "IN"], ["UK", "in", "IND"]),
        ("country3", ["IND"], ["IN"]),
        ("currency", ["INR"], ["inr", "ABC"]),
    ],
)  # fmt: skip
def test_forms(form, good, bad):
    assert_reads({text: text for text in good} | dict.fromkeys(bad, BAD) | {"": None}, **{"is": form})


@pytest.mark.parametrize(
    "pattern",
    [
        r"A\d{2}",
        r"[A-Z0-9]{1,3}",
        r"A[0-4]\d",
        r"A1\d",
        r"A[!-5]+",
        r"A\x31.",
        r"A[^\d]?0-9|A..",
        r"A[+-0-9]+",
        r"A\061.",
    ],
)
def test_patterns_on_many_values_of_few_shapes(pattern):
    texts = [f"A{number % 150}" for number in range(5000)]
    assert read([*texts, ""], pattern=pattern) == [*(t if re.fullmatch(pattern, t) else BAD for t in texts), None]


@pytest.mark.parametrize("rows", [slice(None), slice(1, None), slice(0)])
def test_uuids_are_spelled_as_python_spells_them(rows):
    values = [uuid.UUID(int=171), None, uuid.UUID(int=random.Random(0).getrandbits(128))]
    stored = pa.array([value and value.bytes for value in values], pa.uuid())
    assert as_text(stored[rows]).to_pylist() == [value and str(value) for value in values[rows]]


def test_random_ip_addresses():
    rng, expected = random.Random(3), {}
    for _ in range(3000):
        text = (
            ":".join(rng.choices(["", "0", "fF12", "1.2.3.4", "12345"], [3, 8, 8, 1, 0.2], k=rng.randint(1, 10))) or "x"
        )
        try:
            expected[text] = ipaddress.ip_address(text) and text
        except ValueError:
            expected[text] = BAD
    assert_reads(expected, **{"is": "ip"})


@pytest.mark.parametrize("secret", ["sesame-sesame", "sesame-sesame" * 9])
def test_a_hash_is_hmac_and_its_secret_does_not_travel(monkeypatch, secret):
    monkeypatch.setenv("DQMAP_SECRET", secret)
    sent = pickle.dumps(column(mask="hash"))
    assert b"sesame" not in sent
    cells = Cells(pa.array(["Zoë", None]))
    expected = hmac.new(secret.encode(), "Zoë".encode(), "sha256").hexdigest()
    assert pickle.loads(sent).masked(cells).array().to_pylist() == [expected, None]
    monkeypatch.setenv("DQMAP_SECRET", "another")
    with pytest.raises(UsageError, match="same DQMAP_SECRET"):
        pickle.loads(sent).masked(cells)
