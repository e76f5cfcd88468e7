"""Seeded test points that satisfy a set of facts."""

import math
import random
from collections.abc import Iterable, Iterator
from fractions import Fraction

import sympy as sp

from symbayes.algebra.facts import NO_FACTS, Condition, Facts
from symbayes.algebra.intervals import Range
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free, free_in

Point = dict[sp.Expr, sp.Expr]

_TRIES = 40


def leaves(exprs: Iterable[sp.Basic]) -> list[sp.Expr]:
    """The symbols and the entries such as x[i] that need a value, in a fixed order."""
    exprs = list(exprs)
    entries = {entry for expr in exprs for entry in expr.atoms(sp.Indexed)}
    hidden = {entry: sp.Dummy() for entry in entries}
    bare = free_in(expr.xreplace(hidden) for expr in exprs)
    return sorted(entries | (bare & free_in(exprs)), key=str)


def _draw(span: Range, whole: bool, scale: float, generator: random.Random) -> sp.Expr | None:
    low, high = span.low, span.high
    if low == -math.inf:
        low = (0 if high == math.inf else high) - scale
        high = min(high, low + 2 * scale)
    high = low + scale if high == math.inf else high
    if whole:
        first = math.floor(low) + 1 if span.low_open and low == span.low else math.ceil(low)
        last = math.ceil(high) - 1 if span.high_open and high == span.high else math.floor(high)
        return sp.Integer(generator.randint(first, last)) if first <= last else None
    value = Fraction(low) + (Fraction(high) - Fraction(low)) * Fraction(generator.randint(2, 95), 97)
    return sp.Rational(value.numerator, value.denominator)


def probes(
    symbols: list[sp.Expr], facts: Facts, count: int, *, scale: float = 6, seed: int = 0
) -> Iterator[Point]:
    """Up to `count` exact points; an unbounded symbol stays within `scale` of its bound, or of 0."""
    generator = random.Random(seed)
    relevant = [fact for fact in facts.known if set(leaves([fact.gap])) <= set(symbols)]
    for _ in range(count * _TRIES):
        point: Point = {}
        pending = relevant
        for symbol in generator.sample(symbols, len(symbols)):
            local = (facts | NO_FACTS.assume(*pending)) if point else facts
            value = _draw(local.range_of(symbol), facts.is_integer(symbol), scale, generator)
            if value is None:
                break
            point[symbol] = value
            pending = [Condition(substitute(fact.gap, {symbol: value}), fact.strict) for fact in pending]
        else:
            if all(not free(fact.gap) and NO_FACTS.holds(fact) for fact in pending):
                yield point
                if (count := count - 1) == 0:
                    return
