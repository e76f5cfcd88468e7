"""Laplace's approximation in floats, with the functions that importance sampling needs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from symbayes.asymptotics.gaussian import gaussian_at
from symbayes.asymptotics.peaks import posterior_peak
from symbayes.asymptotics.surface import Surfaces, observation_terms
from symbayes.asymptotics.target import Target
from symbayes.asymptotics.terms import Array, Term
from symbayes.inference.state import State


@dataclass(frozen=True, eq=False)
class LaplaceFit:
    """The posterior `mode`, and the lower Cholesky `factor` of the precision. Draws have one row each."""

    mode: Array
    factor: Array
    _target: Target
    _surfaces: Surfaces

    @property
    def variables(self) -> tuple[sp.Expr, ...]:
        return self._target.variables

    @property
    def lower(self) -> Array:
        return self._surfaces.whole.lower

    @property
    def upper(self) -> Array:
        return self._surfaces.whole.upper

    def log_joint(self, draws: Array) -> Array:
        return self._surfaces.whole.values(draws) + float(
            self._surfaces.constant + self._target.log_normaliser
        )

    def log_likelihood(self, draws: Array) -> Array:
        return self._surfaces.likelihood.values(draws) + float(self._surfaces.constant)

    @cached_property
    def _observations(self) -> list[Term]:
        return observation_terms(self._target)

    @property
    def row_weights(self) -> Array:
        return np.concatenate([term.weights for term in self._observations])

    def row_log_likelihood(self, draws: Array) -> Array:
        """For each draw, the unweighted log likelihood of each observation."""
        return np.hstack([term.row_values(draws) for term in self._observations])


def laplace_fit(state: State) -> LaplaceFit:
    gaussian = gaussian_at(posterior_peak(state))
    peak = gaussian.peak
    surfaces = getattr(peak, "surfaces", None) or Surfaces(peak.target)
    factor = np.linalg.cholesky(gaussian.precision.astype(float))
    return LaplaceFit(np.array(peak.point, float), factor, peak.target, surfaces)
