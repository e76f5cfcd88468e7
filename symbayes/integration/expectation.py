"""Expectations, as ratios of normalisers.

A positive factor joins the kernel. A power of a statistic comes from tilting the kernel by that
statistic and differentiating the log normaliser.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

import sympy as sp
from sympy.functions.combinatorial.numbers import stirling

from symbayes.algebra.calculus import derivative
from symbayes.algebra.facts import NO_FACTS, Condition, Facts
from symbayes.algebra.forms import linear_terms, partition, reduced, tidy
from symbayes.algebra.logs import log_of, refine
from symbayes.algebra.results import exponentiate, settle
from symbayes.algebra.special import Exp
from symbayes.algebra.special_integrals import Partial
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free, involves, stand_in, unbound_nodes, unused_stand_in
from symbayes.errors import ImproperError, LimitError, NoClosedFormError
from symbayes.integration.family import Rule, template
from symbayes.integration.integral import closed_integral, in_plain_symbol, numeric_integral, prepared
from symbayes.integration.kernel import Kernel
from symbayes.integration.laws import Atom, Chain, Formula, Law, Mapped, Member, Mix, Plate, chain
from symbayes.integration.matrix.expectation import simpler
from symbayes.integration.matrix.laws import MatrixMember
from symbayes.integration.order import inside_first
from symbayes.integration.pieces import kink_cases, points_of
from symbayes.numeric.integrals import Numeric

_MAX_TILT_ORDER = 12
_MAX_TERMS = 200
_FEW_POINTS = 12
NEVER = Condition(sp.S.NegativeOne)


@dataclass(frozen=True)
class Expected:
    """`value` where the `conditions` hold. Elsewhere it diverges to `beyond`; nan means undefined."""

    value: sp.Expr
    conditions: tuple[Condition, ...] = ()
    beyond: sp.Expr = sp.nan

    def given(self, facts: Facts) -> Expected:
        answers = {condition: facts.holds(condition) for condition in self.conditions}
        if False in answers.values():
            return Expected(self.beyond, (NEVER,), self.beyond)
        # Of a > 1 and a > 2, only the second need be said.
        open_ = [condition for condition, holds in answers.items() if holds is None]
        for condition in list(open_):
            if facts.assume(*(other for other in open_ if other != condition)).holds(condition):
                open_.remove(condition)
        return replace(self, conditions=tuple(open_))

    def as_expression(self) -> sp.Expr:
        if NEVER in self.conditions:
            return self.beyond
        event = sp.And(*(condition.relation() for condition in self.conditions))
        return sp.Piecewise((self.value, event), (self.beyond, True)) if self.conditions else self.value


def combined(parts: list[tuple[sp.Expr, Expected]]) -> Expected:
    """The weighted sum, which exists where every part does."""
    conditions = tuple(dict.fromkeys(each for _, part in parts for each in part.conditions))
    limits = {part.beyond for _, part in parts if part.conditions}
    value = sp.nan if NEVER in conditions else sp.Add(*(weight * part.value for weight, part in parts))
    return Expected(value, conditions, limits.pop() if len(limits) == 1 else sp.nan)


def expectation(law: Law, quantity: sp.Expr, facts: Facts = NO_FACTS) -> Expected:
    """E[quantity] under a normalised law: in closed form, or else as an integral for quadrature."""
    if not involves(axis.key for axis in law.axes)(quantity):
        return Expected(quantity)
    facts = law.assumed(facts)
    if isinstance(law, Atom):
        plain, there, _ = in_plain_symbol(law.axis, facts, quantity)
        return Expected(substitute(there(quantity), {plain.variable: law.value}))
    if isinstance(law, Mix):
        total = combined([(exponentiate(w), expectation(part, quantity, facts)) for w, part in law.parts])
        return replace(total, value=settle(total.value))
    if isinstance(law, Chain):
        return _iterated(law, quantity, facts)
    if isinstance(law, Plate):
        return expectation(chain(law.copies_in(quantity)), quantity, facts)
    if isinstance(law, MatrixMember):
        if not isinstance(simple := simpler(law, quantity, facts), list):
            return Expected(*simple).given(facts)
        return combined([(sp.S.One, expectation(*part, facts)) for part in simple]).given(facts)
    plain, there, _ = in_plain_symbol(law.axis, facts, quantity, *law.expressions)
    if plain is not law.axis:
        law, quantity = law.map(there), there(quantity)
    found = _closed(law, quantity, facts)
    if found is None:
        return Expected(_by_quadrature(quantity, prepared(law.log_density, plain, facts)[0]))
    found = replace(found, beyond=_limit(quantity, plain, facts)).given(facts)
    return replace(found, value=settle(found.value))


def _by_quadrature(quantity: sp.Expr, kernel: Kernel) -> sp.Expr:
    """The expectation as an integral that nests no deeper than it must."""

    def closed(component: sp.Expr, inside: Facts) -> sp.Expr | None:
        found = _integral(quantity, component, kernel.axis, inside)
        return None if found is None or found.given(inside).conditions else found.value

    log_density = kernel.varying + kernel.written_constant
    mixing = involves(limit[0] for node in log_density.atoms(Numeric) for limit in node.limits)
    if not mixing(sp.Tuple(*(free(quantity) - {kernel.variable}))):
        swapped = inside_first(log_density, kernel.variable, kernel.outer, closed)
        if swapped is not None:
            return swapped
    # A conditional density's normaliser stays outside, or it would count as a further dimension.
    terms = sp.Add.make_args(kernel.written_constant)
    plain, nested = partition(terms, lambda term: bool(term.atoms(Numeric) and free(term)))
    inside = numeric_integral(quantity * Exp(kernel.varying + sp.Add(*plain)), kernel.axis)
    return Exp(sp.Add(*nested)) * inside if nested else inside


def _iterated(law: Chain, quantity: sp.Expr, facts: Facts) -> Expected:
    first, *later = law.factors
    outer = chain(later)
    inner = expectation(first, quantity, facts | outer.facts)
    if NEVER in inner.conditions:
        return inner
    if any(involves(axis.key for axis in outer.axes)(each.gap) for each in inner.conditions):
        raise NoClosedFormError(
            f"The expectation of {quantity} exists only where {inner.conditions[0]}, which cannot be shown."
        )
    total = expectation(outer, inner.value, facts)
    return combined([(sp.S.One, total), (sp.S.Zero, replace(inner, value=sp.S.Zero))]).given(facts)


def _limit(quantity: sp.Expr, axis: Axis, facts: Facts) -> sp.Expr:
    """What a divergent expectation is: infinite if the quantity keeps one sign far out, else undefined."""
    inside = facts | axis.facts
    sign = inside.sign(quantity)
    degrees = _polynomial(quantity, axis.variable)
    if sign is None and degrees:
        degree = max(degrees)
        sides = {
            side**degree for side, end in zip((-1, 1), axis.support.ends, strict=True) if end.is_infinite
        }
        lead = inside.sign(degrees[degree])
        sign = lead * sides.pop() if lead and len(sides) == 1 else None
    return sp.nan if sign is None else sign * sp.oo


def _polynomial(quantity: sp.Expr, variable: sp.Symbol) -> dict[int, sp.Expr] | None:
    """The coefficients by degree."""
    try:
        terms = linear_terms(quantity, involves([variable]), powers=True)
    except LimitError:
        return None
    powers = [(part.as_base_exp() if part != 1 else (variable, sp.S.Zero), c) for c, part in terms]
    if not all(
        base == variable and power.is_Integer and 0 <= power <= _MAX_TILT_ORDER for (base, power), _ in powers
    ):
        return None
    return {int(power): c for (_, power), c in powers}


def _closed(law: Law, quantity: sp.Expr, facts: Facts) -> Expected | None:
    variable = law.axis.variable
    if isinstance(law, Member) and (degrees := _polynomial(quantity, variable)):
        moments = [(c, _family_moment(law.rule, degree)) for degree, c in degrees.items()]
        if all(moment is not None for _, moment in moments):
            total = combined(moments)  # type: ignore[arg-type]
            return filled(law, replace(total, value=_readable(total.value, template(law.rule).facts)))
    if isinstance(law, Mapped):
        inner = refine(substitute(quantity, {variable: law.backward}), facts | law.base.facts)
        if (found := _closed(law.base, inner, facts)) is not None:
            return found
    found = _integral(quantity, law.log_density, law.axis, facts, normalised=True)
    if found is None and isinstance(law, Formula) and law.axis.support.discrete:
        solved = closed_integral(law.log_density, law.axis, facts)
        found = (
            _closed(solved.law, quantity, facts)
            if solved and isinstance(solved.law, Member | Mapped)
            else None
        )
    return found and replace(found, value=_readable(found.value, facts))


@lru_cache(maxsize=1_024)
def _readable(value: sp.Expr, facts: Facts) -> sp.Expr:
    return value if value is sp.nan else reduced(refine(value, facts), facts)


def filled(member: Member, general: Expected) -> Expected:
    """A result in the symbols of the family's template, for this member."""
    conditions = tuple(Condition(member.fill(each.gap), each.strict) for each in general.conditions)
    known = replace(general, conditions=conditions).given(member.facts)
    if NEVER in known.conditions:
        return known
    return replace(known, value=tidy(refine(member.fill(general.value), member.facts)))


