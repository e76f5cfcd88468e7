"""The picture of a density in one variable."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from symbayes.distributions import intervals, quantiles
from symbayes.distributions.evaluation import density_at
from symbayes.integration.laws import Atom, Law, Mix
from symbayes.plotting.charts import POINTS, axes_or_new, axis_label, legend_above, require_numbers

_MOST_STEMS = 80
_TAIL = 0.001


def span(law: Law, tail: float = _TAIL) -> tuple[float, float]:
    """Where nearly all the mass is. A heavy tail is cut short, and a near end of the support is taken in."""
    low, first, third, high = (float(quantiles.quantile(law, q)) for q in (tail, 0.25, 0.75, 1 - tail))
    if third > first and not isinstance(law, Mix):
        low, high = max(low, first - 6 * (third - first)), min(high, third + 6 * (third - first))
    lower, upper = map(float, law.axis.support.ends)
    margin = (high - low) / 4
    return (lower if low - lower < margin else low), (upper if upper - high < margin else high)


def grid_over(law: Law, spans: Iterable[tuple[float, float]]) -> np.ndarray:
    """Points on the support that resolve each of the spans, however narrow."""
    support = law.axis.support
    if support.points:
        return np.array(support.points, dtype=float)
    points = np.concatenate([np.linspace(*ends, POINTS + 2) for ends in spans])
    points = np.unique(np.round(points) if support.discrete else points)
    return points if support.discrete else points[1:-1]


def _atoms(law: Law) -> list[float]:
    """The point masses among a continuous law's components."""
    continuous = not law.axis.support.discrete
    return [float(part.value) for part in law.walk() if isinstance(part, Atom) and continuous]


def draw_curve(ax: Any, law: Law, grid: np.ndarray, heights: np.ndarray, **style: Any) -> Any:
    """A line, or dots for a discrete variable with few values."""
    if law.axis.support.discrete and len(grid) <= _MOST_STEMS:
        (line,) = ax.plot(grid, heights, **(style | {"marker": "o", "linestyle": "none", "clip_on": False}))
        ax.vlines(grid, 0, heights, color=line.get_color(), alpha=0.4)
        ax.xaxis.get_major_locator().set_params(integer=not law.axis.support.points)
        return line
    return ax.plot(grid, heights, **style)[0]


def draw_law(ax: Any, law: Law, grid: np.ndarray, **style: Any) -> Any:
    atoms = _atoms(law)
    grid = np.setdiff1d(grid, atoms)
    line = draw_curve(ax, law, grid, density_at(law, grid, log=False), **style)
    for place in atoms:
        mass = density_at(law, place, log=False)
        ax.axvline(place, color=line.get_color(), linestyle="-.", label=f"mass {mass:.3g} at {place:.4g}")
    return line


def label_axes(ax: Any, law: Law) -> Any:
    ax.set(
        xlabel=axis_label(law.axis.variable), ylabel="probability" if law.axis.support.discrete else "density"
    )
    ax.set_ylim(bottom=0, auto=None)
    legend_above(ax)
    return ax


def draw_density(law: Law, mass: Any, ax: Any) -> Any:
    require_numbers(law.symbols)
    interval = intervals.equal_tails(law, mass)
    low, high = float(interval.inf), float(interval.sup)
    start, stop = span(law)
    pad = (high - low) / 20
    lower, upper = map(float, law.axis.support.ends)
    grid = grid_over(
        law, [(max(min(start, low - pad), lower), min(max(stop, high + pad), upper)), (low, high)]
    )
    ax = axes_or_new(ax)
    line = draw_law(ax, law, grid)
    points, heights = line.get_data()
    label = f"{100 * float(mass):g}% interval: {low:.4g} to {high:.4g}"
    style = {"color": line.get_color(), "alpha": 0.2, "linewidth": 0, "label": label}
    if line.get_marker() == "o":
        gap = np.diff(points).min() / 2 if len(points) > 1 else 0.5
        ax.axvspan(low - gap, high + gap, **style)
    else:
        ax.fill_between(points, heights, where=(points >= low) & (points <= high), **style)
    return label_axes(ax, law)
