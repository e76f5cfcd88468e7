"""Minimising a risk that has no formula for its minimiser."""

from __future__ import annotations

import math

import numpy as np
import sympy as sp

from symbayes.algebra.calculus import derivative
from symbayes.algebra.entry import exact
from symbayes.algebra.logs import refine
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Support
from symbayes.algebra.symbols import free, listing, stand_in
from symbayes.decision.losses import BEST, Choice, Optimum, finite_risk, no_best_action
from symbayes.derivation.recorder import record
from symbayes.derivation.steps import Equation, Label
from symbayes.distributions.quantiles import quantile_values
from symbayes.errors import NoClosedFormError
from symbayes.numeric.optimize import maximize_scalar
from symbayes.numeric.roots import Root

_TAIL = 1e-6


def convex_root(choice: Choice) -> Optimum | None:
    """A convex loss has a convex risk, which is least at the root of its slope."""
    action, slope = choice.action, derivative(choice.loss, choice.action)
    curvature = derivative(slope, action)
    if choice.kinks or curvature == 0 or not choice.inside.nonnegative(curvature):
        return None
    found = finite_risk(choice.expect(slope), "the expectation of its slope")
    if choice.inside.sign(slope) is not None or choice.axis.support.ends != (-sp.oo, sp.oo):
        return None  # the least value may be at an end
    root = Root(found.value, action, -sp.oo, sp.oo)
    record(
        Equation(
            Label("R'", (action,)), None, found.value, "differentiate under the expectation", choice.facts
        ),
        Equation(BEST, None, root, "the loss is convex, so the slope's root is best", choice.facts),
    )
    return Optimum(root, found.conditions, choice.inside.positive(curvature))


def _likely_range(choice: Choice) -> list[tuple[sp.Expr, sp.Expr]]:
    """Where the outcome lies, if the loss grows with the distance from it. Far off, quadrature fails."""
    law, slope, gap = choice.law, derivative(choice.loss, choice.action), stand_in("gap")
    if len(law.axes) > 1 or slope == 0 or choice.axis.support != Support():
        return []
    facts = choice.inside.assume_positive(gap)
    for side in (1, -1):
        if not facts.nonnegative(
            refine(side * substitute(slope, {choice.action: law.axis.variable + side * gap}), facts)
        ):
            return []
    low, high = quantile_values(law, np.array([_TAIL, 1 - _TAIL]))
    return [(exact(low - 1), exact(high + 1))]


def searched(choice: Choice) -> Optimum:
    """The lowest of the risk's local minima, found numerically."""
    action, support = choice.action, choice.axis.support
    risk = finite_risk(choice.expect(choice.loss), "the expected loss").as_expression()
    if others := free(sp.Tuple(risk, *support.ends)) - {action}:
        raise NoClosedFormError(
            f"This Bayes action has no formula. Give values to {listing(others)} to find it numerically."
        )
    for ends in (*_likely_range(choice), support.ends):
        best, height, _ = maximize_scalar(-risk, action, *ends, discrete=support.discrete)[0]
        if float(ends[0]) < best < float(ends[1]):
            break
    if height == math.inf:
        raise no_best_action(action, best)
    whole = support.discrete or any(end.is_number and float(end) == best for end in support.ends)
    value = exact(best) if whole else sp.Float(best)
    record(
        Equation(Label("R", (action,)), None, risk, "the expected loss", choice.facts),
        Equation(BEST, None, value, "the lowest minimum, found numerically", choice.facts),
    )
    return Optimum(value)
