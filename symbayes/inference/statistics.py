"""From the sums in a formula to the statistics that the data layer computes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache

import sympy as sp

from symbayes.algebra.facts import Condition
from symbayes.algebra.forms import as_fraction, linear_terms
from symbayes.algebra.probing import leaves, probes
from symbayes.algebra.statistics import Extreme, Mean, Reduction, SampleMax, SampleMin, Spread
from symbayes.algebra.substitution import make_sum, substitute
from symbayes.algebra.sums import selector, sum_over
from symbayes.algebra.symbols import free, involves
from symbayes.data.statistic import Check, Statistic
from symbayes.inference.joint import model_facts, row_factor
from symbayes.inference.structure import Sample, Structure
from symbayes.integration.elimination import facts_of
from symbayes.integration.factors import loosened
from symbayes.integration.laws import Law, Plate

_KINDS = {Mean: "mean", Spread: "spread", SampleMin: "min", SampleMax: "max"}


def is_statistic(node: sp.Basic) -> bool:
    return type(node) is sp.Sum or isinstance(node, Reduction)


@lru_cache(maxsize=4_096)
def statistics_in(expr: sp.Basic) -> tuple[sp.Expr, ...]:
    """The outermost sums and statistics."""
    if is_statistic(expr):
        return (expr,)
    return tuple(dict.fromkeys(node for arg in expr.args for node in statistics_in(arg)))


def column_name(entry: sp.Expr) -> str:
    return entry.base.name if entry.is_Indexed else entry.name


@lru_cache(maxsize=256)
def columns_of(structure: Structure, sample: Sample) -> dict[sp.Expr, sp.Symbol]:
    """The plain symbol that the data layer knows each of a row's data by."""
    indices = tuple(limit[0] for limit in sample.limits[::-1])
    own = [entry for entry in sample.entries if not structure.unknown(entry)]
    whole_row = [e for e in own if not e.is_Indexed or not indices or set(e.indices) == set(indices)]
    return {entry: sp.Symbol(column_name(entry)) for entry in whole_row}


@lru_cache(maxsize=256)
def rows_have_positions(structure: Structure, sample: Sample) -> bool:
    """Whether the likelihood uses a row's index for more than finding its data."""
    without_data = substitute(sp.Tuple(*sample.row.expressions), columns_of(structure, sample))
    return any(limit[0] in free(without_data) for limit in sample.limits)


def as_sums(node: sp.Expr) -> sp.Expr:
    """A mean or a spread, by its definition."""
    if isinstance(node, Spread):
        return make_sum(node.weight * (node.value - Mean(*node.args)) ** 2, *node.limits)
    return make_sum(node.weight * node.value, *node.limits) / make_sum(node.weight, *node.limits)


@lru_cache(maxsize=4_096)
def separated(node: sp.Expr, structure: Structure, sample: Sample) -> sp.Expr:
    """A statistic over the whole sample, with the symbols that are not data outside it if they can be."""
    ((index, first, last),), limit = sample.limits, tuple(node.limits[0])
    if type(node) is sp.Sum and limit != (index, first, last):
        inside = sp.And(
            *([index >= limit[1]] * (limit[1] != first) + [index <= limit[2]] * (limit[2] != last))
        )
        return make_sum(selector(inside) * node.function, *sample.limits)
    data = {entry.base for entry in columns_of(structure, sample)} | {index}
    others = free(sp.Tuple(*node.args[:-1])) - data - free(last)
    if not others or isinstance(node, Extreme) or any(map(statistics_in, node.args[:-1])):
        return node
    if isinstance(node, Mean):
        weight, total = (sum_over(part, sample.limits, involves(others), model_facts(structure))
                         for part in (node.weight, node.weight * node.value))  # fmt: skip
        return total / weight
    function = as_sums(node).function if isinstance(node, Spread) else node.function
    opened = sum_over(function, sample.limits, involves(others), model_facts(structure))
    return node if isinstance(node, Spread) and opened.has(node) else opened


def statistic_of(node: sp.Expr, columns: Mapping[sp.Basic, sp.Basic]) -> Statistic:
    """The data layer's name for a statistic. `columns` also holds the values of known symbols."""
    if isinstance(node, Reduction):
        return Statistic(
            _KINDS[type(node)], substitute(node.value, columns), substitute(node.weight, columns)
        )
    return Statistic("sum", substitute(node.function, columns))


