"""Roots and maxima of functions of one variable."""

import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp

from symbayes.algebra.special import LogGamma, LogIndicator, LogSumExp
from symbayes.numeric.compiler import compile_expression
from symbayes.numeric.optimize import maximize_scalar
from symbayes.numeric.roots import IntegerRoot, Root

t, c = sp.symbols("t c")
R, log, oo = sp.Rational, sp.log, sp.oo


@pytest.mark.parametrize(
    ("root", "expected"),
    [
        (Root(t**3 - 2, t, -oo, oo), 2 ** (1 / 3)),
        (Root(log(t) + 500, t, 0, 1), np.exp(-500)),
        (Root(log(t) - 500, t, 0, oo), np.exp(500)),
        (Root(sp.exp(t) - 1 - R(1, 10**30), t, -oo, oo), 1e-30),
        (Root(t + 10**9, t, -oo, 5), -1e9),
        (Root(t ** R(1, 10**6) - 1 - R(1, 10**6), t, 0, oo), np.exp(1e6 * np.log1p(1e-6))),
        (Root(t, t, -3, 8), 0),
        (Root(t, t, 2, 8), 2),
        (IntegerRoot(t**2 - 10**24 - 1, t, 0, oo), 10**12 + 1),
        (IntegerRoot(t + 7, t, -oo, oo), -7),
        (IntegerRoot(t + 7, t, 0, 5), 0),
    ],
)
def test_roots(root, expected):
    assert float(root) == pytest.approx(expected, rel=1e-12, abs=0)


def test_root_as_an_expression():
    root = Root(t**3 - c, t, 0, oo)
    assert root.free_symbols == {c}
    assert pickle.loads(pickle.dumps(root)) == root.subs(t, 1) == root
    assert float(root.subs(c, t).subs(t, 8)) == pytest.approx(2, rel=1e-14)
    assert float(root.diff(c).subs(c, 8)) == pytest.approx(1 / 12, rel=1e-12)
    assert abs(root.subs(c, 2).evalf(40) - sp.cbrt(2)).evalf() < 1e-38
    assert sp.latex(root) == r"\mathrm{root}_{0 < t < \infty}\left[- c + t^{3}\right]"
    values = np.array([[1e-30, 1.0], [27.0, 1e30]])
    np.testing.assert_allclose(
        compile_expression([c], root, relative=True)(values), np.cbrt(values), rtol=1e-13
    )


@pytest.mark.parametrize(
    ("expr", "ends", "locations"),
    [
        (-((t - 10**9) ** 2), (-oo, oo), [1e9]),
        (-(t**4), (-oo, oo), [0]),
        (3 * log(t) - 10**25 * t, (0, oo), [3e-25]),
        (LogSumExp(-(t**2), 1 - 10**6 * (t - 50) ** 2), (-oo, oo), [50, 0]),
        (-log(t) / 2 - t, (0, oo), [0]),
        (-1 / t, (0, oo), [np.inf]),
        (-abs(t - R(1, 3)), (0, 1), [1 / 3]),
        (LogIndicator(t - 2, 0) - t, (0, oo), [2]),
        (t - LogGamma(t), (0, oo), [float(mpmath.findroot(lambda a: mpmath.digamma(a) - 1, 3))]),
    ],
)
def test_maxima(expr, ends, locations):
    maxima = maximize_scalar(expr, t, *ends)
    assert [top.location for top in maxima] == pytest.approx(locations, rel=1e-12, abs=1e-100)
    assert not any(top.flat for top in maxima)


def test_unbounded_flat_and_discrete_maxima():
    assert maximize_scalar(-log(t), t, 0, 1)[0].value == np.inf
    assert maximize_scalar(sp.Min(t, 1, 5 - t), t, 0, 5)[0].flat
    poisson = t * log(R(2 * 10**9 + 1, 2)) - LogGamma(t + 1)
    assert [top.location for top in maximize_scalar(poisson, t, 0, oo, discrete=True)] == [10**9]
