"""Integrals over parts of a range, from the panels that covered the whole of it."""

from dataclasses import dataclass, replace

import numpy as np

from symbayes.numeric.quadrature.adaptive import add_up, refine
from symbayes.numeric.quadrature.panels import BEYOND, GUESSED, Panels
from symbayes.numeric.quadrature.problem import LOWER, UPPER, Array, Estimate, Points, Problem


@dataclass(frozen=True)
class Atlas:
    """A solved problem of one row. Only the panels that new limits cut need new work."""

    problem: Problem
    panels: Panels
    relative_error: float

    def covers(self, lower: Array, upper: Array) -> Array:
        return (lower >= self.problem.origins[LOWER]) & (upper <= self.problem.origins[UPPER])

    def dividing_points(self) -> list[float]:
        """The edges of the measured panels, in the order that a bisection would visit them."""
        panels = self.panels[(self.panels.state != GUESSED) & (self.panels.state != BEYOND)]
        edges = np.unique(self.problem.origins[panels.frame, 0] + np.stack([panels.start, panels.stop]))
        rank = np.arange(1, len(edges) + 1)
        return edges[np.argsort(-(rank & -rank), kind="stable")].tolist()

    def integrate(self, limits: Array, residuals: Array, tolerance: float) -> tuple[Estimate, Array]:
        """As `adaptive.add_up`, between the two rows of `limits`, which are off by `residuals`."""
        whole, count = self.problem, limits.shape[1]

        def integrand(points: Points, tolerance: float, floor: Array) -> Estimate:
            return whole.integrand(replace(points, row=np.zeros_like(points.row)), tolerance, floor)

        row = np.repeat(np.arange(count), len(self.panels))
        panels = replace(self.panels[np.tile(np.arange(len(self.panels)), count)], row=row)
        lower, upper = (
            limits[:, row]
            - whole.origins[panels.frame, 0]
            + (residuals[:, row] - whole.residuals[panels.frame, 0])
        )
        start, stop = np.maximum(panels.start, lower), np.minimum(panels.stop, upper + whole.discrete)
        cut = (start > panels.start) | (stop < panels.stop)
        rough = panels.doubt - panels.size > np.log(10 * max(tolerance, self.relative_error))
        beyond = panels.state == BEYOND
        panels = replace(
            panels,
            start=start,
            stop=stop,
            size=np.where(cut, -np.inf, panels.size),
            doubt=np.where(cut, np.logaddexp(panels.size, panels.doubt), panels.doubt),
            state=np.where((cut | rough) & ~beyond, GUESSED, panels.state),
        )[start < stop]
        problem = replace(whole, integrand=integrand, origins=np.repeat(whole.origins, count, axis=1))
        return add_up(refine(problem, panels, tolerance, np.full(count, -np.inf)), count)