@lru_cache(maxsize=256)
def sufficient_statistics(structure: Structure, sample: Sample, mergeable: bool) -> tuple[Statistic, ...]:
    """What the likelihood needs of the data.

    A sum that holds another, such as a residual sum of squares, takes a second pass over the rows;
    if `mergeable`, the plain sums that it expands to are listed in its place.
    """
    if len(sample.limits) != 1:
        return ()
    columns = columns_of(structure, sample)
    total = row_factor(structure, sample).total(structure.unknown, model_facts(structure))
    found: list[Statistic] = []
    parts = (separated(whole, structure, sample) for whole in statistics_in(total))
    for node in statistics_in(sp.Tuple(*parts)):
        if not any(map(statistics_in, node.args[:-1])):
            found.append(statistic_of(node, columns))
        elif mergeable:
            found += _plain_sums(node, columns)
    return tuple(dict.fromkeys(found))


def _plain_sums(node: sp.Expr, columns: Mapping[sp.Expr, sp.Symbol]) -> list[Statistic]:
    totals = statistics_in(as_sums(node)) if isinstance(node, Mean | Spread) else (node,)
    found = []
    for total in totals:
        inner = {part: sp.Dummy() for part in statistics_in(total.function)}
        summand = substitute(total.function, inner | dict(columns))
        found += [
            Statistic("sum", part)
            for _, part in linear_terms(summand, involves(columns.values()), powers=True)
        ]
        found += [statistic for part in inner for statistic in _plain_sums(part, columns)]
    return found


def labels_in(structure: Structure, law: Law) -> Iterator[tuple[sp.Indexed, sp.Expr, tuple[sp.Expr, ...]]]:
    """Each index by which a law picks an entry of a parameter, as in t[g[i]], with its prior's range."""
    plates = {
        prior.axis.key: prior
        for prior in structure.priors
        if isinstance(prior, Plate) and len(prior.axes) == 1
    }
    for entry in sp.ordered(sp.Tuple(*law.expressions).atoms(sp.Indexed)):
        if (plate := plates.get(entry.base)) is not None:
            ranges = {limit[0]: tuple(limit[1:]) for limit in plate.limits}
            for label, index in zip(entry.indices, plate.axis.symbol.indices, strict=True):
                if index in ranges:
                    yield entry, label, ranges[index]


@lru_cache(maxsize=256)
def row_checks(structure: Structure, sample: Sample) -> tuple[Check, ...]:
    """What each row must satisfy: the support, and the domains of the parameters that it enters."""
    columns, unknown = columns_of(structure, sample), structure.unknown
    in_row = involves(entry.base if entry.is_Indexed else entry for entry in columns)
    checks = []

    def require(condition: Condition, words: str = "") -> None:
        plain = Condition(substitute(condition.gap, columns), condition.strict)
        checks.append(Check(plain.gap, "positive" if plain.strict else "nonnegative", words or str(plain)))

    whole = [value for value in sample.row.integers if in_row(value) and not unknown(value)]
    for axis in sample.row.axes:
        support, variable = loosened(axis, unknown)[0].support, substitute(axis.variable, columns)
        if support.points:
            checks.append(Check(variable, "member", f"{variable} in {support}", support.points))
            continue
        whole = [axis.variable] * support.discrete + whole
        for condition in support.conditions(axis.variable):
            require(condition)
    for entry, label, (first, last) in labels_in(structure, sample.row):
        if in_row(label) and not unknown(label):
            words = f"{substitute(label, columns)} picks an entry of {entry.base}, from {first} to {last}"
            whole.append(label)
            require(Condition(label - first, strict=False), words)
            require(Condition(last - label, strict=False), words)
    checks = [
        Check(value := substitute(each, columns), "integer", f"{value} is a whole number") for each in whole
    ] + checks
    priors = facts_of(structure.priors, structure.facts)
    for condition in sample.row.assumed(priors).known:
        if in_row(condition.gap) and not unknown(condition.gap):
            require(condition)
        elif in_row(condition.gap) and not priors.nonnegative(as_fraction(condition.gap)):
            parameters = [leaf for leaf in leaves([condition.gap]) if unknown(leaf)]
            rule = Condition(substitute(condition.gap, columns), condition.strict)
            words = f"{rule} wherever the prior has mass"
            for point in (
                point for scale in (1e-4, 1e4) for point in probes(parameters, priors, 3, scale=scale)
            ):
                require(Condition(substitute(condition.gap, point), strict=False), words)
    return tuple(check for check in dict.fromkeys(checks) if not check.expr.has(sp.Indexed))
