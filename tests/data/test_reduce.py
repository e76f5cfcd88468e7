import math
import tracemalloc
from fractions import Fraction

import dask.array as da
import mpmath
import numpy as np
import pytest
import sympy as sp
from distributed import Client, LocalCluster

from symbayes.algebra.special import LogGamma
from symbayes.data.reduce import Check, Statistic, reduce_table
from symbayes.data.table import BLOCK_ROWS, read_table
from symbayes.errors import DataError
from symbayes.numeric.rows import RowSum

x, t, k = sp.symbols("x t k")
SUM, MEAN, SPREAD, MIN, MAX = (Statistic(kind, x) for kind in ("sum", "mean", "spread", "min", "max"))
COUNTS = (Check(x, "nonnegative", "x >= 0"), Check(x, "integer", "x is an integer"))


def value(statistic, columns, weights=None, checks=(), keep_rows=False):
    table = read_table(columns if isinstance(columns, dict) else {"x": columns}, weights)
    return reduce_table(table, (statistic,), checks, keep_rows).value(statistic, "x")


def exact_moments(values, weights=None):
    values = [Fraction(v) for v in np.asarray(values).tolist()]
    weights = [1] * len(values) if weights is None else [Fraction(w) for w in weights.tolist()]
    mean = sum(w * v for w, v in zip(weights, values, strict=True)) / sum(weights)
    return mean, sum(w * (v - mean) ** 2 for w, v in zip(weights, values, strict=True))


@pytest.mark.parametrize("size", [5, 700, 40_009])
@pytest.mark.parametrize(("offset", "weighted"), [(0, False), (1e9, True), (1e12, False)])
def test_floats_are_centred(size, offset, weighted):
    rng = np.random.default_rng(size)
    values, weights = offset + rng.normal(size=size), rng.random(size) if weighted else None
    mean, spread = exact_moments(values, weights)
    assert abs(sp.Rational(value(MEAN, values, weights)) - mean) < 1e-14
    assert abs(sp.Rational(value(SPREAD, values, weights)) / spread - 1) < 1e-14


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_squares_neither_overflow_nor_underflow(scale):
    values = scale * np.random.default_rng(0).normal(size=200)
    assert abs(sp.Rational(value(SPREAD, values)) / exact_moments(values)[1] - 1) < 1e-14


@pytest.mark.parametrize("size", [5, 100])
def test_the_spread_of_logs_survives_a_large_offset(size):
    values = 1e9 + np.random.default_rng(0).normal(size=size)
    expected = np.log1p((values - 1e9) / 1e9).var() * size
    assert float(value(Statistic("spread", sp.log(x)), values)) == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize("size", [5, 5000])
def test_sums_of_products_keep_the_digits_that_a_residual_cancels(size):
    times, noise = np.random.default_rng(0).normal(size=(2, size))
    values, raw = 1e7 * times + noise, tuple(Statistic("sum", e) for e in (x**2, x * t, t**2))
    summary = reduce_table(read_table({"x": values, "t": times}), raw)
    residual = summary.value(Statistic("sum", (x - 10**7 * t) ** 2), "x")
    expected = sum((Fraction(v) - 10**7 * Fraction(u)) ** 2 for v, u in zip(values, times, strict=True))
    assert abs(sp.Rational(residual) / expected - 1) < 1e-13


def test_an_outlier_at_the_first_centre_costs_no_accuracy():
    values = np.random.default_rng(0).normal(size=5000)
    values[2500] = 1e9
    assert abs(sp.Rational(value(SPREAD, values)) / exact_moments(values)[1] - 1) < 1e-14
    assert value(SPREAD, np.full(5000, 0.1)).is_zero


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int32, np.int64, np.uint64])
@pytest.mark.parametrize("size", [7, 500])
def test_integers_are_exact_over_their_whole_range(dtype, size):
    limits = np.iinfo(dtype)
    values = np.random.default_rng(0).integers(limits.min, limits.max, size, dtype=dtype, endpoint=True)
    mean, spread = exact_moments(values)
    expected = {SUM: mean * size, MEAN: mean, SPREAD: spread, MIN: int(min(values)), MAX: int(max(values))}
    assert {statistic: value(statistic, values) for statistic in expected} == expected


def test_whole_floats_are_exact_only_when_declared_integers():
    assert value(SUM, [3.0, 4.0], checks=COUNTS) == sp.Integer(7)
    assert value(SUM, [1.0, 0.0], checks=(Check(x, "member", "x in {0, 1}", (0, 1)),)) is sp.S.One
    assert value(SUM, [3.0, 4.0]).is_Float
    assert value(SUM, [3, 4], weights=[2.0, 1.0]) == sp.Integer(10)
    assert value(SUM, {"x": [3, 4], "t": [0.5, 0.1]}) == sp.Integer(7)


def test_exact_sums_of_other_functions():
    fractions = [Fraction(1, 2), Fraction(1, 4), Fraction(4, 5)]
    assert value(Statistic("sum", sp.log(x)), fractions) == -sp.log(10)
    assert value(Statistic("sum", 1 / x), range(1, 101)) == sp.harmonic(100)
    assert value(Statistic("max", sp.log(x)), [2, 7, 3]) == sp.log(7)
    assert value(Statistic("sum", x * sp.log(t)), {"x": [0, 2], "t": [0, 3]}) == 2 * sp.log(3)


@pytest.mark.parametrize("keep_rows", [False, True])
def test_many_large_counts_keep_the_digits_that_an_evidence_cancels(keep_rows):
    counts = np.random.default_rng(0).poisson(1e9, 100)
    total = value(Statistic("sum", LogGamma(x + 1)), counts, keep_rows=keep_rows)
    with mpmath.workdps(40):
        expected = mpmath.fsum(mpmath.loggamma(count + 1) for count in counts.tolist())
        assert abs(total.evalf(35) - sp.Float(expected, 40)) < 1e-15
    assert isinstance(total, RowSum) == keep_rows


