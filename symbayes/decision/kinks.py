"""Losses that bend or jump where the action equals the outcome. They lead to quantiles and to modes."""

from __future__ import annotations

import sympy as sp

from symbayes.algebra.calculus import derivative
from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.forms import as_fraction, linear_in, partition, reduced, tidy
from symbayes.algebra.logs import indicated, log_of, refine
from symbayes.algebra.monotone import monotone
from symbayes.algebra.results import exponentiate
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free, involves, unused_stand_in
from symbayes.decision.losses import BEST, Choice, Optimum, finite_risk
from symbayes.derivation.recorder import record, silently
from symbayes.derivation.steps import Equation, Remark
from symbayes.distributions.modes import mode
from symbayes.distributions.quantiles import median, quantile_formula
from symbayes.distributions.tails import has_atoms
from symbayes.errors import ModelError, NoClosedFormError
from symbayes.integration.elimination import ancestry, marginal, update
from symbayes.integration.factors import Factor
from symbayes.integration.laws import Law, Mix, chain
from symbayes.integration.operations import log_probability, transformed
from symbayes.integration.pieces import kink_cases, points_of
from symbayes.numeric.roots import Root

_FEW_GUESSES = 12


def _weighted_law(
    choice: Choice, target: sp.Expr, weight: sp.Expr
) -> tuple[Law, tuple[Condition, ...]] | None:
    """The law of `target` after the density is multiplied by `weight`, if it is monotone in one variable."""
    laws = ancestry(choice.law, sp.Tuple(target, weight))
    axes = [axis for law in laws for axis in law.axes if target.has(axis.symbol)]
    if len(axes) != 1:
        return None
    variable = axes[0].variable
    conditions: tuple[Condition, ...] = ()
    if target != variable and monotone(target, axes[0].symbol, choice.inside) is None:
        return None
    with silently():
        if choice.random(weight):
            conditions = finite_risk(choice.expect(weight), f"the expectation of {weight}").conditions
            factor = Factor(log_of(weight, choice.inside))
            law = update(laws, (factor,), choice.facts.assume(*conditions), (variable,)).law
        else:
            law = marginal(chain(list(laws)), (variable,), choice.facts).law
        if target != variable:
            law = transformed(law, unused_stand_in("target", law.symbols), target, choice.facts)
    return law, conditions


def _one_side(choice: Choice, side: int, facts: Facts) -> tuple[sp.Expr, set[sp.Expr]] | None:
    """The loss where the action is above (1) or below (-1) every kink, and the places of the kinks."""
    loss, places = choice.loss, set()
    while cases := kink_cases(loss, choice.axis, facts):
        for log_indicator, rest in cases:
            chart = monotone(indicated(log_indicator).gap, choice.action, facts)
            if chart is not None and chart.direction == side:
                loss = rest
                places.add(reduced(chart.preimage(sp.S.Zero, facts)))
    smooth = not Choice(choice.law, facts, loss, choice.axis).kinks
    return (refine(loss, facts), places) if smooth else None


def _quantile_rule(choice: Choice) -> Optimum | None:
    action, facts = choice.action, choice.inside
    high, low = _one_side(choice, 1, facts), _one_side(choice, -1, facts)
    if high is None or low is None or len(places := high[1] | low[1]) != 1:
        return None
    (target,) = places
    if reduced(refine(substitute(high[0] - low[0], {action: target}), facts)) != 0:
        return None
    rise, fall = derivative(high[0], action), -derivative(low[0], action)
    total = reduced(rise + fall)
    if total == 0 or involves([action])(level := reduced(fall / total)) or choice.random(level):
        return None
    factors = sp.Mul.make_args(as_fraction(total))
    if any(choice.random(factor) and action in free(factor) for factor in factors):
        return None
    constants, weights = partition(factors, choice.random)
    sign = facts.sign(weight := sp.Mul(*weights))
    if sign is None:
        return None
    scale, weight = sign * sp.Mul(*constants), sign * weight
    needs = [Condition(tidy(scale * share)) for share in (level, 1 - level)]
    needs = [need for need in needs if not facts.holds(need)]
    if any(facts.holds(need) is False or action in free(need.gap) for need in needs):
        return None
    law, conditions = _weighted_law(choice, target, weight) or (None, ())
    if law is not None:
        value = median(law) if level == sp.S.Half else quantile_formula(law, level)
    elif not choice.random(weight) and not any(axis.support.discrete for axis in choice.law.axes):
        below = exponentiate(log_probability(choice.law, target <= action, choice.facts))
        value = Root(below - level, action, -sp.oo, sp.oo)
    else:
        return None
    record(
        Remark("The loss is {0} where {1} > {2}, and {3} elsewhere.", (high[0], action, target, low[0])),
        *[Remark("The factor {0} joins the density.", (weight,))] * choice.random(weight),
        Remark(
            "By Leibniz's rule the slope of the risk is in proportion to F({0}) - {1}, where F is the "
            "distribution function of {2}; the terms from the moving limit cancel.",
            (action, level, target),
        ),
        Equation(BEST, None, value, "the quantile at {0}", facts, terms=(level,)),
    )
    unique = not (law is None or law.axis.support.discrete or isinstance(law, Mix))
    return Optimum(choice.nearest_allowed(value, choice.facts), (*needs, *conditions), unique)


