"""Summing a log density over a sample, so that the parameters come out and the statistics are left."""

from __future__ import annotations

from dataclasses import dataclass, replace

import sympy as sp

from symbayes.algebra.facts import Condition, Facts, conditions_of
from symbayes.algebra.forms import Depends, Terms, as_fraction, gather, linear_in, linear_terms, partition
from symbayes.algebra.logs import in_gammas, indicated, indicator, refine
from symbayes.algebra.special import Exp, LogBeta, LogIndicator
from symbayes.algebra.statistics import Mean, SampleMax, SampleMin, Spread
from symbayes.algebra.substitution import make_sum, substitute
from symbayes.algebra.symbols import free

Limit = tuple[sp.Symbol, sp.Expr, sp.Expr]

_MAX_EXPANDED_POWER = 8


def selector(event: sp.Basic) -> sp.Expr:
    """1 where the event holds, else 0."""
    return sp.Piecewise((1, event), (0, True))


def _is_selector(expr: sp.Basic) -> bool:
    return isinstance(expr, sp.Piecewise) and [pair.expr for pair in expr.args] == [1, 0]


def sum_over(row: sp.Expr, limits: tuple[Limit, ...], unknown: Depends, facts: Facts) -> sp.Expr:
    """The sum of `row` over the limits, innermost first, with the unknowns outside wherever they separate."""
    for limit in limits:
        row = _Summer(limit, unknown, facts).total(row)
    return row


def facts_of_sums(facts: Facts, limits: tuple[Limit, ...]) -> Facts:
    """The facts, and what they imply for the totals: x[i] <= m gives sum(x) <= m*n."""
    for limit in limits:
        summer = _Summer(limit, lambda _: False, facts)
        gaps = [fact.gap for fact in facts.known if fact.gap.is_Add and summer.varies(fact.gap)]
        for gap in list(gaps):
            above, below = partition(gap.args, lambda term: term.could_extract_minus_sign())
            if len(above) == len(below) == 1 and facts.positive(-below[0]):
                gaps.append(refine(sp.log(above[0]) - sp.log(-below[0]), facts))
        facts = facts.assume(*(Condition(summer.total(gap), strict=False) for gap in gaps))
    return facts


def _taken_apart(factor: sp.Expr, varies: Depends, unknown: Depends) -> sp.Expr | None:
    """The factor rewritten so that what varies and what does not come apart; None if it cannot be."""
    if isinstance(factor, LogBeta):
        return in_gammas(factor)
    if isinstance(factor, sp.exp | Exp | sp.cos | sp.sin):
        terms = linear_terms(factor.args[0], varies)
        fixed = sp.Add(*(c for c, part in terms if part == 1))
        moving = sp.Add(*(c * part for c, part in terms if part != 1))
        if fixed == 0:
            return None
        if isinstance(factor, sp.cos):
            return sp.cos(fixed) * sp.cos(moving) - sp.sin(fixed) * sp.sin(moving)
        if isinstance(factor, sp.sin):
            return sp.sin(fixed) * sp.cos(moving) + sp.cos(fixed) * sp.sin(moving)
        return sp.exp(fixed) * sp.exp(moving)
    if factor.is_Pow and not factor.base.is_Add and factor.exp.is_Add and not varies(factor.base):
        fixed_terms, moving_terms = partition(factor.exp.args, varies)
        if fixed_terms:
            return factor.base ** sp.Add(*fixed_terms) * factor.base ** sp.Add(*moving_terms)
    if factor.is_Pow and factor.base.is_Add and factor.exp.is_Integer:
        fixed_factors, moving_factors = partition(sp.Mul.make_args(as_fraction(factor.base)), varies)
        scale = sp.Mul(*(each for each in fixed_factors if unknown(each)))
        terms = linear_terms(factor.base, varies)
        if scale != 1 and all(unknown(c) for c, _ in terms):
            return sp.Mul(*fixed_factors) ** factor.exp * sp.Mul(*moving_factors) ** factor.exp
    return None


def separate(expr: sp.Expr, varies: Depends, unknown: Depends) -> Terms:
    """`expr` as a sum of coefficient * part, with the unknowns in the coefficients wherever they can be."""
    terms: Terms = []
    for coefficient, part in linear_terms(expr, varies):
        factors = sp.Mul.make_args(part)
        apart = [
            _taken_apart(factor, varies, unknown) or factor if unknown(factor) else factor
            for factor in factors
        ]
        if tuple(apart) != factors:
            terms += separate(coefficient * sp.Mul(*apart), varies, unknown)
        else:
            terms += linear_terms(coefficient * part, varies, powers=unknown(part))
    return gather(terms)


