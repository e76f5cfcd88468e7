import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp

from symbayes.numeric.compiler import compile_expression
from symbayes.numeric.rows import Rows, RowSum

x, m, s = sp.symbols("x m s")
VALUES = np.random.default_rng(0).normal(size=300)
CAUCHY = RowSum(sp.log(s**2 + (x - m) ** 2), Rows({"x": VALUES}))


def test_the_columns_are_bound():
    assert CAUCHY.free_symbols == {m, s}
    assert CAUCHY.subs(x, 1) == CAUCHY.xreplace({x: 1}) == CAUCHY
    assert CAUCHY.subs(m, x).subs(x, m) == CAUCHY


def test_equality_is_by_content_and_survives_pickling():
    values = VALUES.copy()
    copy = RowSum(sp.log(s**2 + (x - m) ** 2), Rows({"x": values}))
    values[0] += 1
    assert pickle.loads(pickle.dumps(copy)) == CAUCHY
    assert Rows({"x": values}) != CAUCHY.rows != Rows({"x": VALUES}, np.full(300, 2))


@pytest.mark.parametrize("size", [30, 40_000])
def test_weighted_sums_broadcast_over_their_inputs(size):
    values, weights = np.linspace(-1, 2, size), np.arange(size) % 3
    total = RowSum(sp.log(s**2 + (x - m) ** 2), Rows({"x": values}, weights))
    centres, scales = np.array([[4.0], [0.5], [4.0]]), np.array([1.0, 2.0])
    expected = np.log(scales[:, None] ** 2 + (values - centres[..., None]) ** 2) @ weights
    assert compile_expression((m, s), total)(centres, scales) == pytest.approx(expected, rel=1e-13)


def test_derivatives_and_high_precision():
    slope = CAUCHY.diff(m).subs({m: sp.Rational(1, 3), s: 2}).evalf(30)
    with mpmath.workdps(40):
        gaps = [mpmath.mpf(1) / 3 - value for value in VALUES.tolist()]
        assert abs(slope - sp.Float(mpmath.fsum(2 * gap / (4 + gap**2) for gap in gaps), 40)) < 1e-26


def test_a_sum_with_no_symbols_left_has_a_sign():
    assert RowSum(sp.log(x), Rows({"x": [0.5, 3.0]})).is_positive
    assert RowSum(sp.log(x), Rows({"x": [0.5, 1.5]})).is_negative


def test_printing_is_short():
    total = RowSum(x**m, Rows({"x": VALUES}))
    assert str(total) == "Sum(x[i]**m, (i, 1, 300))"
    assert sp.latex(total**2).startswith(r"\left(\sum_{i=1}^{300}")