def general_member(rule: Rule) -> Member:
    """The family's member in the symbols of its template."""
    shape = template(rule)
    return Member(shape.variable, rule, tuple(shape.parameters.values()))


@lru_cache(maxsize=256)
def _family_moment(rule: Rule, order: int) -> Expected | None:
    member, facts = general_member(rule), template(rule).facts
    if order == 0:
        return Expected(sp.S.One)
    if rule.factorial_moment is None:
        # Degenerate edges, such as p = 0, follow by continuity.
        interior = facts.assume_positive(*(condition.gap for condition in member.requirements))
        return _integral(member.variable**order, member.log_density, member.axis, interior, normalised=True)
    moments = [rule.factorial_moment(k, **member.parameters) for k in range(1, order + 1)]
    return combined(
        [(stirling(order, k), Expected(v, tuple(needs))) for k, (v, needs) in enumerate(moments, 1)]
    )


def _integral(
    quantity: sp.Expr,
    log_kernel: sp.Expr,
    axis: Axis,
    facts: Facts,
    *,
    normalised: bool = False,
    pivot: bool = True,
) -> Expected | None:
    """The integral of quantity * exp(log_kernel) in closed form."""
    kernel, occupied = prepared(log_kernel, axis, facts)
    quantity = refine(quantity, kernel.facts)
    if occupied == -sp.oo or quantity == 0:
        return Expected(sp.S.Zero)
    whole = kernel.varying + kernel.written_constant
    if occupied != 0:  # the kernel's facts take its range not to be empty, so that is said outside
        found = _integral(quantity, whole, kernel.axis, kernel.outer, pivot=pivot)
        return found and replace(found, value=exponentiate(occupied) * found.value)
    if points_of(kernel.support, _FEW_POINTS):
        return _added_up(quantity, whole, kernel)
    if (cases := kink_cases(quantity, kernel.axis, kernel.facts)) is not None:
        parts = [_integral(rest, whole + side, kernel.axis, facts, pivot=pivot) for side, rest in cases]
        return None if None in parts else combined([(sp.S.One, part) for part in parts])  # type: ignore[misc]
    found = _term_by_term(quantity, whole, kernel, normalised)
    if found is None and points_of(kernel.support):
        return _added_up(quantity, whole, kernel)
    return _about_pivot(quantity, whole, kernel) if found is None and pivot else found


