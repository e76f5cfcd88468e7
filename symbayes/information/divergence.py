"""The Kullback-Leibler divergence, and the rate at which the odds of a wrong value fall."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sympy as sp

from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.forms import linear_terms
from symbayes.algebra.results import exponentiate, merge_logs, present
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free, involves, listing
from symbayes.derivation.recorder import record, recording, silently
from symbayes.derivation.steps import Equation, Given, Heading, Label, Remark
from symbayes.distributions import Density
from symbayes.distributions.evaluation import density_at
from symbayes.errors import ModelError
from symbayes.inference.structure import read_densities
from symbayes.information.fisher import as_integral, summed
from symbayes.information.identities import with_least_members
from symbayes.information.pivots import shortened
from symbayes.integration.binding import Abstraction, binder
from symbayes.integration.expectation import NEVER, Expected, expectation
from symbayes.integration.laws import Atom, Law, Plate
from symbayes.integration.matrix.parts import in_entries
from symbayes.integration.operations import normalised
from symbayes.integration.pieces import points_of

_FEW_POINTS = 12


def kl_divergence(p: Any, q: Any) -> sp.Expr:
    """KL(p || q) = E_p[log p - log q], between the normalised densities; oo if p has mass where q has none.

    >>> sb.kl_divergence(sb.Poisson("x", rate="a"), sb.Poisson("x", rate="b"))
    a*log(a) - a*log(b) - a + b
    """
    first, second, facts = comparable(p, q)
    record(Heading("Densities"), Given("first", first), Given("second", second), Heading("Divergence"))
    limits = first.limits if isinstance(first, Plate) else ()
    first, second = (law.base if isinstance(law, Plate) else law for law in (first, second))
    found = _mean_log_ratio(first, second, facts)
    if NEVER in found.conditions or found.value in (sp.oo, -sp.oo):
        record(
            Remark("The first has mass where the second has none, or far heavier tails, so it is infinite.")
        )
        return sp.oo
    value = _by_differences(_gathered(-found.value, facts), first, second, facts)
    if recording() and not any(isinstance(part, Atom) for part in first.walk()):
        written = as_integral(
            first.log_density - second.log_density, first.log_density, first, facts | first.facts
        )
        record(
            Equation(
                Label("KL"),
                written,
                value,
                "the mean log ratio, under the first",
                facts.assume(*found.conditions),
            )
        )
    return present(summed(Expected(value, found.conditions, sp.oo).as_expression(), limits))


def odds_decay_rate(likelihood: Any, true: Mapping[Any, Any], wrong: Mapping[Any, Any]) -> sp.Expr:
    """The fall, with each observation, in the log posterior odds of `wrong` values against `true` ones.

    It is KL(true || wrong), whatever the prior, so the odds shrink like exp(-n * rate).

    >>> round(float(sb.odds_decay_rate(sb.Bernoulli("x", p="p"), {"p": 0.5}, {"p": 0.7})), 8)
    0.08717669
    """
    if not (isinstance(true, Mapping) and isinstance(wrong, Mapping)):
        raise ModelError('Give the true and the wrong values by parameter, as in {"p": 0.5}.')
    (density,) = read_densities([likelihood])
    rate = kl_divergence(density.subs(true), density.subs(wrong))
    record(
        Remark(
            "Each observation adds its log likelihood ratio to the log odds. By the law of large numbers "
            "these terms average minus the divergence, so the odds of the wrong values fall at the rate {0}.",
            (rate,),
        )
    )
    return rate


def comparable(p: Any, q: Any, *, normalise_second: bool = True) -> tuple[Law, Law, Facts]:
    """Two normalised laws in the same variables, and what their symbols satisfy."""
    densities: list[Density] = read_densities([p, q])
    solved = [normalised(in_entries(each.law)[0], each.facts) for each in densities]
    first, second = solved[0].law, solved[-1].law if normalise_second else densities[1].law
    return first, in_variables_of(first, second), _facts(densities, [c for s in solved for c in s.conditions])


def _facts(densities: list[Density], conditions: list[Condition]) -> Facts:
    facts = densities[0].facts | densities[1].facts
    for density in densities:
        facts = density.law.assumed(facts)
    facts = facts.without(involves(axis.key for each in densities for axis in each.law.axes))
    return facts.assume(*conditions)


def in_variables_of(first: Law, second: Law) -> Law:
    """The second law in the first's variables."""
    mine, theirs = ([axis.variable for axis in law.axes] for law in (first, second))
    if set(mine) != set(theirs):
        plain = len(mine) == len(theirs) == 1 and mine[0].is_Symbol and theirs[0].is_Symbol
        if not plain or mine[0] in second.symbols or theirs[0] in first.symbols:
            raise ModelError(
                f"One density is of {listing(mine)} and the other of {listing(theirs)}. Use the same."
            )
        second = second.map(binder({theirs[0]: mine[0]}))
    kinds = [{axis.variable: axis.support.discrete for axis in law.axes} for law in (first, second)]
    if kinds[0] != kinds[1] or getattr(first, "limits", ()) != getattr(second, "limits", ()):
        raise ModelError(
            "The densities must be alike: both discrete or both continuous, and over the same rows."
        )
    for law in (first, second):
        if not law.axes[0].support.discrete and any(isinstance(part, Atom) for part in law.walk()):
            raise ModelError("A mixture of point masses and densities has no log density to compare.")
    return second


