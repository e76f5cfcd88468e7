"""`check` passes right code, and says what is wrong with the rest."""

import math

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

from symbayes.errors import ModelError
from symbayes.testing import assert_matches, check

a, b, s = sp.symbols("a b s", positive=True)
m, y, k, n, i, j = sp.symbols("m y k n i j")
x = sp.IndexedBase("x")

GAMMA = [y, a, b], a * sp.log(b) + (a - 1) * sp.log(y) - b * y - sp.loggamma(a)
NORMAL = [y, m, s], -sp.log(2 * sp.pi * s**2) / 2 - (y - m) ** 2 / (2 * s**2)
POISSON = [k, a], k * sp.log(a) - a - sp.log(sp.factorial(k))
BETA_BINOMIAL = [k, n, a, b], sp.log(sp.binomial(n, k) * sp.beta(k + a, n - k + b) / sp.beta(a, b))
SQUARES = sp.Sum((x[i] - sp.Sum(x[j], (j, 1, n)) / n) ** 2, (i, 1, n))
UPDATE = [x, a, b], (a + sp.Sum(x[i], (i, 1, n)), b + n)


def only_arrays(y, m, s):
    out = np.empty(len(y))
    out[:] = stats.norm.logpdf(y, m, s)
    return out


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("function", "args", "expr"),
    [
        (lambda y, a, b: stats.gamma.logpdf(y, a, scale=1 / b), *GAMMA),
        (stats.norm.logpdf, *NORMAL),
        (stats.norm.pdf, NORMAL[0], sp.exp(NORMAL[1])),
        (only_arrays, *NORMAL),
        (lambda k, a: k * math.log(a) - a - math.lgamma(k + 1), *POISSON),
        (np.var, [x], SQUARES / n),
        (lambda x, a, b: (a + sum(x), b + len(x)), *UPDATE),
        (lambda x, n: x.sum() / n, [x, n], sp.Sum(x[i], (i, 1, n)) / n),
    ],
)
def test_right_code_passes(function, args, expr, seed):
    report = check(function, args, expr, seed=seed)
    assert report, report
    assert report.error <= 1e-9 and report.tried > 150


@pytest.mark.parametrize(
    ("function", "args", "expr", "words"),
    [
        (lambda y, a, b: stats.gamma.logpdf(y, a, scale=b), *GAMMA, "uses 1/b .* rate and a scale"),
        (lambda y, a, b: stats.gamma.logpdf(y, b, scale=1 / a), *GAMMA, "a and b swapped"),
        (lambda y, a, b: stats.gamma.logpdf(y, a + 1, scale=1 / b), *GAMMA, r"a \+ 1 .* off by one"),
        (lambda y, m, s: stats.norm.logpdf(y, m, s**0.5), *NORMAL, r"sqrt\(s\).*\(sd\) and a variance"),
        (
            lambda y, m, s: -np.log(s) - ((y - m) / s) ** 2 / 2,
            *NORMAL,
            r"offset of 0.918939, .* log\(2\*pi\)",
        ),
        (lambda y, m, s: 2 * stats.norm.logpdf(y, m, s), *NORMAL, "constant factor of 2"),
        (stats.norm.pdf, *NORMAL, r"returns exp\(f\)"),
        (lambda *v: np.float32(stats.norm.logpdf(*v)), *NORMAL, "precision of only about [78] digits"),
        (lambda k, a: k * np.log(a) - a, *POISSON, "term that depends only on k"),
        (lambda k, a: np.log(a**k * np.exp(-a) / special.factorial(k)), *POISSON, "loses precision"),
        (stats.betabinom.logpmf, *BETA_BINOMIAL, "loses precision"),
        (lambda x: np.mean(x**2) - np.mean(x) ** 2, [x], SQUARES / n, "loses precision"),
        (lambda x: np.var(x, ddof=1), [x], SQUARES / n, "n with n - 1"),
        (lambda x, a, b: (b + len(x), a + sum(x)), *UPDATE, "swapped with result"),
        (lambda x, a, b: (a + sum(x), 1 / (b + len(x))), *UPDATE, "In result 2.* returns 1/f"),
        (lambda x, a, b: a + sum(x), *UPDATE, "returns 1 numbers"),
        (lambda m: math.sqrt(m) ** 2, [m], m, "raises ValueError"),
        (lambda m: np.sqrt(m) ** 2, [m], m, "returns nan.* only where an input is negative"),
        (lambda m: None, [m], m, "not a real number"),
    ],
)
@pytest.mark.filterwarnings("ignore:Degrees of freedom")
def test_diagnoses(function, args, expr, words):
    with pytest.raises(AssertionError, match=words):
        assert_matches(function, args, expr)


def test_the_failing_input_is_simple_and_does_fail():
    report = check(lambda y, a, b: stats.gamma.logpdf(y, a, scale=b), *GAMMA)
    assert not report
    assert report.worst == {"y": 1, "a": 1, "b": 2}
    assert report.error == pytest.approx(abs(math.log(0.25) + 1.5) / (2 - math.log(2)))


def test_inputs_keep_to_the_ranges_given():
    seen = []
    assert check(lambda m, k: seen.append((m, k)) or m * k, [m, k], m * k, {"m": (-2, 1e6), k: range(3, 9)})
    values, counts = np.array(seen).T
    assert -2 < values.min() < -1.9 and 1e5 < values.max() < 1e6
    assert set(counts) == set(range(3, 9))


def test_precision_is_judged_within_the_domain():
    ordinary = {a: (0, 100), b: (0, 100), n: (0, 100)}
    assert check(stats.betabinom.logpmf, *BETA_BINOMIAL, ordinary)
    large = check(stats.betabinom.logpmf, *BETA_BINOMIAL, ordinary | {a: (1e9, 1e12), b: (1e9, 1e12)})
    assert "loses precision" in large.diagnosis


def test_refusals():
    with pytest.raises(ModelError, match="Did you mean a"):
        check(abs, [a], a, {"A": (0, 1)})
    with pytest.raises(ModelError, match="too few inputs"):
        check(abs, [a], a, {a: (-2, -1)})
    with pytest.raises(ModelError, match="function to check"):
        check(a, [a], a)
