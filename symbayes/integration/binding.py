"""Putting values into laws, and taking them out again so that one derivation serves for many."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import sympy as sp

from symbayes.algebra.facts import NO_FACTS, Condition, Facts
from symbayes.algebra.forms import partition, tidy
from symbayes.algebra.logs import refine
from symbayes.algebra.matrix.products import core, scale
from symbayes.algebra.results import present, settle
from symbayes.algebra.substitution import substituter
from symbayes.algebra.symbols import free, fresh_name, involves, unused_stand_in
from symbayes.errors import ModelError
from symbayes.integration.family import Domain
from symbayes.integration.laws import Atom, Change, Formula, Law, Member
from symbayes.integration.matrix.laws import Shaped
from symbayes.integration.solved import Solved


def binder(mapping: Mapping[sp.Basic, sp.Basic], facts: Facts = NO_FACTS) -> Change:
    """A change that substitutes the values, and settles what then becomes a number."""
    put = substituter(mapping)

    def bind(expr: sp.Expr) -> sp.Expr:
        bound = put(expr)
        if bound is expr or bound.is_Number or bound.is_Matrix or isinstance(bound, sp.Tuple):
            return bound
        return settle(refine(bound, facts) if bound.has(sp.Max, sp.Min, sp.Abs) else bound)

    return bind


def broken(conditions: Iterable[Condition], facts: Facts = NO_FACTS) -> Condition | None:
    """The first condition that is false, or that is about numbers and cannot be shown true."""
    for condition in conditions:
        holds = facts.holds(condition)
        if holds is False or (holds is None and not free(condition.gap)):
            return condition
    return None


def essential(conditions: Iterable[Condition], facts: Facts) -> tuple[Condition, ...]:
    """The same demand, without the conditions and the factors that the others make needless."""
    kept = list(dict.fromkeys(conditions))
    for place, condition in enumerate(kept):
        others = facts.assume(*kept[:place], *kept[place + 1 :])
        factors = [factor for factor in sp.Mul.make_args(condition.gap) if not others.positive(factor)]
        if len(factors) == 1 and (factors[0].is_Pow or condition.gap.is_Mul):
            base, power = factors[0].as_base_exp()
            kept[place] = Condition(base if power == sp.S.Half else factors[0], condition.strict)
    kept = list(dict.fromkeys(kept))
    for condition in list(kept):
        if len(kept) > 1 and facts.assume(*(each for each in kept if each != condition)).holds(condition):
            kept.remove(condition)
    return tuple(kept)


def _is_fraction(value: sp.Expr) -> bool:
    return bool(value.is_number) and not value.is_Integer and not (value.is_Float and value == int(value))


def check_parameters(law: Law) -> None:
    """Refuse a law whose parameters are outside their domains."""
    for part in law.walk():
        if isinstance(part, Member):
            for keyword, value in part.parameters.items():
                check_value(part.rule.__name__, keyword, part.rule.keywords[keyword], value)
    if (condition := broken(law.requirements)) is not None:
        raise ModelError(f"The density of {law.axes[0].variable} needs {condition}, which is false.")
    if (value := next(filter(_is_fraction, law.integers), None)) is not None:
        raise ModelError(f"The support of {law.axes[0].variable} needs a whole number where it has {value}.")


def check_value(family: str, keyword: str, domain: Domain, value: sp.Expr) -> None:
    """The one place that words an error in a family's parameter."""
    if isinstance(domain, Shaped) and broken(domain.needs(value)):
        raise ModelError(f"{family} needs {domain.holds} for its {keyword}.")
    rules = zip(domain.conditions(value), domain.conditions(sp.Symbol(keyword)), strict=True)
    need = next((str(rule) for condition, rule in rules if broken([condition])), None)
    if value.is_number and (value.is_infinite or value is sp.nan or value.is_extended_real is False):
        need = f"a finite {keyword}"
    elif domain.integer and _is_fraction(value):
        need = f"a whole number for {keyword}"
    if need is not None:
        raise ModelError(f"{family} needs {need}, but {keyword} is {present(value)}.")


def still_holds(solved: Solved) -> bool:
    """Whether a result that has had values put in is still what it says."""
    exprs = (solved.log_mass, *solved.law.expressions)
    if any(not expr.is_Number and expr.has(sp.nan, sp.zoo, sp.I) for expr in exprs) or sp.nan in exprs:
        return False
    parts = solved.law.walk()
    return not broken(solved.conditions) and not any(
        broken(part.requirements) or any(map(_is_fraction, part.integers)) for part in parts
    )


def is_named(law: Law) -> bool:
    """Whether the law is built from families alone, so that it keeps its form for any values."""
    return not any(isinstance(part, Formula) for part in law.walk())


class Abstraction:
    """Stands private symbols in for the parts of laws' parameters that are free of their variables."""

    def __init__(self, variables: Iterable[sp.Basic], taken: frozenset[sp.Basic], suffix: str = "") -> None:
        self._varies, self._taken, self._suffix = involves(variables), taken, suffix
        self.values: dict[sp.Dummy, sp.Expr] = {}

    def of(self, law: Law, wanted: Callable[[sp.Expr], bool]) -> Law:
        """The law with stand-ins for the parts that are `wanted`, if it is an atom or in a family."""
        if isinstance(law, Atom):
            return Atom(law.variable, self._hidden(law.value, "value", wanted))
        if isinstance(law, Member):
            values = tuple(self._hidden(value, keyword, wanted) for keyword, value in law.parameters.items())
            return replace(law, values=values)
        return law

    def _hidden_matrix(self, matrix: sp.Expr, keyword: str, wanted: Callable[[sp.Expr], bool]) -> sp.Expr:
        scalar, inner = core(matrix) if self._varies(matrix) else (sp.S.One, matrix)
        if self._varies(inner) or isinstance(inner, sp.MatrixSymbol | sp.MatrixBase) or not free(inner):
            return matrix
        name = fresh_name([keyword + self._suffix], self._taken | self.values.keys())
        self.values[symbol := sp.MatrixSymbol(name, *inner.shape)] = inner
        return scale(self._hidden(scalar, keyword, wanted), symbol)

    def _hidden(self, expr: sp.Expr, keyword: str, wanted: Callable[[sp.Expr], bool]) -> sp.Expr:
        if expr.is_Matrix:
            return self._hidden_matrix(expr, keyword, wanted)
        if not self._varies(expr):
            if not wanted(expr):
                return expr
            symbol = unused_stand_in(keyword + self._suffix, self._taken | self.values.keys())
            self.values[symbol] = expr
            return symbol
        if expr.is_Mul:
            fixed, moving = partition(expr.args, self._varies)
            return (
                self._hidden(sp.Mul(*fixed), f"{keyword}_factor", wanted) * sp.Mul(*moving) if fixed else expr
            )
        return expr

    def restore(self, facts: Facts) -> Change:
        bind = binder(self.values)
        return lambda expr: (
            bound if (bound := bind(expr)) is expr or bound.is_Matrix else tidy(refine(bound, facts))
        )
