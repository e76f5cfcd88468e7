"""Members of the families of vectors and matrices."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import sympy as sp

from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.logs import refine
from symbayes.algebra.matrix.entrywise import Total, at_least
from symbayes.algebra.matrix.nodes import definite, opened
from symbayes.algebra.matrix.products import Matrix, Unit
from symbayes.algebra.matrix.reading import dimensions
from symbayes.algebra.matrix.support import Kind, MatrixSupport
from symbayes.algebra.support import Axis, Support
from symbayes.algebra.symbols import free, free_in
from symbayes.errors import ModelError
from symbayes.integration.family import Domain, FamilyRule
from symbayes.integration.laws import Chain, Change, Law, Member

# Probabilities that were computed in floats miss 1 by a little.
TOTAL_SLACK = sp.Rational(1, 10**12)


@dataclass(frozen=True)
class Shaped(Domain):
    """The domain of a parameter that is a column or a square matrix."""

    holds: str = "real numbers"

    def needs(self, value: Matrix) -> list[Condition]:
        if self == COVARIANCE:
            return definite(value)
        if self == PROBABILITIES:
            excess = Total.of(value) - 1
            near_one = [Condition(TOTAL_SLACK + sign * excess, strict=False) for sign in (1, -1)]
            return at_least(value, strict=False) + near_one
        return at_least(value, strict=True) if self == WEIGHTS else []


COLUMN = Shaped()
WEIGHTS = Shaped(holds="positive numbers")
PROBABILITIES = Shaped(holds="probabilities that add up to 1")
COVARIANCE = Shaped(holds="a symmetric positive definite matrix")


class MatrixFit(NamedTuple):
    """As a scalar family's `Fit`, with the requirements that the kernel's own form proves."""

    values: dict[str, Any]
    log_mass: sp.Expr
    proved: Sequence[Condition] = ()


class Statistics(NamedTuple):
    """The symbols for a sample of columns: their number, mean, centred cross products and log factorials."""

    n: sp.Expr
    mean: Matrix
    scatter: Matrix
    total: Matrix
    log_factorials: sp.Expr


class Moment(NamedTuple):
    """A mean, a covariance or a mode, which exists where the conditions hold."""

    value: Matrix
    conditions: Sequence[Condition] = ()


class MatrixRule(FamilyRule):
    """A family's mathematics. The static methods take the parameters by keyword.

    Required: `keywords`, `kind`, `log_formula(x, **p)`, `fit_matrix(kernel)`, the `Moment`s `first_moment`,
    `spread` and `peak`, and `draw(rng, count, **arrays)`, which gets a covariance's square root. Optional:

    - `log_sample(statistics, **p)`: the log likelihood of a sample, from its `Statistics`;
    - `entry_law(symbol, k, **p)`: the law of one entry of a column, or of a matrix's diagonal;
    - `mean_log(**p)`: the expectation of `log_formula`;
    - `scipy(**p)`: the name and the keywords of the counterpart in `scipy.stats`.
    """

    kind: ClassVar[Kind]
    # The variable is the place of the 1 in a column of zeros.
    labelled: ClassVar[bool] = False
    log_formula: ClassVar[Callable[..., sp.Expr]]
    log_sample: ClassVar[Callable[..., sp.Expr] | None] = None
    entry_law: ClassVar[Callable[..., Law] | None] = None
    mean_log: ClassVar[Callable[..., sp.Expr] | None] = None
    fit_matrix: ClassVar[Callable[..., MatrixFit | None]]
    first_moment: ClassVar[Callable[..., Moment]]
    spread: ClassVar[Callable[..., Moment]]
    peak: ClassVar[Callable[..., Moment]]
    draw: ClassVar[Callable[..., Any]]
    method: ClassVar[str] = "collect the powers"


_REGISTER: dict[str, type[MatrixRule]] = {}


def register(rule: type[MatrixRule]) -> None:
    _REGISTER[rule.__name__] = rule


def matrix_families() -> tuple[type[MatrixRule], ...]:
    return tuple(_REGISTER.values())


@dataclass(frozen=True)
class MatrixMember(Member):
    """The variable is a `MatrixSymbol`, or a `Tuple` of symbols, which are then several axes.

    `labels` name the entries of a column, for printing.
    """

    rule: type[MatrixRule]
    labels: tuple[str, ...] = ()

    @cached_property
    def size(self) -> sp.Expr:
        return sp.S(next(value.rows for value in self.values if value.is_Matrix))

    @cached_property
    def point(self) -> Matrix:
        """The variable as a matrix."""
        return Unit(self.variable, self.size) if self.rule.labelled else as_point(self.variable)

    @cached_property
    def support(self) -> MatrixSupport:
        return MatrixSupport.of(self.rule.kind, self.parameters.get("trials", _TOTALS.get(self.rule.kind)))

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        if self.rule.labelled:
            return (Axis(self.variable, Support(sp.S.Zero, self.size - 1, discrete=True)),)
        variables = self.variable if isinstance(self.variable, sp.Tuple) else [self.variable]
        return tuple(Axis(variable, self.support) for variable in variables)

    @cached_property
    def is_explicit(self) -> bool:
        """Whether it can be written without matrices."""
        return not any(isinstance(symbol, sp.MatrixSymbol) for symbol in free_in(self.expressions))

    @cached_property
    def log_form(self) -> sp.Expr:
        return refine(self.rule.log_formula(self.point, **self.parameters), self.facts)

    @cached_property
    def log_density(self) -> sp.Expr:
        return refine(opened(self.log_form), self.facts) if self.is_explicit else self.log_form

    @cached_property
    def requirements(self) -> tuple[Condition, ...]:
        found = [Condition(size, strict=False) for size in self._sizes]
        for keyword, value in self.parameters.items():
            domain = self.rule.keywords[keyword]
            found += domain.needs(value) if isinstance(domain, Shaped) else domain.conditions(value)
        return (*self.stated, *found, *(self.rule.ordering(**self.parameters) if self.rule.ordering else ()))

    @cached_property
    def _sizes(self) -> list[sp.Basic]:
        return sorted(dimensions(free_in(self.expressions)), key=str)

    @property
    def integers(self) -> tuple[sp.Expr, ...]:
        return (*super().integers, *filter(free, [self.size]))

    @cached_property
    def symbols(self) -> frozenset[sp.Basic]:
        return (free_in(self.expressions) | frozenset(self._sizes)) - {axis.key for axis in self.axes}

    @property
    def ties(self) -> tuple[Condition, ...]:
        if self.support.total is None or self.rule.labelled:
            return ()
        excess = Total.of(self.point) - self.support.total
        return Condition(excess, strict=False), Condition(-excess, strict=False)

    def assumed(self, facts: Facts) -> Facts:
        return super().assumed(facts).assume(*self.ties)

    def map(self, change: Change) -> MatrixMember:
        return replace(self, **vars(Member.map(self, change)))


_TOTALS: Mapping[str, sp.Expr] = {"simplex": sp.S.One}


def as_point(variable: sp.Basic) -> Matrix:
    return sp.ImmutableMatrix(list(variable)) if isinstance(variable, sp.Tuple) else variable


def is_of_vectors(law: Law) -> bool:
    """Whether a vector or a matrix is among the law's variables."""
    return any(isinstance(axis.support, MatrixSupport) for axis in law.axes)


def with_labels(law: Law, labels: Mapping[str, tuple[str, ...]]) -> Law:
    """The law with names for the entries of its columns."""
    if isinstance(law, Chain):
        return Chain(tuple(with_labels(factor, labels) for factor in law.factors))
    return replace(law, labels=labels.get(str(law.variable), ())) if isinstance(law, MatrixMember) else law


def require_known_total(law: Law, unknown: Callable[[sp.Basic], bool]) -> None:
    for total in (getattr(axis.support, "total", None) for axis in law.axes):
        if total is not None and unknown(total):
            raise ModelError(f"The counts add up to {total}, so it cannot be a parameter. Give it a value.")
