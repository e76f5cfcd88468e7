"""Maxima in closed form: each parameter in turn is set to its best value given the others."""

from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.facts import Condition, Facts, conditions_of
from symbayes.algebra.forms import size
from symbayes.algebra.logs import refine
from symbayes.algebra.special import LogIndicator
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis, restrict
from symbayes.algebra.symbols import free, involves
from symbayes.distributions.modes import VALUE, peak_of
from symbayes.information.pivots import shortened

_MAX_SIZE = 3_000


class Stage(NamedTuple):
    """`log` is highest at `best`, given the parameters of the later stages."""

    log: sp.Expr
    axis: Axis
    best: sp.Expr


class Profile(NamedTuple):
    """The stages taken, and the function that they leave of the parameters that have no closed form."""

    stages: tuple[Stage, ...]
    log: sp.Expr
    remaining: tuple[Axis, ...]

    def point(self, facts: Facts, given: dict[sp.Expr, sp.Expr]) -> dict[sp.Expr, sp.Expr]:
        """Every parameter's best value, when those that remain have the `given` ones."""
        point = dict(given)
        for _, axis, best in reversed(self.stages):
            value = substitute(best, point)
            point[axis.variable] = value if value == best else shortened(value, facts)
        return point


@lru_cache(maxsize=256)
def profile(log: sp.Expr, axes: tuple[Axis, ...], facts: Facts, skipped: tuple[sp.Symbol, ...]) -> Profile:
    """Each stage's maximum is global, since the slope provably changes sign just once; so is the last."""
    stages: list[Stage] = []
    remaining = list(axes)
    while size(log) <= _MAX_SIZE:
        tries = (_stage(log, axis, remaining, facts) for axis in remaining if axis.variable not in skipped)
        if (stage := next(filter(None, tries), None)) is None:
            break
        stages.append(stage)
        remaining = [axis for axis in remaining if axis.variable != stage.axis.variable]
        log = (
            refine(substitute(stage.log, {stage.axis.variable: stage.best}), facts)
            if remaining
            else sp.S.Zero
        )
    return Profile(tuple(stages), log, tuple(remaining))


def _stage(log: sp.Expr, axis: Axis, remaining: list[Axis], facts: Facts) -> Stage | None:
    variable = axis.variable
    if any(variable in free(end) for other in remaining for end in other.support.ends):
        return None
    facts |= Axis(VALUE, axis.support).facts
    if any(involves(each.variable for each in remaining if each != axis)(n) for n in log.atoms(sp.Piecewise)):
        return None
    log, axis = restrict(log, axis, facts)
    if axis.support.points:
        return None
    best = peak_of(substitute(log, {variable: VALUE}), axis.support, facts)
    if best is None or best is sp.nan:
        return None
    best = _merged(best, facts)
    others = involves(each.variable for each in remaining)
    if len(remaining) > 1 and (best.is_infinite or any(map(others, best.atoms(sp.Piecewise, sp.floor)))):
        return None
    if any(others(node) and variable in free(node) for node in log.atoms(LogIndicator)):
        return None
    return Stage(log, axis, best)


def _merged(best: sp.Expr, facts: Facts) -> sp.Expr:
    """A root that can reach an end but never pass it, as x/n does, needs no cases."""
    if not isinstance(best, sp.Piecewise):
        return shortened(best, facts)
    root, event = best.args[0]
    if is_weakly_true(event, facts):
        return shortened(root, facts)
    return sp.Piecewise(*((shortened(value, facts), event) for value, event in best.args))


def is_weakly_true(event: sp.Basic, facts: Facts) -> bool:
    """Whether inequalities hold once equality is allowed."""
    conditions = conditions_of(event)
    return conditions is not None and all(facts.holds(Condition(each.gap, False)) for each in conditions)
