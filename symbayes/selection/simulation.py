"""The sums that the criteria are made of, from weighted draws.

Each sum is an array: the estimate from all the draws, then those with one batch left out, for the jackknife.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free, listing, stand_in
from symbayes.errors import DataError, LimitError, NoClosedFormError
from symbayes.numeric.compiler import compile_float
from symbayes.selection.plug_in import MEAN, plug_ins
from symbayes.selection.rows import Block

BATCHES = 16
MOST_EVALUATIONS = 10**9
_QUADRATURE_TOLERANCE = 1e-6
_CELLS = 1 << 19
_LEAST_EFFECTIVE_DRAWS = 25
# Past this, weights have so heavy a tail that their average settles too slowly to be of use.
_MAX_TAIL_INDEX = 0.7

# The draws of a parameter, for some of a block's rows: one array, or one for each row.
Lookup = Callable[[sp.Expr, slice], np.ndarray]


def require_even(log_weights: np.ndarray, subject: str, remedy: str) -> None:
    """Refuse weights, along the last axis, that a few draws dominate. The tail index is Hill's."""
    size = log_weights.shape[-1]
    tail = int(min(size / 5, 3 * math.sqrt(size)))
    top = np.partition(log_weights, size - tail - 1, axis=-1)[..., size - tail - 1 :]
    weights = np.exp(log_weights - top.max(axis=-1, keepdims=True))
    effective = np.min(weights.sum(axis=-1) ** 2 / (weights**2).sum(axis=-1))
    index = np.max((top[..., 1:] - top[..., :1]).mean(axis=-1))
    if not (effective >= _LEAST_EFFECTIVE_DRAWS and index <= _MAX_TAIL_INDEX):
        raise NoClosedFormError(
            f"{subject} are too uneven to trust: {size:,} draws count as {effective:.0f}, "
            f"and the tail index is {index:.2f} (at most {_MAX_TAIL_INDEX} will do). {remedy}"
        )


