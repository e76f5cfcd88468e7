"""Random draws."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.forms import partition
from symbayes.algebra.special import Exp
from symbayes.algebra.substitution import MAX_UNROLLED, substitute
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import involves, listing
from symbayes.distributions.matrix.draws import draw_vectors
from symbayes.distributions.to_scipy import accepts, scipy_counterpart, whole_where_possible
from symbayes.errors import LimitError, ModelError
from symbayes.integration.laws import Atom, Chain, Law, Mapped, Member, Mix, Plate
from symbayes.integration.matrix.laws import MatrixMember
from symbayes.integration.matrix.parts import as_finite
from symbayes.numeric.compiler import compile_expression
from symbayes.numeric.integrals import MOST_DIMENSIONS, Quadrature, Series, dimensions
from symbayes.numeric.quadrature.kernel import integral

MOST_DRAWS = 100_000_000
_LARGEST_COUNT = 1e9  # Beyond this, some of NumPy's generators of counts refuse.

Draws = dict[sp.Expr, np.ndarray]


def sample(law: Law, size: Any, rng: Any = None) -> Any:
    """An array of draws of that shape; for several variables, a dict of them by variable."""
    shape = tuple(size) if isinstance(size, tuple | list) else (size,)
    if not all(isinstance(each, numbers.Integral) and int(each) >= 0 for each in shape):
        raise ModelError(f"The size of a sample is a whole number or a tuple of them, not {size!r}.")
    if law.symbols:
        raise ModelError(
            f"Only a density without free symbols can be sampled. Give values to {listing(law.symbols)}."
        )
    count = int(np.prod(shape, dtype=object))
    if count > MOST_DRAWS:
        raise LimitError(f"At most {MOST_DRAWS:,} draws are made at once.")
    draws = Sampler(np.random.default_rng(rng), count, {}).draw(law)
    shaped = {
        variable: values.reshape((*map(int, shape), *values.shape[1:])) for variable, values in draws.items()
    }
    return next(iter(shaped.values())) if len(shaped) == 1 and not isinstance(law, Plate) else shaped


class Sampler:
    """Makes `count` draws, each given its own values of the symbols in `given`."""

    def __init__(self, rng: np.random.Generator, count: int, given: Draws) -> None:
        self.rng, self.count, self.given = rng, count, given

    def draw(self, law: Law) -> Draws:
        if not self.count:
            return {axis.variable: np.empty(0, int if axis.support.discrete else float) for axis in law.axes}
        if isinstance(law, Chain):
            return self._in_turn(list(law.factors))
        if isinstance(law, Plate):
            return self._in_turn(_copies(law))
        if isinstance(law, Mix):
            return self._mixed(law)
        if isinstance(law, MatrixMember):
            finite = as_finite(law)
            return draw_vectors(law, self.rng, self.count, self.given) if finite is law else self.draw(finite)
        if len(law.axes) > 1:
            return self._from_formula(law.log_density, law.axes)
        return {law.axis.variable: _typed(self._scalar(law), law.axis)}

    def _used(self, expr: sp.Basic) -> tuple[tuple[sp.Expr, ...], list[np.ndarray]]:
        used = {symbol: values for symbol, values in self.given.items() if expr.has(symbol)}
        return tuple(used), list(used.values())

    def _value(self, expr: sp.Expr) -> Any:
        symbols, columns = self._used(expr)
        return compile_expression(symbols, expr, relative=True)(*columns)

    def _knowing(self, axes: tuple[Axis, ...], draws: Draws) -> Sampler:
        given = dict(self.given)
        for axis in (axis for axis in axes if axis.variable in draws):
            if axis.variable.is_Matrix:
                given[axis.variable] = draws[axis.variable]
                continue
            value = sp.Dummy()
            back = axis.chart.inverse().at(value, Axis(value, axis.support).facts)
            values = draws[axis.variable]
            given[axis.symbol] = (
                values if back == value else compile_expression((value,), back, relative=True)(values)
            )
        return Sampler(self.rng, self.count, given)

    def _in_turn(self, factors: list[Law]) -> Draws:
        sampler, drawn = self, []
        for factor in reversed(factors):
            drawn.append(sampler.draw(factor))
            axes = (
                tuple(a for copy in _copies(factor) for a in copy.axes)
                if isinstance(factor, Plate)
                else factor.axes
            )
            sampler = sampler._knowing(axes, drawn[-1])
        return {variable: values for draws in reversed(drawn) for variable, values in draws.items()}

    def _choice(self, log_weights: list[sp.Expr]) -> np.ndarray:
        logs = np.array(np.broadcast_arrays(*map(self._value, log_weights)))
        reached = np.cumsum(np.exp(logs - logs.max(axis=0)), axis=0)
        level = self.rng.random(self.count) * reached[-1]
        return (
            np.searchsorted(reached, level, side="right")
            if logs.ndim == 1
            else (reached <= level).sum(axis=0)
        )

    def _mixed(self, law: Mix) -> Draws:
        choice = self._choice([log_weight for log_weight, _ in law.parts])
        parts, order = law.parts, np.argsort(choice, kind="stable")
        drawn = [
            Sampler(self.rng, len(rows), {s: v[rows] for s, v in self.given.items()}).draw(
                parts[choice[rows[0]]][1]
            )
            for rows in np.split(order, np.flatnonzero(np.diff(choice[order])) + 1)
        ]
        back = np.argsort(order)
        draws = {variable: np.concatenate([each[variable] for each in drawn])[back] for variable in drawn[0]}
        spread = {axis.variable for axis in law.axes if not axis.support.discrete}
        return {
            variable: values.astype(float) if variable in spread else values
            for variable, values in draws.items()
        }

    def _scalar(self, law: Law) -> np.ndarray:
        if isinstance(law, Atom):
            return np.full(self.count, self._value(law.value))
        if isinstance(law, Mapped):
            base = self._knowing(law.base.axes, self.draw(law.base))
            return base._value(law.backward)
        if isinstance(law, Member) and (counterpart := scipy_counterpart(law)):
            family, keywords = counterpart
            values = {keyword: self._value(value) for keyword, value in keywords.items()}
            small = not law.rule.discrete or all(
                np.all(abs(value) < _LARGEST_COUNT) for value in values.values()
            )
            if small and accepts(family, values):
                return family.rvs(**whole_where_possible(values), size=self.count, random_state=self.rng)
        return self._from_formula(law.log_density, law.axes)[law.axis.variable]

    def _from_formula(self, log_density: sp.Expr, axes: tuple[Axis, ...]) -> Draws:
        """The last variable is drawn from its marginal, and the others given it."""
        values = [sp.Dummy(real=True) for _ in axes]
        plain = {
            axis.symbol: axis.chart.inverse().at(value, Axis(value, axis.support).facts)
            for axis, value in zip(axes, values, strict=True)
        }
        kernel = sp.Add(*partition(sp.Add.make_args(substitute(log_density, plain)), involves(values))[1])
        nodes, node = [], Exp(kernel)
        for axis, value in zip(axes, values, strict=True):
            support = axis.support.map(lambda end: substitute(end, plain))
            if support.points:
                nodes.append([substitute(node, {value: point}) for point in support.points])
                node = sp.Add(*nodes[-1])
            else:
                node = (Series if support.discrete else Quadrature)(node, (value, *support.ends))
                nodes.append(node)
        if dimensions(node) > MOST_DIMENSIONS:
            raise LimitError(
                f"A density with no closed form is sampled in at most {MOST_DIMENSIONS} dimensions."
            )
        sampler = Sampler(self.rng, self.count, dict(self.given))
        for axis, value, node in reversed(list(zip(axes, values, nodes, strict=True))):
            if points := axis.support.points:
                choice = sampler._choice([sp.log(mass, evaluate=False) for mass in node])
                sampler.given[value] = np.array([float(point) for point in points])[choice]
            else:
                symbols, columns = sampler._used(node)
                sampler.given[value] = integral(node, symbols).draw(columns, self.count, self.rng)
        return {
            axis.variable: _typed(sampler.given[value], axis)
            for axis, value in zip(axes, values, strict=True)
        }


def _typed(values: np.ndarray, axis: Axis) -> np.ndarray:
    whole = axis.support.discrete and np.all((np.abs(values) < 2**63) & (values % 1 == 0))
    return values.astype(np.int64 if whole else float)


def _copies(plate: Plate) -> list[Law]:
    *inner, (index, first, last) = plate.limits
    if last - first >= MAX_UNROLLED:
        raise LimitError(f"At most {MAX_UNROLLED:,} copies of a density are sampled.")
    base = Plate(plate.base, tuple(inner)) if inner else plate.base
    copies = [base.map(lambda expr, k=k: substitute(expr, {index: k})) for k in sp.Range(first, last + 1)]  # type: ignore[misc]
    return [part for copy in copies for part in (_copies(copy) if isinstance(copy, Plate) else [copy])]
