"""Multiplying a law by some factors, and integrating its variables out one at a time.

Posteriors, evidences, marginals, predictives and probabilities are all this, with different factors.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import Depends
from symbayes.algebra.support import Axis, Support
from symbayes.algebra.symbols import free, involves, listing
from symbayes.derivation.recorder import record, recording, remembered, silently
from symbayes.derivation.steps import Equation, Heading, Label, Remark
from symbayes.derivation.written import WrittenSum
from symbayes.errors import ImproperError, LimitError, NoClosedFormError
from symbayes.integration.binding import Abstraction, binder, is_named, still_holds
from symbayes.integration.factors import Factor, factor_of, loosened, split_entry
from symbayes.integration.family import Rule
from symbayes.integration.integral import closed_integral, in_plain_symbol, integrate, record_integral
from symbayes.integration.laws import Atom, Chain, Formula, Law, Mix, Plate, chain, family_of
from symbayes.integration.matrix.integral import Blocks, as_scalar_axis, record_block
from symbayes.integration.matrix.laws import is_of_vectors
from symbayes.integration.matrix.parts import narrowed
from symbayes.integration.solved import MAX_COMPONENTS, Solved, mixed, summed
from symbayes.integration.sticks import as_sticks

# With more components than this, one derivation in symbols serves them all, and only the first is shown.
MANY_COMPONENTS = 6

Laws = tuple[Law, ...]
Variables = tuple[sp.Expr, ...]
# A log kernel as it is first written, the reason for it, and the terms that the reason names.
Start = tuple[sp.Expr, str, Variables]


def factors_in(law: Law) -> Laws:
    return law.factors if isinstance(law, Chain) else (law,)


def unknown_in(laws: Laws) -> Depends:
    """Whether an expression holds a variable of the laws that is not repeated over an index."""
    return involves(axis.key for law in laws if not isinstance(law, Plate) for axis in law.axes)


@lru_cache(maxsize=256)
def facts_of(laws: Laws, facts: Facts) -> Facts:
    """The facts with those of the laws, less the bounds between variables, which stay as indicators."""
    unknown = involves(axis.key for law in laws for axis in law.axes)
    for law in laws:
        for axis in law.axes:
            facts |= loosened(axis, unknown)[0].facts
    for law in laws:
        facts = law.assumed(facts)
    return facts


@remembered
def update(
    laws: Laws,
    factors: tuple[Factor, ...],
    facts: Facts,
    keep: Variables | None = None,
    given: Variables = (),
) -> Solved:
    """The product of the laws and the factors: its mass, and the law that it leaves for the variables `keep`.

    By default all are kept. `given` is only for the labels of the steps.
    """
    for place, law in enumerate(laws):
        others = laws[:place] + laws[place + 1 :]
        if isinstance(law, Mix):
            return _by_components(law, others, factors, facts, keep, given)
        if isinstance(law, Atom):
            return _at_point(law, others, factors, facts, keep, given)
    if not laws:
        return Solved(Chain(()), sp.Add(*(factor.total(lambda _: False, facts) for factor in factors)))
    return _eliminate(laws, factors, facts_of(laws, facts), keep, given)


def _by_components(
    law: Mix,
    others: Laws,
    factors: tuple[Factor, ...],
    facts: Facts,
    keep: Variables | None,
    given: Variables,
) -> Solved:
    """Each component is updated by itself, and its weight is multiplied by its own evidence."""
    count = len(law.components) * sp.prod(len(other.components) for other in others if isinstance(other, Mix))
    if count > MAX_COMPONENTS:
        raise LimitError(f"The mixtures together have {count} components; the limit is {MAX_COMPONENTS:,}.")
    unknown, many = unknown_in(others), len(law.components) > MANY_COMPONENTS
    facts = facts.assume(*law.stated)
    parts = []
    for number, (log_weight, component) in enumerate(zip(law.log_weights, law.components, strict=True), 1):
        moves = bool(others) and unknown(log_weight)
        extra = (Factor(log_weight),) if moves else ()

        def derive(shape: Law, known: Facts, extra: tuple[Factor, ...] = extra) -> Solved:
            return update((*factors_in(shape), *others), factors + extra, known, keep, given)

        if not law.finite and not many:
            record(Heading(f"Component {number}"))
        try:
            part = _through_template(component, law, derive, facts) if many else derive(component, facts)
        except ImproperError:
            if log_weight != -sp.oo:
                raise
            part = Solved(component, log_weight)
        if part.empty and not others:
            part = replace(part, law=component)
        parts.append(
            part
            if moves
            else replace(part, log_mass=-sp.oo)
            if log_weight == -sp.oo
            else part.times(log_weight)
        )
    sound = [part for part in parts if not part.empty or not others] or parts[:1]
    solved = mixed(sound)
    if recording():
        factor = "its likelihood" if law.finite and not others else "the integral of its own kernel"
        record(Heading("Weights"), Remark(f"Each prior weight is multiplied by {factor}."))
        for number, (log_weight, part) in enumerate(
            () if many else zip(law.log_weights, parts, strict=True), 1
        ):
            mass = part.log_mass if part.empty else part.log_mass - log_weight
            record(Equation(Label(f"W_{number}"), None, WrittenSum(log_weight, mass), "", facts, logged=True))
        record(Remark("The posterior weights are these products, scaled to add up to 1."))
    return solved if solved.law.axes else replace(solved, law=Chain(()))


def _through_template(
    component: Law, law: Mix, derive: Callable[[Law, Facts], Solved], facts: Facts
) -> Solved:
    hidden = Abstraction([axis.key for axis in component.axes], law.symbols)
    shape = hidden.of(component, lambda value: bool(value.is_number))
    known = facts
    if isinstance(shape, Atom) and hidden.values and law.finite:
        known = _with_range(facts, shape.value, *law.axis.support.ends, law.whole)
    with silently():
        general = derive(shape, known)
        if hidden.values and is_named(general.law):
            solved = general.map(binder(hidden.values))
            if still_holds(solved):
                return solved
        return derive(component, facts) if hidden.values else general


@lru_cache(maxsize=16)
def _with_range(facts: Facts, value: sp.Expr, lower: sp.Expr, upper: sp.Expr, whole: bool) -> Facts:
    bounded = facts.assume(*Support(lower, upper).conditions(value))
    return bounded.assume_integer(value) if whole else bounded


def _at_point(
    law: Atom,
    others: Laws,
    factors: tuple[Factor, ...],
    facts: Facts,
    keep: Variables | None,
    given: Variables,
) -> Solved:
    axis = law.axis
    plain, there, _ = in_plain_symbol(axis, facts, *(factor.log for factor in factors))
    put = binder({plain.variable: law.value})

    def fix(expr: sp.Expr) -> sp.Expr:
        return put(there(expr))

    fixed = tuple(Factor(fix(factor.log), factor.limits) for factor in factors)
    known = facts.without(involves([axis.key]))
    solved = update(tuple(other.map(fix) for other in others), fixed, known, keep, given)
    kept = keep is None or axis.variable in keep
    return replace(solved, law=chain([solved.law, law])) if kept else solved


def _eliminate(
    laws: Laws, factors: tuple[Factor, ...], facts: Facts, keep: Variables | None, given: Variables
) -> Solved:
    unknown, any_variable = unknown_in(laws), involves(axis.key for law in laws for axis in law.axes)
    plates = sorted((law for law in laws if isinstance(law, Plate)), key=lambda law: _depth(law, laws))
    scalars = [law for law in laws if not isinstance(law, Plate)]
    pool = [*factors, *(factor_of(law, any_variable, in_matrices=True) for law in scalars)]
    done: list[Solved] = []
    for place, plate in enumerate(plates):
        later = [factor_of(other, any_variable) for other in plates[place + 1 :]]
        if any(plate.axis.key in free(factor.log) for factor in later):
            raise NoClosedFormError(
                f"The indexed variables depend on each other in a circle, at {plate.axis.key}."
            )
        parents = [axis.variable for law in (*plates[place + 1 :], *scalars) for axis in law.axes]
        solved, pool = update_entry(plate, plate.axis.symbol, pool, unknown, facts, (*parents, *given))
        pool.append(Factor(solved.log_mass, plate.limits))
        done.append(replace(solved, law=Plate(solved.law, plate.limits)))
    totals = [factor.total(unknown, facts) for factor in pool]
    log_kernel = sp.Add(*totals)
    start: Start = WrittenSum(*totals), "likelihood times prior" if factors else "the joint density", ()
    pending = {loosened(axis, any_variable)[0]: family_of(law) for law in scalars for axis in law.axes}
    while pending:
        order = _in_order(list(pending), scalars, keep or ())
        dropped = [axis for axis in order if keep is not None and axis.variable not in keep]
        choices = {axis: pending[axis] for axis in dropped or order}
        axis, solved = _easiest(log_kernel, choices, facts, Blocks(scalars, given, keep != ()))
        taken = {each.variable for each in (axis, *solved.law.axes)}
        pending = {other: prefer for other, prefer in pending.items() if other.variable not in taken}
        _record_elimination(axis, tuple(other.variable for other in pending), given, start, facts, solved)
        start = solved.log_mass, "integrate out {0}", (axis.variable,)
        if (whole := _by_branches(solved, tuple(pending), facts, keep)) is not None:
            solved, pending = whole, {}
        done.append(solved)
        log_kernel = solved.log_mass
        facts = facts.assume(*solved.conditions)
        if solved.empty:
            break
    kept = [
        part.law for part in done if keep is None or any(axis.variable in keep for axis in part.law.axes[:1])
    ]
    conditions = tuple(dict.fromkeys(each for part in done for each in part.conditions))
    obstacle = next((part.obstacle for part in done if part.obstacle), None)
    return Solved(chain(kept), log_kernel, conditions, obstacle=obstacle)


def _by_branches(
    first: Solved, rest: tuple[Axis, ...], facts: Facts, keep: Variables | None
) -> Solved | None:
    """If one variable's law is a mixture whose weights hold the rest, each component goes on by itself.

    None unless they all end in named families.
    """
    law, moves = first.law, involves(axis.key for axis in rest)
    if not isinstance(law, Mix) or law.finite or not moves(sp.Tuple(*law.log_masses)):
        return None
    if any(as_scalar_axis(axis) != axis for axis in rest):
        return None
    flat = tuple(Formula((axis,), sp.S.Zero) for axis in rest)
    kept = keep is None or law.axes[0].variable in keep
    parts = []
    for log_weight, component in law.parts:
        factor = Factor(first.log_mass + log_weight)
        with silently():
            part = update(flat, (factor,), facts.assume(*first.conditions), keep)
        if part.obstacle or not is_named(part.law) or (kept and isinstance(part.law, Mix)):
            return None
        parts.append(replace(part, law=chain([component, part.law])) if kept else part)
    record(Remark("The other variables are integrated out of each component by itself."))
    whole = summed(parts)
    return replace(whole, conditions=(*first.conditions, *whole.conditions))


def _depth(law: Law, laws: Laws, seen: int = 0) -> int:
    """How many layers of other laws depend on this one's variables."""
    depends = involves(axis.key for axis in law.axes)
    children = [other for other in laws if other is not law and depends(sp.Tuple(*other.symbols))]
    return (
        max((1 + _depth(child, laws, seen + 1) for child in children), default=0) if seen < len(laws) else 0
    )


