"""The law of a future quantity: its density averaged over the posterior, then recognised."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import size
from symbayes.algebra.logs import plain_log, refine
from symbayes.algebra.matrix.nodes import opened
from symbayes.algebra.results import merge_logs
from symbayes.algebra.special import Exp
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import by_name, fresh_name, involves, listing, stand_in
from symbayes.derivation.recorder import attempt, record, recording, remembered, silently
from symbayes.derivation.steps import Aside, Definition, Equation, Given, Heading, Label, Recognition, Remark
from symbayes.derivation.written import WrittenSum
from symbayes.distributions import Density
from symbayes.distributions.blocks import unified
from symbayes.errors import ModelError, NoClosedFormError
from symbayes.inference.joint import JointDensity, require_mass_one
from symbayes.inference.matrix.samples import design_of
from symbayes.inference.posterior import checked_answer, derive_posterior
from symbayes.inference.state import State
from symbayes.integration.binding import Abstraction, binder
from symbayes.integration.definitions import integral_over
from symbayes.integration.elimination import ancestry, factors_in, facts_of, update
from symbayes.integration.factors import Factor, factor_of, loosened
from symbayes.integration.laws import Atom, Formula, Law, Member, Mix, Plate, chain
from symbayes.integration.matrix.integral import as_scalar_axis, named_like
from symbayes.integration.matrix.laws import is_of_vectors, require_known_total
from symbayes.integration.operations import named, normalised, transformed
from symbayes.integration.solved import Solved, mixed, summed
from symbayes.integration.sticks import as_sticks
from symbayes.notation import as_density


def next_observation(state: State) -> Law:
    """The likelihood of one more observation, in `x_new`."""
    structure = state.structure
    single = structure.samples[0].single if len(structure.samples) == 1 else None
    if single is None or (not structure.samples[0].limits and design_of(single)):
        raise ModelError(
            "Say what is to be predicted: pass the density of the new observation, "
            "as in model.predictive(sb.Poisson(y_new, rate=4*theta))."
        )
    taken = structure.symbols
    names = {axis.symbol: fresh_name([f"{axis.key.name}_new"], taken) for axis in single.axes}
    new = {
        old: sp.MatrixSymbol(name, *old.shape) if old.is_Matrix else sp.Symbol(name)
        for old, name in names.items()
    }
    return single.map(binder(new))


def future_law(state: State, future: Any) -> Law:
    structure = state.structure
    symbols = structure.symbols
    observed = {name for sample in structure.samples for name in sample.names}
    shared = [symbol for symbol in symbols if symbol.name not in observed]
    density = as_density(future, own := by_name(shared))
    # A matrix may be written with the size that it has by now.
    resized = {
        s: own[s.name] for s in density.law.symbols if s.is_Matrix and own.get(s.name, sp.S.One).is_Matrix
    }
    (density,) = unified([density._like(density.law.map(binder(resized)))], shared)
    law = density.law
    if isinstance(law, Plate) or any(axis.key in shared for axis in law.axes):
        raise ModelError(
            f"A prediction is of one quantity with a new name, not of {listing(density.variables)}."
        )
    return law


def predictive(state: State, future: Any) -> Density:
    law = next_observation(state) if future is None else future_law(state, future)
    require_mass_one(state.valued, law.map(binder(state.scalars)) if future is None else law, "A predictive")
    return predicted(state, law)


def predicted(state: State, law: Law) -> Density:
    """A law that depends on the parameters, averaged over their posterior."""
    # The new quantity may share its name with the data, whose values must not go into it.
    private = {
        axis.symbol: sp.MatrixSymbol(f"{axis.key.name}'", *axis.symbol.shape)
        if axis.symbol.is_Matrix
        else stand_in(axis.key.name)
        for axis in law.axes
        if axis.symbol in state.structure.known
    }
    hidden = law.map(binder(private))

    def derive(joint: JointDensity) -> Solved:
        solved = derive_posterior(joint)
        if solved.empty:
            return solved
        record(Heading("Predictive"), Given("new observation", hidden))
        new = hidden.map(binder(state.scalars)) if joint.valued else hidden
        averaged = average(solved.law, new, joint.known_facts.assume(*solved.conditions), joint.data)
        needs = () if isinstance(solved.law, Mix) else solved.law.requirements
        proven = tuple(each for each in needs if each.strict and not joint.unknown(each.gap))
        return replace(solved, law=averaged, conditions=(*solved.conditions, *proven))

    solved, joint = checked_answer(state, derive)
    restore = binder({dummy: symbol for symbol, dummy in private.items()})
    return state.density(replace(solved, law=solved.law.map(restore)), joint)


@remembered
def average(posterior: Law, future: Law, facts: Facts, given: tuple[sp.Basic, ...] = ()) -> Law:
    """The law of the future quantity, with the posterior's variables integrated out."""
    unknown = involves(axis.key for axis in posterior.axes)
    require_known_total(future, unknown)
    if not unknown(sp.Tuple(*future.expressions)):
        return normalised(future, facts).law
    moving_points = unknown(sp.Tuple(*future.axes[0].support.points or ()))
    if isinstance(future, Mix) and (moving_points or not future.finite):
        return _by_component(posterior, future, facts)
    axes = [_whole_range(axis, posterior, facts) for axis in future.axes]
    binary = len(axes) == 1 and axes[0].support.discrete and axes[0].support.ends == (0, 1)
    if isinstance(posterior, Mix) and not binary:
        with silently():
            parts = [Solved(average(part, future, facts), weight) for weight, part in posterior.parts]
        whole = mixed(parts).law if len(parts) > 1 else parts[0].law
        if isinstance(future, Atom) and isinstance(whole, Mix):
            return summed([Solved(part, weight) for weight, part in whole.parts]).law
        return whole
    if isinstance(future, Atom) and unknown(future.value):
        return _of_formula(posterior, future, facts, given)
    laws = ancestry(posterior, sp.Tuple(*future.expressions))
    if all(isinstance(law, Atom) for law in laws):
        return normalised(
            future.map(binder({law.axis.variable: law.axis.support.lower for law in laws})), facts
        ).law
    # The posterior's parameters are long formulas, which the second integral need not look into.
    hidden = Abstraction(
        [axis.key for law in laws for axis in law.axes], posterior.symbols | future.symbols, "_n"
    )
    if all(isinstance(law, Member) for law in laws):
        laws = tuple(hidden.of(law, lambda value: not value.is_Number) for law in laws)
    record(*(Definition(symbol, value) for symbol, value in hidden.values.items()))
    inside = future.assumed(facts_of(laws, facts))
    for axis in axes:
        inside |= axis.facts
    factor = factor_of(future, unknown, in_matrices=any(map(is_of_vectors, laws)) or is_of_vectors(future))
    factor = replace(factor, log=refine(factor.log, inside))
    with attempt() as working:
        log_density = update(laws, (factor,), inside, ()).log_mass
    outside = inside.without(involves(axis.key for axis in (*posterior.axes, *axes)))
    if (vector := named_like(log_density, future, outside)) is not None:
        law = vector
    elif len(axes) == 1:
        law = named(log_density, axes[0], outside)
    else:
        scalars = tuple(as_scalar_axis(axis) or axis for axis in axes)
        law = Formula(scalars, opened(log_density), normalised=True)
    if recording():
        label = Label("p", tuple(axis.variable for axis in axes), given)
        integrand = WrittenSum(factor.log, *(each.log_density for each in laws))
        before = as_integral(integrand, laws)
        after = min(law.log_density, merge_logs(log_density), key=size)
        record(Equation(label, None, before, "average over the posterior", inside, logged=True))
        checkable = len(laws) <= 2 and not any(map(is_of_vectors, laws))
        reason = "the integrand is a kernel again"
        record(Equation(label, before if checkable else None, after, reason, inside, logged=True))
        record(Aside(() if checkable else tuple(working)))
        record(Recognition(label, log_density, law, sp.S.Zero, outside))
    return law.map(hidden.restore(facts))


