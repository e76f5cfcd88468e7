"""Random draws from an integrand: choose a panel by its mass, then a point within it."""

from __future__ import annotations

import numpy as np
from numpy.polynomial import legendre

from symbayes.numeric.quadrature.panels import BEYOND, Panels, is_short, polynomials, spread
from symbayes.numeric.quadrature.problem import Array, Points, Problem, row_log_sum

TOLERANCE = 1e-9


def draw(problem: Problem, panels: Panels, rows: Array, rng: np.random.Generator) -> Array:
    """One point for each entry of `rows`, in proportion to that row's integrand."""
    panels = panels[np.lexsort((panels.start, panels.row))]
    chosen = _choose(panels.row, panels.shift + panels.size, rows, rng)
    offsets = np.empty(len(rows))
    beyond = panels.state == BEYOND
    short = is_short(panels, problem.discrete)
    for kind, method in ((beyond, _from_power), (short, _from_terms), (~beyond & ~short, _from_polynomial)):
        if (wanted := kind[chosen]).any():
            distinct, which = np.unique(chosen[wanted], return_inverse=True)
            offsets[wanted] = method(problem, panels[distinct], which, rng)
    x = problem.origins[panels.frame[chosen], rows] + offsets
    return np.round(x) if problem.discrete else x


def _choose(group: Array, logs: Array, wanted: Array, rng: np.random.Generator) -> Array:
    """For each wanted group one of its entries, by weight. `group` is sorted and counts from 0."""
    cumulative = np.cumsum(np.exp(logs - row_log_sum(group, logs, group[-1] + 1)[group]))
    last = np.searchsorted(group, wanted, side="right") - 1
    first = np.searchsorted(group, wanted)
    below = np.append(0, cumulative)[first]
    level = below + rng.random(len(wanted)) * (cumulative[last] - below)
    return np.minimum(np.searchsorted(cumulative, level, side="right"), last)


def _logs(problem: Problem, points: Points) -> Array:
    return problem.integrand(points, TOLERANCE, np.full(len(points), -np.inf)).log


def _from_power(problem: Problem, panels: Panels, which: Array, rng: np.random.Generator) -> Array:
    outward = np.isinf(panels.stop - panels.start)
    edge = np.where((panels.start == 0) | np.isinf(panels.start), panels.stop, panels.start)
    height = _logs(problem, Points(panels.row, panels.frame, edge, np.zeros_like(edge)))
    decay = np.exp(height + np.log(np.abs(edge)) - panels.shift - panels.size)
    return edge[which] * np.exp(rng.exponential(size=len(which)) / np.where(outward, decay, -decay)[which])


def _from_terms(problem: Problem, panels: Panels, which: Array, rng: np.random.Generator) -> Array:
    panel, points = panels.integers()
    return (points.anchor + points.offset)[_choose(panel, _logs(problem, points), which, rng)]


def _from_polynomial(problem: Problem, panels: Panels, which: Array, rng: np.random.Generator) -> Array:
    """Rejection under the polynomial that the quadrature integrated."""
    coefficients = polynomials(problem, panels, TOLERANCE, np.full(len(panels), -np.inf)).coefficients
    coefficients /= np.abs(coefficients).sum(axis=1, keepdims=True)
    offsets, pending = np.empty(len(which)), np.arange(len(which))
    while pending.size:
        own = which[pending]
        place, width = rng.random(len(own)), (panels.stop - panels.start)[own]
        place = np.floor(place * width) / width if problem.discrete else place
        kept = ~(rng.random(len(own)) > legendre.legval(2 * place - 1, coefficients[own].T, tensor=False))
        anchor, offset, _ = spread(panels[own[kept]], place[kept, None], problem.discrete)
        offsets[pending[kept]] = (anchor + offset)[:, 0]
        pending = pending[~kept]
    return offsets
