"""The joint density of a model, as priors and likelihood factors that are ready to be integrated."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.forms import Depends, linear_terms, partition
from symbayes.algebra.logs import is_impossible, refine
from symbayes.algebra.special import LogIndicator
from symbayes.algebra.substitution import make_sum
from symbayes.algebra.sums import facts_of_sums
from symbayes.algebra.symbols import free, involves, listing
from symbayes.derivation.recorder import record, recording, remembered
from symbayes.derivation.steps import Equation, Given, Heading, Label
from symbayes.errors import DataError, ImproperError, ModelError
from symbayes.inference.matrix.samples import (
    explain_statistics,
    is_summarised,
    log_likelihood,
    statistic_facts,
)
from symbayes.inference.structure import Sample, Structure, at_ends
from symbayes.integration.elimination import factors_in, facts_of, unknown_in
from symbayes.integration.factors import Factor, factor_of, loosened
from symbayes.integration.integral import closed_integral, in_plain_symbol
from symbayes.integration.kernel import collect
from symbayes.integration.laws import Formula, Law, Plate
from symbayes.integration.operations import is_normalised, log_probability, mass_defect, normalised
from symbayes.integration.solved import Solved


class Event(NamedTuple):
    """`weight` observations with the law `law`, of which it is known only that `holds`."""

    law: Law
    holds: Boolean
    weight: sp.Expr


@dataclass(frozen=True)
class JointDensity:
    """p(data, parameters) = priors * exp(likelihood + constant), where the constant holds no parameter.

    The priors are normalised, except those of the `improper` variables, provided the `conditions` hold.
    """

    priors: tuple[Law, ...]
    likelihood: tuple[Factor, ...]
    constant: sp.Expr
    facts: Facts
    improper: tuple[sp.Expr, ...]
    conditions: tuple[Condition, ...]
    data: tuple[sp.Basic, ...]  # the observed variables, for labels
    valued: bool = False  # whether the known values are in it

    @cached_property
    def unknown(self) -> Depends:
        return involves(axis.key for prior in self.priors for axis in prior.axes)

    @cached_property
    def known_facts(self) -> Facts:
        return self.facts.without(self.unknown)


@lru_cache(maxsize=256)
def normalised_priors(
    structure: Structure,
) -> tuple[tuple[Law, ...], tuple[sp.Expr, ...], tuple[Condition, ...]]:
    """The priors, normalised where their mass is finite; the variables of the others; and the conditions."""
    laws: list[Law] = []
    improper: list[sp.Expr] = []
    conditions: list[Condition] = []
    domains = (each for sample in structure.samples for each in sample.row.requirements)
    known = structure.facts.assume(*(each for each in domains if not structure.unknown(each.gap)))
    for place, prior in enumerate(structure.priors):
        try:
            solved = normalised(prior, facts_of(structure.priors[place + 1 :], known))
        except ImproperError:
            laws.append(prior)
            improper += [axis.variable for axis in prior.axes]
        else:
            laws += factors_in(solved.law)
            conditions += solved.conditions
    return tuple(laws), tuple(improper), tuple(conditions)


def _closed_mass(law: Law, facts: Facts) -> Solved | None:
    """A typed likelihood's own integral, if it has a closed form."""
    if is_normalised(law) or len(law.axes) > 1:
        return None
    try:
        return closed_integral(law.log_density, law.axis, law.assumed(facts))
    except ImproperError:
        return None


@lru_cache(maxsize=256)
def model_facts(structure: Structure) -> Facts:
    """What the supports and the families' domains imply. Bounds between data and parameters stay out."""
    priors, _, conditions = normalised_priors(structure)
    facts = facts_of(priors, structure.facts).assume(*conditions)
    facts = facts.assume(*(each for prior in structure.priors for each in prior.requirements))
    for _, first, last in structure.limits:
        facts = facts.assume(Condition(last - first, strict=False)).assume_integer(
            *free(last) if last.is_Add else [last]
        )
    facts = facts.assume_integer(*(limit[0] for limit in structure.limits))
    for sample in structure.samples:
        facts = sample.row.assumed(facts).assume(*statistic_facts(sample))
        implied = at_ends(sample.row.requirements, structure.axes)
        facts = facts.assume(*(each for each in implied if not structure.unknown(each.gap)))
        if (mass := _closed_mass(sample.row, facts)) is not None:
            facts = facts.assume(*(each for each in mass.conditions if not structure.unknown(each.gap)))
        for axis in sample.row.axes:
            facts |= loosened(axis, structure.unknown)[0].facts
    return facts


