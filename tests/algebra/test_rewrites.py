"""Each rearrangement keeps the value, and each proved sign is true, on seeded random expressions."""

import os
import random

import pytest
import sympy as sp

from symbayes.algebra.facts import NO_FACTS, Condition
from symbayes.algebra.forms import as_fraction, reduced, tidy
from symbayes.algebra.logs import log_of, refine
from symbayes.algebra.monotone import monotone
from symbayes.algebra.results import exponentiate, merge_logs, present
from symbayes.algebra.special import LogBeta, LogGamma
from symbayes.algebra.substitution import substitute
from symbayes.algebra.sums import sum_over
from symbayes.algebra.support import Axis, Support
from symbayes.algebra.symbols import involves
from symbayes.integration.kernel import collect

a, b, p, r, v = sp.symbols("a b p r v")
x, t, i = sp.IndexedBase("x"), sp.IndexedBase("t"), sp.Symbol("i", integer=True)
FACTS = NO_FACTS.assume_positive(a, b - a, p, 1 - p, v, t[i]).assume(Condition(b - v))
SEEDS = range(int(os.environ.get("SYMBAYES_RANDOM_EXPRESSIONS", "4")))
NUMBERS = [1, 2, 3, -1, -2, sp.S.Half, sp.Rational(2, 3)]


def point(rng):
    """Values that satisfy FACTS."""
    top = sp.Rational(rng.randint(20, 400), 53)
    share = [sp.Rational(rng.randint(1, 96), 97) for _ in range(3)]
    return {
        b: top,
        a: top * share[0],
        v: top * share[1],
        p: share[2],
        r: sp.Rational(rng.randint(-300, 300), 101) or 1,
    }


def random_expression(rng, depth, leaves=(a, b, p, r, v)):
    if not depth:
        return sp.S(rng.choice([*leaves, *leaves, *NUMBERS]))
    left, right = (random_expression(rng, rng.randrange(depth), leaves) for _ in range(2))
    choices = [
        lambda: left + right,
        lambda: left - right,
        lambda: left * right,
        lambda: left / right,
        lambda: 1 - left,
        lambda: left ** rng.choice([2, 2, 3, -1, -2, sp.S.Half, a]),
        lambda: sp.exp(left / 4),
        lambda: sp.log(left),
        lambda: sp.Abs(left),
        lambda: left + right,
        lambda: left * right,
    ]
    return rng.choice(choices)()


def real_value(expr, values):
    """The value by SymPy alone; None unless every part of the expression is real and of ordinary size."""
    floats = {symbol: sp.Float(value, 40) for symbol, value in values.items()}
    parts = [
        node.xreplace(floats).evalf(30)
        for node in sp.preorder_traversal(expr)
        if node.is_Pow or node.is_Function
    ]
    value = expr.xreplace(floats).evalf(30)
    return float(value) if all(part.is_real and abs(part) < 1e12 for part in (*parts, value)) else None


def cases(seed, count=60):
    rng = random.Random(seed)
    for _ in range(count):
        expr, values = random_expression(rng, 4), point(rng)
        if (
            not expr.has(sp.zoo, sp.nan, sp.I, sp.re, sp.im)
            and (value := real_value(expr, values)) is not None
        ):
            yield expr, values, value


def same(expr, values, expected):
    found = complex(
        expr.xreplace({symbol: sp.Float(value, 40) for symbol, value in values.items()}).evalf(30)
    )
    return found == pytest.approx(expected, rel=1e-11, abs=1e-11)


@pytest.mark.parametrize("seed", SEEDS)
def test_rewrites_keep_the_value(seed):
    for expr, values, value in cases(seed):
        for rewritten in (tidy(expr), as_fraction(expr), reduced(expr, FACTS), refine(expr, FACTS)):
            assert same(rewritten, values, value), (expr, rewritten)
        kernel = collect(expr, Axis(v, Support(0, b)), FACTS)
        assert same(kernel.statistics_part + kernel.constant, values, value), (expr, kernel.terms)
        if value > 1e-9:
            logged = log_of(expr, FACTS)
            assert same(sp.exp(logged), values, value), (expr, logged)
            assert same(exponentiate(logged), values, value), (expr, logged)


@pytest.mark.parametrize("seed", SEEDS)
def test_proved_signs_and_inverses_are_true(seed):
    for expr, values, value in cases(seed):
        span, sign = FACTS.range_of(expr), FACTS.sign(expr)
        assert span.low - 1e-9 * (1 + abs(value)) <= value <= span.high + 1e-9 * (1 + abs(value)), expr
        assert sign is None or sign * value >= -1e-20, expr
        if (chart := monotone(expr, v, FACTS)) is not None:
            assert same(chart.at(v, FACTS), values, value), expr
            slope = (real_value(expr, values | {v: values[v] * (1 + sp.Rational(1, 10**6))}) or value) - value
            assert slope * chart.direction >= 0, expr


@pytest.mark.parametrize("seed", SEEDS)
def test_sums_of_logs_keep_their_value(seed):
    rng = random.Random(seed)
    arguments = [a, b, a + 1, a + 2, a + b, a + b + 1, b + 1, 2, 7, sp.S.Half, 400, 401]
    logs = [sp.log(each) for each in (a, b, a + 1, 2, sp.pi, 2 * sp.pi, 6, sp.Rational(3, 4))]
    for _ in range(40):
        parts = [*logs, *map(LogGamma, arguments), LogBeta(*rng.sample(arguments, 2)), a]
        total, values = (
            sp.Add(*(rng.choice([1, -1, 1, -1, 2, sp.S.Half, p]) * part for part in rng.sample(parts, 7))),
            point(rng),
        )
        value = float(total.xreplace(values))
        assert same(merge_logs(total), values, value), total
        assert same(sp.log(exponentiate(total), evaluate=False), values, value), total


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sum_over_rows_keeps_its_value(seed):
    rng = random.Random(seed)
    for _ in range(30):
        leaves = (x[i], t[i], a, r)
        row, values = (
            random_expression(rng, 2, leaves) * random_expression(rng, 3, leaves) ** rng.choice([1, 2]),
            point(rng),
        )
        values |= {base[k]: sp.Rational(rng.randint(1, 99), 23) for base in (x, t) for k in (1, 2, 3)}
        terms = (
            [None]
            if row.has(sp.zoo, sp.nan, sp.I, sp.re)
            else [real_value(row.subs(i, k), values) for k in (1, 2, 3)]
        )
        if None not in terms:
            total = sum_over(refine(row, FACTS), ((i, sp.S(1), sp.S(3)),), involves([a, r]), FACTS)
            assert same(present(total).doit(), values, sum(terms)), (row, total)


def test_zero_times_the_log_of_zero_is_zero():
    log_likelihood = a * sp.log(p) + b * sp.log(1 - p) - a * sp.log(1 - p)
    assert substitute(log_likelihood, {p: sp.S.One, a: sp.S(3), b: sp.S(3)}) == 0
    assert substitute(substitute(log_likelihood, {p: sp.S.One}), {a: sp.S(3), b: sp.S(3)}) == 0
    assert substitute(log_likelihood, {p: sp.S.One, a: sp.S(2), b: sp.S(3)}) == -sp.oo
