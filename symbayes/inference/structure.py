"""A model without its data: the samples, the priors, and the checks that they fit together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from itertools import product
from typing import Any

import sympy as sp

from symbayes.algebra.entry import as_scalar
from symbayes.algebra.facts import NO_FACTS, Condition, Facts
from symbayes.algebra.forms import Depends, linear_in
from symbayes.algebra.logs import indicator
from symbayes.algebra.matrix.nodes import LeastPivot
from symbayes.algebra.probing import leaves
from symbayes.algebra.substitution import substitute
from symbayes.algebra.sums import Limit
from symbayes.algebra.support import Axis, restrict
from symbayes.algebra.symbols import (
    by_name,
    free,
    free_in,
    fresh_index,
    fresh_name,
    involves,
    listing,
    stand_in,
)
from symbayes.distributions import Density
from symbayes.distributions.blocks import in_dependence_order, symbols_of, unified
from symbayes.distributions.matrix.flat import on_allowed_set
from symbayes.errors import ModelError, suggestion
from symbayes.inference.matrix.samples import is_summarised, statistic_symbols
from symbayes.integration.binding import binder, check_parameters
from symbayes.integration.elimination import factors_in
from symbayes.integration.integral import in_plain_symbol
from symbayes.integration.laws import Change, Formula, Law, Plate
from symbayes.integration.matrix.laws import require_known_total
from symbayes.integration.signs import negative_point
from symbayes.notation import as_density


@dataclass(frozen=True)
class Sample:
    """Observations that are independent given the parameters.

    `row` is the law of one, repeated over `limits` (none for a single observation).
    `single` is the same law without its index, unless the user wrote it with one.
    """

    row: Law
    limits: tuple[Limit, ...]
    single: Law | None

    @property
    def law(self) -> Law:
        return Plate(self.row, self.limits) if self.limits else self.row

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The observed variables."""
        return tuple(axis.key.name for axis in self.row.axes)

    @cached_property
    def entries(self) -> tuple[sp.Expr, ...]:
        """Everything that has one value in each row, the observed variables first."""
        in_row = involves(limit[0] for limit in self.limits)
        found = sorted(filter(in_row, sp.Tuple(*self.row.expressions).atoms(sp.Indexed)), key=str)
        return tuple(dict.fromkeys([*(axis.symbol for axis in self.row.axes), *found]))

    def map(self, change: Change) -> Sample:
        return Sample(self.row.map(change), self.limits, self.single and self.single.map(change))


@dataclass(frozen=True)
class Structure:
    """`priors` are as they were typed, each before those it depends on. `facts` came with the densities."""

    samples: tuple[Sample, ...]
    priors: tuple[Law, ...]
    facts: Facts = NO_FACTS

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.samples, self.priors, self.facts))

    def __reduce__(self) -> tuple[Any, ...]:
        return Structure, (self.samples, self.priors, self.facts)

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        """The parameters."""
        return tuple(axis for prior in self.priors for axis in prior.axes)

    @cached_property
    def unknown(self) -> Depends:
        return involves(axis.key for axis in self.axes)

    @cached_property
    def laws(self) -> tuple[Law, ...]:
        return (*(sample.law for sample in self.samples), *self.priors)

    @cached_property
    def known(self) -> frozenset[sp.Basic]:
        """Every symbol that is not a parameter, the observed variables included."""
        observed = frozenset(axis.key for sample in self.samples for axis in sample.row.axes)
        return (observed | statistic_symbols(self.samples)).union(*(law.symbols for law in self.laws)) - {
            axis.key for axis in self.axes
        }

    @cached_property
    def symbols(self) -> frozenset[sp.Basic]:
        return self.known | {axis.key for axis in self.axes}

    @cached_property
    def limits(self) -> tuple[Limit, ...]:
        return tuple(limit for law in self.laws if isinstance(law, Plate) for limit in law.limits)

    @cached_property
    def prior_facts(self) -> Facts:
        return reduce(Facts.__or__, (prior.facts for prior in self.priors), self.facts)

    def parameter(self, wanted: Any) -> tuple[Law, sp.Expr]:
        """The prior of a parameter, and the parameter in the model's own symbols."""
        by_text = {text: axis for axis in self.axes for text in (axis.key.name, str(axis.variable))}
        if isinstance(wanted, str | sp.Symbol | sp.IndexedBase | sp.MatrixSymbol):
            axis = by_text.get(str(wanted))
            expr = axis and (
                axis.variable if str(axis.variable) == str(wanted) or isinstance(wanted, str) else axis.symbol
            )
        else:
            expr = as_scalar(wanted)
            axis = next((axis for axis in self.axes if axis.key in free(expr)), None)
            axis = next((each for each in self.axes if each.variable == expr), axis)
        if axis is None:
            names = [str(axis.variable) for axis in self.axes]
            raise ModelError(
                f"{wanted} is not a parameter; they are {listing(names)}.{suggestion(str(wanted), names)}"
            )
        return next(prior for prior in self.priors if axis in prior.axes), expr


