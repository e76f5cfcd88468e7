"""Every route through the compiler, against mpmath at high precision and at the edges."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp

from symbayes.algebra import special
from symbayes.algebra.special import Exp, LogGamma, LogIndicator
from symbayes.errors import DataError, LimitError, ModelError, NoClosedFormError
from symbayes.numeric.compiler import compile_bounded, compile_expression, compile_float, evaluate
from symbayes.numeric.opaque import Opaque

x, y, z = sp.symbols("x y z")
inf, nan = np.inf, np.nan


def routes(args, expr, point, **options):
    """The value from scalars, from a few elements, and from many."""
    function = compile_expression(args, expr, **options)
    first, *rest = point
    many = function(*(np.full(40, value) for value in point))
    return [function(*point), function(np.full(2, first), *rest)[1], many[5]]


def reference(expr, point, digits=150):
    with mpmath.workdps(digits):
        return sp.lambdify((x, y, z), expr, "mpmath")(*map(mpmath.mpf, point))


SWEPT = [
    sp.log(sp.binomial(x + y, x)) + x * sp.log(z / (1 + z)) - y * sp.log(1 + z),
    sp.loggamma(x + y) - sp.loggamma(x) - y * sp.log(x),
    sp.log(1 + x / y) - x / y,
    sp.log(1 + sp.exp(z - 1 / z)),
    sp.log(1 - sp.exp(-z)),
    sp.sqrt(x + 1) - sp.sqrt(x),
    (1 + 1 / x) ** x - sp.E,
    sp.gamma(x + sp.S.Half) / sp.gamma(x),
    sp.polygamma(0, x + y) - sp.polygamma(0, x),
    x * sp.polygamma(1, x) - 1,
    sp.log(2 * sp.exp(-x) + z * sp.exp(-y)),
    sp.log(sp.erfc(z)),
    sp.erf(z) + sp.atan(x) * sp.tanh(z) - sp.asinh(y),
    1 - sp.cos(z) + sp.sin(z) ** 2,
    sp.Max(x, y) - sp.Min(x, y) + sp.floor(z) - sp.ceiling(z),
    sp.Piecewise((sp.log(x - y), x > y), (sp.sqrt(y - x), True)),
    sp.log(sp.besselk(sp.Rational(3, 2), z) * sp.besseli(2, z)),
    sp.log(sp.cosh(z)),
    sp.erfc(26 * x / (x + y)) * sp.exp(x / (x + y)),
    (x - y) ** 2 / (x * y) ** sp.Rational(3, 2) * z ** sp.Rational(1, 3),
]


@pytest.mark.parametrize("expr", SWEPT, ids=str)
def test_sweep(expr):
    rng = np.random.default_rng(0)
    points = 10 ** rng.uniform([-8, -8, -8], [15, 15, 4], (60, 3))
    points[::3] = rng.uniform(0, 20, (20, 3))
    points[1::6, 1] = points[1::6, 0] * (1 + 1e-9)
    true = np.array([float(reference(expr, point, 110)) for point in points])
    for relative in (False, True):
        function = compile_expression((x, y, z), expr, relative=relative)
        expected = pytest.approx(true, rel=1e-12, abs=1e-100 if relative else 1e-12)
        assert function(*points.T) == expected
        assert [function(*point) for point in points] == expected
    values, bounds = compile_bounded((x, y, z), expr)(*points.T)
    assert not np.any(np.abs(values - true) > bounds + 2e-16 * np.abs(true) + 1e-100)
    assert compile_float((x, y, z), expr)(*points[::3].T) == pytest.approx(true[::3], rel=1e-9, abs=1e-12)


EDGES = [
    (x * sp.log(y), (0, 0), 0),
    (x * sp.log(y), (2, 0), -inf),
    (x * sp.log(y), (2, -1), nan),
    ((x - 1) * sp.log(1 - y), (1, 1), 0),
    (x * (sp.log(y) - sp.log(1 - y)), (0, 1), 0),
    (x * LogGamma(y), (0, 0), 0),
    (x * LogIndicator(y, 0), (0, -1), 0),
    (sp.log(y**x * (1 - y) ** (3 - x)), (0, 0), 0),
    (y**x * sp.exp(-y) / sp.factorial(x), (0, 0), 1),
    (y**x * sp.exp(-y) / sp.factorial(x), (-1, 2), 0),
    (sp.log(x) + y * LogIndicator(x, 1), (-1, 2), -inf),
    (sp.log(x) + LogIndicator(x, 1) + y, (nan, 2), nan),
    (Exp(sp.log(x - y) + LogIndicator(x - y, 1)), (0.1, 0.1), 0),
    (LogIndicator(3 * x - y - 1, 0), (1, 2), 0),
    (LogIndicator(x / 3 - y, 1), (3, 1), -inf),
    (LogIndicator(x - y / 10, 1), (0.1, 1), 0),
    (sp.floor(x) + y**x, (inf, 0.5), inf),
    (sp.floor(x / 49 * y), (1, 49), 1),
    (sp.floor(sp.log(x) / sp.log(y)), (1000, 10), 3),
    (sp.KroneckerDelta(x + 1, y) + sp.Heaviside(x - 2) + sp.sign(y), (2, 3), 2.5),
    (sp.binomial(x, y), (5, 7), 0),
    (sp.binomial(x, y), (-3, 3), -10),
    (sp.binomial(x, y), (0.5, 2), -0.125),
    (sp.binomial(x / 3, y), (1, 2.0**60), 2.0**-80 / math.gamma(-1 / 3)),
    (sp.erfc(sp.exp(x)) + y, (1e15, 1), 1),
    (sp.gamma(x) * sp.gamma(y), (-0.5, 0.5), -2 * np.pi),
    (x**y * sp.exp(x + 2), (-2, 3), -8),
    (sp.log(x * y), (-1e-200, -1e-200), -400 * np.log(10)),
    (sp.log(x * y), (1e200, 1e200), 400 * np.log(10)),
    (x**2 / y**3, (1e-170, 1e-110), 1e-10),
    (1 / (1 + sp.exp(x)) + y, (800, 0), 0),
    (sp.exp(x) * y, (-800, 1e300), np.exp(-400) * 1e300 * np.exp(-400)),
    (sp.exp(x) * y, (800, 1), inf),
    (sp.exp(sp.exp(x)) + y, (1e15, 1), inf),
    (sp.exp(x) - sp.exp(y), (1, 1), 0),
    (sp.log(sp.exp(x) - sp.exp(y)), (-1000, -inf), -1000),
    (sp.log(x * y) - sp.log(x) - sp.log(y), (2, 3), 0),
    (special.LogSumExp(x, y), (-inf, -inf), -inf),
    (special.LogSumExp(x, y), (-inf, 2), 2),
    (special.LogBetaCdf(x, 2, y), (3, 1.5), 0),
    (special.LogBetaCdf(x, 2, y / 3), (3, -1), -inf),
    (special.LogBetaSf(x, 2, y), (0, 0.5), -inf),
    (special.LogGammaSf(x, 3 * y), (2, inf), -inf),
    (special.LogGammaCdf(x, 3 * y), (2, 0), -inf),
    (special.LogPhi(x / y), (inf, 3), 0),
    (sp.zeta(x) + sp.LambertW(y), (2, 0), np.pi**2 / 6),
    (sp.hyper((1, 1), (2,), x) + y, (0.5, 0), 2 * np.log(2)),
    (sp.Sum(z**2 * y, (z, 1, x)), (10, 2), 770),
    (sp.Product(z / y, (z, 1, x)), (5, -1), -120),
]


@pytest.mark.parametrize(("expr", "point", "expected"), EDGES, ids=str)
def test_edges(expr, point, expected):
    found = routes((x, y), expr, point, relative=True)
    assert found == pytest.approx([expected] * 3, rel=1e-12, abs=0, nan_ok=True)


def test_unguarded_code_keeps_the_conventions_and_the_shape():
    function = compile_float((x, y), x * sp.log(y) + LogIndicator(y, 0))
    assert function([[0], [1]], [0, -1, 1]).tolist() == [[0, -inf, 0], [-inf, -inf, 0]]
    assert compile_float((x,), sp.S(2))(np.ones(3)).tolist() == [2, 2, 2]
    assert compile_expression((x,), x + 1)(np.ones((0, 2))).shape == (0, 2)


def test_constants_and_inputs_keep_all_their_bits():
    long = sp.Float(1, 50) + sp.Float("1e-30", 50)
    assert routes((x,), x - long, (1.0,), relative=True) == pytest.approx([-1e-30] * 3, rel=1e-12, abs=0)
    difference = compile_expression((x, y), x - y, relative=True)
    assert difference(10**30 + 1, 10**30) == 1
    assert difference(Fraction(1, 3), sp.Rational(1, 3)) == 0
    assert evaluate(sp.Integer(10) ** 400 * Exp(-920)) == pytest.approx(float(mpmath.exp(-920) * 10**400))


def test_counts_from_a_short_range_match_the_direct_route():
    counts = np.random.default_rng(1).integers(-2, 50, 20_000)
    function = compile_expression((x, y), x * sp.log(y) - LogGamma(x + 1))
    assert function(counts, 3.5) == pytest.approx(function(counts, np.full(20_000, 3.5)), rel=1e-12)


def test_digits_are_private_to_each_call():
    function = compile_expression((x,), sp.log(1 + x) - x, digits=60)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(function, [2.0**-k for k in range(1, 90)]))
    assert mpmath.mp.prec == 53
    for k, value in enumerate(found, 1):
        with mpmath.workdps(200):
            assert abs(value / (mpmath.log1p(2.0**-k) - 2.0**-k) - 1) < 1e-60


def test_long_sums_of_exponentials():
    terms = [x * k - sp.Rational(k, 2) for k in range(1000)]
    expected = np.logaddexp.reduce(np.arange(1000) * 0.25)
    assert compile_expression((x,), special.LogSumExp(*terms))(0.75) == pytest.approx(expected, rel=1e-12)


class Vast(Opaque, sp.Expr):
    """exp(1000 x), as a node that knows only float64."""

    is_commutative = True
    precise_bits = 50

    @property
    def inputs(self):
        return self.args

    def evaluate_floats(self, value):
        return np.exp(1000 * value), 1e-13 * np.exp(1000 * value)

    def log_floats(self, value):
        return 1000 * value, 1e-13


def test_opaque_nodes():
    assert routes((x, y), Vast(x) / Vast(y), (2, 1.999)) == pytest.approx([np.e] * 3, rel=1e-11)
    assert routes((x,), sp.log(Vast(x)), (5,)) == [5000] * 3
    assert float(Vast(sp.Rational(1, 1000))) == pytest.approx(np.e)
    with pytest.raises(LimitError, match="only 15 digits"):
        compile_expression((x,), Vast(x), digits=30)


def test_functions_pickle():
    assert pickle.loads(pickle.dumps(compile_expression((x,), x**2)))(3) == 9


def test_refusals():
    with pytest.raises(ModelError, match="depends on y"):
        compile_expression((x,), x + y)
    with pytest.raises(NoClosedFormError, match="Integral"):
        evaluate(sp.Integral(x, (x, 0, 1)))
    with pytest.raises(DataError, match="real numbers"):
        compile_expression((x,), x)("3")
    with pytest.raises(TypeError, match="1 arguments"):
        compile_expression((x,), x)(1, 2)