@dataclass(frozen=True, eq=False)
class Simulated:
    """Sums over `blocks` of averages over draws of the parameters on `axes`."""

    blocks: list[Block]
    axes: tuple[Axis, ...]
    lookup: Lookup
    log_weights: np.ndarray
    method: str
    held_out: bool = False

    @cached_property
    def _weights(self) -> np.ndarray:
        return np.exp(self.log_weights - self.log_weights.max())

    def method_for(self, kind: str) -> str:
        return self.method

    def error_of(self, total: np.ndarray) -> float | None:
        """The Monte Carlo error. A quadrature rule has none, and is refused unless its batches agree."""
        error = math.sqrt((BATCHES - 1) * np.var(total[1:]))
        if self.method != "quadrature":
            return error
        if not error <= _QUADRATURE_TOLERANCE * max(1, abs(total[0])):
            raise NoClosedFormError(
                "Quadrature could not resolve this posterior. Pass draws= from a sampler."
            )
        return None

    def _sums(self, values: np.ndarray) -> np.ndarray:
        starts = np.arange(BATCHES) * len(self._weights) // BATCHES
        batches = np.add.reduceat(values, starts, axis=-1)
        whole = batches.sum(axis=-1, keepdims=True)
        return np.concatenate([whole, whole - batches], axis=-1)

    def _average(self, values: np.ndarray) -> np.ndarray:
        return self._sums(values * self._weights) / self._sums(self._weights)

    def _log_average(self, logs: np.ndarray) -> np.ndarray:
        logs = logs + (self.log_weights - self.log_weights.max())
        top = logs.max(axis=-1, keepdims=True)
        return top + np.log(self._sums(np.exp(logs - top)) / self._sums(self._weights))

    def _parameters(self, expr: sp.Expr) -> list[sp.Expr]:
        keys = {axis.key for axis in self.axes}
        found = {entry for entry in expr.atoms(sp.Indexed) if entry.base in keys}
        return sorted(
            found
            | {key for key in keys & free(expr) if key.is_Symbol and not isinstance(key, sp.IndexedBase)},
            key=str,
        )

    def _chunks(self, block: Block, expr: sp.Expr) -> Iterator[tuple[slice, np.ndarray]]:
        """The expression for each row and draw, a few rows at a time."""
        parameters, size = self._parameters(expr), len(self._weights)
        function = _compiled([*parameters, *block.columns], expr)
        if len(block.counts) * size > MOST_EVALUATIONS:
            raise LimitError(f"The draws times the distinct rows may be at most {MOST_EVALUATIONS:,}.")
        step = max(1, _CELLS // size)
        for rows in (slice(start, start + step) for start in range(0, len(block.counts), step)):
            columns = (column[rows, None].astype(float) for column in block.columns.values())
            values = function(*(self.lookup(entry, rows) for entry in parameters), *columns)
            yield rows, np.broadcast_to(values, (len(block.counts[rows]), size))

    def _by_row(self, kind: str, logs: np.ndarray) -> np.ndarray:
        if not (np.isfinite(logs) | (self.held_out & (logs == -np.inf))).all():
            raise DataError(
                "At some draws the likelihood is 0 or undefined, so they are not from the posterior."
            )
        if kind == "mean":
            return self._average(logs)
        if kind == "variance":
            centred = logs - self._average(logs)[:, :1]
            shortfall = self._sums(self._weights**2) / self._sums(self._weights) ** 2
            unbiased = 1 - shortfall * (self.method == "posterior draws")
            return (self._average(centred**2) - self._average(centred) ** 2) / unbiased
        if kind == "left out":
            require_even(
                self.log_weights - logs,
                "The weights that leave a row out",
                "Use waic(), or score() that row from a fit without it.",
            )
            return -self._log_average(-logs)
        if self.held_out:
            require_even(
                self.log_weights + logs, "The densities of a new row", "It lies too far from the fit."
            )
        return self._log_average(logs)

    def total(self, kind: str) -> np.ndarray:
        """As `Exact.total`."""
        return self._added(lambda logs: self._by_row(kind, logs), [block.log for block in self.blocks])

    def squared_error(self, residuals: list[sp.Expr]) -> np.ndarray:
        """As `Exact.squared_error`."""
        return self._added(lambda values: self._average(values) ** 2, residuals)

    def _added(self, summary: Callable[[np.ndarray], np.ndarray], exprs: list[sp.Expr]) -> np.ndarray:
        total = np.zeros(BATCHES + 1)
        with np.errstate(all="ignore"):
            for block, expr in zip(self.blocks, exprs, strict=True):
                for rows, values in self._chunks(block, expr):
                    total += block.counts[rows] @ summary(values)
        return total

    def at_means(self, chosen: dict[sp.Basic, sp.Expr]) -> np.ndarray:
        """As `Exact.at_means`."""
        total = np.zeros(BATCHES + 1)
        for block in self.blocks:
            point = {}
            for entry, function, back in plug_ins(block.log, self.axes, chosen, block.facts):
                if self.lookup(entry, slice(0, 1)).ndim == 1:
                    means = self._average(_compiled([entry], function)(self.lookup(entry, slice(None))))
                else:
                    means = np.concatenate(
                        [self._average(values) for _, values in self._chunks(block, function)]
                    )
                point[entry] = _compiled([MEAN], back)(means)
            columns = (column[:, None].astype(float) for column in block.columns.values())
            logs = _compiled([*point, *block.columns], block.log)(*point.values(), *columns)
            total += block.counts @ np.broadcast_to(logs, (len(block.counts), BATCHES + 1))
        return total


def _compiled(entries: list[sp.Expr], expr: sp.Expr) -> Callable[..., Any]:
    inputs = {entry: stand_in(f"input{place}") for place, entry in enumerate(entries)}
    plain = substitute(expr, inputs)
    if others := free(plain) - set(inputs.values()):
        raise DataError(f"A criterion from draws needs data, and values for {listing(others)}.")
    return compile_float(tuple(inputs.values()), plain)


def read_draws(draws: Any, axes: tuple[Axis, ...]) -> dict[sp.Basic, np.ndarray]:
    """The user's draws of each parameter's symbol, along the first axis; or of single entries, by name."""
    if not hasattr(draws, "keys") and not hasattr(draws, "columns"):
        if len(axes) > 1:
            raise DataError(
                f"Give the draws as a mapping from each of {listing(a.variable for a in axes)} to an array."
            )
        draws = {axes[0].variable: draws}
    keys = draws.keys() if isinstance(draws, Mapping) or not hasattr(draws, "columns") else draws.columns
    by_name = {str(key): draws[key] for key in keys}
    arrays: dict[sp.Basic, np.ndarray] = {}
    for axis in axes:
        name = next((name for name in (str(axis.variable), axis.key.name) if name in by_name), None)
        entries = [
            name for name in by_name if axis.symbol.is_Indexed and name.startswith(f"{axis.key.name}[")
        ]
        if name is None and not entries:
            raise DataError(f"The draws have no {axis.variable}; they have {listing(by_name)}.")
        if name is None:
            arrays |= {sp.Symbol(entry): _numbers(entry, by_name[entry], 1) for entry in entries}
            continue
        rank = None if axis.symbol.is_Matrix else 1 + len(getattr(axis.symbol, "indices", ()))
        values = _numbers(name, by_name[name], rank)
        arrays[axis.key] = values if name == axis.key.name else symbol_values(axis, values)
    sizes = {len(values) for values in arrays.values()}
    if len(sizes) > 1 or min(sizes) < 2 * BATCHES:
        raise DataError(
            f"Each parameter needs equally many draws, at least {2 * BATCHES}; there are {listing(sizes)}."
        )
    return arrays


def _numbers(name: str, given: Any, rank: int | None) -> np.ndarray:
    """Finite draws with this many axes; those of a vector, with no `rank`, as one row each."""
    try:
        values = np.atleast_1d(np.asarray(given, dtype=float))
    except (TypeError, ValueError):
        raise DataError(f"The draws of {name} must be an array of numbers.") from None
    if not values.size or not np.isfinite(values).all():
        raise DataError(f"The draws of {name} must be finite numbers.")
    if rank not in (None, values.ndim):
        raise DataError(
            f"The draws of {name} have the shape {values.shape}. Join the chains along the first axis."
        )
    return values if rank else values.reshape(len(values), -1)


def symbol_values(axis: Axis, values: np.ndarray) -> np.ndarray:
    """Values of a variable such as sigma**2, as values of its symbol."""
    return _compiled([MEAN], axis.chart.inverse().at(MEAN, axis.facts))(values)
