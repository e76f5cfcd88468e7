"""From an integrand and its limits, as expressions, to a numeric problem and its solution."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp

from symbayes.numeric.compiler import compile_bounded, compile_expression
from symbayes.numeric.opaque import Opaque
from symbayes.numeric.quadrature import draws
from symbayes.numeric.quadrature.adaptive import add_up, integrate
from symbayes.numeric.quadrature.frame import Frame
from symbayes.numeric.quadrature.gamma_ratios import without_gamma_ratios
from symbayes.numeric.quadrature.landmarks import Landmarks
from symbayes.numeric.quadrature.logs import split
from symbayes.numeric.quadrature.problem import LOWER, UPPER, Array, Estimate, Points, Problem
from symbayes.numeric.quadrature.reuse import Atlas
from symbayes.numeric.rows import RowSum

# The detail and the patience of the search. An inner integral must reach further than the outer one.
SINGLE, OUTER, INNER = (8, 1e290), (2, 1e60), (1, 1e140)
BATCH = 256  # Integrals at once, which bounds the memory.
_ROUNDED, _UNIT = sp.symbols("rounded unit", real=True, cls=sp.Dummy)


class Kernel:
    """An integrand as a function of its variable and of the inputs, compiled on demand."""

    def __init__(
        self, integrand: sp.Expr, variable: sp.Symbol, inputs: tuple[sp.Symbol, ...], depth: int
    ) -> None:
        self.variable, self._anchor, self._offset = sp.symbols("v anchor offset", real=True, cls=sp.Dummy)
        self.inputs, self.depth = inputs, depth
        self.parts = split(_with_constants_evaluated(integrand).subs(variable, self.variable))
        self.frame = lru_cache(maxsize=32)(self._frame)
        self.atlases = None if depth or integrand.free_symbols - {variable} else _atlases(integrand, variable)

    def _frame(self, origin: sp.Expr) -> Frame:
        """The integrand at `origin + anchor + offset`. SymPy cancels the origin, as in 1 - (1 + offset)."""
        arguments = (self._anchor, self._offset, *self.inputs)
        moved = {self.variable: origin + self._anchor + self._offset}
        inner = [
            (integral(node.xreplace(moved), arguments, self.depth + 1).estimate, power)
            for node, power in self.parts.inner
        ]
        log = without_gamma_ratios(self.parts.log).xreplace(moved)
        return Frame(arguments, log, self.parts.signed.xreplace(moved), inner)

    @cached_property
    def landmarks(self) -> Landmarks:
        whole = sp.Tuple(self.parts.log, *(node for node, _ in self.parts.inner))
        return Landmarks(whole, self.variable, self.inputs)


kernel_of = lru_cache(maxsize=128)(Kernel)


@lru_cache(maxsize=64)
def _atlases(integrand: sp.Expr, variable: sp.Symbol) -> dict[bool, Atlas]:
    """The widest integral, and the widest sum, of this integrand so far."""
    return {}


def _with_constants_evaluated(expr: sp.Expr) -> sp.Expr:
    """Integrals and roots that depend on nothing become numbers, once."""
    constants = {node for node in expr.atoms(Opaque) if not (node.free_symbols or isinstance(node, RowSum))}
    return expr.xreplace({node: node.evalf(30) for node in constants}) if constants else expr


def _batches(rows: Array) -> list[Array]:
    return [rows[first : first + BATCH] for first in range(0, len(rows), BATCH)]


class Integral:
    """One integral or sum, over one variable, for any values of its inputs."""

    def __init__(self, kernel: Kernel, lower: sp.Expr, upper: sp.Expr, discrete: bool) -> None:
        self.kernel, self.discrete = kernel, discrete
        self._origins = [
            sp.S.Zero,
            *map(_with_constants_evaluated, (lower, upper)),
            *kernel.landmarks.origins,
        ]

    @property
    def atlas(self) -> Atlas | None:
        return (self.kernel.atlases or {}).get(self.discrete)

    def estimate(self, columns: Sequence[Array], tolerance: float, floor: Array) -> Estimate:
        return self.solve(columns, tolerance, floor)[0]

    def solve(self, columns: Sequence[Array], tolerance: float, floor: Array) -> tuple[Estimate, Array]:
        """As `adaptive.integrate`, for limits in any order."""
        count = len(floor)
        with np.errstate(all="ignore"):
            origins, residuals = self._place_origins(columns, count)
            lower, upper = origins[LOWER], origins[UPPER]
            width = upper - lower + (residuals[UPPER] - residuals[LOWER])
            rows = np.flatnonzero(width >= 0 if self.discrete else np.abs(width) > 0)
            size = np.where(np.isnan(origins[[LOWER, UPPER]]).any(axis=0), np.nan, -np.inf)
            result = Estimate(np.zeros(count), size.copy(), np.ones(count), size.copy())
            if atlas := self.atlas:
                limits, excess = origins[[LOWER, UPPER]], residuals[[LOWER, UPPER]]
                # Panels have float ends, so a limit that is no float must be one of the atlas's own.
                own = (limits == atlas.problem.origins[[LOWER, UPPER]]) | (excess == 0)
                reused = atlas.covers(lower, upper) & own.all(axis=0) & (lower <= upper)
                for batch in _batches(rows[reused[rows]]):
                    found, size[batch] = atlas.integrate(limits[:, batch], excess[:, batch], tolerance)
                    result = result.updated(batch, found)
                allowed = size + np.log(10 * max(tolerance, atlas.relative_error))
                rows = rows[~(reused & (result.shift + result.doubt <= allowed) & np.isfinite(size))[rows]]
            for batch in _batches(rows):
                problem = self._problem([c[batch] for c in columns], origins[:, batch], residuals[:, batch])
                panels = integrate(problem, tolerance, floor[batch])
                found, size[batch] = add_up(panels, len(batch))
                result = result.updated(batch, found)
                if count == 1:
                    self._remember(Atlas(problem, panels, float(np.exp(found.shift + found.doubt - size)[0])))
        return replace(result, sign=np.where(lower > upper, -result.sign, result.sign)), size

    def _remember(self, atlas: Atlas) -> None:
        atlases = self.kernel.atlases
        if atlases is not None and 0 < atlas.relative_error < 1e-10:
            earlier = atlases.get(self.discrete)
            if earlier is None or atlas.covers(*earlier.problem.origins[[LOWER, UPPER]]):
                atlases[self.discrete] = atlas

    def problem(self, columns: Sequence[Array] = ()) -> Problem:
        """The problem for each set of inputs."""
        return self._problem(columns, *self._place_origins(columns, len(columns[0]) if columns else 1))

    def draw(self, columns: Sequence[Array], count: int, rng: np.random.Generator) -> Array:
        """Random points in proportion to the integrand, one for each set of inputs."""
        found = np.empty(count)
        with np.errstate(all="ignore"):
            for batch in _batches(np.arange(count)) if columns else [np.arange(count)]:
                problem = self.problem([column[batch] for column in columns])
                panels = integrate(problem, draws.TOLERANCE, np.full(problem.count, -np.inf))
                found[batch] = draws.draw(problem, panels, np.arange(len(batch)) % problem.count, rng)
        return found

    def _place_origins(self, columns: Sequence[Array], count: int) -> tuple[Array, Array]:
        inputs = self.kernel.inputs
        origins, residuals = np.zeros((2, len(self._origins), count))
        for frame, origin in enumerate(self._origins):
            if origin.is_Number:
                origins[frame] = value = float(origin)
                residuals[frame] = float(origin - sp.Rational(value)) if np.isfinite(value) else 0
                continue
            origins[frame], error = compile_bounded(inputs, origin)(*columns)
            if np.any(error != 0):
                origins[frame] = compile_expression(inputs, origin, relative=True)(*columns)
                unit = np.spacing(np.abs(origins[frame])) * 1e9 + 1e-290
                excess = compile_expression((*inputs, _ROUNDED, _UNIT), (origin - _ROUNDED) / _UNIT)
                residuals[frame] = np.nan_to_num(excess(*columns, origins[frame], unit) * unit)
        if self.discrete:
            origins[LOWER], origins[UPPER] = np.ceil(origins[LOWER]), np.floor(origins[UPPER])
            residuals[:] = 0
        return origins, residuals

    def _problem(self, columns: Sequence[Array], origins: Array, residuals: Array) -> Problem:
        kernel = self.kernel
        frames = np.tile(np.arange(len(origins))[:, None], origins.shape[1])
        frames[[LOWER, UPPER]] = np.where(
            origins[LOWER] > origins[UPPER], [[UPPER], [LOWER]], [[LOWER], [UPPER]]
        )
        origins, residuals = (np.take_along_axis(table, frames, 0) for table in (origins, residuals))
        others = origins[UPPER + 1 :]
        others[~((others > origins[LOWER]) & (others < origins[UPPER]))] = np.nan
        # Frames with the same origin share one compiled function, and one call.
        frames = np.array([self._origins.index(origin) for origin in self._origins])[frames]

        def integrand(points: Points, tolerance: float, floor: Array) -> Estimate:
            values = Estimate(*np.zeros((4, len(points))))
            frame = frames[points.frame, points.row]
            for index in np.unique(frame):
                chosen = np.flatnonzero(frame == index)
                part = points[chosen]
                arguments = [part.anchor, part.offset, *(column[part.row] for column in columns)]
                found = kernel.frame(self._origins[index])(arguments, tolerance, floor[chosen])
                values = values.updated(chosen, found)
            return values

        detail, patience = INNER if kernel.depth else OUTER if kernel.parts.inner else SINGLE
        marks = kernel.landmarks.marks(columns, origins[LOWER], origins[UPPER])
        hints = kernel.landmarks.hints(columns, origins.shape[1], 4 * detail**2 + 4)
        marks = np.hstack([marks, marks - 1]) if self.discrete else marks
        return Problem(integrand, origins, residuals, marks, hints, self.discrete, detail, patience)


@lru_cache(maxsize=256)
def integral(node: sp.Expr, inputs: tuple[sp.Symbol, ...], depth: int = 0) -> Integral:
    """The evaluator of a `Quadrature` or `Series`. Several limits make an integral of integrals."""
    *inner, (variable, lower, upper) = node.limits
    integrand = node.func(node.function, *inner) if inner else node.function
    return Integral(kernel_of(integrand, variable, inputs, depth), lower, upper, isinstance(node, sp.Sum))