def _whole_range(axis: Axis, posterior: Law, facts: Facts) -> Axis:
    """The axis without the bounds that move with the parameters, but above 0 if they all are."""
    loose = loosened(axis, involves(each.key for each in posterior.axes))[0]
    if (
        loose != axis
        and loose.support.lower == -sp.oo
        and (facts | posterior.facts).nonnegative(axis.support.lower)
    ):
        return loose.on(loose.support.between(sp.S.Zero, loose.support.upper))
    return loose


def _by_component(posterior: Law, future: Mix, facts: Facts) -> Law:
    """Each component is averaged over the posterior that its own weight tilts."""
    unknown, parts = involves(axis.key for axis in posterior.axes), []
    with silently():
        for log_weight, component in future.parts:
            tilted = Solved(posterior, log_weight)
            if unknown(log_weight):
                laws = ancestry(posterior, sp.Tuple(log_weight, *component.expressions))
                tilted = update(laws, (Factor(log_weight),), future.assumed(facts))
            if not tilted.empty:
                parts.append(Solved(average(tilted.law, component, facts), tilted.log_mass))
    record(Remark("Each component is averaged over the posterior, and weighted by its mean weight."))
    return summed(parts).law


def _of_formula(posterior: Law, future: Atom, facts: Facts, given: tuple[sp.Basic, ...]) -> Law:
    """Change from one parameter to the formula, given the others, and then average over those."""
    value = future.value
    laws = [
        part for law in as_sticks(ancestry(posterior, value), value) for part in _conditionals(law, facts)
    ]
    for fixed in [law for law in laws if isinstance(law, Atom)]:
        put = binder({fixed.variable: fixed.value})
        value, laws = put(value), [law.map(put) for law in laws if law.axes != fixed.axes]
    if not laws:
        return Atom(future.variable, value)
    inside = facts_of(tuple(laws), facts)
    scalars = [law.axis for law in laws if len(law.axes) == 1 and as_scalar_axis(law.axis) == law.axis]
    inside = inside.assume_positive(
        *(axis.variable for axis in scalars if inside.positive(axis.support.lower))
    )
    for law in laws:
        others = [other for other in laws if other is not law]
        if len(law.axes) > 1 or any(law.axis.key in other.symbols for other in others):
            continue
        try:
            changed = transformed(law, future.variable, value, inside)
        except ModelError:
            continue
        record(Given("change of variable", changed))
        return average(chain(others), changed, facts, given) if others else changed
    raise NoClosedFormError(
        f"{future.value} is not known to be monotone in a parameter that can be taken by itself. "
        "Use expect(), probability() or sample() on the joint posterior."
    )


def _conditionals(law: Law, facts: Facts) -> tuple[Law, ...]:
    """A law of several free coordinates, as a product of laws in one each."""
    axes = tuple(scalar for axis in law.axes if (scalar := as_scalar_axis(axis)))
    if not 1 < len(axes) == len(law.axes):
        return (law,)
    with silently():
        return factors_in(update((Formula(axes, opened(law.log_density)),), (), law.assumed(facts)).law)


def as_integral(log_integrand: sp.Expr, laws: tuple[Law, ...]) -> sp.Expr:
    return plain_log(integral_over(Exp(log_integrand), (axis for law in laws for axis in law.axes)))
