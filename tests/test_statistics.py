import random
import statistics
from datetime import datetime, timedelta
from fractions import Fraction

import pytest
from support import write

import dqmap
from dqmap.runtime import exact
from dqmap.runtime.statistics import Summary

NUMBERS = {
    "int": lambda rng: str(rng.choice([rng.randrange(-9, 9), rng.randrange(-(2**63), 2**63)])),
    "decimal": lambda rng: f"{rng.randrange(-(10**9), 10**9)}.{rng.randrange(100):02}",
    "float": lambda rng: repr(rng.uniform(-1, 1) * 10 ** rng.randrange(-20, 20)),
}


def judged(values, column, gates, **options):
    write("in.csv", "id,x\n" + "".join(f"1,{value}\n" for value in values))
    return dqmap.check("in.csv", {"columns": {"x": column}, "gates": gates}, **options).gates


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("type", NUMBERS)
def test_every_statistic_is_exact_at_any_split_size(type, seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(exact, "SAMPLE_VALUES", 40)
    texts = [rng.choice(["", NUMBERS[type](rng), NUMBERS[type](rng), "7"]) for _ in range(300)]
    numbers = sorted(Fraction(float(text) if type == "float" else text) for text in texts if text)
    expected = {
        "count(x)": len(numbers),
        "nulls(x)": texts.count(""),
        "distinct(x)": len(set(numbers)),
        "min(x)": numbers[0],
        "max(x)": numbers[-1],
        "sum(x)": sum(numbers),
        "mean(x)": statistics.mean(numbers),
        "stddev(x)": statistics.stdev(numbers),
        "median(x)": statistics.median(numbers),
        "p90(x)": statistics.quantiles(numbers, n=10, method="inclusive")[-1],
        "quantile(x, 0.25)": statistics.quantiles(numbers, n=4, method="inclusive")[0],
    }
    column = {"type": type} | ({"scale": 2} if type == "decimal" else {})
    for split_size in (None, rng.randrange(300, 900)):
        verdicts = judged(texts, column, [{"metric": name, "min": 0} for name in expected], split_size=split_size)
        assert {verdict.metric: verdict.value for verdict in verdicts} == {n: float(v) for n, v in expected.items()}


def test_summaries_merge_in_any_grouping_and_order():
    rng = random.Random(0)
    a, b, c = (Summary(rng.randrange(9), rng.randrange(9), *map(Fraction, rng.sample(range(99), 4))) for _ in range(3))
    assert (a + b) + c == a + (b + c) == (c + Summary()) + (b + a)


def test_a_float_meets_the_bound_that_it_was_written_as():
    assert judged(["0.1"], {"type": "float"}, [{"metric": "max(x)", "max": "0.1"}])[0].status == "passed"


def test_age_and_dates():
    newest = (datetime.now() - timedelta(hours=30)).isoformat(" ", "seconds")
    gates = [
        {"metric": "age(x)", "max": "2d"},
        {"metric": "age(x)", "max": "24h"},
        {"metric": "min(x)", "min": "2020-01-01"},
        {"metric": "min(x)", "min": "2020-01-01 00:00:01"},
    ]
    verdicts = judged(["2020-01-01 00:00:00", newest], {"type": "timestamp"}, gates)
    assert [verdict.status for verdict in verdicts] == ["passed", "failed", "passed", "failed"]


def test_a_statistic_with_no_value_fails_closed():
    assert judged([""], {"type": "int"}, [{"metric": "mean(x)", "max": 5}])[0].status == "failed"


@pytest.mark.parametrize(
    ("metric", "column", "says"),
    [
        ("maen(x)", {"type": "int"}, "did you mean 'mean'"),
        ("mean(xx)", {"type": "int"}, "did you mean 'x'"),
        ("mean(x)", {}, "give it a `type`"),
        ("max(x)", {"type": "int", "sensitive": True}, "sensitive"),
    ],
)
def test_mistakes(metric, column, says):
    with pytest.raises(dqmap.UsageError, match=says):
        judged(["1"], column, [{"metric": metric, "max": 5}])