def _in_order(axes: list[Axis], laws: list[Law], last: Variables) -> list[Axis]:
    """Children before parents, and locations before scales, which is the order that textbooks take."""
    waiting = {axis.variable for axis in axes}
    parents = {symbol for law in laws if law.axes[0].variable in waiting for symbol in law.symbols}

    def rank(axis: Axis) -> tuple[bool, ...]:
        bounded = axis.support.ends != (-sp.oo, sp.oo)
        return axis.variable in last, axis.key in parents, axis.support.discrete, bounded

    return sorted(axes, key=rank)


def _easiest(
    log_kernel: sp.Expr, choices: dict[Axis, Rule | None], facts: Facts, blocks: Blocks
) -> tuple[Axis, Solved]:
    """The first variable that integrates out in closed form; else the first."""
    for axis, prefer in choices.items():
        if (solved := blocks.integral(log_kernel, axis, choices, facts)) is not None:
            return axis, solved
        if (scalar := as_scalar_axis(axis)) and (
            solved := closed_integral(log_kernel, scalar, facts, prefer)
        ):
            return scalar, solved
    if whole := [axis for axis in choices if as_scalar_axis(axis) is None]:
        raise blocks.refusal(log_kernel, whole[0], facts)
    axis, prefer = next(iter(choices.items()))
    axis = as_scalar_axis(axis) or axis
    return axis, integrate(log_kernel, axis, facts, prefer)


