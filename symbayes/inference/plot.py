"""The picture of an update: prior, likelihood and posterior."""

from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.facts import NO_FACTS
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free, listing
from symbayes.distributions.evaluation import density_at
from symbayes.distributions.plot import draw_curve, draw_law, grid_over, label_axes, span
from symbayes.errors import ModelError
from symbayes.inference.joint import normalised_priors
from symbayes.inference.posterior import posterior
from symbayes.inference.state import State
from symbayes.integration.elimination import ancestry, marginal
from symbayes.integration.integral import in_plain_symbol
from symbayes.integration.laws import Law, chain
from symbayes.integration.operations import transformed
from symbayes.numeric.functions import formula_function
from symbayes.plotting.charts import axes_or_new, require_numbers

# A prior that is wider than this many posteriors would squeeze the posterior into a spike.
_WIDEST = 3


def _prior(state: State, variable: sp.Expr) -> Law | None:
    """The marginal prior, if it is proper."""
    priors, improper, _ = normalised_priors(state.valued)
    own = next(axis for axis in state.valued.axes if axis.key in free(variable))
    needed = ancestry(chain(list(priors)), variable)
    if any(axis.variable in improper for law in needed for axis in law.axes):
        return None
    original = variable if own.symbol.is_Indexed else own.variable
    law = marginal(chain(list(needed)), (original,), state.valued.facts).law.map(state.bind)
    return law if original == variable else transformed(law, variable, variable, state.valued.facts)


def _likelihood(state: State, axis: Axis, grid: np.ndarray) -> np.ndarray:
    """The likelihood on the grid, with a greatest value of 1."""
    log = sp.Add(*(factor.log for factor in state.bound_joint().likelihood))
    plain, there, _ = in_plain_symbol(axis, NO_FACTS, log)
    logs = formula_function([plain.variable], there(log))(grid)
    return np.exp(logs - np.nanmax(logs))


def draw_update(state: State, parameter: Any, ax: Any) -> Any:
    variables = [axis.variable for axis in state.structure.axes]
    if parameter is None and len(variables) > 1:
        raise ModelError(f"Say which of {listing(variables)} to plot, as in plot('{variables[0]}').")
    parameter = variables[0] if parameter is None else parameter
    after = posterior(state, (parameter,)).law
    require_numbers(after.symbols)
    before = _prior(state, after.axis.variable)
    low, high = span(after)
    spans = [(low, high)]
    if before is not None:
        (start, stop), reach = span(before, 0.01), _WIDEST * (high - low)
        spans.append((min(max(start, low - reach), low), max(min(stop, high + reach), high)))
    grid, ax = grid_over(after, spans), axes_or_new(ax)
    if before is not None:
        draw_law(ax, before, grid, label="prior", linestyle="--")
    if variables == [after.axis.variable] and not after.axis.symbol.is_Indexed:
        heights = _likelihood(state, after.axis, grid) * np.quantile(density_at(after, grid, log=False), 0.99)
        draw_curve(ax, after, grid, heights, label="likelihood (scaled)", linestyle=":", zorder=3)
    draw_law(ax, after, grid, label="posterior")
    return label_axes(ax, after)
