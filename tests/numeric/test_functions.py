"""`lambdify` and `source` on formulas: arguments, data arrays and structured results."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy import special, stats

from symbayes.algebra.special import LogBeta, LogGammaSf, LogIndicator
from symbayes.algebra.statistics import Mean, SampleMax, SampleMin, Spread
from symbayes.distributions.evaluation import lambdify, source
from symbayes.errors import DataError, ModelError, NoClosedFormError
from symbayes.numeric.integrals import Quadrature

a, b, n, i, j, groups = sp.symbols("a b n i j J")
x, y, m = sp.IndexedBase("x"), sp.IndexedBase("y"), sp.IndexedBase("m")
V = sp.MatrixSymbol("V", sp.Symbol("d"), 1)
DATA = np.array([2.5, 0.25, 3.0, 1.5])
RAGGED = [[1.0, 2.0, 6.0], [4.0], [0.5, 1.5]]


def from_source(args, expr):
    namespace = {}
    exec(source(args, expr), namespace)
    return namespace["formula"]


either = pytest.mark.parametrize("build", [lambdify, from_source])
mean = sp.Sum(x[j], (j, 1, n)) / n
row_mean = sp.Sum(y[j, i], (i, 1, m[j])) / m[j]

CASES = [
    ([x, a], a + sp.Sum(sp.log(x[i]), (i, 1, n)) / n, (DATA, 2), 2 + np.log(DATA).mean()),
    (["x"], sp.Sum(x[i] ** 2, (i, 0, n - 1)) * n, (pd.Series(DATA, index=[5, 6, 7, 8]),), 4 * DATA @ DATA),
    ([x], sp.Sum((x[i] - mean) ** 2, (i, 1, n)), (list(DATA),), 4 * DATA.var()),
    ([x], Spread(x[i], 1, (i, 1, n)) + Mean(x[i], 1, (i, 1, n)), (DATA,), 4 * DATA.var() + DATA.mean()),
    ([x], sp.Sum((x[i] - x[i - 1]) ** 2, (i, 2, n)), (DATA,), np.sum(np.diff(DATA) ** 2)),
    ([x], SampleMax(x[i], 1, (i, 1, n)) - SampleMin(x[i], 1, (i, 1, n)), (DATA,), 2.75),
    ([x, a], sp.Sum((x[i] - a) ** 2, (i, 1, n)), (DATA, [0, 1]), [DATA @ DATA, np.sum((DATA - 1) ** 2)]),
    ([x, a], sp.Product(a * sp.exp(-a * x[i]), (i, 1, n)), (DATA, 2), 16 * np.exp(-2 * DATA.sum())),
    ([x, a], a + sp.Sum(x[i], (i, 1, n)), ([], 2), 2),
    ([x, y], sp.Sum(x[i] * y[i], (i, 1, n)), (DATA, np.int8([100] * 4)), 725),
    ([y], sp.Sum((y[j, i] - row_mean) ** 2, (i, 1, m[j]), (j, 1, groups)), (RAGGED,), 14.5),
    ([y], sp.Sum(y[j, i] * j, (i, 1, n), (j, 1, groups)), (np.ones((2, 3)),), 9),
    ([V], V[0, 0] * V[1, 0] + V.rows, ([2, 5, 1],), 13),
    ([x[1], x[2]], x[1] - x[2], (5, 3), 2),
    ([a**2, b], sp.log(a) + b / a**2, (4, 8), np.log(2) + 2),
    ([(a, b), n], a - b, ((5, 3), 7), 2),
    (a, sp.Matrix([[a, 1], [2, a**2]]), (3,), np.array([[3, 1], [2, 9]])),
    ([a, b], (a + b, a * b), (2, 5), (7, 10)),
    ([a, b], a * sp.log(b) + a * (sp.log(b) - sp.log(1 - b)), (0, 0), 0),
    ([a, b], sp.log(a) + LogIndicator(a - b, 1), ([-1, 2], 0), [-np.inf, np.log(2)]),
    ([a, b], LogBeta(a, b) + LogGammaSf(a, b), (2, 3), special.betaln(2, 3) + stats.gamma.logsf(3, 2)),
    ([a, b], sp.log(sp.binomial(a, b) / 2**a), (5000, 2400), stats.binom.logpmf(2400, 5000, 0.5)),
    ([a, b], sp.Piecewise((a, (a > 1) & (b < 2)), (-a / (2 * b), True)), ([2, 1], 1), [2, -0.5]),
    ([a, b], 2**a - (a - b) ** 3 / (a * b) ** 2, (np.array([70]), 1), [2.0**70]),
    ([a, b], a - (b - a) * -3 - 1 / (a / b), (2, 5), 8.5),
]


@either
@pytest.mark.parametrize(("args", "expr", "values", "expected"), CASES, ids=range(len(CASES)))
def test_values(build, args, expr, values, expected):
    assert build(args, expr)(*values) == pytest.approx(expected, rel=1e-11)


@either
def test_names_neither_collide_nor_run(build):
    names = ["e", "pi", "beta", "lambda", "np", "special", "t1", "exit(); x", "θ", "6*7"]
    symbols = [sp.Symbol(name) for name in names]
    expr = sp.E * symbols[0] + sp.pi * symbols[1] + sp.gamma(symbols[2]) + sum(symbols[3:])
    assert build(names, expr)(*range(1, 11)) == pytest.approx(np.e + 2 * np.pi + 2 + 49)


@pytest.mark.parametrize("size", [1000, 100_001])
def test_sums_of_squares_at_a_large_mean(size):
    steps = (np.arange(size) * 7919) % 1009 - 504
    exact = float((Fraction(int(steps @ steps)) - Fraction(int(steps.sum()) ** 2, size)) / 256**2)
    centred = sp.Sum((x[i] - mean) ** 2, (i, 1, n))
    raw = sp.Sum(x[i] ** 2, (i, 1, n)) - n * mean**2
    for expr in (centred, raw):
        assert lambdify(x, expr)(1e9 + steps / 256) == pytest.approx(exact, rel=1e-12)


def test_probabilities_are_relatively_accurate():
    assert lambdify(a, 1 - sp.erf(a))(20) == pytest.approx(special.erfc(20), rel=1e-12, abs=0)


def test_integrals_may_read_the_data():
    expr = Quadrature(sp.exp(-sp.Sum((x[i] - a) ** 2, (i, 1, n))), (a, -sp.oo, sp.oo))
    assert lambdify(x, expr)(DATA) == pytest.approx(np.sqrt(np.pi / 4) * np.exp(-4 * DATA.var()), rel=1e-11)
    with pytest.raises(NoClosedFormError, match="Use lambdify"):
        source([], Quadrature(sp.exp(-(a**4)), (a, 0, 1)))


def test_sympys_own_integrals_and_series():
    assert lambdify(a, sp.Integral(b**a * (1 - b) ** 543, (b, 0, 1)))(437) == pytest.approx(
        special.beta(438, 544), rel=1e-10, abs=0
    )
    assert lambdify(a, sp.Sum(a**i / sp.factorial(i), (i, 0, sp.oo)))(3) == pytest.approx(
        np.exp(3), rel=1e-11
    )


def test_structures_broadcast_and_pickle():
    function = pickle.loads(pickle.dumps(lambdify([a, b], {"m": sp.Matrix([a, 1]), "s": a * 2})))
    result = function([1, 2, 3], 0)
    assert result["m"].tolist() == [[[1], [1]], [[2], [1]], [[3], [1]]]
    assert result["s"].tolist() == [2, 4, 6]


def test_digits_with_data():
    assert str(sp.Float(lambdify(x, mean, digits=40)([1, 0, 0]), 40)) == "0." + "3" * 40


def test_refusals():
    total = sp.Sum(x[i] * y[i], (i, 1, n))
    with pytest.raises(DataError, match="x gives n = 2, but y gives 3"):
        lambdify([x, y], total)([1, 2], [1, 2, 3])
    with pytest.raises(DataError, match="reads past"):
        lambdify([x, y, n], total)([1, 2], [1, 2], 3)
    with pytest.raises(DataError, match="1 dimension"):
        lambdify([x, y], total)(1.0, [1])
    with pytest.raises(ModelError, match="depends on b"):
        lambdify("a", a + b)
    with pytest.raises(ModelError, match="twice"):
        lambdify([a, "a"], a)
    with pytest.raises(ModelError, match="got a str"):
        lambdify(a, "a + 1")
