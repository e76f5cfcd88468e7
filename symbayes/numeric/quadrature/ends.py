"""The last stretch towards an origin or infinity: followed until it is negligible or a pure power."""

from dataclasses import dataclass, replace

import numpy as np

from symbayes.numeric.quadrature.panels import BEYOND, Panels
from symbayes.numeric.quadrature.problem import Array, Estimate, Points, Problem, Table, row_log_sum
from symbayes.numeric.quadrature.scan import ROUGH

DECADES = (2, 2, 4, 8, 16, 32, 32, 48, 64, 96, 128, 128)
LATE = 5  # The step of DECADES from which no formula written by hand has a new feature.
FARTHEST = 1e290
HOPELESSLY_LOW = 1e5  # So far below the total, only a guess is made of the slope.
LEVEL = 1e-11  # A slope this small is taken for 0: the integral grows like a logarithm.


@dataclass(frozen=True)
class Ends(Table):
    """The stretches from the signed offset `start` in a frame to its origin, or `outward` to infinity."""

    row: Array
    frame: Array
    start: Array
    outward: Array

    def points(self) -> Points:
        return Points(self.row, self.frame, np.zeros_like(self.start), self.start)

    def advanced(self, decades: float) -> "Ends":
        distance = np.abs(self.start)
        outward = np.maximum(np.minimum(distance * 10.0**decades, FARTHEST), 2 * distance)
        inward = np.minimum(np.maximum(distance / 10.0**decades, 1 / FARTHEST), distance / 2)
        return replace(self, start=np.sign(self.start) * np.where(self.outward, outward, inward))

    def exhausted(self, farthest: Array) -> Array:
        return np.where(self.outward, np.abs(self.start) >= farthest, np.abs(self.start) <= 1 / farthest)


def follow(problem: Problem, ends: Ends, tolerance: float, floor: Array, total: Array) -> list[Panels]:
    """Panels that cover the ends, the last of each holding all that lies beyond it.

    In t = log(distance) a power is exp(-decay * t), whose remainder is known once the decay has settled. A
    decay that is not positive as far as floats reach means divergence, however small the integrand there.
    """
    panels = []
    earlier_decay, stalled = np.full(len(ends), np.nan), np.zeros(len(ends), bool)
    here = _sample(problem, ends, tolerance, floor, total, earlier_decay, earlier_decay)
    for step, decades in enumerate(DECADES):
        ahead = ends.advanced(decades)
        reach = here.ceiling + np.log(np.abs(ends.start))
        there = _sample(problem, ahead, tolerance, floor, total, reach, earlier_decay)
        offsets = np.stack([ends.start, ahead.start])
        logs, ceilings = np.stack([here.log, there.log]), np.stack([here.ceiling, there.ceiling])
        panels.append(Panels.guessed(ends.row, ends.frame, offsets, logs, ceilings))
        total = np.logaddexp(total, row_log_sum(ends.row, panels[-1].shift + panels[-1].size, problem.count))
        allowed = np.log(tolerance / 100) + np.maximum(total, floor)[ends.row]

        # A slow decay is a small difference of large logarithms.
        stride = np.log(ahead.start.astype(np.longdouble) / ends.start)
        change = here.shift.astype(np.longdouble) - there.shift + (here.rest - there.rest) - stride
        decay, blur = ((part / np.abs(stride)).astype(float) for part in (change, here.slack + there.slack))
        falling, rising = decay > blur + LEVEL, decay < -blur
        level = (np.abs(decay) <= blur + LEVEL) & (blur < 1e-3)
        distance = np.log(np.abs(ahead.start))
        size = there.rest + distance - np.log(decay)
        drift = np.fmin(1, (np.abs(decay - earlier_decay) + blur) / decay + there.slack)
        doubt = size + np.log(np.where(here.sign == there.sign, drift, 1))
        # Where the values cannot be trusted any more, the end is taken to go on as it did.
        lost = ~(there.slack < 0.5) & ~(falling | rising)
        faded = ~(falling | rising | level | stalled) & (np.fmax(reach, there.ceiling + distance) <= allowed)
        infinite = np.isposinf(there.log)
        faded |= lost & (there.ceiling < total[ends.row] - HOPELESSLY_LOW)
        vanished = (faded & ~infinite) | np.isneginf(there.ceiling)
        settled = vanished | (falling & (there.shift + doubt <= allowed))
        last = (
            ahead.exhausted(np.where(falling, FARTHEST, problem.patience))
            | (step == len(DECADES) - 1)
            | lost
            | infinite
        )
        divergent = (infinite & ~(earlier_decay > LEVEL)) | (stalled & (rising | level | lost))
        # An integrand that held level for dozens of decades and is then 0 has only run out of digits.
        cancelled = stalled & np.isneginf(there.ceiling) & (step >= LATE)
        size = np.select([cancelled, vanished, falling, divergent], [np.inf, -np.inf, size, np.inf], -np.inf)
        doubt = np.select([cancelled, vanished, falling], [np.inf, -np.inf, doubt], np.inf)
        state = np.full_like(ends.row, BEYOND)
        span = np.sort([ahead.start, np.where(ends.outward, ahead.start * np.inf, 0)], axis=0)
        beyond = Panels(ends.row, ends.frame, span[0], span[1], there.shift, size, there.sign, doubt, state)
        done = settled | last
        panels.append(beyond[done])
        if done.all():
            break
        ends, here = ahead[~done], there[~done]
        earlier_decay, stalled = decay[~done], (rising | level)[~done]
    return panels


def _sample(
    problem: Problem, ends: Ends, tolerance: float, floor: Array, total: Array, reach: Array, decay: Array
) -> Estimate:
    """The integrand at the ends. `reach` is log(integrand * distance) a step back, with its `decay`."""
    points = ends.points()
    values = problem.guess(points)
    stretch = np.log(np.abs(ends.start))
    level = np.maximum(total, floor)[ends.row]
    notable = ~(np.fmax(reach, values.ceiling + stretch) <= level + np.log(tolerance) - 10)  # nan is notable
    soaring = (decay < -1e3) & ~(values.log - values.slack + stretch < reach)
    slow = notable & (decay > LEVEL) & (decay < 1e-3)
    sloped = ~notable & (values.ceiling > level - HOPELESSLY_LOW) & (total > floor)[ends.row]
    values = problem.improve(
        points, values, tolerance, np.where(notable & ~soaring, level - stretch - 10, np.inf)
    )
    values = problem.improve(points, values, tolerance * 1e-4, np.where(slow, -np.inf, np.inf))
    return problem.improve(points, values, ROUGH, np.where(sloped, -np.inf, np.inf))