def quantile_rule(choice: Choice) -> Optimum | None:
    """The minimiser of a loss whose slopes on the two sides of the outcome are in a fixed ratio."""
    if not choice.kinks or _equalities(choice):
        return None
    if (found := _quantile_rule(choice)) is not None or not choice.unsigned:
        return found
    costs = tuple(map(Condition, choice.unsigned))
    found = _quantile_rule(choice.given(*costs))
    return found and found._replace(conditions=costs + found.conditions)


def _equalities(choice: Choice) -> list[sp.Basic]:
    return [node for node in choice.kinks if isinstance(node, sp.Eq | sp.Ne | sp.KroneckerDelta)]


def guesses(choice: Choice) -> list[sp.Expr] | None:
    """The few values of the outcome, if the loss only asks whether the action is the right one of them."""
    tests = _equalities(choice)
    sides = {side for test in tests for side in test.args[:2]} - {choice.action}
    axes = [axis for axis in choice.law.axes if {axis.variable} == sides]
    if (
        not axes
        or choice.axis.support.ends != (-sp.oo, sp.oo)
        or choice.action in free(_if_equal(choice, False))
    ):
        return None
    gain = _if_equal(choice, False) - substitute(_if_equal(choice, True), {choice.action: axes[0].variable})
    points = points_of(axes[0].support, _FEW_GUESSES) if choice.inside.nonnegative(gain) else None
    return list(points) if points else None


def _if_equal(choice: Choice, equal: bool) -> sp.Expr:
    return substitute(choice.loss, {test: test.func(0, int(not equal)) for test in _equalities(choice)})


def mode_rule(choice: Choice) -> Optimum | None:
    """The minimiser of a loss that only asks whether the action is exactly the outcome."""
    if not (tests := _equalities(choice)):
        return None
    action = choice.action
    lines = [linear_in(test.args[0] - test.args[1], action) for test in tests]
    targets = {line and tidy(-line[1] / line[0]) for line in lines}
    hit, miss = _if_equal(choice, True), _if_equal(choice, False)
    found = None
    if len(targets) == 1 and (target := targets.pop()) is not None and action not in free(miss):
        gain = tidy(miss - substitute(hit, {action: target}))
        known = choice.given(Condition(gain)) if not choice.random(gain) else choice
        found = _weighted_law(known, target, gain) if known.inside.sign(gain) == 1 else None
    if found is not None and not (found[0].axis.support.discrete or has_atoms(found[0])):
        raise ModelError(
            f"{target} equals any one value with probability 0, so every action has the same risk. "
            "Use mode(), or a loss that allows a margin."
        )
    value = found and mode(found[0])
    if found is None or choice.nearest_allowed(value, choice.facts) != value:
        raise NoClosedFormError(
            f"No minimiser of this loss was found. List the actions: ({action}, [0, 1, 2])."
        )
    record(
        Remark(
            "Naming {0} exactly saves {1}, so the best action makes that saving likeliest.", (target, gain)
        ),
        Equation(BEST, None, value, "the mode", choice.facts),
    )
    return Optimum(value, found[1] + (Condition(gain),) * (not choice.random(gain)))