def _record_elimination(
    axis: Axis, others: Variables, given: Variables, start: Start, facts: Facts, solved: Solved
) -> None:
    if not recording():
        return
    own = tuple(each.variable for each in solved.law.axes) if is_of_vectors(solved.law) else (axis.variable,)
    variables = (*own, *others)
    written, reason, terms = start
    log_kernel = written.doit() if isinstance(written, WrittenSum) else written
    record(Equation(Label("p", variables, given), None, written, reason, facts, True, variables, terms))
    if is_of_vectors(solved.law):
        record_block(Label("p", own, (*others, *given)), log_kernel, facts, solved)
    else:
        record_integral(Label("p", own, (*others, *given)), log_kernel, axis, facts, solved)


def update_entry(
    plate: Plate, entry: sp.Indexed, factors: list[Factor], unknown: Depends, facts: Facts, given: Variables
) -> tuple[Solved, list[Factor]]:
    """One entry of a plate against its share of the factors, and the factors' other terms."""
    named = {node for node in sp.Tuple(*plate.base.expressions).atoms(sp.Indexed) if node.base == entry.base}
    if others := named - {plate.axis.symbol}:
        raise NoClosedFormError(
            f"The prior of {plate.axis.symbol} depends on {listing(others)}, so the entries of {entry.base} "
            "cannot be taken one at a time. Give each a symbol of its own, or use a multivariate prior."
        )
    splits = [split_entry(factor, plate, entry, unknown, facts) for factor in factors]
    log_kernel = sp.Add(*(kernel for kernel, _ in splits))
    solved = update((plate.copy(entry),), (Factor(log_kernel),), facts, None, given)
    return solved, [rest for _, rest in splits]


