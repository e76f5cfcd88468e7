"""The derivatives of one row's log likelihood in its predictors, compiled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symbayes.algebra.calculus import derivative
from symbayes.algebra.forms import linear_in, linear_terms
from symbayes.algebra.special import Exp
from symbayes.algebra.symbols import free, involves, stand_in
from symbayes.numeric.compiler import compile_expression, compile_float

Symbols = tuple[sp.Symbol, ...]


class _Sigmoid(sp.Function):
    """1/(1 + exp(-z)), whose derivatives in this form neither overflow nor cancel."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * _Sigmoid(-self.args[0])


class _Softplus(sp.Function):
    """log(1 + exp(z))."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return _Sigmoid(self.args[0])


def _is_softplus(node: sp.Basic) -> bool:
    return isinstance(node, sp.log) and isinstance(node.args[0] - 1, sp.exp | Exp)


def _in_softpluses(expr: sp.Expr, symbols: Symbols) -> sp.Expr:
    """Far out, y*z - softplus(z) loses its slope to rounding; so z becomes softplus(z) - softplus(-z)."""
    expr = expr.replace(_is_softplus, lambda node: _Softplus((node.args[0] - 1).args[0]))
    for node in expr.atoms(_Softplus):
        (z,), both = node.args, (node, _Softplus(-node.args[0]))
        own = [symbol for symbol in symbols if symbol in free(z)]
        if len(own) == 1 and (line := linear_in(z, own[0])) and line[0].is_number:
            balanced = expr.xreplace({node: node, own[0]: (both[0] - both[1] - line[1]) / line[0]})
            terms = linear_terms(balanced, involves(own))
            if all(part in (1, *both) for _, part in terms):
                return sp.Add(*(c * part for c, part in terms))
    return expr


def _logistic_parts(z: np.ndarray) -> list[np.ndarray]:
    """The softplus of z and of -z, and then the sigmoid of each."""
    above, below = np.maximum(z, 0), np.minimum(z, 0)
    small = np.exp(below - above)
    rising, log, share = z > 0, np.log1p(small), 1 / (1 + small)
    return [log + above, log - below, np.maximum(small, rising) * share, np.maximum(small, ~rising) * share]


class Partial(NamedTuple):
    """The derivative in the symbols at `places`, as a function of the inputs at `slots`."""

    places: tuple[int, ...]
    slots: list[int]
    function: Callable[..., Any]

    def __call__(self, inputs: Sequence[Any]) -> Any:
        return self.function(*(inputs[slot] for slot in self.slots))


@lru_cache(maxsize=1_024)
def _formulas(expr: sp.Expr, symbols: Symbols, order: int) -> dict[tuple[int, ...], sp.Expr]:
    """The derivatives of one order that are not 0, each once."""
    if not order:
        return {(): _in_softpluses(expr, symbols)}
    slopes = {
        (*places, k): derivative(lower, symbol)
        for places, lower in _formulas(expr, symbols, order - 1).items()
        for k, symbol in enumerate(symbols)
        if k >= max(places, default=0) and symbol in free(lower)
    }
    return {places: slope for places, slope in slopes.items() if slope != 0}


def _written_out(expr: sp.Expr) -> sp.Expr:
    plain = expr.replace(_Sigmoid, lambda z: 1 / (1 + sp.exp(-z)))
    return plain.replace(_Softplus, lambda z: sp.log(1 + sp.exp(z)))


class Partials:
    """Functions of the values of `symbols` and then `columns`; `guarded` ones meet the tolerance."""

    def __init__(self, expr: sp.Expr, symbols: Symbols, columns: Symbols, guarded: bool) -> None:
        self._expr, self._symbols, self._guarded = expr, symbols, guarded
        self._inputs, self._shared = [*symbols, *columns], {}
        nodes = [] if guarded else sp.ordered(_formulas(expr, symbols, 0)[()].atoms(_Softplus))
        arguments = dict.fromkeys(min(node.args[0], -node.args[0], key=sp.default_sort_key) for node in nodes)
        self._arguments = [self._compiled((), z) for z in arguments]
        for z in arguments:
            for node in (_Softplus(z), _Softplus(-z), _Sigmoid(z), _Sigmoid(-z)):
                self._inputs.append(stand_in(f"shared{len(self._inputs)}"))
                self._shared[node] = self._inputs[-1]
        self.of_order = lru_cache(maxsize=None)(self._of_order)

    def _compiled(self, places: tuple[int, ...], formula: sp.Expr) -> Partial:
        plain = _written_out(formula.xreplace(self._shared))
        slots = [k for k, symbol in enumerate(self._inputs) if symbol in free(plain)]
        compiler = compile_expression if self._guarded else compile_float
        return Partial(places, slots, compiler([self._inputs[k] for k in slots], plain))

    def _of_order(self, order: int) -> list[Partial]:
        return [self._compiled(*pair) for pair in _formulas(self._expr, self._symbols, order).items()]

    def extended(self, inputs: list[Any]) -> list[Any]:
        """The inputs, and then the exponentials that all the derivatives share."""
        return inputs + [part for z in self._arguments for part in _logistic_parts(z(inputs))]


@lru_cache(maxsize=256)
def partials(expr: sp.Expr, symbols: Symbols, columns: Symbols, guarded: bool) -> Partials:
    return Partials(expr, symbols, columns, guarded)
