"""The array forms of the log tails, and double-double arithmetic, keep within their own error bounds."""

import mpmath
import numpy as np
import pytest
import sympy as sp

from symbayes.algebra.special import LogBetaCdf, LogBetaSf, LogGammaCdf, LogGammaSf
from symbayes.numeric import doubled
from symbayes.numeric.compiler import compile_bounded, compile_expression

a, b, x = sp.symbols("a b x")


@pytest.mark.parametrize("largest", [2, 5, 15])
@pytest.mark.parametrize(
    "node",
    [
        LogBetaCdf(a, b, x / (1 + x)),
        LogBetaSf(a, b, x / (1 + x)),
        LogGammaCdf(a, b * x),
        LogGammaSf(a, b * x),
    ],
    ids=str,
)
def test_tails_match_multiprecision(node, largest):
    rng = np.random.default_rng(largest)
    first, second = 10 ** rng.uniform(-min(largest, 8), largest, (2, 25))
    scores = rng.normal(size=25) * 10 ** rng.uniform(-1, 1.5, 25)
    variance = 1 / (first + 0.1) + (len(node.args) == 3) / (second + 0.1)
    point = first, second, first / second * np.exp(np.clip(scores * np.sqrt(variance), -20, 20))
    true = compile_expression((a, b, x), node, digits=20)(*point).astype(float)
    assert compile_expression((a, b, x), node)(*point) == pytest.approx(true, rel=1e-12, abs=1e-12)
    values, bounds = compile_bounded((a, b, x), node)(*point)
    assert np.all(np.abs(values - true) <= bounds + 2e-16 * np.abs(true))


def test_double_double_logs():
    rng = np.random.default_rng(0)
    high = np.concatenate([10 ** rng.uniform(-8, 18, 200), rng.uniform(0.5, 30, 200)])
    low = high * rng.uniform(-5e-17, 5e-17, 400)
    logs, gammas = doubled.log((high, low)), doubled.log_gamma((high, low))
    gamma_bounds = doubled.log_gamma_error(gammas[0], high)
    with mpmath.workdps(60):
        for k in range(400):
            point = mpmath.mpf(high[k]) + low[k]
            assert abs(mpmath.log(point) - logs[0][k] - logs[1][k]) < doubled.LOG_ERROR
            assert abs(mpmath.loggamma(point) - gammas[0][k] - gammas[1][k]) < gamma_bounds[k]
