"""Posterior summaries of one row's log likelihood l, derived once in symbols.

All come from K(s) = log E[exp(s l)], the posterior's normaliser with one more factor. K(1) is the log
predictive density, -K(-1) that with the row left out, and K'(0) and K''(0) the mean and the variance of l.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

import sympy as sp

from symbayes.algebra.calculus import derivative
from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.forms import Depends, as_fraction, gather, linear_terms, partition, tidy
from symbayes.algebra.logs import plain_log, refine
from symbayes.algebra.results import merge_logs
from symbayes.algebra.special import LogIndicator
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free, involves, stand_in
from symbayes.derivation.recorder import record, recording, remembered, silently
from symbayes.derivation.steps import Definition, Equation, Label
from symbayes.errors import ImproperError
from symbayes.inference.predictive import as_integral
from symbayes.integration.binding import Abstraction
from symbayes.integration.elimination import ancestry, facts_of, update
from symbayes.integration.expectation import Expected
from symbayes.integration.factors import Factor
from symbayes.integration.laws import Law, Member, Mix, chain
from symbayes.integration.moments import covariance, expected
from symbayes.numeric.opaque import Opaque

_POWER = stand_in("s")
ROW = sp.Symbol("ell")

Laws = tuple[Law, ...]


@dataclass(frozen=True)
class Term:
    """`value` where the `conditions` hold. `values` holds what its private symbols stand for."""

    value: sp.Expr
    conditions: tuple[Condition, ...] = ()
    values: tuple[tuple[sp.Basic, sp.Basic], ...] = ()


def without_indicators(log: sp.Expr) -> sp.Expr:
    """A posterior has no mass where an observed row is impossible."""
    return sp.Add(*(term for term in sp.Add.make_args(log) if not isinstance(term, LogIndicator)))


def term_of(kind: str, posterior: Law, quantity: sp.Expr, facts: Facts, by_row: Depends) -> Term:
    """The "density", the "left out" density, the "mean" or the "variance" for a row's log likelihood.

    The posterior's parameters get private symbols, unless they vary `by_row`, so that the work is done once.
    """
    if isinstance(posterior, Mix):
        kept = [
            pair for pair in zip(posterior.log_masses, posterior.components, strict=True) if pair[0] != -sp.oo
        ]
        posterior = replace(
            posterior, log_masses=tuple(m for m, _ in kept), components=tuple(c for _, c in kept)
        )
    laws = ancestry(posterior, quantity)
    hidden = Abstraction(
        [axis.key for law in laws for axis in law.axes], posterior.symbols | free(quantity), "_n"
    )
    if all(isinstance(law, Member) for law in laws):
        laws = tuple(hidden.of(law, lambda value: value != 0 and not by_row(value)) for law in laws)
    record(*(Definition(symbol, value) for symbol, value in hidden.values.items()))
    found = _derive(kind, laws, quantity, facts)
    value = _relative(found.value, frozenset(hidden.values), facts_of(laws, facts))
    return Term(value, found.conditions, tuple(hidden.values.items()))


@lru_cache(maxsize=256)
def _relative(value: sp.Expr, fixed: frozenset[sp.Basic], facts: Facts) -> sp.Expr:
    """A row moves the posterior little, so write log(b + r) as log(b) + log(1 + r/b): the first cancels."""
    terms = []
    for coefficient, part in linear_terms(value, lambda term: term.has(sp.log)):
        inner = sp.Add.make_args(part.args[0]) if isinstance(part, sp.log) else ()
        rest, own = (sp.Add(*side) for side in partition(inner, lambda term: free(term) <= fixed))
        if rest != 0 and free(own) and facts.positive(own):
            terms += [(coefficient, plain_log(own)), (coefficient, plain_log(1 + rest / own))]
        else:
            terms.append((coefficient, part))
    return sp.Add(*(coefficient * part for coefficient, part in gather(terms)))


@remembered
def _derive(kind: str, laws: Laws, quantity: sp.Expr, facts: Facts) -> Expected:
    inside = facts_of(laws, facts)
    if kind in ("mean", "variance"):
        return _cumulant(1 + (kind == "variance"), laws, quantity, inside)
    sign = 1 if kind == "density" else -1
    with silently():
        solved = update(laws, (Factor(sign * quantity),), inside, ())
    value = merge_logs(sign * solved.log_mass)
    reason = (
        "average the row's density"
        if sign == 1
        else "dividing by the row's density takes it out of the posterior"
    )
    label = Label("log p" if sign == 1 else "log p_loo", (sp.Symbol("row"),))
    _record(label, sign, sign * quantity, laws, value, reason, inside.assume(*solved.conditions))
    random = involves(axis.key for law in laws for axis in law.axes)
    conditions = [
        Condition(_without_scales(each.gap, random, inside), each.strict) for each in solved.conditions
    ]
    return Expected(value, tuple(each for each in conditions if not inside.holds(each)))


def _without_scales(gap: sp.Expr, random: Depends, facts: Facts) -> sp.Expr:
    """A gap such as v*(1 - k), less the factors that hold a positive parameter."""
    if not random(gap):
        return gap
    return sp.Mul(*(f for f in sp.Mul.make_args(as_fraction(gap)) if not (random(f) and facts.positive(f))))


def _record(
    label: Label, sign: int, log_factor: sp.Expr, laws: Laws, value: sp.Expr, reason: str, facts: Facts
) -> None:
    if recording():
        plain = laws and not any(isinstance(part, Mix) for law in laws for part in law.walk())
        before = (
            sign * as_integral(log_factor + sp.Add(*(law.log_density for law in laws)), laws)
            if plain
            else None
        )
        record(Equation(label, before, value, reason, facts))


def _cumulant(order: int, laws: Laws, quantity: sp.Expr, facts: Facts) -> Expected:
    label = Label("E" if order == 1 else "Var", (ROW,))
    if (function := _cumulant_function(laws, quantity, facts)) is not None:
        slope = (
            derivative(function, _POWER) if order == 1 else derivative(derivative(function, _POWER), _POWER)
        )
        value = substitute(slope, {_POWER: sp.S.Zero})
        if not value.has(sp.Derivative, sp.Subs, sp.nan, sp.zoo):
            value = tidy(refine(value, facts))
            small = facts.assume_positive(_POWER, 1 - _POWER)
            _record(
                Label("K", (_POWER,)), 1, _POWER * quantity, laws, function, "the cumulant function", small
            )
            record(
                Equation(
                    label, None, value, f"the {('first', 'second')[order - 1]} derivative of K at 0", facts
                )
            )
            return Expected(value)
    law = chain(list(laws))
    with silently():
        found = expected(law, quantity, facts) if order == 1 else covariance(law, quantity, quantity, facts)
    record(Equation(label, None, found.value, "under the posterior", facts))
    return found


def _cumulant_function(laws: Laws, quantity: sp.Expr, facts: Facts) -> sp.Expr | None:
    """K(s), if it has a closed form and is finite round 0."""
    if not all(isinstance(law, Member) for law in laws):
        return None
    near = facts | Facts(vanishing=frozenset([_POWER]))
    try:
        with silently():
            solved = update(laws, (Factor(_POWER * quantity),), near, ())
    except ImproperError:
        return None
    return None if solved.conditions or solved.obstacle or solved.log_mass.atoms(Opaque) else solved.log_mass
