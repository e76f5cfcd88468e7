import itertools
import pickle

import numpy as np
import pytest
import sympy as sp

from symbayes.data.reduce import Check, Statistic, reduce_table
from symbayes.data.summary import Summary
from symbayes.data.table import read_table
from symbayes.errors import DataError

x, t = sp.symbols("x t")
SUM, SPREAD = Statistic("sum", x), Statistic("spread", x)
COUNTS = (Check(x, "nonnegative", "x >= 0"), Check(x, "integer", "x is an integer"))
OF_TEN = (*COUNTS, Check(10 - x, "nonnegative", "x <= 10"))


def summarize(values, *statistics):
    return reduce_table(read_table({"x": values}), statistics or (SPREAD,))


def test_each_way_of_reporting_a_sample_gives_its_statistics():
    values = [1, 3, 5]
    for summary in (
        summarize(values),
        Summary(n=3, mean=3, sample_sd=2),
        Summary(n=3, sum=9, sums={sp.Symbol("x", positive=True) ** 2: 35}),
        Summary(n=3, sums={"x": 9, sp.IndexedBase("x")[sp.Symbol("i")] ** 2: 35}),
    ):
        assert summary.value(SPREAD, "x") == 8
        assert summary.value(Statistic("mean", 2 * x + 1), "x") == 7
        assert summary.value(Statistic("sum", (x - 1) ** 2), "x") == 20
        assert summary.value(Statistic("spread", x / 2, 3), "x") == 6


def test_spreads_of_logs_and_weighted_spreads_follow_from_sums():
    logs = Summary(n=2, sums={sp.log(x): 4, sp.log(x) ** 2: 10})
    assert logs.value(Statistic("spread", sp.log(x)), "x") == 2
    line = Summary(n=2, sums={t**2: 5, x * t: 12, x**2: 29})
    assert line.value(Statistic("spread", x / t, t**2), "x") == sp.Rational(1, 5)


def test_an_absent_statistic_is_named():
    with pytest.raises(DataError, match=r"centred sum of squares of x.*sample_sd"):
        Summary(n=3, mean=2).value(SPREAD, "x")
    with pytest.raises(DataError, match=r"sum of log\(x\)"):
        Summary(n=3, mean=2).value(Statistic("sum", sp.log(x)), "x")
    assert Summary(n=3, sample_sd=2).value(SPREAD, "x") == 8
    assert Summary(n=3, max=4).value(Statistic("min", 1 - x), "x") == -3


def test_merging_in_any_order_gives_the_same_summary():
    values = 1e9 + np.random.default_rng(0).normal(size=900)
    parts = [pickle.loads(pickle.dumps(summarize(part))) for part in np.split(values, [0, 7, 400])]
    merged = {sum(order) for order in itertools.permutations(parts)}
    assert len(merged) == 1
    assert float(merged.pop().sample_sd) == pytest.approx(np.std(values - 1e9, ddof=1), rel=1e-14)


def test_typed_and_computed_summaries_merge_keeping_what_both_have():
    computed = summarize([1, 3, 5], SPREAD, Statistic("max", x), Statistic("sum", sp.log(x)))
    for typed in (
        Summary(n=2, mean=8, sample_sd=sp.sqrt(2), max=9),
        Summary(n=2, sum=16, max=9, sums={x**2: 130}),
    ):
        for both in (typed + computed, computed + typed):
            assert (both.n, both.mean, both.sample_sd**2, both.max, both.min) == (5, 5, 10, 9, None)
            assert sp.log(x) not in both.sums
    assert (computed + Summary(n=2, mean=8)).mean == 5
    assert (computed + Summary(n=2, mean=8)).sample_sd is None
    assert (computed + Summary(n=0)).sums == computed.sums


def test_the_repr_shows_what_is_held_and_nothing_can_be_changed():
    summary = Summary(n=4, mean=2.1, sample_sd=1.6, sums={sp.log(x): 2})
    assert repr(summary) == "Summary(n=4, mean=2.1, sample_sd=1.6, sums={log(x): 2})"
    with pytest.raises(AttributeError):
        summary.n = 5


@pytest.mark.parametrize(
    "fields",
    [
        {"mean": 2},
        {"n": -1},
        {"n": "4"},
        {"n": 4, "mean": float("nan")},
        {"n": 4, "mean": [1, 2]},
        {"n": 4, "mean": 1, "sample_sd": -1},
        {"n": 1, "mean": 1, "sample_sd": 2},
        {"n": 0, "sum": 3},
        {"n": 4, "mean": 1, "sum": 5},
        {"n": 4, "sum": 8, "sums": {x**2: 15}},
        {"n": 4, "sums": {x**2: -1}},
        {"n": 4, "sums": {"x^2": 1}},
        {"n": 4, "sum": 4e9, "sums": {x**2: 4e18 + 1024}},
        {"n": 4, "sums": {1: 5}},
        {"n": 4, "sums": {x: 3, sp.log(x): 10}},
        {"n": 4, "min": 3, "max": 2},
        {"n": 4, "mean": 5, "max": 4.5},
        {"n": 4, "mean": 1, "sample_sd": 9, "min": 0, "max": 2},
    ],
    ids=str,
)
def test_impossible_summaries_are_refused(fields):
    with pytest.raises(DataError):
        Summary(**fields)


@pytest.mark.parametrize("value", [0.1, 1 / np.e, 1.0, 1.0000001, 7e9])
def test_equal_values_are_possible_despite_rounding(value):
    logs = Summary(n=3, sums={x: 3 * value, sp.log(x): 3 * np.log(value)})
    assert float(logs.value(SUM, "x")) == 3 * value


def test_rounding_does_not_make_a_summary_impossible():
    assert Summary(n=3, sum=0.1 * 3, min=0.1, max=0.1, sums={x**2: 0.03}).value(SPREAD, "x") < 1e-15


@pytest.mark.parametrize(
    "fields",
    [{"sum": -3}, {"sum": 1.5}, {"mean": 11}, {"max": 11}, {"min": 0.5}, {"mean": 5, "sample_sd": 7}],
    ids=str,
)
def test_summaries_that_the_support_rules_out_are_refused(fields):
    with pytest.raises(DataError, match="does not fit the model"):
        Summary(n=4, **fields).validate(OF_TEN, "x")


def test_a_total_of_counts_becomes_exact():
    assert Summary(n=10, mean=2.1).validate(OF_TEN, "x").value(SUM, "x") == sp.Integer(21)