def _added_up(quantity: sp.Expr, log_kernel: sp.Expr, kernel: Kernel) -> Expected:
    at = [{kernel.variable: point} for point in points_of(kernel.support) or ()]
    masses = [exponentiate(substitute(log_kernel, point)) for point in at]
    return Expected(
        sp.Add(*(substitute(quantity, point) * m for point, m in zip(at, masses, strict=True) if m != 0))
    )


def _term_by_term(
    quantity: sp.Expr, log_kernel: sp.Expr, kernel: Kernel, normalised: bool
) -> Expected | None:
    try:
        terms = linear_terms(quantity, kernel.depends, powers=True)
    except LimitError:
        terms = [(sp.S.One, quantity)]
    parts = []
    for coefficient, part in terms[: _MAX_TERMS + 1]:
        if (found := _monomial(refine(part, kernel.facts), log_kernel, kernel, normalised)) is None:
            return None
        parts.append((coefficient, found))
    diverging = [part for _, part in parts if part.conditions]
    # Terms that diverge together might cancel, though powers of the variable cannot.
    together = len({part.conditions for part in diverging}) < len(diverging)
    if together and _polynomial(quantity, kernel.variable) is None:
        return None
    return combined(parts) if len(terms) <= _MAX_TERMS else None


def _monomial(part: sp.Expr, log_kernel: sp.Expr, kernel: Kernel, normalised: bool) -> Expected | None:
    """The integral of one product of powers."""
    factors = [factor for factor in sp.Mul.make_args(part) if factor != 1]
    _, whole_powers = partition(
        factors, lambda f: not f.is_Pow or (f.exp.is_Integer and 0 < f.exp <= _MAX_TILT_ORDER)
    )
    tiltable = [factor for factor in whole_powers if not isinstance(factor, sp.exp | Exp)]
    must_tilt = [factor for factor in tiltable if not _joins_kernel(factor, kernel)]
    for tilted in dict.fromkeys((tuple(must_tilt), tuple(tiltable))):
        joined = sp.Mul(*(factor for factor in factors if factor not in tilted))
        if (sign := kernel.facts.sign(joined)) is None:
            continue
        found = _tilted(
            tilted, log_kernel + log_of(sign * joined, kernel.facts), kernel, normalised and joined == 1
        )
        if found is not None and found.given(kernel.outer).conditions and _may_damp(tilted, joined, kernel):
            return None
        if found is not None:
            return replace(found, value=sign * found.value)
    return None


