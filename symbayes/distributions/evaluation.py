"""Densities and formulas as numeric functions, with supports and parameter domains respected."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.entry import as_scalar
from symbayes.algebra.facts import NO_FACTS, Condition
from symbayes.algebra.results import exponentiate, present
from symbayes.algebra.special import Exp, LogIndicator
from symbayes.algebra.substitution import make_sum, substitute
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free, listing
from symbayes.distributions.matrix.evaluation import vector_density_at
from symbayes.distributions.matrix.functions import (
    MatrixDensityFunction,
    MatrixFunction,
    needs_matrices,
    source_with_matrices,
)
from symbayes.errors import DataError, ModelError
from symbayes.integration.laws import Atom, Law, Member, Plate
from symbayes.integration.matrix.laws import is_of_vectors
from symbayes.numeric.foreign import Required
from symbayes.numeric.functions import compile_scalar, formula_function
from symbayes.numeric.signature import signature
from symbayes.numeric.source import formula_source

_NEAR = Exp(-(10**30))  # so near an end of the support that a power of it is negligible or vast
_VAST_LOG = 1e6


def _indicator(condition: Condition) -> sp.Expr:
    return LogIndicator(condition.gap, int(condition.strict))


def _whole(value: sp.Expr) -> Condition:
    return Condition(sp.floor(value, evaluate=not free(value)) - value, strict=False)


def _nearest_float(number: sp.Expr) -> sp.Expr:
    return sp.Rational(float(number)) if number.is_Number and math.isfinite(number) else number


def _membership(axis: Axis) -> Iterator[Condition]:
    """When a number is on the support. The float nearest a closed end counts as that end."""
    variable, support = axis.variable, axis.support
    if support.points:
        distances = [sp.Abs(variable - point, evaluate=False) for point in support.points]
        yield Condition(-sp.Min(*distances, evaluate=False), strict=False)
        return
    for condition in support.conditions(variable):
        end, rest = condition.gap.as_coeff_Add()
        yield condition if condition.strict else Condition(rest + max(end, _nearest_float(end)), False)
    if support.discrete:
        yield _whole(variable)


class _Guards:
    """A law's log density with its support and its parameters' domains written in."""

    def __init__(self, law: Law) -> None:
        self.law = law
        plates = [limit for part in law.walk() if isinstance(part, Plate) for limit in part.limits]
        sums = [tuple(limit) for node in sp.ordered(law.log_density.atoms(sp.Sum)) for limit in node.limits]
        bound = {limit[0]: limit for limit in [*sums, *plates]}
        self._limits = {index: limit for index, limit in bound.items() if index not in free(law.log_density)}

    def everywhere(self, term: sp.Expr) -> sp.Expr:
        """`term` summed over the indices that the density sums over."""
        while indices := [index for index in self._limits if index in free(term)]:
            inner = min(
                indices, key=lambda i: any(i in free(sp.Tuple(*self._limits[j][1:])) for j in indices)
            )
            term = make_sum(term, self._limits[inner])
        return term

    @cached_property
    def _conditions(self) -> dict[str, Condition]:
        stated = {str(condition): condition for condition in self.law.requirements}
        whole = {f"a whole number for {value}": _whole(value) for value in self.law.integers}
        return {words: condition for words, condition in (stated | whole).items() if free(condition.gap)}

    @cached_property
    def requirements(self) -> dict[str, Condition]:
        """The conditions on parameters, by the words for them. One on a variable limits the support."""
        variables = {axis.key for axis in self.law.axes}
        return {
            words: each for words, each in self._conditions.items() if variables.isdisjoint(free(each.gap))
        }

    @cached_property
    def log_density(self) -> sp.Expr:
        law = self.law
        limits = [each for axis in law.axes for each in _membership(axis)]
        limits += [each for words, each in self._conditions.items() if words not in self.requirements]
        inside = sp.Add(*(self.everywhere(_indicator(each)) for each in dict.fromkeys(limits)))
        value = substitute(law.log_density + inside, self._snaps())
        checks = [self.everywhere(_indicator(condition)) for condition in self.requirements.values()]
        return Required(sp.Add(*checks), value) if checks else value

    def _snaps(self) -> dict[sp.Expr, sp.Expr]:
        """A mass at 1/10 is found at the float 0.1."""
        cases: dict[sp.Expr, list[Any]] = {}
        for atom in (part for part in self.law.walk() if isinstance(part, Atom)):
            if (near := _nearest_float(atom.value)) != atom.value:
                cases.setdefault(atom.variable, []).append((atom.value, sp.Eq(atom.variable, near)))
        return {variable: sp.Piecewise(*pairs, (variable, True)) for variable, pairs in cases.items()}


class _DensityFunction:
    """A compiled density or log density. The code gives nan in the rare cases, which are then looked into."""

    def __init__(self, law: Law, args: Any, digits: int | None, log: bool) -> None:
        self._guards, self._digits, self._log = _Guards(law), digits, log
        guarded = self._guards.log_density
        self._arguments = signature(args, [guarded])
        self._bind = None if self._arguments.is_plain else self._arguments.bind
        self._function = compile_scalar(self._arguments, guarded if log else Exp(guarded), digits, not log)

    def __call__(self, *values: Any) -> Any:
        inputs = values if self._bind is None else self._bind(values)
        result = self._function(*inputs)
        if result == result if type(result) is float else not np.any(result != result):
            return result
        self._check_parameters(inputs)
        return self._with_limits(result, inputs)

    def _at(self, expr: sp.Expr, inputs: Any) -> Any:
        return compile_scalar(self._arguments, expr, None, False)(*inputs)

    def _check_parameters(self, inputs: Any) -> None:
        law = self._guards.law
        for words, condition in self._guards.requirements.items():
            broken = self._at(self._guards.everywhere(_indicator(condition)), inputs) != 0
            if np.any(broken):
                named = zip(self._arguments.named, self._arguments.inputs, inputs, strict=False)
                involved = free(self._arguments.rewrite(condition.gap))
                found = [
                    f"{name} is {np.broadcast_to(value, np.shape(broken))[broken].flat[0]}"
                    for name, symbol, value in named
                    if symbol in involved and isinstance(symbol, sp.Symbol)
                ]
                subject = law.rule.__name__ if isinstance(law, Member) else "The density"
                raise ModelError(
                    f"{subject} needs {words}, but {' and '.join(found) or 'an entry breaks that'}."
                )

    def _with_limits(self, result: Any, inputs: Any) -> Any:
        """At an end of the support, where the formula has no value, its limit; and 0 at infinity."""
        law = self._guards.law
        for axis in law.axes:
            if not free(axis.variable) <= free(self._guards.log_density) or axis.variable.has(sp.Indexed):
                continue
            value = self._at(axis.variable, inputs)
            result = self._filled(result, np.isinf(value), -np.inf)
            for end, side in zip(axis.support.ends, (1, -1), strict=True):
                if (
                    end.is_infinite
                    or axis.support.discrete
                    or not np.any(at_end := value == self._at(end, inputs))
                ):
                    continue
                near = end + side * _NEAR
                symbol = axis.chart.inverse().at(near, law.facts)
                limit = self._at(
                    substitute(law.log_density, {axis.variable: near, axis.symbol: symbol}), inputs
                )
                result = self._filled(result, at_end, np.where(abs(limit) > _VAST_LOG, limit * np.inf, limit))
        return result

    def _filled(self, result: Any, chosen: Any, log_value: Any) -> Any:
        with np.errstate(all="ignore"):
            filled = np.where(
                chosen & (result != result), log_value if self._log else np.exp(log_value), result
            )
        return filled if filled.ndim else filled.item()


def guarded_log_density(law: Law) -> sp.Expr:
    """The log density, which is -oo off the support and nan for a parameter outside its domain."""
    return _Guards(law).log_density


def log_density_function(law: Law, args: Any, digits: int | None = None) -> Callable[..., Any]:
    """The log density as a function of `args`: -inf off the support, and an error for a bad parameter."""
    return _DensityFunction(law, args, digits, log=True)


@lru_cache(maxsize=256)
def _function_of_variables(law: Law, log: bool) -> Callable[..., Any] | None:
    """The density as a function of its variables, or None if it has other symbols."""
    return None if law.symbols else _DensityFunction(law, [axis.variable for axis in law.axes], None, log)


def _coordinates(law: Law, point: Any) -> list[Any]:
    """One value for each variable, from a value, a mapping, or a vector whose last axis lists them."""
    axes = law.axes
    if isinstance(point, Mapping):
        given = {str(key): value for key, value in point.items()}
        wanted = [str(axis.variable) for axis in axes]
        wanted = [name if name in given else str(axis.key) if axis.variable == axis.symbol else name
                  for name, axis in zip(wanted, axes, strict=True)]  # fmt: skip
        if set(wanted) != set(given):
            raise ModelError(f"The point must give {listing(wanted)}, but gives {listing(given)}.")
        return [given[name] for name in wanted]
    if len(axes) == 1:
        return [point]
    values = np.asarray(point if isinstance(point, np.ndarray) else np.array(point, dtype=object))
    if values.shape[-1:] != (len(axes),):
        names = ", ".join(str(axis.variable) for axis in axes)
        raise DataError(
            f"The point needs a value for each of {names}. Give a mapping, or them in that order."
        )
    return list(np.moveaxis(values, -1, 0))


def _is_symbolic(value: Any) -> bool:
    return isinstance(value, sp.Basic | str)


def _density_expression(law: Law, values: list[Any], log: bool) -> sp.Expr:
    if not all(
        _is_symbolic(value) or isinstance(value, numbers.Real) or np.ndim(value) == 0 for value in values
    ):
        raise ModelError(
            f"The density depends on {listing(law.symbols)}, so it takes one point at a time. "
            "Give those values with subs(), or compile it with lambdify()."
        )
    mapping: dict[sp.Expr, sp.Expr] = {}
    events, facts = [], law.assumed(NO_FACTS)
    for axis, value in zip(law.axes, map(as_scalar, values), strict=True):
        if value.is_infinite:
            return -sp.oo if log else sp.S.Zero
        mapping |= {axis.symbol: axis.chart.inverse().at(value, facts), axis.variable: value}
        support = axis.support
        if support.points:
            events.append(sp.Or(*(sp.Eq(value, point) for point in support.points)))
            continue
        for condition in support.conditions(value):
            holds = facts.holds(condition)
            events.append(condition.relation() if holds is None else holds)
        if support.discrete and not facts.is_integer(value):
            events.append(sp.Eq(value, sp.floor(value)))
    outside, event = -sp.oo if log else sp.S.Zero, sp.And(*events)
    if event is sp.false:
        return outside
    inside = substitute(law.log_density, mapping)
    if inside.has(sp.nan, sp.zoo) and len(values) == 1 and value in support.ends:
        near = value + (_NEAR if value == support.lower else -_NEAR)
        limit = substitute(
            law.log_density, {axis.symbol: axis.chart.inverse().at(near, facts), axis.variable: near}
        )
        if not free(limit) and abs(size := formula_function([], limit)()) > _VAST_LOG:
            inside = sp.oo if size > 0 else -sp.oo
    inside = present(inside if log else exponentiate(inside))
    return inside if event is sp.true else sp.Piecewise((inside, event), (outside, True))


def density_at(law: Law, point: Any, *, log: bool) -> Any:
    """The density or its log: floats for Python or NumPy numbers when nothing is free, else an expression."""
    if is_of_vectors(law):
        return vector_density_at(law, point, log=log)
    values = [point] if type(point) in (float, int) and len(law.axes) == 1 else _coordinates(law, point)
    if not any(map(_is_symbolic, values)) and (function := _function_of_variables(law, log)):
        return function(*values)
    return _density_expression(law, values, log)


def _law_of(subject: Any) -> Law | None:
    return subject if isinstance(subject, Law) else getattr(subject, "law", None)


def lambdify(args: Any, expr: Any, digits: int | None = None) -> Callable[..., Any]:
    """A formula as a function of `args` (symbols or names) that broadcasts over arrays.

    The result is within 1e-12 * max(1, |true|) for a log quantity, and a relative 1e-12 for any other.
    Where the formula sums over `x[i]`, the argument `x` takes the data, which also give `n`.
    A density gives its log density: -inf off the support, and an error for a parameter outside its domain.
    With `digits`, the function returns mpmath numbers.

    >>> n, k = sp.symbols("n k")
    >>> fair = sb.lambdify([n, k], sp.binomial(n, k) / 2**n)
    >>> f"{fair(10**12, 5 * 10**11):.10e}"
    '7.9788456080e-07'
    >>> sb.lambdify(["x", "rate"], sb.Poisson("x", rate="rate"))([0, 2, -1], 1.0).round(6)
    array([-1.      , -1.693147,      -inf])
    """
    law = _law_of(expr)
    if needs_matrices(law or expr, args):
        if law is None:
            return MatrixFunction(args, expr, digits)
        return MatrixDensityFunction(args, law, digits, log_density_function)
    return formula_function(args, expr, digits) if law is None else log_density_function(law, args, digits)


def source(args: Any, expr: Any) -> str:
    """The text of a plain NumPy/SciPy function for a formula, or for a density's log.

    The code uses stable forms such as `gammaln` and `xlogy`, but has no accuracy guard.

    >>> k, rate = sp.symbols("k rate")
    >>> print(sb.source([k, rate], k * sp.log(rate) - rate - sp.loggamma(k + 1)))
    import numpy as np
    from scipy import special
    <BLANKLINE>
    <BLANKLINE>
    def formula(k, rate):
        k = np.asarray(k, dtype=float)
        rate = np.asarray(rate, dtype=float)
        return special.xlogy(k, rate) - rate - special.gammaln(1 + k)
    <BLANKLINE>
    """
    law = _law_of(expr)
    if needs_matrices(law or expr, args):
        return source_with_matrices(args, law or expr)
    return formula_source(args, expr if law is None else guarded_log_density(law))
