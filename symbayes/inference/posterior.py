"""Posteriors, marginals, full conditionals and evidences."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import sympy as sp

from symbayes.algebra.results import merge_logs
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free, involves, listing
from symbayes.derivation.recorder import record
from symbayes.derivation.steps import Heading, Label
from symbayes.distributions import Density
from symbayes.errors import DataError, ImproperError, ModelError, NoClosedFormError
from symbayes.inference.joint import JointDensity, require_mass_one
from symbayes.inference.state import State
from symbayes.integration.binding import is_named
from symbayes.integration.definitions import record_evidence
from symbayes.integration.elimination import marginal, update, update_entry
from symbayes.integration.factors import Factor, factor_of
from symbayes.integration.laws import Chain, Formula, Mix, Plate
from symbayes.integration.matrix.integral import as_scalar_axis
from symbayes.integration.matrix.laws import is_of_vectors
from symbayes.integration.operations import require_finite, transformed
from symbayes.integration.solved import Solved


def derive_posterior(joint: JointDensity, keep: tuple[sp.Expr, ...] | None = None) -> Solved:
    """The posterior, and the log evidence without the joint density's constant."""
    record(Heading("Posterior"))
    return update(joint.priors, joint.likelihood, joint.facts, keep, joint.data)


@contextmanager
def _explaining_divergence() -> Iterator[None]:
    try:
        yield
    except ImproperError as error:
        raise ImproperError(f"The posterior is improper. {error} Use a proper prior, or more data.") from None


def checked_answer(state: State, derive: Callable[[JointDensity], Solved]) -> tuple[Solved, JointDensity]:
    """`state.answer` for a law that stands on the posterior, refused if there is no posterior."""
    with _explaining_divergence():
        solved, joint = state.answer(derive)
        if joint.improper:
            # In three dimensions or more the integral is left until a number is asked for.
            with suppress(NoClosedFormError):
                require_finite(solved)
    if solved.empty or any(isinstance(law, Mix) and not law.parts for law in solved.law.walk()):
        raise DataError(
            "The data are impossible under every value that the prior allows, so there is no posterior."
        )
    return solved, joint


def posterior(state: State, wanted: tuple[Any, ...]) -> Density:
    """The posterior of all the parameters, or the marginal of those `wanted`."""
    if not wanted:
        return state.density(*checked_answer(state, derive_posterior))
    found = [state.structure.parameter(each) for each in wanted]
    variables = tuple(_variable_in(expr, state) for _, expr in found)

    def derive(joint: JointDensity) -> Solved:
        if any(isinstance(prior, Plate) or is_of_vectors(prior) for prior, _ in found):
            whole = derive_posterior(joint)
            part = marginal(whole.law, variables, joint.known_facts.assume(*whole.conditions))
            solved = replace(whole, law=part.law)
        else:
            solved = derive_posterior(joint, variables)
        if len(found) == 1 and found[0][1] != variables[0] and not solved.empty:
            solved = replace(solved, law=transformed(solved.law, found[0][1], found[0][1], joint.known_facts))
        return solved

    if len(found) > 1 and variables != tuple(expr for _, expr in found):
        raise ModelError("A joint marginal is in the parameters as the priors have them.")
    return state.density(*checked_answer(state, derive))


def _variable_in(expr: sp.Expr, state: State) -> sp.Expr:
    """The prior's own variable that a monotone expression is written in; for a plate, that entry."""
    axes = [axis for axis in state.structure.axes if axis.key in free(expr)]
    axes = [axis for axis in axes if axis.variable == expr] or axes
    if len(axes) > 1:
        raise ModelError(f"{expr} involves several parameters. Ask for its posterior by itself.")
    entries = [entry for entry in expr.atoms(sp.Indexed) if entry.base == axes[0].key]
    return substitute(axes[0].variable, {axes[0].symbol: entries[0]}) if entries else axes[0].variable


def conditional(state: State, wanted: Any) -> Density:
    """The law of one parameter given the data and all the others."""
    _, expr = state.structure.parameter(wanted)
    variable = _variable_in(expr, state)

    def derive(joint: JointDensity) -> Solved:
        own = next(law for law in joint.priors if any(axis.key in free(variable) for axis in law.axes))
        own = next((law for law in joint.priors if variable in [axis.variable for axis in law.axes]), own)
        others = [law for law in joint.priors if law is not own]
        axis = next((axis for axis in own.axes if axis.variable == variable), own.axes[0])
        if len(own.axes) > 1 and not own.ties:
            others, own = [*others, own], Formula((as_scalar_axis(axis) or axis,), sp.S.Zero)
        mine = involves(each.key for each in own.axes)
        factors = [*joint.likelihood, *(factor_of(law, joint.unknown, in_matrices=True) for law in others)]
        factors = [factor for factor in factors if mine(factor.log)]
        given = (*(each.key for law in others for each in law.axes if each.key != axis.key), *joint.data)
        record(Heading("Full conditional of {0}", (variable,)))
        if isinstance(own, Plate):
            entry = next(entry for entry in variable.atoms(sp.Indexed) if entry.base == axis.key)
            solved = update_entry(own, entry, factors, lambda _: False, joint.facts, given)[0]
        else:
            solved = update((own,), tuple(factors), joint.facts, None, given)
        if expr != variable:
            solved = replace(solved, law=transformed(solved.law, expr, expr, joint.facts.without(mine)))
        return solved

    return state.density(*checked_answer(state, derive))


def log_evidence(state: State) -> sp.Expr:
    """The log marginal likelihood, in the engine's working form."""
    for sample in state.valued.samples:
        require_mass_one(state.valued, sample.row, "The evidence")

    def derive(joint: JointDensity) -> Solved:
        if joint.improper:
            raise ImproperError(
                f"The prior of {listing(joint.improper)} is improper, "
                "so the evidence has an arbitrary factor. "
                "Use a proper prior; or, to compare models, a fractional or an intrinsic Bayes factor."
            )
        solved = derive_posterior(joint).times(joint.constant)
        record(Heading("Evidence"))
        label, facts = Label("p", joint.data), joint.facts.assume(*solved.conditions)
        likelihood = (*joint.likelihood, Factor(joint.constant))
        record_evidence(label, joint.priors, likelihood, solved.log_mass, facts)
        # Putting the data into a posterior of vectors costs more than the evidence itself.
        unneeded = is_of_vectors(solved.law) and is_named(solved.law) and not isinstance(solved.law, Mix)
        return replace(solved, law=Chain(())) if unneeded else solved

    return merge_logs(state.answer(derive, mass=True)[0].log_mass)