def _may_damp(tilted: tuple[sp.Expr, ...], joined: sp.Expr, kernel: Kernel) -> bool:
    """Whether a statistic may vanish at a pole, as in log(x)/(1 - x), and so prevent a divergence."""
    for point in (*kernel.support.ends, sp.S.Zero):
        statistic, rest = (substitute(part, {kernel.variable: point}) for part in (sp.Tuple(*tilted), joined))
        pole = rest.has(sp.zoo, sp.nan, sp.oo, -sp.oo) or any(power.base == 0 for power in rest.atoms(sp.Pow))
        if pole and (0 in statistic or statistic.has(sp.nan)):
            return True
    return False


def _joins_kernel(factor: sp.Expr, kernel: Kernel) -> bool:
    base = factor.base if factor.is_Pow else factor
    is_statistic = isinstance(base, sp.log) or (kernel.support.discrete and base == kernel.variable)
    return not is_statistic and kernel.facts.sign(base) is not None


def _tilted(
    powers: tuple[sp.Expr, ...], log_kernel: sp.Expr, kernel: Kernel, normalised: bool
) -> Expected | None:
    if normalised and not powers:
        return Expected(sp.S.One)
    tilts = {
        stand_in(f"tilt{k}"): factor.args if factor.is_Pow else (factor, 1) for k, factor in enumerate(powers)
    }
    facts = kernel.outer | Facts(vanishing=frozenset(tilts))
    try:
        solved = closed_integral(
            log_kernel + sp.Add(*(s * base for s, (base, _) in tilts.items())), kernel.axis, facts
        )
    except ImproperError:
        return (
            None
            if any(not isinstance(base, sp.log) for base, _ in tilts.values())
            else Expected(sp.nan, (NEVER,))
        )
    if solved is None:
        return None
    untilted = dict.fromkeys(tilts, sp.S.Zero)
    conditions = tuple(Condition(substitute(each.gap, untilted), each.strict) for each in solved.conditions)
    if any(condition.gap == 0 for condition in conditions):
        return None  # the tilt alone made it converge, so there is no derivative at 0
    moment = sp.S.One
    for tilt, (_, order) in tilts.items():
        slope = derivative(solved.log_mass, tilt)
        for _ in range(order):
            moment = derivative(moment, tilt) + moment * slope
    moment = substitute(moment, untilted)
    moment = substitute(moment, {node: exponentiate(node.args[0]) for node in moment.atoms(Exp)})
    if moment.has(sp.Derivative, sp.Subs, Partial, sp.nan, sp.zoo):
        return None
    log_mass = sp.S.Zero if normalised else refine(substitute(solved.log_mass, untilted), kernel.outer)
    return Expected(exponentiate(log_mass) * moment, conditions)


def _about_pivot(quantity: sp.Expr, log_kernel: sp.Expr, kernel: Kernel) -> Expected | None:
    """Measure the variable from the kernel's centre or from an end, on each side of which it has one sign."""
    variable, support = kernel.variable, kernel.support
    centres = [
        -kernel.split(node.args[0])[1] * kernel.split(node.args[0])[0] / variable
        for node in unbound_nodes(kernel.statistics_part)
        if (isinstance(node, sp.Abs) or (node.is_Pow and node.exp == 2))
        and kernel.split(node.args[0])[0] in (variable, -variable)
    ]
    pivots = centres + [end for end in support.ends if not end.is_infinite]
    if not pivots or support.discrete:
        return None
    distance = unused_stand_in("distance", free(log_kernel) | free(quantity))
    parts = []
    for side in (1, -1):
        moved = {variable: pivots[0] + side * distance}
        inside = substitute(log_kernel + kernel.axis.log_indicator(), moved)
        half_line = Axis(distance, support.between(sp.S.Zero, sp.oo))
        if (
            found := _integral(substitute(quantity, moved), inside, half_line, kernel.outer, pivot=False)
        ) is None:
            return None
        parts.append((sp.S.One, found))
    return combined(parts)