def _with_completed_square(law: Law, facts: Facts) -> Law:
    """A typed density whose square in its own variable was multiplied out, with the square restored."""
    if not isinstance(law, Formula) or len(law.axes) > 1 or law.axis.support.discrete:
        return law
    plain, there, back = in_plain_symbol(law.axis, facts, law.log_density)
    kernel = collect(there(law.log_density), plain, facts)
    for inner, jacobian in ((plain.variable, 0), (kernel.log(), 1)):
        if inner**2 in kernel.terms and (square := kernel.quadratic(inner, jacobian)) is not None:
            centred = square.weight * (inner - square.centre) ** 2 - jacobian * inner
            opened = linear_terms(
                kernel.constant + square.remainder, lambda term: bool(free(term)), powers=True
            )
            rest = sp.Add(*(c * part for c, part in opened))
            return Formula(law.axes, back(centred + rest), law.normalised, law.stated)
    return law


@lru_cache(maxsize=256)
def row_factor(structure: Structure, sample: Sample) -> Factor:
    """The log likelihood of one row, with its limits and the indicators that hold a parameter."""
    facts = model_facts(structure)
    if is_summarised(sample.row):
        return Factor(refine(log_likelihood(sample), facts))
    row = _with_completed_square(sample.row, facts)
    terms = sp.Add.make_args(factor_of(row, structure.unknown).log)
    plain, indicators = partition(terms, lambda term: isinstance(term, LogIndicator))
    return Factor(
        refine(sp.Add(*plain), facts) + sp.Add(*filter(structure.unknown, indicators)), sample.limits
    )


@lru_cache(maxsize=4_096)
def log_event(event: Event, facts: Facts) -> sp.Expr:
    solved = normalised(event.law, facts)
    inside = facts.without(involves(axis.key for axis in event.law.axes)).assume(*solved.conditions)
    log = refine(log_probability(solved.law, event.holds, inside), inside) + solved.log_mass
    plain, indicators = partition(sp.Add.make_args(log), lambda term: isinstance(term, LogIndicator))
    return event.weight * sp.Add(*plain) + sp.Add(*indicators)


@remembered
def joint_density(
    structure: Structure, present: tuple[bool, ...], events: tuple[Event, ...] = ()
) -> JointDensity:
    """The joint density of the parameters, the samples that are `present`, and the events."""
    priors, improper, conditions = normalised_priors(structure)
    facts, scalar = model_facts(structure), unknown_in(priors)
    indexed = involves(law.axis.key for law in priors if isinstance(law, Plate))
    parameters = tuple(axis.variable for axis in structure.axes)
    if recording():
        record(Heading("Model"), *(Given("likelihood", sample.law) for sample in structure.samples))
        record(*(Given("prior", prior) for prior in structure.priors), Heading("Likelihood"))
    for plate in (law for law in priors if isinstance(law, Plate)):
        facts |= facts_of_sums(facts.without(scalar), plate.limits)
    factors, totals = [], []
    data: list[sp.Basic] = []
    for sample in (sample for sample, here in zip(structure.samples, present, strict=True) if here):
        row = row_factor(structure, sample)
        data += (observed := tuple(axis.key for axis in sample.row.axes))
        facts |= facts_of_sums(facts.without(structure.unknown), sample.limits)
        label, whole = (
            Label("p", observed, parameters),
            make_sum(row.log, *row.limits) if row.limits else row.log,
        )
        reason = "independent observations" if sample.limits else "one observation"
        record(Equation(label, None, whole, reason, facts, logged=True), *explain_statistics(sample))
        if indexed(row.log):
            factors.append(row)
            continue
        totals.append(row.total(scalar, facts))
        if totals[-1] != whole:
            record(Equation(label, whole, totals[-1], "gather the sufficient statistics", facts, logged=True))
    for event in events:
        totals.append(log_event(event, model_facts(structure)))
        if is_impossible(totals[-1]):
            raise DataError(f"The event {event.holds} is impossible, whatever the parameters are.")
        data.append(event.holds)
        record(
            Equation(
                Label("P", (event.holds,), parameters), None, totals[-1], "known only so far", facts, True
            )
        )
    terms = linear_terms(sp.Add(*totals), structure.unknown)
    constant = sp.Add(*(c for c, part in terms if part == 1))
    factors.append(Factor(sp.Add(*(c * part for c, part in terms if part != 1))))
    return JointDensity(priors, tuple(factors), constant, facts, improper, conditions, tuple(data[:4]))


@lru_cache(maxsize=256)
def require_mass_one(structure: Structure, law: Law, purpose: str) -> None:
    """Refuse a density, taken as written, unless it has mass 1 wherever the prior has mass."""
    row = law.base if isinstance(law, Plate) else law
    if is_normalised(row):
        return
    facts = row.assumed(model_facts(structure).without(involves(axis.key for axis in row.axes)))
    choices = {axis.variable: axis.support.points for axis in structure.axes if axis.support.points}
    try:
        solved = normalised(row, facts)
        defect = mass_defect(
            solved.log_mass,
            facts.assume(*(c for c in solved.conditions if not structure.unknown(c.gap))),
            choices,
        )
    except ImproperError:
        defect = "infinite"
    if defect is not None:
        raise ModelError(
            f"{purpose} needs the density of {listing(axis.variable for axis in row.axes)} to have "
            f"mass 1, but its mass is {defect}. Put in its normalising constant, or use .normalize()."
        )
