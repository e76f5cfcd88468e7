"""One quadrature rule for a posterior in one variable, to serve many rows at once."""

from __future__ import annotations

import numpy as np

from symbayes.distributions.evaluation import density_at
from symbayes.distributions.quantiles import quantile_values
from symbayes.integration.laws import Law
from symbayes.numeric.compiler import evaluate
from symbayes.selection.importance import Unbounded
from symbayes.selection.simulation import BATCHES

_NODES = 256
_REACH = 7
_NEGLIGIBLE = -600


def grid_of(law: Law) -> tuple[np.ndarray, np.ndarray]:
    """Points and log weights of the trapezoid rule in asinh of the standardised, unbounded variable.

    Each batch is a coarser rule by itself, so their spread shows the error.
    """
    coordinates = Unbounded(*(np.array([evaluate(end)]) for end in law.axis.support.ends))
    steps = np.linspace(-_REACH, _REACH, _NODES * BATCHES).reshape(_NODES, BATCHES).T.ravel()
    with np.errstate(all="ignore"):
        low, centre, high = coordinates.of(quantile_values(law, np.array([0.25, 0.5, 0.75])))
        points, slopes = coordinates.back(centre + (high - low) * np.sinh(steps))
        inside = (coordinates.lower < points) & (points < coordinates.upper)
        points[~inside] = middle = coordinates.back(np.array([centre]))[0]
        log_weights = density_at(law, points, log=True) + np.log(slopes * np.cosh(steps) * inside)
    # Far out, a row's likelihood may overflow.
    unused = ~(log_weights > log_weights.max() + _NEGLIGIBLE)
    points[unused], log_weights[unused] = middle, -np.inf
    return points, log_weights
