"""A safeguarded Newton search for the maximum of a smooth function on a box."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

Array = np.ndarray
Expansion = Callable[[Array], tuple[float, Array, Array]]
"""The value, the gradient and the Hessian at a point."""

SINGULAR = 1e-13  # The least eigenvalue that means anything, in a matrix scaled to a unit diagonal.
_MAX_STEPS = 300
_MAX_HALVINGS = 60
_MAX_LOG_STEP = 8.0


class Summit(NamedTuple):
    """Where a search ended, and how.

    At a "maximum", the Hessian in the coordinates that are not at an end is negative definite. In an
    "escape" the function goes on rising while the `moving` coordinates grow. A "ridge" is level, or
    not smooth.
    """

    point: Array
    value: float
    hessian: Array
    outcome: Literal["maximum", "escape", "ridge"]
    moving: Array


class _Place(NamedTuple):
    """A point in unbounded coordinates. `step` is Newton's, and `gain` twice the rise that it promises."""

    at: Array
    point: Array
    value: float
    hessian: Array
    curvature: Array
    step: Array
    gain: float
    whitener: Array | None  # None unless the curvature is positive definite


class _Box:
    """The function in coordinates without bounds: logs on half lines, and logits on intervals."""

    def __init__(self, function: Expansion, lower: Array, upper: Array) -> None:
        self.function, self.lower, self.upper = function, lower, upper
        self.free = lower < upper
        self.below, self.above = np.isfinite(lower[self.free]), np.isfinite(upper[self.free])

    def unbounded(self, point: Array) -> Array:
        below, above = np.log(point - self.lower)[self.free], np.log(self.upper - point)[self.free]
        logs = np.where(self.below, below, 0) - np.where(self.above, above, 0)
        return np.where(self.below | self.above, logs, point[self.free])

    def chart(self, at: Array) -> Array:
        """The free coordinates, and their first and second derivatives."""
        lower, upper, up, down = self.lower[self.free], self.upper[self.free], np.exp(at), np.exp(-at)
        left, right = (upper - lower) / (1 + down), (upper - lower) / (1 + up)
        slope = left / (1 + up)
        between = (np.where(at < 0, lower + left, upper - right), slope, -slope * np.tanh(at / 2))
        forms = np.array([between, (lower + up, up, up), (upper - down, down, -down), (at, at**0, 0 * at)])
        return np.where(
            self.below, np.where(self.above, forms[0], forms[1]), np.where(self.above, forms[2], forms[3])
        )

    def visit(self, at: Array) -> _Place | None:
        """None where the function or its derivatives are not finite."""
        point = self.lower.copy()
        point[self.free], slope, bend = self.chart(at)
        value, gradient, hessian = self.function(point)
        gradient = gradient[self.free]
        curvature = -hessian[np.ix_(self.free, self.free)] * np.outer(slope, slope) - np.diag(gradient * bend)
        gradient = gradient * slope
        if not (np.isfinite(value) and np.isfinite(gradient).all() and np.isfinite(curvature).all()):
            return None
        scales = np.sqrt(np.abs(np.diag(curvature)))
        scales[scales < 1e-150] = 1
        sizes, directions = np.linalg.eigh(curvature / np.outer(scales, scales))
        # Taking each eigenvalue by its size turns Newton's step uphill where the function is not concave.
        whitener = directions / scales[:, None] / np.sqrt(np.maximum(np.abs(sizes), SINGULAR))
        push = gradient @ whitener
        definite = whitener if (sizes > SINGULAR).all() else None
        return _Place(at, point, value, hessian, curvature, whitener @ push, float(push @ push), definite)

    def advance(self, here: _Place) -> _Place | None:
        """A higher place along Newton's step; None if there is none."""
        longest = np.abs(here.step[self.below | self.above]).max(initial=0)
        step = here.step / max(1, longest / _MAX_LOG_STEP)
        for halvings in range(_MAX_HALVINGS):
            there = self.visit(here.at + step)
            if there is not None:
                # Close to the top, rounding hides the rise, but not the fall in the gradient.
                if there.gain < here.gain < 1e-2 and there.value > here.value - 1e-2:
                    return there
                if there.value > here.value:
                    return there if halvings else self._stretched(here, there)
            if here.gain < 1e-12:
                return there if there is not None and there.gain < 1e-12 else None
            step = step / (2 if halvings < 4 else 10)
        return None

    def _stretched(self, here: _Place, there: _Place) -> _Place:
        """Newton's steps crawl down an exponential, so one that beats its promise is doubled."""
        while here.gain > 100 and there.value - here.value > 0.6 * here.gain:
            further = self.visit(2 * there.at - here.at)
            if further is None or not further.value > there.value + 1:
                break
            there = further
        return there


