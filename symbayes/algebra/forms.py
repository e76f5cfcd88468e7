"""Bounded rearrangements that keep formulas short, in place of `simplify`."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from math import gcd, lcm

import sympy as sp

from symbayes.algebra.entry import MAX_NODES
from symbayes.algebra.facts import NO_FACTS, Facts
from symbayes.algebra.statistics import Reduction
from symbayes.algebra.symbols import free
from symbayes.errors import LimitError

MAX_TERMS = 2_000
_TIDY_TERMS = 40
_FACTOR_SIZE = 250
_FACTOR_DEGREE = 12
_FACTOR_GENERATORS = 8

Depends = Callable[[sp.Basic], bool]
Terms = list[tuple[sp.Expr, sp.Expr]]


@lru_cache(maxsize=16_384)
def size(expr: sp.Basic) -> int:
    """How much there is to read, counting a named statistic or a scalar of matrices as one symbol."""
    if isinstance(expr, sp.Indexed | sp.Sum | Reduction) or hasattr(expr, "range_under") or not expr.args:
        return 1
    return 1 + sum(map(size, expr.args))


def partition(factors: Iterable[sp.Expr], test: Depends) -> tuple[list[sp.Expr], list[sp.Expr]]:
    """Those that fail the test, and those that pass."""
    groups: tuple[list[sp.Expr], list[sp.Expr]] = ([], [])
    for factor in factors:
        groups[bool(test(factor))].append(factor)
    return groups


def multiply_out(left: Terms, right: Terms) -> Terms:
    if len(left) * len(right) > MAX_TERMS:
        raise LimitError(f"Multiplying this formula out would give more than {MAX_TERMS:,} terms.")
    terms = gather((a * b, s * t) for a, s in left for b, t in right)
    if min(len(left), len(right)) > 1 and sum(size(coefficient) for coefficient, _ in terms) > MAX_NODES:
        raise LimitError(f"Multiplying this formula out would give more than {MAX_NODES:,} nodes.")
    return terms


def gather(terms: Iterable[tuple[sp.Expr, sp.Expr]]) -> Terms:
    """Add up the coefficients of equal parts."""
    groups: dict[sp.Expr, list[sp.Expr]] = defaultdict(list)
    for coefficient, part in terms:
        groups[part].append(coefficient)
    return [(total, part) for part, group in groups.items() if (total := sp.Add(*group)) != 0]


def linear_terms(expr: sp.Expr, depends: Depends, *, powers: bool = False) -> Terms:
    """`expr` as a sum of coefficient * part, where only the parts depend; a constant has the part 1.

    Coefficients are left as they were written. Whole powers of sums are multiplied out only if `powers`.
    """
    if not depends(expr):
        return [(expr, sp.S.One)]
    if expr.is_Add:
        return gather(term for arg in expr.args for term in linear_terms(arg, depends, powers=powers))
    if expr.is_Mul:
        constants, factors = partition(expr.args, depends)
        terms = [(sp.Mul(*constants), sp.S.One)]
        for factor in factors:
            terms = multiply_out(terms, linear_terms(factor, depends, powers=powers))
        return terms
    if powers and expr.is_Pow and expr.base.is_Add and expr.exp.is_Integer and expr.exp > 0:
        base = linear_terms(expr.base, depends, powers=True)
        if expr.exp > MAX_TERMS // 20:
            raise LimitError(
                f"A sum is raised to the power {expr.exp}; at most {MAX_TERMS // 20} is expanded."
            )
        terms = base
        for _ in range(expr.exp - 1):
            terms = multiply_out(terms, base)
        return terms
    return [(sp.S.One, expr)]


def linear_in(expr: sp.Expr, variable: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """The slope and the intercept, if `expr` is linear in the symbol."""
    parts = {part: c for c, part in linear_terms(expr, lambda term: variable in free(term))}
    slope, intercept = parts.pop(variable, sp.S.Zero), parts.pop(sp.S.One, sp.S.Zero)
    return None if parts else (slope, intercept)


def _content(numbers: list[sp.Expr]) -> sp.Expr:
    if not all(number.is_Rational for number in numbers):
        return sp.S.One
    return sp.Rational(gcd(*(number.p for number in numbers)), lcm(*(number.q for number in numbers)))


def _powers(term: sp.Expr) -> tuple[sp.Expr, dict[sp.Expr, sp.Expr]]:
    """The number and the rational powers that make up a product; 2*a + 2*b counts as 2 and a + b."""
    number, rest = term.as_coeff_Mul()
    powers: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for factor in sp.Mul.make_args(rest):
        base, power = factor.args if factor.is_Pow and factor.exp.is_Rational else (factor, sp.S.One)
        if base.is_Add and power.is_Integer:
            numbers = [arg.as_coeff_Mul()[0] for arg in base.args]
            content = _content(numbers) * (-1 if all(each.is_negative for each in numbers) else 1)
            number, base = number * content**power, base / content
        if base != 1:
            powers[base] += power
    return number, powers


def common_factor(terms: Iterable[sp.Expr]) -> tuple[sp.Expr, list[sp.Expr]]:
    """The factor that the terms share, denominators included, and what is left of each."""
    parts = [_powers(term) for term in terms]
    bases = dict.fromkeys(base for _, powers in parts for base in powers)
    least = {base: min(powers.get(base, sp.S.Zero) for _, powers in parts) for base in bases}
    content = _content([number for number, _ in parts]) or sp.S.One
    rests = [
        sp.Mul(number / content, *(base ** (powers.get(base, 0) - least[base]) for base in bases))
        for number, powers in parts
    ]
    return sp.Mul(content, *(base**power for base, power in least.items())), rests


def product(*factors: sp.Expr) -> sp.Expr:
    """The product, with sums that differ by a number cancelled against each other."""
    number, powers = _powers(sp.Mul(*factors))
    for base in [base for base in powers if base.is_Add]:
        if powers[base].is_Integer and powers.get(-base):
            number *= sp.S.NegativeOne ** powers[base]
            powers[-base] += powers[base]
            powers[base] = sp.S.Zero
    return sp.Mul(number, *(base**power for base, power in powers.items()))


def _opened(expr: sp.Expr, powers: bool) -> list[sp.Expr] | None:
    """The terms with all brackets multiplied out, or None if they would be many."""
    if expr.is_Add:
        parts = [_opened(arg, powers) for arg in expr.args]
        return None if None in parts else [term for part in parts for term in part or ()]
    factors = expr.args if expr.is_Mul else None
    if powers and expr.is_Pow and expr.base.is_Add and expr.exp in (2, 3):
        factors = (expr.base,) * expr.exp
    if factors is None:
        return [expr]
    terms = [sp.S.One]
    for factor in factors:
        part = _opened(factor, powers)
        if part is None or len(terms) * len(part) > _TIDY_TERMS:
            return None
        terms = [term * other for term in terms for other in part]
    return terms


def _shorter_if_opened(total: sp.Expr) -> sp.Expr:
    """Brackets are multiplied out only where terms then cancel, so centred squares stay centred."""
    for powers in (False, True):
        terms = _opened(total, powers)
        if terms is not None and len(terms) > len(sp.Add.make_args(total)):
            opened = sp.Add(*terms)
            if len(sp.Add.make_args(opened)) < len(terms) and size(opened) < size(total):
                total = opened
    return total


@lru_cache(maxsize=4_096)
def as_fraction(total: sp.Expr) -> sp.Expr:
    """A sum as one product: the common factor times a sum with no denominators."""
    if not total.is_Add:
        return total
    shared, rests = common_factor(total.args)
    rest = _shorter_if_opened(sp.Add(*rests))
    if rest.is_Add and len(rest.args) != len(rests):
        more, rests = common_factor(rest.args)
        shared, rest = shared * more, sp.Add(*rests)
    return product(shared, rest)


@lru_cache(maxsize=4_096)
def tidy(expr: sp.Expr) -> sp.Expr:
    """An equal expression that is no longer, with cancellations made and no fractions within fractions."""
    if not free(expr):
        return expr
    if expr.is_Add:
        if len(expr.args) > _TIDY_TERMS:
            return expr
        total = _shorter_if_opened(sp.Add(*map(tidy, expr.args)))
        if not any(term.is_Mul or term.is_Pow for term in sp.Add.make_args(total)):
            return total
        return min(total, as_fraction(total), key=size)
    if expr.is_Mul:
        factors = [tidy(factor) for factor in expr.args]
        plain = product(*factors)
        others, sums = partition(sp.Mul.make_args(plain), lambda factor: factor.is_Add)
        if len(sums) == 1 and others and _has_denominator(sums[0]):
            plain = min(plain, sp.Add(*(product(term, *others) for term in sums[0].args)), key=size)
        if not any(factor.is_Pow and factor.base.is_Add and factor.exp.is_negative for factor in factors):
            return plain
        cleared = product(
            *(as_fraction(factor) if _has_denominator(factor) else factor for factor in factors)
        )
        return cleared if size(cleared) <= size(plain) else plain
    if expr.is_Pow:
        base = tidy(expr.base)
        if expr.exp.is_Integer and expr.exp < 0 and _has_denominator(base):
            base = as_fraction(base)
        return base ** tidy(expr.exp)
    return expr


def _has_denominator(expr: sp.Expr) -> bool:
    return expr.is_Add and any(
        factor.is_Pow and factor.exp.is_Rational and factor.exp < 0
        for term in expr.args
        for factor in sp.Mul.make_args(term)
    )


def _generators(expr: sp.Expr, found: dict[sp.Expr, sp.Dummy]) -> tuple[sp.Expr, int]:
    """The expression as a rational function of private symbols, and a bound on its degree."""
    if expr.is_Rational:
        return expr, 0
    if expr.is_Add or expr.is_Mul:
        args, degrees = zip(*(_generators(arg, found) for arg in expr.args), strict=True)
        return expr.func(*args), (max if expr.is_Add else sum)(degrees)
    if expr.is_Pow and expr.exp.is_Integer:
        base, degree = _generators(expr.base, found)
        return base**expr.exp, degree * abs(int(expr.exp))
    return found.setdefault(expr, sp.Dummy()), 1


def factored(expr: sp.Expr, facts: Facts = NO_FACTS) -> sp.Expr:
    """A small rational function in irreducible factors, each turned the way that is positive."""
    if size(expr) > _FACTOR_SIZE or expr.has(sp.Float, sp.oo, -sp.oo):
        return expr
    found: dict[sp.Expr, sp.Dummy] = {}
    rational, degree = _generators(expr, found)
    if degree > _FACTOR_DEGREE or len(found) > _FACTOR_GENERATORS:
        return expr
    originals = {dummy: original for original, dummy in found.items()}
    factors = []
    for factor in sp.Mul.make_args(sp.factor(rational)):
        base, power = factor.as_base_exp()
        base = base.xreplace(originals)
        turned = base.is_Add and facts.sign(base) == -1
        factors += [sp.S.NegativeOne**power, (-base) ** power] if turned else [base**power]
    return sp.Mul(*factors)


def reduced(expr: sp.Expr, facts: Facts = NO_FACTS) -> sp.Expr:
    """As `tidy`, but also trying to factor, which costs some milliseconds."""
    short = tidy(expr)
    if not free(short) or not short.has(sp.Add):
        return short
    return min(short, factored(short, facts), key=size)
