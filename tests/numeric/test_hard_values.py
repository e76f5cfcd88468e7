"""The compiler against reference values at large counts and shapes, and far in the tails."""

import json

import mpmath
import numpy as np
import pytest
import sympy as sp

from symbayes.algebra.special import Choose, LogBeta, LogBetaCdf, LogGamma, LogGammaSf
from symbayes.numeric.compiler import compile_expression

k, n, a, b, x, t, nu = sp.symbols("k n a b x t nu")
counts, alphas = sp.symbols("k:3"), sp.symbols("alpha:3")
half = sp.S.Half

FORMULAS = {
    "betabinomial_logpmf": sp.log(Choose(n, k)) + LogBeta(k + a, n - k + b) - LogBeta(a, b),
    "beta_bernoulli_logevidence": sp.log(sp.beta(k + a, n - k + b) / sp.beta(a, b)),
    "negbinomial_logpmf": sp.log(
        sp.gamma(k + a) / (sp.gamma(a) * sp.factorial(k)) * (b / (1 + b)) ** a * (1 + b) ** -k
    ),
    "student_t_logpdf": LogGamma((nu + 1) / 2)
    - LogGamma(nu / 2)
    - sp.log(nu * sp.pi) / 2
    - (nu + 1) / 2 * sp.log(1 + t**2 / nu),
    "beta_logpdf": (a - 1) * sp.log(x) + (b - 1) * sp.log(1 - x) - LogBeta(a, b),
    "gamma_logpdf": sp.log(b**a * x ** (a - 1) * sp.exp(-b * x) / sp.gamma(a)),
    "dirichlet_multinomial_logpmf": LogGamma(sum(counts) + 1)
    + LogGamma(sum(alphas))
    - LogGamma(sum(counts) + sum(alphas))
    + sum(LogGamma(c + w) - LogGamma(w) - LogGamma(c + 1) for c, w in zip(counts, alphas, strict=True)),
    "beta_logcdf": LogBetaCdf(a, b, x),
    "gamma_logsf": LogGammaSf(a, b * x),
    "student_t_logsf": LogBetaCdf(nu / 2, half, nu / (nu + t**2)) - sp.log(2),
}


def _inputs(case):
    inputs = dict(case["inputs"])
    if "counts" in inputs:
        return dict(zip(counts + alphas, inputs["counts"] + inputs["alpha"], strict=True))
    return {sp.Symbol(name): value for name, value in inputs.items()}


@pytest.mark.parametrize("quantity", FORMULAS)
def test_reference_values(shared, quantity):
    cases = json.loads((shared / "reference" / "hard_values.json").read_text())["cases"]
    cases = [case for case in cases if case["quantity"] == quantity]
    assert cases
    for case in cases:
        inputs, expected = _inputs(case), pytest.approx(float(case["value"]), rel=1e-12, abs=1e-12)
        function = compile_expression(list(inputs), FORMULAS[quantity])
        first, *rest = inputs.values()
        assert function(first, *rest) == expected
        assert function(np.full(20, first), *rest)[7] == expected
        assert function(*(np.full(20, value) for value in inputs.values()))[7] == expected
        precise = compile_expression(list(inputs), FORMULAS[quantity], digits=30)(first, *rest)
        with mpmath.workdps(40):
            assert abs(precise / mpmath.mpf(case["value"]) - 1) < 1e-28


def test_oracle_at_extremes():
    mass = compile_expression([k, n, a, b], FORMULAS["betabinomial_logpmf"])
    tail = compile_expression([a, x], LogGammaSf(a, x))
    found = [mass(500, 1000, 5e14, 5e14), tail(6, 1000), tail(3, 900), mass(900, 2000, 2, 3)]
    assert found == pytest.approx([-3.679918992, -970.2437078, -887.0861354, -7.111338058], rel=1e-9)