def test_too_many_distinct_integers_fall_back_to_floats():
    total = value(Statistic("sum", sp.log(x)), np.arange(1, 50_001))
    assert float(total) == pytest.approx(math.lgamma(50_001), rel=1e-14)
    total = value(Statistic("sum", LogGamma(x)), 10**9 + np.arange(3000))
    with mpmath.workdps(40):
        expected = mpmath.fsum(mpmath.loggamma(10**9 + step) for step in range(3000))
        assert abs(total - sp.Float(expected, 40)) < 1e-8


@pytest.mark.parametrize("number", [int, float])
def test_a_row_of_weight_zero_adds_its_limit(number):
    columns = {"x": [number(v) for v in (3, 2, 5)], "t": [0, 1, 2]}
    slope = Fraction(12, 5)
    residuals = 3**2 + (2 - slope) ** 2 + (5 - 2 * slope) ** 2
    assert float(value(Statistic("mean", x / t, t**2), columns)) == pytest.approx(slope)
    assert float(value(Statistic("spread", x / t, t**2), columns)) == pytest.approx(residuals)


def test_rows_of_weight_zero_do_not_count():
    assert value(MIN, [1, 5, 3], weights=[0, 1, 2]) == 3
    assert value(Statistic("sum", sp.log(x)), [0, 2], weights=[0, 1]) == sp.log(2)
    assert [value(s, [1.5], weights=[0]) for s in (SUM, MEAN, SPREAD, MIN)] == [0, 0, 0, sp.oo]
    assert [value(s, []) for s in (SUM, MEAN, SPREAD, MAX)] == [0, 0, 0, -sp.oo]


def test_weights_are_repeats():
    values, weights = np.arange(1, 201) % 7 + 1, np.arange(200) % 3
    for statistic in (SPREAD, Statistic("sum", 1 / x), Statistic("sum", sp.log(x))):
        assert value(statistic, values, weights) == value(statistic, np.repeat(values, weights))


def test_symbols_as_data():
    a, b = sp.symbols("a b")
    assert value(SUM, [a, b, 2], checks=COUNTS) == a + b + 2
    assert sp.expand(value(SPREAD, [a, b]) - (a - b) ** 2 / 2) == 0
    assert value(MAX, [a, x]) == sp.Max(a, x)
    assert value(Statistic("sum", sp.log(x)), [a, a]) == 2 * sp.log(a)
    with pytest.raises(DataError, match="Row 1"):
        value(SUM, [a, -1], checks=COUNTS)


def test_a_statistic_with_an_unknown_keeps_the_rows():
    powers = Statistic("sum", x**k)
    assert value(powers, [2, 3, 2], keep_rows=True) == 2 * 2**k + 3**k
    for values in (np.arange(1, 40), np.linspace(1, 2, 5000)):
        total = value(powers, values, keep_rows=True)
        assert float(total.subs(k, 3)) == pytest.approx((values**3).sum(), rel=1e-13)
    with pytest.raises(DataError, match="no summary of fixed size"):
        value(powers, [2, 3])


@pytest.mark.parametrize(
    "wrap", [np.asarray, lambda a: da.from_array(a, chunks=50_000)], ids=["numpy", "dask"]
)
@pytest.mark.parametrize(
    ("bad", "message"),
    [(-3, "x = -3.0, which breaks the rule that x >= 0"), (1.5, "integer"), (np.nan, "nan"), (0, "log")],
)
def test_a_bad_row_is_named_wherever_it_is(wrap, bad, message):
    values = np.ones(BLOCK_ROWS + 100)
    values[BLOCK_ROWS + 7] = bad
    with pytest.raises(DataError, match=f"Row {BLOCK_ROWS + 7} .*{message}"):
        value(Statistic("sum", sp.log(x)), wrap(values), checks=COUNTS)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_blocks_are_merged_and_each_is_searched_for_missing_values(bad):
    steps = np.arange(2 * BLOCK_ROWS + 5)
    values = 1e12 + steps
    assert abs(value(SPREAD, values) / (len(steps) * (len(steps) ** 2 - 1) / 12) - 1) < 1e-14
    values[-2] = bad
    with pytest.raises(DataError, match=f"Row {len(steps) - 2} "):
        value(SPREAD, values)


def test_bounds_are_exact_for_integers_and_in_float64_for_floats():
    with pytest.raises(DataError, match="x <= t"):
        value(SUM, {"x": [2**60 + 1], "t": 2**60}, checks=(Check(t - x, "nonnegative", "x <= t"),))
    assert value(MAX, [0.1], checks=(Check(sp.Rational(1, 10) - x, "nonnegative", "x <= 1/10"),)) > 0


def test_extra_memory_does_not_grow_with_a_memory_map(tmp_path):
    values = np.random.default_rng(0).normal(size=4_000_000).astype(np.float32)
    np.save(tmp_path / "x.npy", values)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    tracemalloc.start()
    spread = value(SPREAD, mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert float(spread) == pytest.approx(values.var(dtype=float) * len(values), rel=1e-13)
    assert peak < 8_000_000


def test_dask_chunks_are_reduced_on_a_cluster():
    values = 1e9 + np.random.default_rng(0).normal(size=3000)
    weights = np.arange(3000) % 3
    lazy = da.from_array(values, chunks=700)
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster):
        spread = value(SPREAD, lazy, weights)
        filtered = value(MIN, lazy[lazy > 1e9])
    assert abs(sp.Rational(spread) / exact_moments(values, weights)[1] - 1) < 1e-14
    assert float(filtered) == values[values > 1e9].min()
