"""The picture of an update: prior, likelihood and posterior."""

from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.symbols import listing
from symbayes.distributions.evaluation import density_at
from symbayes.errors import ImproperError, ModelError
from symbayes.inference.posterior import posterior
from symbayes.inference.state import Observed, State
from symbayes.integration.laws import Formula, Law
from symbayes.plotting.charts import axes_or_new, require_numbers
from symbayes.plotting.densities import draw_curve, draw_law, grid_over, label_axes, span

# A prior that is wider than this many posteriors would squeeze the posterior into a spike.
_WIDEST = 3


def _prior(state: State, parameter: Any) -> Law | None:
    blank = replace(state, observed=(Observed(),) * len(state.structure.samples), events=())
    try:
        return posterior(blank, (parameter,)).law
    except ImproperError:
        return None


def _likelihood(state: State, grid: np.ndarray) -> np.ndarray:
    """The likelihood on the grid, with a greatest value of 1."""
    log = sp.Add(*(factor.log for factor in state.bound_joint().likelihood))
    logs = density_at(Formula(state.valued.axes, log), grid, log=True)
    return np.exp(logs - logs.max())


def draw_update(state: State, parameter: Any, ax: Any) -> Any:
    variables = [axis.variable for axis in state.structure.axes]
    if parameter is None and len(variables) > 1:
        raise ModelError(f"Say which of {listing(variables)} to plot, as in plot('{variables[0]}').")
    parameter = variables[0] if parameter is None else parameter
    after = posterior(state, (parameter,)).law
    require_numbers(after.symbols)
    before = _prior(state, parameter)
    low, high = span(after)
    spans = [(low, high)]
    if before is not None:
        (start, stop), reach = span(before, 0.01), _WIDEST * (high - low)
        spans.append((min(max(start, low - reach), low), max(min(stop, high + reach), high)))
    grid, ax = grid_over(after, spans), axes_or_new(ax)
    if before is not None:
        draw_law(ax, before, grid, label="prior", linestyle="--")
    if variables == [after.axis.variable] and not after.axis.symbol.is_Indexed:
        heights = _likelihood(state, grid) * np.quantile(density_at(after, grid, log=False), 0.99)
        draw_curve(ax, after, grid, heights, label="likelihood (scaled)", linestyle=":", zorder=3)
    draw_law(ax, after, grid, label="posterior")
    return label_axes(ax, after)