def read_densities(given: Sequence[Any]) -> list[Density]:
    """Densities or their texts, all in one set of symbols."""
    real = by_name(
        s for each in given if isinstance(each, Density) for s in symbols_of(each) if s.name not in each.names
    )
    return unified([as_density(each, real) for each in given])


def read_structure(
    likelihoods: Sequence[Any], priors: Sequence[Any], n: Any
) -> tuple[Structure, dict[sp.Basic, sp.Basic]]:
    """The structure, and the sample sizes that are already fixed."""
    densities = read_densities([*likelihoods, *priors])
    # A likelihood with nothing unknown in it is a simple hypothesis, and needs no prior.
    if not likelihoods or (not priors and any(density.law.symbols for density in densities)):
        raise ModelError("A model needs a likelihood and at least one prior: Model(likelihood, prior).")
    observed, believed = densities[: len(likelihoods)], densities[len(likelihoods) :]
    taken = frozenset().union(*map(symbols_of, densities))
    sizes = list(n) if isinstance(n, list | tuple) else [n] * len(observed)
    if len(sizes) != len(observed):
        raise ModelError(f"n has {len(sizes)} entries, but there are {len(observed)} likelihoods.")
    prior_laws = [factor for density in believed for factor in factors_in(density.law)]
    stated = {
        limit[0]: limit
        for d in densities
        for law in d.law.walk()
        if isinstance(law, Plate)
        for limit in law.limits
    }
    sums = sp.Tuple(*(expr for law in prior_laws for expr in law.expressions)).atoms(sp.Sum)
    rows = {index for density in observed for index in _free_indices(density.law)} if n is None else ()
    stated = {limit[0]: tuple(limit) for node in sums for limit in node.limits if limit[0] in rows} | stated
    samples = []
    fixed: dict[sp.Basic, sp.Basic] = {}
    for density, size in zip(observed, sizes, strict=True):
        suffix = f"_{density.law.axes[0].key.name}" * (len(observed) > 1)
        sample = _read_sample(density.law, size, suffix, taken, stated)
        if not any(axis.symbol.is_Indexed for law in prior_laws for axis in law.axes):
            sample, length = _with_symbolic_size(sample)
            fixed |= length
        samples.append(sample)
    stated |= {limit[0]: limit for sample in samples for limit in sample.limits}
    default = next((sample.limits[-1][2] for sample in samples if sample.limits), None)
    prior_laws = [_with_limits(law, stated, default) for law in prior_laws]
    bare = {density.law.axes[0].key for density in believed if getattr(density, "bare", False)}
    for place, law in enumerate(prior_laws):
        if law.axes[0].key in bare:
            prior_laws[place] = on_allowed_range(law, samples, prior_laws)
    facts = reduce(Facts.__or__, (density.facts for density in densities))
    structure = Structure(tuple(samples), in_dependence_order(prior_laws), facts)
    _check_roles(structure, densities)
    check_domains(structure)
    return structure, fixed


def _free_indices(law: Law) -> list[sp.Symbol]:
    """The indices of the variables that no range covers yet, the innermost first."""
    covered = {limit[0] for limit in law.limits} if isinstance(law, Plate) else set()
    written = [index for axis in law.axes for index in getattr(axis.symbol, "indices", ())[::-1]]
    return [index for index in dict.fromkeys(written) if index.is_Symbol and index not in covered]


