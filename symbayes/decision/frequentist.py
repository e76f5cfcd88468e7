"""Expectations over the data, with the parameters held fixed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy.utilities.iterables import multiset_partitions

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import linear_terms, reduced
from symbayes.algebra.statistics import Extreme, SampleMax, SampleMin
from symbayes.algebra.substitution import substitute
from symbayes.algebra.sums import Limit, sum_over
from symbayes.algebra.symbols import free, involves, listing, stand_in
from symbayes.decision.totals import law_of_extreme, law_of_total
from symbayes.derivation.recorder import record, silently
from symbayes.derivation.steps import Definition, Given, Label, Remark
from symbayes.errors import LimitError, ModelError, NoClosedFormError
from symbayes.inference.statistics import statistics_in
from symbayes.inference.structure import Sample
from symbayes.integration.definitions import record_expectation
from symbayes.integration.expectation import NEVER, Expected, combined
from symbayes.integration.laws import Law, Plate, chain
from symbayes.integration.moments import expected
from symbayes.integration.operations import normalised

_OVER_DATA = "Average over the data"
_MAX_DEGREE = 6
_MAX_WRITTEN_OUT = 6


def averaged(law: Law, quantity: sp.Expr, facts: Facts, title: str) -> Expected:
    """The expectation, with its integral as a step."""
    with silently():
        found = expected(law, quantity, facts)
    record_expectation(title, Label("E", (quantity,)), law, quantity, found, facts)
    return found


def over_data(samples: tuple[Sample, ...], quantity: sp.Expr, facts: Facts) -> Expected:
    """E[quantity | parameters]. The samples are independent, so they are taken in turn."""
    found = Expected(quantity)
    for sample in samples:
        if NEVER in found.conditions:
            break
        row = normalised(sample.row, facts).law
        if len(sample.limits) > 1:
            raise NoClosedFormError("The risk of a rule needs each sample to have one index at most.")
        value = found.value
        step = (
            _Repeated(row, sample.limits[0], facts).expect(value)
            if sample.limits
            else averaged(row, value, facts, _OVER_DATA)
        )
        found = Expected(step.value, found.conditions + step.conditions, sp.oo)
    return found


def in_one_variable(
    samples: tuple[Sample, ...], quantity: sp.Expr, facts: Facts
) -> tuple[Law, sp.Expr] | None:
    """The law of the one observation or statistic in the quantity, and the quantity in terms of it."""
    if len(samples) > 1 or len(samples[0].limits) > 1 or len(samples[0].row.axes) > 1:
        return None
    row = normalised(samples[0].row, facts).law
    return (
        _Repeated(row, samples[0].limits[0], facts).in_one_statistic(quantity)
        if samples[0].limits
        else (row, quantity)
    )


@dataclass(frozen=True)
class _Repeated:
    """Independent observations with the law `row`, for each value of an index."""

    row: Law
    limit: Limit
    facts: Facts

    @cached_property
    def count(self) -> sp.Expr:
        return self.limit[2] - self.limit[1] + 1

    def observed(self, expr: sp.Basic) -> bool:
        return any(axis.key in free(expr) for axis in self.row.axes)

    def expect(self, quantity: sp.Expr) -> Expected:
        names = {symbol.name for symbol in free(quantity) if symbol.is_Symbol}
        if bare := names & {axis.key.name for axis in self.row.axes}:
            raise ModelError(
                f"The model has many values of {listing(bare)}. Write the rule in its entries, as with "
                "Sum(x[i], (i, 1, n))/n, or give the model n=1."
            )
        quantity = quantity.replace(lambda node: isinstance(node, sp.Max | sp.Min), self._as_extreme)
        statistics: dict[sp.Expr, sp.Dummy] = {}
        opened = self._opened(quantity, statistics)
        if opened is not None and statistics and not self.observed(opened):
            if (found := self._by_cumulants(opened, statistics)) is not None:
                return found
            if (reduction := self.in_one_statistic(quantity)) is not None:
                return averaged(*reduction, self.facts, _OVER_DATA)
        if self.count.is_Integer and self.count <= _MAX_WRITTEN_OUT:
            quantity = quantity.replace(
                lambda node: type(node) is sp.Sum or isinstance(node, Extreme), lambda node: node.doit()
            )
        if unsolved := list(filter(self.observed, statistics_in(quantity))):
            raise NoClosedFormError(
                f"The law of {listing(unsolved)} was not found, and the "
                "loss is no polynomial in sums. Give the statistic's own density as the likelihood, with n=1."
            )
        entries = Plate(self.row, (self.limit,)).copies_in(quantity) if self.observed(quantity) else []
        return expected(chain(entries), quantity, self.facts) if entries else Expected(quantity)

    def _as_extreme(self, node: sp.Expr) -> sp.Expr:
        """Max(x[1], x[2], x[3]) is the sample's maximum, if those are all its entries."""
        (index, first, last), entry = self.limit, self.row.axes[0].symbol
        if not (self.count.is_Integer and 1 < self.count <= len(node.args)):
            return node
        entries = {substitute(entry, {index: k}) for k in sp.Range(first, last + 1)}
        whole = (SampleMax if isinstance(node, sp.Max) else SampleMin)(entry, 1, self.limit)
        return node.func(whole, *(set(node.args) - entries)) if entries <= set(node.args) else node

    def _opened(self, expr: sp.Expr, statistics: dict[sp.Expr, sp.Dummy]) -> sp.Expr | None:
        """The expression with a symbol for each sum or extreme; None if one is not of the whole sample."""
        index, swaps = self.limit[0], {}
        for node in filter(self.observed, statistics_in(expr)):
            own, *ends = node.limits[0]
            inner = self._opened(node.args[0], statistics)
            if inner is None or len(node.limits) > 1 or tuple(ends) != self.limit[1:]:
                return None
            inner = substitute(inner, {own: index})
            terms = [(sp.S.One, inner)]
            if not isinstance(node, Extreme):
                terms = linear_terms(inner, involves([index]), powers=True)
            swaps[node] = sp.Add(*(c * self._symbol(node, part, statistics) for c, part in terms))
            if any(involves(statistics.values())(part) for _, part in terms):
                return None
        return substitute(expr, swaps)

    def _symbol(self, node: sp.Expr, part: sp.Expr, statistics: dict[sp.Expr, sp.Dummy]) -> sp.Expr:
        if not self.observed(part):
            return self._total(part)
        plain = node.func(part, *node.args[1:-1], self.limit)
        return statistics.setdefault(plain, stand_in(f"T_{len(statistics) + 1}"))

    def _total(self, term: sp.Expr) -> sp.Expr:
        return sum_over(term, (self.limit,), lambda _: False, self.facts)

    def _by_cumulants(self, quantity: sp.Expr, statistics: dict[sp.Expr, sp.Dummy]) -> Expected | None:
        """A moment of sums is a polynomial in their cumulants, and those add up over the observations."""
        summands = {symbol: node.args[0] for node, symbol in statistics.items() if type(node) is sp.Sum}
        try:
            terms = linear_terms(quantity, involves(statistics.values()), powers=True)
        except LimitError:
            return None
        powers: list[dict[sp.Expr, sp.Expr]] = [
            part.as_powers_dict() if part != 1 else {} for _, part in terms
        ]
        if not all(
            base in summands and k.is_Integer and k > 0 for each in powers for base, k in each.items()
        ):
            return None
        if max(sum(each.values()) for each in powers) > _MAX_DEGREE:
            return None
        needed: list[Expected] = []

        def moment(factors: list[sp.Expr]) -> sp.Expr:
            needed.append(expected(self.row, sp.Mul(*factors), self.facts))
            return needed[-1].value

        def cumulant(factors: list[sp.Expr]) -> sp.Expr:
            signed = (
                (-1) ** (len(blocks) - 1) * sp.factorial(len(blocks) - 1) * sp.Mul(*map(moment, blocks))
                for blocks in _partitions(factors)
            )
            return self._total(reduced(sp.Add(*signed), self.facts))

        value = sp.S.Zero
        for (coefficient, _), each in zip(terms, powers, strict=True):
            factors = [summands[base] for base, power in each.items() for _ in range(power)]
            value += coefficient * sp.Add(
                *(sp.Mul(*map(cumulant, blocks)) for blocks in _partitions(factors))
            )
        record(*(Definition(symbol, node) for node, symbol in statistics.items()))
        record(
            Remark(
                "The loss is {0}. Its moments follow from the cumulants, which add up over the rows.",
                (quantity,),
            )
        )
        return Expected(value, combined([(sp.S.Zero, each) for each in needed]).conditions)

    def in_one_statistic(self, quantity: sp.Expr) -> tuple[Law, sp.Expr] | None:
        """The law of the one statistic that the quantity holds, and the quantity in its symbol."""
        statistics: dict[sp.Expr, sp.Dummy] = {}
        opened = self._opened(quantity, statistics)
        if opened is None or self.observed(opened) or len(statistics) != 1 or len(self.row.axes) > 1:
            return None
        ((node, symbol),) = statistics.items()
        plain = {self.row.axis.symbol: stand_in("observation")}
        row, summand = self.row.map(lambda expr: substitute(expr, plain)), substitute(node.args[0], plain)
        if self.limit[0] in row.symbols | free(summand):
            return None
        facts = row.assumed(self.facts)
        if isinstance(node, Extreme):
            law = law_of_extreme(row, summand, type(node), self.count, symbol, facts)
        else:
            law = law_of_total(row, summand, self.count, symbol, facts)
        if law is None:
            return None
        record(Definition(symbol, node), Given("the statistic", law))
        return law, opened


def _partitions(items: list[sp.Expr]) -> list[list[list[sp.Expr]]]:
    """Every way to split the items into blocks, with equal items told apart."""
    splits = multiset_partitions(len(items)) if items else [[]]
    return [[[items[place] for place in block] for block in split] for split in splits]
