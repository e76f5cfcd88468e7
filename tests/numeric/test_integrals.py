"""Quadrature and Series against closed forms and against dense sums."""

import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special

from symbayes.algebra.special import Exp, LogGamma, LogIndicator, LogSumExp
from symbayes.errors import ImproperError, NoClosedFormError
from symbayes.numeric.compiler import compile_expression
from symbayes.numeric.integrals import Quadrature, Series
from symbayes.numeric.rows import Rows, RowSum

x, y, z, k = sp.symbols("x y z k")
R, log, oo, pi, gamma = sp.Rational, sp.log, sp.oo, sp.pi, LogGamma
LINE, HALF, UNIT = (-oo, oo), (0, oo), (0, 1)


def log_beta(a, b):
    return gamma(a) + gamma(b) - gamma(sp.S(a) + b)


def over(integrand, *ranges):
    return Quadrature(integrand, *((v, *ends) for v, ends in zip((x, y), ranges, strict=False)))


def log_error(node, expected):
    return abs(float((log(node) - expected).evalf(30)))


ONE_DIMENSION = {
    "plain product": (over(x**437 * (1 - x) ** 543, UNIT), log_beta(438, 544)),
    "huge counts": (over(Exp(10**14 * (log(x) + log(1 - x))), UNIT), log_beta(10**14 + 1, 10**14 + 1)),
    "singular ends": (over(x ** R(-99, 100) / sp.sqrt(1 - x), UNIT), log_beta(R(1, 100), R(1, 2))),
    "singular at an end that is no float": (over((R(3, 10) - x) ** R(-99, 100), (0, R(3, 10))),
                                            log(100) + log(R(3, 10)) / 100),
    "shape near 0": (over(x ** (R(1, 10**5) - 1) * Exp(-x), HALF), gamma(R(1, 10**5))),
    "singular inside": (over(abs(x - R(1, 3)) ** R(-1, 2), UNIT), log(2 * (1 + sp.sqrt(2)) / sp.sqrt(3))),
    "sharp and far": (over(Exp(-((x - 10**9) ** 2) / 2), LINE), log(2 * pi) / 2),
    "cancelling terms": (over(Exp(10**7 * x - x**2 / 2), LINE), log(2 * pi) / 2 + 10**14 // 2),
    "tiny scale": (over(Exp(1000 * log(x) - 10**30 * x), HALF), gamma(1001) - 30030 * log(10)),
    "vast scale": (over(Exp(1000 * log(x) - x / 10**30), HALF), gamma(1001) + 30030 * log(10)),
    "three modes": (over(Exp(-(x**2)) + 10**4 * Exp(-(10**8) * (x - 777) ** 2)
                         + Exp(-((x + 10**6) ** 2)), LINE),
                    log(3 * sp.sqrt(pi))),
    "spike under a wide component": (over(Exp(LogSumExp(-x, 10**8 * (log(x / 7) - x / 7 + 1))), HALF),
                                     log(1 + 7 * Exp(gamma(10**8 + 1) + 10**8 - (10**8 + 1) * log(10**8)))),
    "needle": (over(Exp(-(10**32) * (x + R(2, 10**6)) ** 2), LINE), log(pi) / 2 - 16 * log(10)),
    "series about 1e13": (Series(Exp(k * log(10**13) - gamma(k + 1)), (k, 0, oo)), 10**13),
    "heavy tail": (over((1 + x) ** R(-101, 100), HALF), log(100)),
    "kink": (over(Exp(-abs(x - R(1, 3))), LINE), log(2)),
    "cliff": (over(Exp(10**9 * (R(7, 3) - x) + LogIndicator(x - R(7, 3), 1)), HALF), -9 * log(10)),
    "curved boundary": (over(Exp(LogIndicator(2 - x**2, 0)), LINE), log(8) / 2),
    "pieces": (over(sp.Piecewise((x, x < 1), (2 - x, x < 2), (0, True)), HALF), 0),
    "signed": (over(sp.cos(x) * Exp(-(x**2) / 2), LINE), log(2 * pi) / 2 - R(1, 2)),
    "narrower than a float": (over(x, (1, 1 + R(1, 10**20))), -20 * log(10)),
    "slow series": (Series(k ** R(-101, 100), (k, 1, oo)), log(sp.zeta(R(101, 100)))),
    "long series": (Series(1 / k, (k, 1, 10**15)), log(15 * log(10) + sp.EulerGamma)),
    "far series": (Series(Exp(k * log(10**9) - gamma(k + 1)), (k, 0, oo)), 10**9),
    "alternating series": (Series((-1) ** k / sp.factorial(k), (k, 0, oo)), -1),
    "every other term": (Series(sp.Piecewise((Exp(-k / 500), sp.Eq(sp.Mod(k, 2), 0)), (0, True)), (k, 0, oo)),
                         -log(1 - sp.exp(R(-1, 250)))),
}  # fmt: skip

TWO_DIMENSIONS = {
    "correlated": (over(Exp(-(10**8) * (x - y) ** 2 / 2 - (y - 50) ** 2 / 2), LINE, LINE),
                   log(2 * pi / 10**4)),
    "funnel": (over(Exp(-(y**2) / 18 - y / 2 - x**2 * sp.exp(-y) / 2), LINE, LINE), log(6 * pi)),
    "simplex": (over((x * y) ** R(-1, 2) / sp.sqrt(1 - x - y), (0, 1 - y), UNIT), log(2 * pi)),
    "peak beyond the scan": (over(Exp(50 * log(x) - x * y + R(251, 5) * log(y) - y), HALF, HALF),
                             gamma(51) + gamma(R(1, 5))),
    "peak by a moving edge": (over(Exp(1840 * log(x) + 500699 * log(y) + 21 * log(1 - x - y)
                                       + LogIndicator(1 - x - y, 1)), UNIT, UNIT),
                              gamma(1841) + gamma(500700) + gamma(22) - gamma(502563)),
    "sum within": (over(Series(Exp(k * log(x) - 2 * x - gamma(k + 1)), (k, 0, oo)), HALF), 0),
    "log within": (over(Exp(log(Quadrature(Exp(-((y - x) ** 2)), (y, *LINE))) - x), HALF), log(pi) / 2),
}  # fmt: skip

DIVERGENT = {
    "at 0": over(1 / x, UNIT),
    "at infinity": over(1 / x, (1, oo)),
    "a Cauchy's mean": over(x / (1 + x**2), LINE),
    "pole inside": over((x - R(1, 3)) ** -2, UNIT),
    "explosive": over(Exp(x) / (1 + x**2), HALF),
    "far below the peak": over(Exp(LogSumExp(-(x**2), -5000 - log(1 + x))), HALF),
    "harmonic": Series(1 / k, (k, 1, oo)),
    "ridge": over(Exp(-((x - y) ** 2)), LINE, LINE),
    "inner": over(Exp(-(y**2)) / x, UNIT, LINE),
    "outer": over(Exp(-(x**2) / y**2) / y**2, LINE, UNIT),
}


@pytest.mark.parametrize("name", ONE_DIMENSION)
def test_one_dimension(name):
    assert log_error(*ONE_DIMENSION[name]) < 2e-12


@pytest.mark.parametrize("name", TWO_DIMENSIONS)
def test_two_dimensions(name):
    assert log_error(*TWO_DIMENSIONS[name]) < 2e-11


@pytest.mark.parametrize("name", DIVERGENT)
def test_divergence_is_an_error(name):
    with pytest.raises(ImproperError, match="diverges"):
        float(DIVERGENT[name])


@pytest.mark.parametrize(
    "node",
    [Quadrature(x * y * z, (x, 0, 1), (y, 0, 1), (z, 0, 1)), over(sp.cos(x) / (1 + x**2), LINE),
     over(Exp(log(x) - x**2), LINE)],
)  # fmt: skip
def test_what_cannot_be_settled_is_refused(node):
    with pytest.raises(NoClosedFormError):
        float(node)


def test_limits_that_are_equal_reversed_or_empty():
    assert float(over(x, (2, 2))) == float(Series(k, (k, 3, 2))) == 0
    assert float(over(x, (3, 1))) == pytest.approx(-4, rel=1e-13)


@pytest.mark.parametrize("centre", [0.0, 1e9])
def test_clusters_of_data_give_several_modes(centre):
    data = np.round(np.random.default_rng(0).normal(np.repeat([-400, 700], 20), 1) * 1024) / 1024
    kernel = Exp(RowSum(-log(1 + (z - x) ** 2), Rows({"z": data + centre})))
    grid = np.arange(-1000, 1300, 1 / 64)
    expected = special.logsumexp(-np.log1p((data - grid[:, None]) ** 2).sum(axis=1)) - np.log(64)
    assert log_error(over(kernel, LINE), expected) < 1e-10


def test_terms_that_cancel_between_a_sum_over_data_and_the_rest():
    counts = [3, 5, 4, 6, 5, 4, 7, 2]
    rest = 8 * x * log(x / (x + 5)) - 36 * log(x + 5) - 8 * gamma(x) - 2 * log(1 + x)
    kernel = Exp(RowSum(gamma(x + z), Rows({"z": counts})) + rest)

    def height(r):
        rising = mpmath.fprod((r + j) / (r + 5) for count in counts for j in range(count))
        return rising * mpmath.exp(-8 * r * mpmath.log1p(5 / r)) / (1 + r) ** 2

    with mpmath.workdps(25):
        expected = float(
            mpmath.log(mpmath.quad(lambda r: height(r) * 1e20, [0, 1, 10, 100, mpmath.inf]) / 1e20)
        )
    assert log_error(over(kernel, HALF), expected) < 1e-10


def test_broadcasts_over_other_symbols_and_limits():
    values = np.array([[0.5, 2.0], [30.0, 1e6]])
    function = compile_expression([y], log(over(Exp((y - 1) * log(x) - x), HALF)))
    np.testing.assert_allclose(function(values), special.gammaln(values), rtol=1e-12, atol=1e-12)
    float(over(Exp(-(x**2) / 2), LINE))
    ends = np.array([-300.0, -9.0, -1.0, 0.0, 0.3, 8.0])
    tail = compile_expression([y], log(over(Exp(-(x**2) / 2), (-oo, y))) - log(2 * pi) / 2)
    np.testing.assert_allclose(tail(ends), special.log_ndtr(ends), rtol=1e-12, atol=1e-12)


def test_a_negative_ratio_of_integrals_that_overflow():
    kernel = Exp(10**6 - (x + 3) ** 2)
    ratio = over(x * kernel, LINE) / over(kernel, LINE)
    assert float(ratio) == pytest.approx(-3, rel=1e-12)
    assert compile_expression([], ratio, relative=True)() == pytest.approx(-3, rel=1e-12)
    assert float(over((x - ratio) ** 2 * kernel, LINE) / over(kernel, LINE)) == pytest.approx(0.5, rel=1e-12)


def test_nodes_behave_as_expressions():
    node = over(Exp(-y * x**3 - x), HALF)
    assert str(node) == "Integral(exp(-x**3*y - x), (x, 0, oo))"
    assert str(Series(k**-y, (k, 1, oo))) == "Sum(k**(-y), (k, 1, oo))"
    assert sp.latex(node).startswith(r"\int")
    assert pickle.loads(pickle.dumps(node)) == node.doit() == sp.simplify(node) == node.subs(x, 1) == node
    expected = integrate.quad(lambda t: -(t**3) * np.exp(-2 * t**3 - t), 0, np.inf, epsrel=1e-12)[0]
    assert float(node.diff(y).subs(y, 2)) == pytest.approx(expected, rel=1e-10)
    assert float(over(x**2, (0, x)).subs(x, 3)) == pytest.approx(9, rel=1e-12)


def test_a_sign_change_far_out_in_a_tail():
    v = sp.Symbol("v")
    integrand = (2 - sp.log(1 + v)) * sp.exp(-v) * v**8 / (1 + v) ** 31
    expected = integrate.quad(sp.lambdify(v, integrand), 0, 60, epsabs=0, epsrel=1e-12, points=[0.3, 2])[0]
    assert float(Quadrature(integrand, (v, 0, sp.oo))) == pytest.approx(expected, rel=1e-10, abs=0)
