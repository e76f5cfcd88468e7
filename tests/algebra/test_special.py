"""The inert special functions: values, derivatives, printing, and life among SymPy's own."""

import pickle

import mpmath
import pytest
import sympy as sp
from scipy import stats

from symbayes.algebra import special as s

a, b, x = sp.symbols("a b x", positive=True)
R = sp.Rational
POINT = {a: R(7, 3), b: R(5, 4), x: R(1, 3)}

DEFINITIONS = {
    s.LogGamma(a): lambda a, b, x: mpmath.log(mpmath.gamma(a)),
    s.LogBeta(a, b): lambda a, b, x: mpmath.log(mpmath.beta(a, b)),
    s.Polygamma(1, a): lambda a, b, x: mpmath.zeta(2, a),
    s.GammaFunction(a): lambda a, b, x: mpmath.gamma(a),
    s.BetaFunction(a, b): lambda a, b, x: mpmath.beta(a, b),
    s.Factorial(a): lambda a, b, x: mpmath.factorial(a),
    s.Choose(a, b): lambda a, b, x: mpmath.binomial(a, b),
    s.Exp(a * x): lambda a, b, x: mpmath.exp(a * x),
    s.LogBetaCdf(a, b, x): lambda a, b, x: mpmath.log(mpmath.betainc(a, b, 0, x, regularized=True)),
    s.LogBetaSf(a, b, x): lambda a, b, x: mpmath.log(mpmath.betainc(a, b, x, 1, regularized=True)),
    s.LogGammaCdf(a, x): lambda a, b, x: mpmath.log(mpmath.gammainc(a, 0, x, regularized=True)),
    s.LogGammaSf(a, x): lambda a, b, x: mpmath.log(mpmath.gammainc(a, x, regularized=True)),
    s.LogPhi(x - a): lambda a, b, x: mpmath.log(mpmath.ncdf(x - a)),
    s.LogBesselK(a, x): lambda a, b, x: mpmath.log(mpmath.besselk(a, x)),
    s.LogBesselI(a, x): lambda a, b, x: mpmath.log(mpmath.besseli(a, x)),
    s.LogSumExp(a, -x): lambda a, b, x: mpmath.log(mpmath.exp(a) + mpmath.exp(-x)),
    s.LogKummer(a, a + b, x): lambda a, b, x: mpmath.log(mpmath.hyp1f1(a, a + b, x)),
    s.LogGauss(a, b, b + 1, x): lambda a, b, x: mpmath.log(mpmath.hyp2f1(a, b, b + 1, x)),
    s.LogTricomi(a, b, x): lambda a, b, x: mpmath.log(mpmath.hyperu(a, b, x)),
}
NOT_IN_SCIPY_PRINTER = (s.LogKummer, s.LogGauss, s.LogTricomi)


def close(found, true, digits):
    return abs(mpmath.mpf(found) - true) <= 10.0**-digits * abs(true) + 1e-45


@pytest.mark.parametrize("node", DEFINITIONS, ids=str)
def test_values_and_derivatives(node):
    assert pickle.loads(pickle.dumps(node)) == node
    assert sp.latex(node**2) != sp.latex(node)
    value, inexact = node.subs(POINT).evalf(40), node.subs({k: sp.Float(v, 38) for k, v in POINT.items()})
    slopes = [node.diff(symbol).subs(POINT).evalf(25) for symbol in POINT]
    assert mpmath.mp.prec == 53
    with mpmath.workdps(50):
        point = [mpmath.mpf(v.p) / v.q for v in POINT.values()]
        true = DEFINITIONS[node](*point)
        assert close(value, true, 39)
        assert inexact.is_Float and close(inexact, true, 36)
        for k, slope in enumerate(slopes):
            assert close(slope, mpmath.diff(DEFINITIONS[node], point, [int(j == k) for j in range(3)]), 23)
    if not isinstance(node, NOT_IN_SCIPY_PRINTER):
        assert sp.lambdify((a, b, x), node)(*map(float, point)) == pytest.approx(float(true))