def ancestry(law: Law, expr: sp.Basic) -> Laws:
    """The factors of a normalised law that `expr` depends on; of a plate, just the entries that it names."""
    needed, kept = sp.Tuple(expr), []
    for factor in factors_in(law):
        if free(needed).isdisjoint(axis.key for axis in factor.axes):
            continue
        copies = factor.copies_in(needed) if isinstance(factor, Plate) else [narrowed(factor, needed)]
        kept += copies
        needed = sp.Tuple(*needed, *(part for copy in copies for part in copy.expressions))
    return tuple(kept)


def marginal(law: Law, variables: Variables, facts: Facts) -> Solved:
    """The law of some of a normalised law's variables."""
    if isinstance(law, Mix) and len(law.axes) > len(variables):
        parts = [marginal(part, variables, facts) for part in law.components]
        return mixed(
            [replace(part, log_mass=weight) for part, weight in zip(parts, law.log_weights, strict=True)]
        )
    needed = ancestry(law, sp.Tuple(*variables))
    if sum(len(factor.axes) for factor in needed) > len(variables):
        needed = as_sticks(needed, sp.Tuple(*variables))
    if sum(len(factor.axes) for factor in needed) == len(variables):
        return Solved(chain(list(needed)), sp.S.Zero)
    return update(needed, (), facts, variables)
