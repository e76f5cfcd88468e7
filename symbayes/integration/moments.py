"""Means, variances and entropies of laws, as expectations."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import factored, reduced
from symbayes.algebra.results import merge_logs, settle
from symbayes.algebra.symbols import free
from symbayes.derivation.recorder import recording, silently
from symbayes.derivation.steps import Label
from symbayes.errors import ImproperError, ModelError
from symbayes.integration.definitions import record_expectation
from symbayes.integration.elimination import ancestry, marginal
from symbayes.integration.expectation import NEVER, Expected, combined, expectation, filled, general_member
from symbayes.integration.family import Rule, template
from symbayes.integration.laws import Atom, Law, Member, Mix, chain
from symbayes.numeric.compiler import evaluate
from symbayes.numeric.integrals import Quadrature, Series


def expected(law: Law, quantity: sp.Expr, facts: Facts) -> Expected:
    """E[quantity]. One variable of a joint law is taken under its marginal, to see if it exists."""
    if len(law.axes) > 1 and not isinstance(law, Mix):
        law = chain(list(ancestry(law, quantity)))
        named = [axis.variable for axis in law.axes if axis.key in free(quantity)]
        if len(named) == 1 and len(law.axes) > 1:
            with silently():
                single = marginal(law, tuple(named), law.assumed(facts))
            law = law if single.obstacle else single.law
    return expectation(law, quantity, facts)


def covariance(law: Law, first: sp.Expr, second: sp.Expr, facts: Facts) -> Expected:
    found = _covariance(law, first, second, facts)
    if recording() and first == second and NEVER not in found.conditions:
        mean = expected(law, first, facts)
        record_expectation("Mean", Label("E", (first,)), law, first, mean, facts)
        record_expectation("Variance", Label("Var", (first,)), law, (first - mean.value) ** 2, found, facts)
    return found


def _covariance(law: Law, first: sp.Expr, second: sp.Expr, facts: Facts) -> Expected:
    if type(law) is Member and first == second == law.variable and (general := _family_variance(law.rule)):
        return filled(law, general).given(facts)
    means = [expected(law, quantity, facts) for quantity in dict.fromkeys((first, second))]
    numeric = any(mean.value.has(Quadrature, Series) for mean in means)
    if any(NEVER in mean.conditions for mean in means):
        return Expected(sp.nan, (NEVER,), sp.oo if first == second else sp.nan)
    if numeric:
        # Quadrature cannot afford the cancellation in E[x**2] - E[x]**2.
        return expected(law, (first - means[0].value) * (second - means[-1].value), facts)
    moment = expected(law, first * second, facts)
    if NEVER in moment.conditions:
        return moment
    if moment.value.has(Quadrature, Series):
        return expected(law, (first - means[0].value) * (second - means[-1].value), facts)
    total = combined([(sp.S.One, moment), *((sp.S.Zero, mean) for mean in means)])
    value = reduced(settle(moment.value - means[0].value * means[-1].value), law.assumed(facts))
    return Expected(value, total.conditions, moment.beyond).given(law.assumed(facts))


@lru_cache(maxsize=64)
def _family_variance(rule: Rule) -> Expected | None:
    member, facts = general_member(rule), template(rule).facts
    mean, square = (expectation(member, member.variable**order, facts) for order in (1, 2))
    if NEVER in square.conditions or square.value.has(Quadrature, Series):
        return None
    value = square.value - mean.value**2
    return replace(square, value=min(factored(value, facts), reduced(value, facts), key=sp.count_ops))


def entropy(law: Law, facts: Facts) -> Expected:
    """-E[log density]."""
    if (
        isinstance(law, Mix)
        and not law.axes[0].support.discrete
        and any(isinstance(p, Atom) for p in law.walk())
    ):
        raise ModelError("A mixture of point masses and densities has no entropy.")
    found = expectation(law, -law.log_density, facts)
    return found if NEVER in found.conditions else replace(found, value=merge_logs(found.value))


def existing(found: Expected, description: str) -> sp.Expr:
    """The expectation as a formula. One that is undefined, or whose quadrature diverges, is an error."""
    value = found.as_expression()
    if value is sp.nan:
        raise ImproperError(f"{description} does not exist: its integral diverges.")
    if value.has(Quadrature, Series) and not free(value):
        evaluate(value)
    return value