def _with_limits(law: Law, stated: dict[sp.Symbol, Limit], size: sp.Expr | None) -> Law:
    """An index with no range takes the one stated elsewhere, or runs from 1 to the sample's size."""
    indices = _free_indices(law)
    if not indices:
        return law
    if (missing := [index for index in indices if index not in stated]) and (
        size is None or len(missing) > 1
    ):
        raise ModelError(f"Give the range of {listing(missing)} with .over(({missing[0]}, 1, n), ...).")
    row, own = (law.base, law.limits) if isinstance(law, Plate) else (law, ())
    return Plate(row, (*own, *(stated.get(index, (index, sp.S.One, size)) for index in indices)))


def _read_sample(
    law: Law, n: Any, suffix: str, taken: frozenset[sp.Basic], stated: dict[sp.Symbol, Limit]
) -> Sample:
    fresh = sp.Symbol(fresh_name([f"n{suffix}", f"N{suffix}"], taken), integer=True, positive=True)
    size = fresh if n is None else as_scalar(n)
    size = by_name(taken).get(size.name, size) if isinstance(n, str) else size
    if not (size.is_Symbol or (size.is_Integer and size > 0)):
        raise ModelError(f"n must be a positive whole number or a symbol, not {size}.")
    if law.axes[0].symbol.is_Indexed or isinstance(law, Plate):
        whole = _with_limits(law, stated, size)
        return Sample(whole.base, whole.limits, None) if isinstance(whole, Plate) else Sample(law, (), law)
    if size == 1:
        return Sample(law, (), law)
    if is_summarised(law):
        return Sample(law, ((fresh_index(taken), sp.S.One, size),), law)
    used = {index for entry in sp.Tuple(*law.expressions).atoms(sp.Indexed) for index in entry.indices}
    own = [index for index in used if index in law.symbols]
    index = own[0] if len(own) == 1 else fresh_index(taken | used)
    indexed = {axis.symbol: sp.IndexedBase(axis.symbol.name)[index] for axis in law.axes}
    row = law.map(lambda expr: substitute(expr, indexed))
    return Sample(row, (stated.get(index, (index, sp.S.One, size)),), None if own else law)


def _with_symbolic_size(sample: Sample) -> tuple[Sample, dict[sp.Basic, sp.Basic]]:
    """A numeric range's end becomes a known value, so that weighted rows can count for more or less."""
    if len(sample.limits) != 1 or not sample.limits[0][2].is_Integer:
        return sample, {}
    index, first, last = sample.limits[0]
    symbol = stand_in(f"n_{sample.names[0]}")
    return replace(sample, limits=((index, first, symbol),)), {symbol: last}


def on_allowed_range(flat: Law, samples: list[Sample], priors: list[Law]) -> Law:
    """A bare flat prior covers the values for which the rest of the model is defined."""
    row = flat.base if isinstance(flat, Plate) else flat
    axis, users = row.axis, [*(sample.row for sample in samples), *(law for law in priors if law is not flat)]
    if axis.variable.is_Matrix:
        return on_allowed_set(flat, users)
    mine = involves([axis.key])
    known = NO_FACTS.assume(*(each for law in users for each in law.requirements if not mine(each.gap)))
    needs = [
        Condition(_as_entry(each.gap, axis), each.strict)
        for law in users
        for each in law.requirements
        if mine(each.gap)
    ]
    # In rate = theta*t, it is the known factors that are taken to be positive.
    scales = [factor for each in needs if each.gap.is_Mul for factor in each.gap.args if not mine(factor)]
    known = known.assume_positive(*(factor for factor in scales if known.sign(factor) is None))
    whole = any(_as_entry(value, axis) == axis.variable for law in users for value in law.integers)
    axis = axis.on(replace(axis.support, discrete=axis.support.discrete or whole))
    plain, there, _ = in_plain_symbol(axis, known, *(each.gap for each in needs))
    support = plain.support
    # Of a < b, one prior takes the bound, and the other is then free of it.
    dependent = involves(each.key for law in priors if axis.key in law.symbols for each in law.axes)
    for each in needs:
        narrower = restrict(there(indicator(each)), plain.on(support), known)[1].support
        if not (sp.Tuple(*narrower.ends).has(sp.Indexed) or dependent(sp.Tuple(*narrower.ends))):
            support = narrower
    law = Formula((axis.on(support),), sp.S.Zero)
    return Plate(law, flat.limits) if isinstance(flat, Plate) else law