def maximize(
    function: Expansion, start: Array, lower: Array, upper: Array, tolerance: float = 1e-14
) -> Summit | None:
    """The local maximum uphill from `start`, perhaps at an end; None if the function is not finite there.

    The search stops when one more step would change the Hessian by less than the relative `tolerance`.
    A coordinate whose two ends are equal is held fixed.

    >>> from symbayes.numeric.newton import maximize
    >>> def gamma(x):
    ...     return 3 * np.log(x[0]) - x[0], 3 / x - 1, np.diag(-3 / x**2)
    >>> maximize(gamma, np.array([50.0]), np.zeros(1), np.array([np.inf])).point.round(12)
    array([3.])
    """
    box = _Box(function, lower, upper)
    with np.errstate(all="ignore"):
        if (first := box.visit(box.unbounded(start))) is None:
            return None
        path = [first]
        while (
            len(path) < _MAX_STEPS and not _has_arrived(path, tolerance) and (there := box.advance(path[-1]))
        ):
            path.append(there)
        last, moving = path[-1], np.zeros(len(start), bool)
        if _is_maximum(path):
            point = last.point.copy()
            point[box.free] = box.chart(last.at + last.step)[0]
            return Summit(point, last.value + last.gain / 2, last.hessian, "maximum", moving)
        for place, end in _ends_approached(box, path):
            fixed = [
                np.where(np.arange(len(start)) == place, end, each) for each in (last.point, lower, upper)
            ]
            summit = maximize(function, fixed[0], fixed[1], fixed[2], tolerance)
            if summit is not None and summit.value >= last.value - 1e-9 * max(1, abs(last.value)):
                return summit
        moving[box.free] = _escaping(path)
    return Summit(last.point, last.value, last.hessian, "escape" if moving.any() else "ridge", moving)


def _has_arrived(path: list[_Place], tolerance: float) -> bool:
    """The next step is negligible, or the gain is so small that rounding keeps it from falling."""
    if len(path) < 2 or path[-1].gain > 1e-6:
        return False
    before, last = path[-2:]
    if last.gain < 1e-22 or last.gain >= 0.9 * before.gain:
        return True
    return _change(path) * np.sqrt(last.gain / before.gain) < tolerance


def _change(path: list[_Place]) -> float:
    """The relative change in the curvature over the last step; infinite unless it is positive definite."""
    before, last = path[-2:][0], path[-1]
    if last.whitener is None:
        return np.inf
    return float(np.abs(last.whitener.T @ (last.curvature - before.curvature) @ last.whitener).max(initial=0))


def _is_maximum(path: list[_Place]) -> bool:
    """At a true maximum the curvature has settled. On the way to infinity it keeps shrinking."""
    return path[-1].gain <= 1e-6 and _change(path) < 0.05 and not _has_flattened(path, 1e12)


def _has_flattened(path: list[_Place], ratio: float) -> bool:
    """Whether the curvature along the last part of the way has fallen by this ratio."""
    early, last = _nearly_there(path), path[-1]
    drift = last.at - early.at
    then, now = (abs(drift @ place.curvature @ drift) for place in (early, last))
    return bool(then > ratio * now)


def _nearly_there(path: list[_Place]) -> _Place:
    return next((place for place in path[:-2] if place.gain < 1e-2), path[0])


def _ends_approached(box: _Box, path: list[_Place]) -> list[tuple[int, float]]:
    """The coordinates that were closing in on a finite end, with that end; the quickest first."""
    drift = path[-1].at - _nearly_there(path).at
    ends = np.where(drift < 0, box.lower[box.free], box.upper[box.free])
    closing = [k for k in np.argsort(-np.abs(drift)) if abs(drift[k]) > 1 and np.isfinite(ends[k])]
    return [(int(np.flatnonzero(box.free)[k]), float(ends[k])) for k in closing[:2]]


def _escaping(path: list[_Place]) -> Array:
    """The coordinates that moved far, if the rise never ended or the curvature along the way died out."""
    early, last = _nearly_there(path), path[-1]
    drift = last.at - early.at
    distances = np.abs(drift) * np.sqrt(np.abs(np.diag(early.curvature)))
    endless = len(path) == _MAX_STEPS or np.abs(drift).max() > 200
    return (distances >= distances.max() / 5) & (endless or _has_flattened(path, 1e3))
