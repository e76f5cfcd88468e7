"""Where a formula's inputs may lie, and draws from there: ordinary ones, and large, small or near an edge."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any, Literal

import numpy as np
import sympy as sp

from symbayes.algebra.entry import as_scalar
from symbayes.algebra.facts import Condition
from symbayes.algebra.special import LogBeta, LogGamma
from symbayes.algebra.special_integrals import LogTail
from symbayes.algebra.statistics import Reduction
from symbayes.algebra.substitution import Entry, substitute
from symbayes.algebra.support import Support
from symbayes.algebra.symbols import free
from symbayes.errors import ModelError, suggestion
from symbayes.integration.laws import Law
from symbayes.numeric.compiler import compile_float
from symbayes.testing.matrices import Constraint, constraints_in, meet

Point = dict[str, Any]
Size = Literal["ordinary", "large", "small"]
_OVER_ROWS = (sp.Sum, sp.Product, sp.Integral, Reduction, Entry)
_SIGNS = {
    "positive": (1, True),
    "nonnegative": (1, False),
    "negative": (-1, True),
    "nonpositive": (-1, False),
}


def name_of(symbol: Any) -> str:
    """One name for an array and its entries."""
    return str(symbol.base if isinstance(symbol, sp.Indexed) else symbol)


def _by_names(expr: sp.Expr) -> sp.Expr:
    """`expr` in plain symbols, one for each name."""
    return substitute(expr, {part: sp.Symbol(name_of(part)) for part in expr.atoms(sp.Indexed, sp.Symbol)})


def _value(expr: sp.Expr, point: Point) -> Any:
    symbols = tuple(sp.ordered(free(expr)))
    return compile_float(symbols, expr)(*(point[symbol.name] for symbol in symbols))


def value_at(expr: sp.Expr, point: Point) -> Any:
    """A variable such as sigma**2, at a point that gives sigma."""
    name = name_of(expr)
    return point[name] if name in point else float(_value(_by_names(expr), point))


def _names(expr: sp.Expr) -> set[str]:
    return {symbol.name for symbol in free(expr)}


@dataclass(frozen=True)
class Domain:
    """Inequalities between named inputs, the names that are whole, and those limited to a few points."""

    conditions: tuple[Condition, ...] = ()
    integers: frozenset[str] = frozenset()
    choices: tuple[tuple[str, tuple[sp.Expr, ...]], ...] = ()
    last: tuple[str, ...] = ()  # drawn after the others, in this order, since their ranges depend on those
    constraints: tuple[Constraint, ...] = ()

    def __or__(self, other: Domain) -> Domain:
        return Domain(
            tuple(dict.fromkeys(self.conditions + other.conditions)),
            self.integers | other.integers,
            self.choices + other.choices,
            tuple(dict.fromkeys(self.last + other.last)),
            self.constraints + other.constraints,
        )

    @staticmethod
    def of(conditions: Iterable[Condition], integers: Iterable[sp.Expr] = ()) -> Domain:
        """Conditions on a whole sample are left out: the formula refuses the draws that break them."""
        constraints, local = constraints_in(each for each in conditions if not each.gap.has(*_OVER_ROWS))
        plain = (Condition(_by_names(each.gap), each.strict) for each in local)
        whole = (
            name_of(each)
            for each in integers
            if isinstance(each, sp.Symbol | sp.Indexed | sp.IndexedBase | sp.MatrixSymbol)
        )
        return Domain(
            tuple(each for each in plain if free(each.gap)), frozenset(whole), constraints=constraints
        )

    @cached_property
    def names(self) -> frozenset[str]:
        return self.integers.union(self.last, *(_names(condition.gap) for condition in self.conditions))

    def renamed(self, old: str, new: str) -> Domain:
        swap, name = {sp.Symbol(old): sp.Symbol(new)}, {old: new}.get
        return Domain(
            tuple(Condition(each.gap.xreplace(swap), each.strict) for each in self.conditions),
            frozenset(name(each, each) for each in self.integers),
            tuple((name(each, each), points) for each, points in self.choices),
            tuple(name(each, each) for each in self.last),
            self.constraints,
        )

    def holds(self, point: Point) -> bool:
        """Whether the point is inside, and off any edge that it may only approach."""
        for name, points in self.choices:
            if not np.isin(point[name], [_value(each, point) for each in points]).all():
                return False
        if any(np.any(point[name] % 1) for name in self.integers & point.keys()):
            return False
        discrete = self.integers | dict(self.choices).keys()
        for each in self.conditions:
            gap, closed = _value(each.gap, point), not each.strict and _names(each.gap) <= discrete
            if not np.all(gap >= 0 if closed else gap > 0):
                return False
        return True

    def _range(self, name: str, point: Point) -> tuple[Any, Any]:
        """The bounds that the conditions linear in `name` give, from what has been drawn."""
        symbol, lower, upper = sp.Symbol(name), np.array(-np.inf), np.array(np.inf)
        for gap, strict in ((each.gap, each.strict) for each in self.conditions):
            if (
                symbol in free(gap)
                and _names(gap) <= {name, *point}
                and symbol not in free(slope := gap.diff(symbol))
            ):
                rate = _value(slope, point)
                with np.errstate(all="ignore"):
                    edge = -_value(substitute(gap, {symbol: sp.S.Zero}), point) / rate
                inward = np.sign(rate) * 0.25 * (strict and name in self.integers) * (edge % 1 == 0)
                lower = np.where(rate > 0, np.maximum(lower, edge + inward), lower)
                upper = np.where(rate < 0, np.minimum(upper, edge + inward), upper)
        return lower, upper

    def draw(
        self,
        shapes: Mapping[str, tuple[int, ...]],
        sizes: Mapping[str, Size],
        random: Random,
        known: Point,
        attempts: int = 30,
    ) -> Point | None:
        """Values for `shapes` and for all other names that the conditions need; None if none were found."""
        others = sorted(self.names - shapes.keys())
        order = [name for name in (*shapes, *others) if name not in self.last] + list(self.last)
        for _ in range(attempts):
            point = dict(known)
            for name in (name for name in order if name not in known):
                point[name] = self._draw_one(
                    name, shapes.get(name, ()), sizes.get(name, "ordinary"), random, point
                )
            if self.constraints:
                meet(self.constraints, point, self.integers, random)
            if self.holds(point):
                return point
            free_order = [name for name in order if name not in self.last]
            order = [*free_order[1:], *free_order[:1], *self.last]
        return None

    def _draw_one(self, name: str, shape: tuple[int, ...], size: Size, random: Random, point: Point) -> Any:
        lower, upper = self._range(name, point)
        if np.shape(lower) != shape:
            lower, upper = np.max(lower), np.min(upper)
        ranges = list(
            zip(*(np.broadcast_to(end, shape).ravel().tolist() for end in (lower, upper)), strict=True)
        )
        whole = name in self.integers
        if points := dict(self.choices).get(name):
            values = [float(np.ravel(_value(random.choice(points), point))[0]) for _ in ranges]
        elif shape and size == "large" and all(end == math.inf for _, end in ranges):
            # Data far from 0 with an ordinary spread are what break a sum of squares.
            centre = 10 ** random.uniform(5, 9)
            values = [
                _between(max(low, 0) + centre, math.inf, "ordinary", whole, random) for low, _ in ranges
            ]
        else:
            values = [_between(low, high, size, whole, random) for low, high in ranges]
        if whole and all(abs(value) < 2**62 for value in values):
            values = list(map(int, values))
        return np.reshape(values, shape) if shape else values[0]


def _distance(size: Size, whole: bool, random: Random) -> float:
    if size == "large":
        return 10 ** random.uniform(3, 12)
    if whole:
        return random.randint(0, 1 if size == "small" else 12)
    return 10 ** (random.uniform(-8, -2) if size == "small" else random.uniform(-0.6, 1))


def _between(lower: float, upper: float, size: Size, whole: bool, random: Random) -> float:
    """A value at a distance of the given size from an end, or from 0 if that is inside."""
    if whole:
        lower, upper = float(np.ceil(lower)), float(np.floor(upper))
    distance, side, width = _distance(size, whole, random), random.choice((1, -1)), upper - lower
    if not width > 0:
        return lower
    if lower < 0 < upper and width > 100 and size != "large" and lower < side * distance < upper:
        value = side * distance
    elif width == math.inf:
        value = (
            lower + distance
            if lower > -math.inf
            else upper - distance
            if upper < math.inf
            else side * distance
        )
    elif size == "small":
        distance = distance if whole else distance * min(width, 1 if side == 1 else max(1, abs(upper)))
        value = lower + distance if side == 1 else upper - distance
    elif size == "large" and width > 100:
        value = upper - width * random.random() if lower < 0 else lower + width * 10 ** random.uniform(-2, 0)
    else:
        reach = min(width, max(12, 10 * abs(lower)))
        value = lower + reach * (random.random() if whole else random.uniform(0.03, 0.97))
    return float(round(value)) if whole else value


def of_law(law: Law) -> Domain:
    conditions, integers = [*law.requirements, *law.ties], list(law.integers)
    for axis in law.axes:
        conditions += axis.facts.known
        integers += axis.facts.integers
    variables = [(name_of(axis.symbol), axis.support.points) for axis in reversed(law.axes)]
    choices = tuple((name, tuple(map(_by_names, points))) for name, points in variables if points)
    return Domain.of(conditions, integers) | Domain(
        choices=choices, last=tuple(name for name, _ in variables)
    )


def of_mapping(ranges: Mapping[Any, Any], names: list[str]) -> Domain:
    conditions, integers = [], []
    for key, ends in ranges.items():
        if (name := name_of(key)) not in names:
            raise ModelError(
                f"The domain gives a range for {name}, which is no argument.{suggestion(name, names)}"
            )
        if isinstance(ends, range) and ends.step == 1:
            integers.append(sp.Symbol(name))
            ends = ends.start, ends.stop - 1
        elif isinstance(ends, sp.Interval):
            ends = ends.start, ends.end
        if not isinstance(ends, tuple | list) or len(ends) != 2:
            raise ModelError(f"The range of {name} must be (lower, upper), not {ends!r}.")
        conditions += Support(*map(as_scalar, ends)).conditions(sp.Symbol(name))
    return Domain.of(conditions, integers)


def of_assumptions(symbols: Iterable[sp.Basic]) -> Domain:
    conditions, integers = [], []
    for symbol in symbols:
        plain = sp.Symbol(name_of(symbol))
        signs = [sign for fact, sign in _SIGNS.items() if getattr(symbol, f"is_{fact}", None)]
        conditions += [Condition(side * plain, strict) for side, strict in signs[:1]]
        integers += [plain] * bool(getattr(symbol, "is_integer", None))
    return Domain.of(conditions, integers)


def _natural(node: sp.Basic) -> Iterator[Condition]:
    if isinstance(node, sp.log | sp.gamma | sp.loggamma | sp.beta | LogGamma | LogBeta):
        yield from map(Condition, node.args)
    elif isinstance(node, LogTail):
        yield from map(Condition, node.args[:-1])
    elif isinstance(node, sp.factorial | sp.binomial):
        n, *k = node.args
        yield from (Condition(gap, False) for gap in (n, *k, *(n - each for each in k)))
    elif node.is_Pow and not node.exp.is_integer:
        yield Condition(node.base)


def of_formulas(exprs: Iterable[sp.Basic]) -> Domain:
    """Where the formulas are meant to be used: logs and shapes are positive, and factorials take counts."""

    def parts(node: sp.Basic) -> Iterator[sp.Basic]:
        yield node
        if not isinstance(node, sp.Piecewise | sp.Integral):
            for arg in node.args:
                yield from parts(arg)

    nodes = [node for expr in exprs for node in parts(expr)]
    bound = {index for node in nodes for index in getattr(node, "bound_symbols", ())}
    simple = (each for node in nodes for each in _natural(node) if _by_names(each.gap).is_polynomial())
    conditions = [each for each in simple if not bound & _by_names(each.gap).free_symbols]
    counts = [arg for node in nodes if isinstance(node, sp.factorial | sp.binomial) for arg in node.args]
    shifted = [node.args[0] - 1 for node in nodes if isinstance(node, sp.gamma | sp.loggamma | LogGamma)]
    return Domain.of(conditions, counts + [each for each in shifted if not each.is_positive])


def of_subject(subject: Any) -> Domain:
    """The domain of a density or of a model."""
    if hasattr(subject, "law"):
        return of_law(subject.law)
    if not hasattr(subject, "laws"):
        kind = type(subject).__name__
        raise ModelError(f"A domain is a model, a density or a mapping to (lower, upper), not a {kind}.")
    sizes = [size for size in sp.flatten([subject.n]) if isinstance(size, sp.Symbol)]
    domain = Domain.of(map(Condition, sizes), sizes)
    for law in reversed(subject.laws):
        domain |= of_law(law)
    return domain