@pytest.mark.parametrize(
    ("node", "definition"),
    [
        (s.LogKummer(300, 1000, 450), lambda: mpmath.hyp1f1(300, 1000, 450)),
        (s.LogKummer(R(1, 10**6), 900, -4000), lambda: mpmath.hyp1f1(mpmath.mpf(10) ** -6, 900, -4000)),
        (s.LogGauss(500, 250, 900, R(-3, 4)), lambda: mpmath.hyp2f1(500, 250, 900, -0.75)),
        (s.LogGauss(-400, 3, 700, R(1, 2)), lambda: mpmath.hyp2f1(-400, 3, 700, 0.5)),
        (s.LogKummer(10**13, 10**13 + 4, 300), lambda: mpmath.hyp1f1(10**13, 10**13 + 4, 300)),
        (s.LogTricomi(250, R(1, 2), 3), lambda: mpmath.hyperu(250, 0.5, 3)),
        (s.LogBesselK(R(801, 2), 30), lambda: mpmath.besselk(400.5, 30)),
        (s.LogBesselI(400, 900), lambda: mpmath.besseli(400, 900)),
        (s.LogGammaSf(R(1, 10**8), 2), lambda: mpmath.gammainc(mpmath.mpf(10) ** -8, 2, regularized=True)),
        (s.LogBetaCdf(10**15, 10**15, R(1, 2)), lambda: mpmath.mpf(0.5)),
        (s.LogBetaSf(2, 1, 1 - R(1, 10**80)), lambda: 2 * mpmath.mpf(10) ** -80),
        # Ramanujan's expansion of P(a, a).
        (
            s.LogGammaCdf(10**14, 10**14),
            lambda: 0.5 + (1 + 1 / mpmath.mpf(180e14)) / mpmath.sqrt(18e14 * mpmath.pi),
        ),
        (s.LogPhi(-(10**6)), lambda: mpmath.ncdf(-(10**6))),
    ],
    ids=lambda case: str(case)[:40] if isinstance(case, sp.Expr) else "",
)
def test_large_and_small_parameters(node, definition):
    value = node.evalf(30)
    with mpmath.workdps(60):
        assert close(value, mpmath.log(definition()), 28)


def test_exact_values_are_small_ones():
    assert s.BetaFunction(R(11, 2), 12) == sp.gamma(R(11, 2)) * sp.gamma(12) / sp.gamma(R(35, 2))
    assert s.BetaFunction(R(1, 2), R(3, 2)) == sp.pi / 2
    assert (s.Choose(5, 2), s.Choose(5, 7), s.Choose(500, 700), s.Factorial(4)) == (10, 0, 0, 24)
    assert (s.LogGamma(2), s.LogGamma(-3), s.Polygamma(0, 1)) == (0, sp.oo, -sp.EulerGamma)
    assert s.GammaFunction(10**15) == s.Exp(s.LogGamma(10**15))
    assert s.Exp(10**12 * sp.log(R(1, 3))).doit().func is s.Exp
    mass = s.Choose(493473, 241945) * s.Exp(-493473 * sp.log(2))
    assert float(sp.log(mass)) == pytest.approx(stats.binom.logpmf(241945, 493473, 0.5), rel=1e-9)


def test_edges():
    assert [s.LogBetaCdf(a, b, at) for at in (-1, 0, 1, sp.oo)] == [-sp.oo, -sp.oo, 0, 0]
    assert [s.LogGammaSf(a, at) for at in (-sp.oo, 0, sp.oo)] == [0, 0, -sp.oo]
    assert (s.LogBetaCdf(0, b, R(1, 2)), s.LogBetaCdf(a, 0, R(1, 2))) == (0, -sp.oo)
    assert (s.LogSumExp(a, -sp.oo), s.LogSumExp()) == (a, -sp.oo)
    assert [s.LogIndicator(0, 0), s.LogIndicator(0, 1), s.LogIndicator(sp.pi - 3, 1)] == [0, -sp.oo, 0]


def test_sympy_works_with_them():
    assert sp.simplify(s.GammaFunction(a + 1) / sp.gamma(a)) == a
    assert sp.simplify(s.Choose(a, b) - sp.binomial(a, b)) == 0
    assert sp.limit(s.LogGamma(a + 1) - s.LogGamma(a) - sp.log(a), a, sp.oo) == 0
    assert s.Exp(a).rewrite(sp.exp) == sp.exp(a)
    assert sp.latex(s.Choose(a, b) / s.GammaFunction(a)) == sp.latex(sp.binomial(a, b) / sp.gamma(a))
    assert [str(s.Exp(s.LogBetaCdf(a, b, x))), str(s.LogGammaSf(a, x))] == ["I_x(a, b)", "log(Q(a, x))"]