def mean_log(truth: Law, other: Law, facts: Facts, *, ratio: bool = False) -> Expected:
    """E_truth[log other], or E_truth[log(other/truth)]. It is -oo unless the conditions hold."""
    if len(truth.axes) == 1 and (points := points_of(truth.axis.support, _FEW_POINTS)):
        logs = [[density_at(law, point, log=True) for law in (truth, other)] for point in points]
        terms = [(own, theirs - own * int(ratio)) for own, theirs in logs if own != -sp.oo]
        if any(log == -sp.oo for _, log in terms):
            return Expected(-sp.oo)
        return Expected(sp.Add(*(exponentiate(own) * log for own, log in terms)))
    supports = {axis.variable: axis.support for axis in other.axes}
    needs = [
        each for axis in truth.axes for each in _covered(axis, Axis(axis.variable, supports[axis.variable]))
    ]
    covered = Expected(sp.S.Zero, tuple(needs), -sp.oo).given(facts | truth.facts)
    own = involves(axis.key for axis in truth.axes)
    terms = linear_terms(other.log_density - truth.log_density * int(ratio), own)
    if NEVER in covered.conditions or any(
        sp.Tuple(*term).has(-sp.oo, sp.oo) and term[0].is_infinite for term in terms
    ):
        return Expected(-sp.oo)
    with silently():
        found = expectation(truth, sp.Add(*(c * part for c, part in terms)), facts.assume(*needs))
    return replace(found, conditions=(*covered.conditions, *found.conditions), beyond=-sp.oo)


def _covered(inner: Axis, outer: Axis) -> list[Condition]:
    """The conditions for one range to lie within another."""
    if outer.support.points and not set(points_of(inner.support) or [None]) <= set(outer.support.points):
        return [NEVER]
    pairs = [(inner.support.lower, outer.support.lower), (outer.support.upper, inner.support.upper)]
    gaps = [high - low for high, low in pairs if high != low]
    return [NEVER if gap == -sp.oo else Condition(gap, strict=False) for gap in gaps if gap != sp.oo]


def _mean_log_ratio(first: Law, second: Law, facts: Facts) -> Expected:
    """At a degenerate edge, such as a rate of 0, it is the limit of the general formula."""
    stand_ins = Abstraction([axis.key for axis in first.axes], first.symbols | second.symbols, "_edge")
    first, second = (
        stand_ins.of(law, lambda value: value in (0, 1)) if any(c.gap == 0 for c in law.requirements) else law
        for law in (first, second)
    )
    inside = [Condition(c.gap) for law in (first, second) for c in law.requirements if c.gap.has(sp.Dummy)]
    found = mean_log(first, second, facts.assume(*inside), ratio=True)
    if not stand_ins.values or NEVER in found.conditions:
        return found
    return replace(found, value=binder(stand_ins.values)(merge_logs(found.value)))


def _by_differences(value: sp.Expr, first: Law, second: Law, facts: Facts) -> sp.Expr:
    """Where only the difference of two locations matters, it stays one bracket."""
    pairs = zip(getattr(first, "values", ()), getattr(second, "values", ()), strict=False)
    gap = sp.Dummy()
    for own, other in ((own, other) for own, other in pairs if own.is_Symbol and free(other) - {own}):
        moved = merge_logs(
            sp.Add(*(shortened(t, facts) for t in sp.Add.make_args(value.xreplace({own: other + gap}))))
        )
        if free(moved).isdisjoint(free(other)):
            value = moved.xreplace({gap: own - other})
    return value


def _gathered(value: sp.Expr, facts: Facts) -> sp.Expr:
    merged = merge_logs(with_least_members(value))
    return shortened(merged, facts) if free(merged) and not merged.has(sp.log) else merged
