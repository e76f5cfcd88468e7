"""Weighted draws from a posterior, by importance sampling round its Laplace fit."""

from __future__ import annotations

from typing import Any

import numpy as np

from symbayes.asymptotics.fit import laplace_fit
from symbayes.inference.state import State
from symbayes.selection.simulation import BATCHES, require_even

_DEGREES_OF_FREEDOM = 8
_LOG2_BATCH = 11
_LOG2_PILOT = 7
_CHUNK = 128  # draws at a time, which keeps their rows in the processor's cache


class Unbounded:
    """Coordinates on the whole line: the log of the distance from one end, or the log odds between two."""

    def __init__(self, lower: np.ndarray, upper: np.ndarray) -> None:
        self.lower, self.upper = lower, upper
        self.below, self.above = np.isfinite(lower), np.isfinite(upper)

    def of(self, point: np.ndarray) -> np.ndarray:
        odds = np.where(self.below, point - self.lower, 1) / np.where(self.above, self.upper - point, 1)
        return np.where(self.below | self.above, np.log(odds), point)

    def back(self, line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points, and the slope of each coordinate."""
        between = self.lower + (self.upper - self.lower) / (1 + np.exp(-line))
        cases = [self.below & self.above, self.below, self.above]
        points = np.select(cases, [between, self.lower + np.exp(line), self.upper - np.exp(-line)], line)
        slopes = [(self.upper - self.lower) / (2 + 2 * np.cosh(line)), np.exp(line), np.exp(-line)]
        return points, np.select(cases, slopes, 1.0)


def _student_draws(
    size: int, log2_batch: int, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Standard t draws and their log kernel, from independent batches of scrambled Sobol points."""
    from scipy import special, stats

    levels = np.vstack(
        [stats.qmc.Sobol(size + 1, seed=generator).random_base2(log2_batch) for _ in range(BATCHES)]
    )
    levels = np.clip(levels, 1e-12, 1 - 1e-12)
    spread = special.chdtri(_DEGREES_OF_FREEDOM, levels[:, -1:]) / _DEGREES_OF_FREEDOM
    draws = special.ndtri(levels[:, :-1]) / np.sqrt(spread)
    return draws, -(_DEGREES_OF_FREEDOM + size) / 2 * np.log1p((draws**2).sum(axis=1) / _DEGREES_OF_FREEDOM)


def weighted_draws(state: State, rng: Any) -> tuple[dict[Any, np.ndarray], np.ndarray]:
    """Draws of each variable, and their log weights. A small first round moves the proposal to the mean."""
    fit, generator = laplace_fit(state), np.random.default_rng(rng)
    coordinates = Unbounded(fit.lower, fit.upper)
    with np.errstate(all="ignore"):
        centre = coordinates.of(fit.mode)
        root = np.linalg.inv(fit.factor).T / coordinates.back(centre)[1][:, None]
        for log2_batch in (_LOG2_PILOT, _LOG2_BATCH):
            standard, log_proposal = _student_draws(len(centre), log2_batch, generator)
            line = centre + standard @ root.T
            points, slopes = coordinates.back(line)
            log_joint = np.concatenate(
                [fit.log_joint(part) for part in np.split(points, len(points) // _CHUNK)]
            )
            log_weights = log_joint + np.log(slopes).sum(axis=1) - log_proposal
            impossible = ~np.isfinite(log_weights)
            points[impossible], log_weights[impossible] = fit.mode, -np.inf
            weights = np.exp(log_weights - log_weights.max())
            if weights.sum() ** 2 > 10 * len(centre) * (weights**2).sum():
                centre = np.average(line, axis=0, weights=weights)
                root = np.linalg.cholesky(np.atleast_2d(np.cov(line.T, aweights=weights)))
        require_even(
            log_weights,
            "The importance weights",
            "The posterior is far from normal; pass draws= from a sampler of your own.",
        )
    return dict(zip(fit.variables, points.T, strict=True)), log_weights