@dataclass(frozen=True)
class _Summer:
    limit: Limit
    unknown: Depends
    facts: Facts

    def varies(self, expr: sp.Basic) -> bool:
        return self.limit[0] in free(expr)

    def total(self, row: sp.Expr) -> sp.Expr:
        return sp.Add(*(self._term(c, part) for c, part in linear_terms(row, self.varies)))

    def _term(self, coefficient: sp.Expr, part: sp.Expr) -> sp.Expr:
        if part == 1 and isinstance(coefficient, sp.Add | LogIndicator):
            # Indicators do not add up: one says as much as n.
            others, indicators = partition(
                sp.Add.make_args(coefficient), lambda t: isinstance(t, LogIndicator)
            )
            return self._plain(part) * sp.Add(*others) + sp.Add(*indicators)
        if isinstance(part, LogIndicator):
            return self._everywhere(indicated(part))
        factors = sp.Mul.make_args(part)
        for factor in filter(_is_selector, factors):
            if shorter := self._selected_range(factor.args[0].cond):
                others = sp.Mul(*(other for other in factors if other is not factor))
                return replace(self, limit=shorter).total(coefficient * others)
        for factor in filter(self.unknown, factors):
            others = sp.Mul(*(other for other in factors if other is not factor))
            if (separated := self._separated(factor)) is not None:
                return self.total(coefficient * others * separated)
            if factor.is_Pow and factor.base.is_Add and (powered := self._power(factor, others)) is not None:
                return coefficient * powered
        return coefficient * self._plain(part)

    def _plain(self, part: sp.Expr) -> sp.Expr:
        _, first, last = self.limit
        return (last - first + 1) * part if not self.varies(part) else make_sum(part, self.limit)

    def _selected_range(self, event: sp.Basic) -> Limit | None:
        """The part of the range where a bound on the index holds, if that is known to lie inside it."""
        index, first, last = self.limit
        conditions = conditions_of(event) or []
        line = linear_in(conditions[0].gap, index) if len(conditions) == 1 else None
        if line is None or line[0] not in (1, -1) or not self.facts.is_integer(line[1]):
            return None
        edge = line[0] * (int(conditions[0].strict) - line[1])
        start, stop = (edge, last) if line[0] == 1 else (first, edge)
        inside = all(map(self.facts.nonnegative, (start - first, last - stop, stop - start + 1)))
        return (index, start, stop) if inside else None

    def _everywhere(self, condition: Condition) -> sp.Expr:
        """A bound holds for every row if it holds for the most extreme one."""
        terms = linear_terms(condition.gap, self.varies)
        data, bounds = partition(terms, lambda term: self.unknown(term[0]))
        if len(bounds) == 1 and data and not any(self.unknown(part) for _, part in terms):
            bound, scale = bounds[0]
            if self.facts.positive(scale):
                value = sp.Add(*(c * part / scale for c, part in data))
                if value.could_extract_minus_sign():
                    least = -SampleMax(-value, 1, self.limit)
                else:
                    least = SampleMin(value, 1, self.limit)
                return indicator(Condition(bound + least, condition.strict))
        return make_sum(indicator(condition), self.limit)

    def _separated(self, factor: sp.Expr) -> sp.Expr | None:
        if _is_selector(factor):
            return None
        cases = self._by_cases(factor)
        return _taken_apart(factor, self.varies, self.unknown) if cases is None else cases

    def _by_cases(self, factor: sp.Expr) -> sp.Expr | None:
        """A factor that switches with the row, as each case weighted by where it applies."""
        for node in sp.preorder_traversal(factor):
            if isinstance(node, sp.Piecewise) and not _is_selector(node) and self.varies(node):
                if node.has(-sp.oo) or factor.has(sp.Sum, Mean, Spread):
                    return None
                terms, remaining = [], sp.true
                for value, event in node.args:
                    case = refine(substitute(factor, {node: value}), self.facts)
                    terms.append(selector(remaining & event) * case)
                    remaining &= ~event
                return sp.Add(*terms)
        if factor.is_Pow or isinstance(factor, sp.log):
            for entry in sorted(factor.atoms(sp.Indexed), key=str):
                span = self.facts.range_of(entry)
                binary = (span.low, span.high) == (0, 1) and self.facts.is_integer(entry)
                if binary and self.varies(entry) and not factor.has(sp.Sum, Mean, Spread):
                    cases = [refine(substitute(factor, {entry: sp.S(k)}), self.facts) for k in (0, 1)]
                    return sp.KroneckerDelta(entry, 0) * cases[0] + sp.KroneckerDelta(entry, 1) * cases[1]
        return None

    def _power(self, factor: sp.Pow, weight: sp.Expr) -> sp.Expr | None:
        if not (factor.exp.is_Integer and 2 <= factor.exp <= _MAX_EXPANDED_POWER):
            return None
        terms = linear_terms(factor.base, self.varies)
        if any(self.unknown(part) for _, part in terms):
            return None
        if factor.exp != 2 or not self.facts.nonnegative(weight):
            expanded = linear_terms(factor, self.varies, powers=True)
            return self.total(sp.Add(*(c * part * weight for c, part in expanded)))
        data, others = partition(terms, lambda term: term[1] == 1 or self.unknown(term[0]))
        others.sort(key=lambda term: (term[1] != 1, sp.default_sort_key(term[1])))
        merged = data if len(data) < 2 else [(sp.S.One, sp.Add(*(c * part for c, part in data)))]
        return self._squares(weight, others + merged)

    def _squares(self, weight: sp.Expr, terms: Terms) -> sp.Expr:
        """The sum of weight * (sum of c * s)**2 as centred squares, projecting out a column at a time."""
        (coefficient, column), *rest = terms
        length = self._squared_length(weight, column)
        if not rest:
            return coefficient**2 * length
        slopes = [Mean(other / column, weight * column**2, self.limit) for _, other in rest]
        fitted = coefficient + sp.Add(*(c * slope for (c, _), slope in zip(rest, slopes, strict=True)))
        residuals = [(c, other - slope * column) for (c, other), slope in zip(rest, slopes, strict=True)]
        return length * fitted**2 + self._squares(weight, residuals)

    def _squared_length(self, weight: sp.Expr, column: sp.Expr) -> sp.Expr:
        for term in sp.Add.make_args(column):
            if isinstance(-term, Mean) and -term == Mean(column - term, weight, self.limit):
                return Spread(column - term, weight, self.limit)
        return self._plain(weight * column**2)


def runs_outside(low: sp.Expr, high: sp.Expr, first: sp.Expr, last: sp.Expr) -> bool:
    """Whether indices from `low` to `high` leave the range from `first` to `last`, whatever the symbols."""
    return any(gap.is_Number and gap < 0 for gap in (low - first, last - high))
