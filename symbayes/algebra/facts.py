"""What a model's supports and domains say about signs, and what follows from that."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, lru_cache, reduce
from threading import get_ident
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from symbayes.algebra import intervals
from symbayes.algebra.intervals import ANYTHING, NONNEGATIVE, NONPOSITIVE, POSITIVE, Range, point
from symbayes.algebra.special import Exp, LogBetaCdf, LogBetaSf, LogGammaCdf, LogGammaSf, LogPhi
from symbayes.algebra.statistics import Extreme, Mean, Reduction, Spread
from symbayes.algebra.symbols import free

_CHAIN_LENGTH = 3
# A longer sum is rid of one term at most, and a longer fact is tried once, or the search would explode.
_LONG_SUM = 6
_ASSUMED_RANGES = {
    "positive": POSITIVE,
    "nonnegative": NONNEGATIVE,
    "negative": POSITIVE.times(point(-1)),
    "nonpositive": NONPOSITIVE,
}
_POSITIVE_ON_POSITIVES = (sp.gamma, sp.beta, sp.besselk)


@dataclass(frozen=True)
class Condition:
    """`gap > 0`, or `gap >= 0` if not strict. Much cheaper to build than a SymPy relation."""

    gap: sp.Expr
    strict: bool = True

    def negated(self) -> Condition:
        return Condition(-self.gap, not self.strict)

    def relation(self) -> Boolean:
        scales = {abs(term.as_coeff_Mul()[0]) for term in sp.Add.make_args(self.gap) if not term.is_Number}
        gap = self.gap / scales.pop() if len(scales) == 1 and free(self.gap) else self.gap
        terms = sp.Add.make_args(gap)
        right = -sp.Add(*(term for term in terms if term.could_extract_minus_sign()))
        left = gap + right
        relation = (sp.Gt if self.strict else sp.Ge)(left, right, evaluate=False)
        return relation.reversed if left.is_number and not right.is_number else relation

    def __str__(self) -> str:
        return str(self.relation())


def conditions_of(event: Boolean) -> list[Condition] | None:
    """The event as inequalities that all hold; None if it is not such a conjunction."""
    if event is sp.true:
        return []
    if isinstance(event, sp.And):
        parts = [conditions_of(part) for part in event.args]
        return None if None in parts else [condition for part in parts for condition in part or ()]
    if isinstance(event, sp.Eq):
        return [Condition(event.lhs - event.rhs, False), Condition(event.rhs - event.lhs, False)]
    if isinstance(event, sp.Gt | sp.Ge | sp.Lt | sp.Le):
        return [Condition(event.gts - event.lts, isinstance(event, sp.Gt | sp.Lt))]
    return None


def _real(number: sp.Expr) -> intervals.Real:
    if number.is_Integer:
        return number.p
    if number.is_Rational or number.is_Float:
        ratio = sp.Rational(number)
        return Fraction(ratio.p, ratio.q)
    return float(number)


@lru_cache(maxsize=4_096)
def _holds_totals(gap: sp.Expr) -> bool:
    return bool(gap.has(sp.Sum, Reduction))


def _key(expr: sp.Expr) -> sp.Basic:
    """What holds for one entry of an indexed symbol holds for all."""
    return expr.base if isinstance(expr, sp.Indexed) else expr


@lru_cache(maxsize=4_096)
def _bounded_by(condition: Condition) -> tuple[sp.Basic, Range] | None:
    """What a condition bounds by a number, and the range that it leaves."""
    offset, rest = condition.gap.as_coeff_Add()
    scale, core = rest.as_coeff_Mul()
    if not (_is_ordinary(scale) and (offset == 0 or _is_ordinary(offset))):
        return None
    shifted = Range(-_real(offset), math.inf, condition.strict)
    return _key(core), shifted.times(point(Fraction(1) / _real(scale)))


@dataclass(frozen=True)
class Facts:
    """Known inequalities and integers. Each question is answered True only with a proof.

    Symbols in `vanishing` are infinitesimal: a strict inequality holds if it does where they are 0.
    """

    known: tuple[Condition, ...] = ()
    integers: frozenset[sp.Basic] = frozenset()
    vanishing: frozenset[sp.Symbol] = frozenset()
    _ranges: dict[sp.Basic, Range] = field(default_factory=dict, init=False, compare=False, repr=False)
    _asking: set[tuple[int, sp.Basic]] = field(default_factory=set, init=False, compare=False, repr=False)

    @lru_cache(maxsize=512)  # noqa: B019 - equal facts then share what has been proved from them
    def __or__(self, other: Facts) -> Facts:
        return Facts(
            tuple(dict.fromkeys(self.known + other.known)),
            self.integers | other.integers,
            self.vanishing | other.vanishing,
        )

    @cached_property
    def _hash(self) -> int:
        return hash((self.known, self.integers, self.vanishing))

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Facts, (self.known, self.integers, self.vanishing)

    def assume(self, *conditions: Condition) -> Facts:
        facts = self
        for condition in conditions:
            if not free(condition.gap):
                continue
            new = [part for part in facts._consequences(condition) if part not in facts.known]
            facts = replace(facts, known=(*facts.known, *new)) if new else facts
        return facts

    def without(self, unwanted: Callable[[sp.Expr], bool]) -> Facts:
        return replace(self, known=tuple(fact for fact in self.known if not unwanted(fact.gap)))

    def assume_positive(self, *exprs: sp.Expr) -> Facts:
        return self.assume(*map(Condition, exprs))

    def assume_integer(self, *exprs: sp.Expr) -> Facts:
        return replace(self, integers=self.integers | {_key(expr) for expr in exprs if not expr.is_number})

    def _consequences(self, condition: Condition) -> list[Condition]:
        """The condition, put on the one factor whose sign is not yet known if there is just one."""
        gap = condition.gap
        if gap.is_Pow and not gap.exp.is_even:
            if gap.exp.is_Number:
                return self._consequences(Condition(gap.base, condition.strict or gap.exp.is_negative))
            return [condition, Condition(gap.base)]
        if gap.is_Mul:
            signs = [self.sign(factor) for factor in gap.args]
            unknown = [factor for factor, sign in zip(gap.args, signs, strict=True) if sign is None]
            sign = math.prod(sign for sign in signs if sign is not None)
            if len(unknown) == 1 and sign == 1:
                return self._consequences(Condition(unknown[0], condition.strict))
            if unknown:
                return [Condition(sign * sp.Mul(*unknown), condition.strict)]
        return [condition]

    @cached_property
    def _stated(self) -> dict[sp.Basic, Range]:
        """The range that the facts give directly to each expression that they bound by a number."""
        stated: dict[sp.Basic, Range] = {}
        for key, span in filter(None, map(_bounded_by, self.known)):
            stated[key] = stated[key].meet(span) if key in stated else span
        for terms, fact in self._linear:
            # x > m with m > 0 makes x positive.
            above, below = ([term for term, c in terms.items() if c == sign] for sign in (1, -1))
            if len(terms) == 2 and len(above) == len(below) == 1 and above[0].is_symbol:
                bound = stated.get(_key(below[0]), ANYTHING)
                if bound.low >= 0:
                    floor = POSITIVE if fact.strict or bound.positive else NONNEGATIVE
                    stated[_key(above[0])] = stated.get(_key(above[0]), ANYTHING).meet(floor)
        return stated

    def range_of(self, expr: sp.Expr) -> Range:
        if (found := self._ranges.get(expr)) is None:
            # A chain of inequalities may lead back to the question that started it.
            if (question := (get_ident(), expr)) in self._asking:
                return ANYTHING
            self._asking.add(question)
            try:
                found = self._range_by_structure(expr).meet(self._stated.get(_key(expr), ANYTHING))
            finally:
                self._asking.discard(question)
            if found.low_open and found.low == 0 and self.is_integer(expr):
                found = found._replace(low=1, low_open=False)
            self._ranges[expr] = found
        return found

    def _range_by_structure(self, expr: sp.Expr) -> Range:
        if expr.is_Number:
            if expr.is_finite:
                return _range_of_value(expr)
            return {sp.oo: Range(1e308), -sp.oo: Range(high=-1e308)}.get(expr, ANYTHING)
        if isinstance(expr, sp.Symbol | sp.Indexed):
            if expr in self.vanishing:
                return Range(-1e-300, 1e-300)
            assumed = _key(expr).assumptions0
            return next((found for name, found in _ASSUMED_RANGES.items() if assumed.get(name)), ANYTHING)
        if not free(expr):
            return _range_of_number(expr)
        if expr.is_Add:
            return reduce(Range.plus, map(self.range_of, expr.args))
        if expr.is_Mul:
            return reduce(Range.times, map(self._signed_range, expr.args))
        if expr.is_Pow:
            base = self._signed_range(expr.base)
            if expr.exp.is_Rational:
                return intervals.power(base, Fraction(expr.exp.p, expr.exp.q))
            if not base.positive:
                return NONNEGATIVE if base.low >= 0 else ANYTHING
            return (
                base.through(intervals.log)
                .times(self.range_of(expr.exp))
                .through(intervals.exp)
                .meet(POSITIVE)
            )
        return self._range_of_function(expr)

    def _range_of_function(self, expr: sp.Expr) -> Range:
        if hasattr(expr, "range_under"):  # a scalar made from matrices
            return expr.range_under(self)
        if isinstance(expr, sp.exp | Exp):
            return self._signed_range(expr.args[0]).through(intervals.exp).meet(POSITIVE)
        if isinstance(expr, sp.log):
            return self.range_of(expr.args[0]).meet(POSITIVE).through(intervals.log)
        if isinstance(expr, sp.Abs):
            return self.range_of(expr.args[0]).magnitude()
        if isinstance(expr, sp.Max | sp.Min):
            pick = max if isinstance(expr, sp.Max) else min
            ranges = [self._signed_range(arg) for arg in expr.args]
            low, low_open = pick(each.ends[0] for each in ranges)
            high, high_open = pick((each.ends[1] for each in ranges), key=lambda end: (end[0], not end[1]))
            return Range(low, high, low_open, high_open)
        if isinstance(expr, sp.Piecewise):
            return reduce(Range.join, (self._signed_range(value) for value, _ in expr.args))
        if isinstance(expr, sp.Sum):
            terms = self._about_rows._signed_range(expr.function)
            never_empty = all(self.range_of(last - first).low >= 0 for _, first, last in expr.limits)
            return terms.times(Range(1, math.inf, False) if never_empty else NONNEGATIVE)
        if isinstance(expr, Mean | Extreme):
            return self._about_rows._signed_range(expr.value)
        if isinstance(expr, Spread):
            return NONNEGATIVE
        if isinstance(expr, sp.KroneckerDelta | sp.Heaviside):
            return Range(0, 1, False, False)
        if isinstance(expr, sp.sin | sp.cos | sp.sign):
            return Range(-1, 1, False, False)
        if isinstance(expr, sp.erf | sp.tanh):
            return Range(-1, 1)
        if isinstance(expr, LogPhi | LogBetaCdf | LogBetaSf | LogGammaCdf | LogGammaSf):
            return NONPOSITIVE
        if isinstance(expr, sp.factorial | sp.cosh | sp.sech | sp.besseli | sp.binomial | sp.erfc):
            return POSITIVE
        if isinstance(expr, _POSITIVE_ON_POSITIVES) and all(map(self.positive, expr.args)):
            return POSITIVE
        return ANYTHING

    @cached_property
    def _about_rows(self) -> Facts:
        """Facts about totals follow from those about rows, so using them for a row would go in a circle."""
        return self.without(_holds_totals)

    def _signed_range(self, expr: sp.Expr) -> Range:
        """The range, sharpened by chaining inequalities where that settles the sign."""
        found = self.range_of(expr)
        if expr.is_Add and not (found.positive or found.negative):
            for sign in (1, -1):
                if (proof := self._chain(sign * expr, _CHAIN_LENGTH)) is not None:
                    return found.meet((POSITIVE if proof else NONNEGATIVE).times(point(sign)))
        return found

    @cached_property
    def _linear(self) -> list[tuple[dict[sp.Expr, sp.Expr], Condition]]:
        return [(fact.gap.as_coefficients_dict(), fact) for fact in self.known if fact.gap.is_Add]

    def _chain(self, expr: sp.Expr, length: int) -> bool | None:
        """True if `expr` > 0, False if only `expr` >= 0, by taking off multiples of known gaps; else None."""
        found = self.range_of(expr)
        best = True if found.positive else False if found.low >= 0 else None
        if best or not length or not expr.is_Add:
            return best
        length = length if len(expr.args) <= _LONG_SUM else 1
        for term, coefficient in expr.as_coefficients_dict().items():
            if term.is_Number or (best is None and self.range_of(coefficient * term).low >= 0):
                continue
            for rest, strict in self._remainders(expr, term, coefficient):
                if (proof := self._chain(rest, length - 1)) is not None:
                    if proof or strict:
                        return True
                    best = False
        return best

    def _remainders(self, expr: sp.Expr, term: sp.Expr, coefficient: sp.Expr) -> list[tuple[sp.Expr, bool]]:
        """Lower bounds on `expr` that are rid of `term`, each with whether it is strict."""
        remainders = [
            (expr - coefficient / terms[term] * fact.gap, fact.strict)
            for terms, fact in self._linear
            if term in terms
            and terms[term].is_positive == coefficient.is_positive
            and (
                len(terms) <= _LONG_SUM
                or (len(terms) <= 2 * len(expr.args) and term == next(filter(free, terms)))
            )
        ]
        if isinstance(term, sp.Max if coefficient.is_positive else sp.Min):
            remainders += [(expr + coefficient * (arg - term), False) for arg in term.args]
        return remainders

    def positive(self, expr: sp.Expr) -> bool:
        return self._signed_range(self._at_zero(expr)).positive

    def nonnegative(self, expr: sp.Expr) -> bool:
        if self._at_zero(expr) is not expr:
            return self.positive(expr)
        return self._signed_range(expr).low >= 0

    def sign(self, expr: sp.Expr) -> int | None:
        """1 or -1 where the expression never takes the other sign. It may be 0."""
        found = self._signed_range(at_zero := self._at_zero(expr))
        if at_zero is not expr:
            return 1 if found.positive else -1 if found.negative else None
        return 1 if found.low >= 0 else -1 if found.high <= 0 else None

    def _at_zero(self, expr: sp.Expr) -> sp.Expr:
        if self.vanishing.isdisjoint(free(expr)):
            return expr
        return expr.xreplace(dict.fromkeys(self.vanishing, sp.S.Zero))

    def holds(self, condition: Condition) -> bool | None:
        """True or False with a proof, else None."""
        if condition.gap.is_Rational:
            return condition.gap.p >= condition.strict
        if condition.gap.is_Float:
            negative, mantissa, _, _ = condition.gap._mpf_
            return not negative and (bool(mantissa) or not condition.strict)
        for answer, claim in ((True, condition), (False, condition.negated())):
            if (self.positive if claim.strict else self.nonnegative)(claim.gap):
                return answer
        return None

    def decides(self, event: Boolean) -> bool | None:
        if isinstance(event, sp.Or | sp.And):
            answers = {self.decides(part) for part in event.args}
            decisive = isinstance(event, sp.Or)
            return decisive if decisive in answers else None if None in answers else not decisive
        if isinstance(event, sp.Ne):
            opposite = self.decides(~event)
            return None if opposite is None else not opposite
        if (conditions := conditions_of(event)) is None:
            return False if event is sp.false else None
        answers = {self.holds(condition) for condition in conditions}
        return False if False in answers else None if None in answers else True

    def is_integer(self, expr: sp.Expr) -> bool:
        if expr.is_Number:
            return bool(expr.is_Integer)
        if _key(expr) in self.integers or isinstance(expr, sp.floor | sp.ceiling | sp.KroneckerDelta):
            return True
        if isinstance(expr, sp.Add | sp.Mul | sp.Max | sp.Min):
            return all(map(self.is_integer, expr.args))
        if isinstance(expr, sp.Sum | Extreme):
            return self.is_integer(expr.args[0])
        return isinstance(expr, sp.Symbol | sp.Indexed) and bool(_key(expr).assumptions0.get("integer"))


def _range_of_number(expr: sp.Expr) -> Range:
    value = expr.evalf(30)
    if not value.is_Number or value is sp.nan:
        return ANYTHING
    if value.is_finite and value._prec < 10 and not value.is_zero:
        # Every digit cancelled, as in log(4) - 2*log(2).
        return point(0)
    return _range_of_value(value)


def _is_ordinary(number: sp.Expr) -> bool:
    """Whether floats can stand beside it in arithmetic."""
    return 1e-150 < abs(float(number)) < 1e150


def _range_of_value(number: sp.Expr) -> Range:
    if number.is_zero or _is_ordinary(number):
        return point(_real(number))
    size = Range(1e149) if abs(number) > 1 else Range(0, 1e-149)
    return size if number > 0 else size.times(point(-1))


NO_FACTS = Facts()