def _as_entry(expr: sp.Expr, axis: Axis) -> sp.Expr:
    """Each entry of an indexed parameter has the same domain."""
    return expr.xreplace({entry: axis.symbol for entry in expr.atoms(sp.Indexed) if entry.base == axis.key})


def _check_roles(structure: Structure, densities: list[Density]) -> None:
    names = [name for sample in structure.samples for name in dict.fromkeys(sample.names)]
    if twice := {name for name in names if names.count(name) > 1}:
        raise ModelError(f"Two likelihoods are both for {listing(twice)}. Give each sample its own variable.")
    for prior in structure.priors:
        if clash := {symbol.name for symbol in prior.symbols | {axis.key for axis in prior.axes}} & set(
            names
        ):
            raise ModelError(
                f"A prior cannot involve the observed {listing(clash)}. "
                "The likelihood comes first, then the priors; "
                "to go on from a posterior, observe more data on its model."
            )
    by_name(frozenset().union(*map(symbols_of, densities)))
    used = free_in(expr for sample in structure.samples for expr in sample.row.expressions)
    if structure.priors and not any(axis.key in used for axis in structure.axes):
        raise ModelError(
            f"The likelihood does not involve {listing(axis.variable for axis in structure.axes)}; "
            f"its symbols are {listing(structure.samples[0].row.symbols)}."
        )


def at_ends(requirements: Iterable[Condition], parameters: tuple[Axis, ...]) -> Iterator[Condition]:
    """What holds all over a parameter's range holds at its ends: theta + c >= 0 makes c >= 0."""
    for condition, axis in product(requirements, parameters):
        if (
            axis.variable.is_Symbol
            and condition.gap.is_Add
            and (line := linear_in(condition.gap, axis.variable))
        ):
            ends = [end for end in axis.support.ends if end.is_finite and line[0] != 0]
            yield from (Condition(line[0] * end + line[1], strict=False) for end in ends)


def check_domains(structure: Structure) -> None:
    """No prior may have mass where a density that depends on it is undefined."""
    unknown = structure.unknown
    users = [*(sample.row for sample in structure.samples), *structure.priors]
    stated = [each for law in users for each in law.requirements]
    facts = reduce(Facts.__or__, (axis.facts for axis in structure.axes), structure.facts)
    facts = facts.assume(
        *(each for each in (*stated, *at_ends(stated, structure.axes)) if not unknown(each.gap))
    )
    for sample in structure.samples:
        require_known_total(sample.row, unknown)
    ties = [tie for prior in structure.priors for tie in prior.ties]
    for condition in dict.fromkeys(each for each in stated if unknown(each.gap)):
        rests = (rest for tie in ties if not (rest := condition.gap - tie.gap).is_Add)
        if any(facts.holds(Condition(rest, condition.strict)) for rest in rests):
            continue
        if condition.gap.has(sp.MatrixSymbol):
            if facts.holds(condition) or (
                isinstance(condition.gap, LeastPivot) and facts.nonnegative(condition.gap)
            ):
                continue
            raise ModelError(f"The model needs {condition}, which its priors do not ensure.")
        variables = [leaf for leaf in leaves([condition.gap]) if unknown(leaf)]
        if (point := negative_point(condition, facts, variables)) is not None:
            raise ModelError(
                f"The model needs {condition}, but the prior has mass where that fails, as at {point}. "
                "Use .truncate(lower, upper) on the prior."
            )
    for value in (value for law in users for value in law.integers if unknown(value)):
        if not all(facts.is_integer(leaf) for leaf in leaves([value]) if unknown(leaf)):
            raise ModelError(f"The model needs a whole number for {value}, so its prior must be discrete.")


@lru_cache(maxsize=256)
def with_values(structure: Structure, values: tuple[tuple[sp.Basic, sp.Basic], ...]) -> Structure:
    """The structure with values put in for known symbols, and checked again."""
    if not values:
        return structure
    bind = binder(dict(values))
    facts = Facts(integers=structure.facts.integers).assume(
        *(Condition(bind(f.gap), f.strict) for f in structure.facts.known)
    )
    samples = tuple(sample.map(bind) for sample in structure.samples)
    bound = Structure(samples, tuple(prior.map(bind) for prior in structure.priors), facts)
    for law in bound.laws:
        check_parameters(law)
    check_domains(bound)
    return bound
