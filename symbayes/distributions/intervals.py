"""Credible sets: with equal tails, or of highest density."""

from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.entry import as_scalar
from symbayes.algebra.results import present
from symbayes.algebra.special import LogSumExp
from symbayes.algebra.symbols import free, listing
from symbayes.distributions.modes import VALUE, centre_of_symmetry, derived_mode, plain_log_density
from symbayes.distributions.quantiles import quantile_formula
from symbayes.distributions.tails import on_integers, point_masses, scalar_law, tail_values
from symbayes.errors import LimitError, ModelError, NoClosedFormError
from symbayes.integration.laws import Atom, Law, Mix
from symbayes.numeric.compiler import compile_expression, evaluate
from symbayes.numeric.optimize import Landscape, maximize_scalar
from symbayes.numeric.roots import TIE, crossing

MOST_INTEGERS = 20_000_000
_DEEPEST = 3000  # No level lies further below the highest log density that floats can reach.
_PLATEAU = 1e-9  # A jump in the mass as the level passes one height, larger than this, is a flat stretch.

Stretches = np.ndarray  # A row of (start, stop) for each interval, in order.


def _as_mass(mass: Any) -> sp.Expr:
    value = as_scalar(mass)
    if value.is_number and not 0 < value <= 1:
        raise ModelError(
            f"A credible set's mass is a probability above 0 and at most 1, such as 0.95, not {mass}."
        )
    return value


def _between(law: Law, levels: tuple[sp.Expr, sp.Expr], mass: Any) -> sp.Set:
    """The part of the support between two quantiles, in Floats if the mass came as a plain number."""
    support = law.axis.support
    lower, upper = (quantile_formula(law, level) for level in levels)
    if not isinstance(mass, sp.Basic) and not law.symbols and not support.discrete:
        lower, upper = (
            end if end.is_Rational or free(end) else sp.Float(evaluate(end)) for end in (lower, upper)
        )
    lower, upper = present(lower), present(upper)
    if not support.points:
        return support.between(lower, upper).as_set()
    return sp.FiniteSet(*support.points) & sp.Interval(lower, upper)


def equal_tails(law: Law, mass: Any) -> sp.Set:
    """The values between the quantiles at (1 - mass)/2 and (1 + mass)/2."""
    share = _as_mass(mass)
    return _between(scalar_law(law, "An interval"), ((1 - share) / 2, (1 + share) / 2), mass)


def highest_density(law: Law, mass: Any) -> sp.Set:
    """The smallest set with at least this probability: where the density is above some level."""
    law, share = scalar_law(law, "An interval"), _as_mass(mass)
    while isinstance(law, Mix) and len(law.parts) == 1:
        law = law.parts[0][1]
    support = law.axis.support
    if share == 1 or isinstance(law, Atom):
        return support.as_set()
    if not support.discrete and (peak := derived_mode(law)) is not None:
        if peak in support.ends:
            return _between(law, (sp.S.Zero, share) if peak == support.lower else (1 - share, sp.S.One), mass)
        flat = VALUE not in free(plain_log_density(law))
        if flat or (not peak.has(sp.nan, sp.Piecewise) and peak == centre_of_symmetry(law)):
            return equal_tails(law, mass)
    if unknown := law.symbols | free(share):
        raise NoClosedFormError(
            f"The highest-density set has no closed form. Give values to {listing(unknown)}, or use interval."
        )
    if on_integers(law) and not support.points and not (isinstance(law, Mix) and law.finite):
        return _likeliest_integers(law, float(share))
    if masses := point_masses(law) or _listed_masses(law):
        return _with_point_masses(law, masses, share)
    return LevelSets(law).holding(float(share))


def _listed_masses(law: Law) -> dict[sp.Expr, float]:
    log_density = plain_log_density(law)
    return {at: float(np.exp(evaluate(log_density.subs(VALUE, at)))) for at in law.axis.support.points or ()}


def _how_many(sorted_masses: np.ndarray, share: float) -> int:
    """How many of the masses reach the share; one more than there are, if they do not."""
    return int(np.searchsorted(np.cumsum(sorted_masses, dtype=np.longdouble), share * (1 - TIE))) + 1


def _with_point_masses(law: Law, masses: dict[sp.Expr, float], share: sp.Expr) -> sp.Set:
    """Point masses take no room, so they come first, the heaviest before the others."""
    places = sorted(masses, key=lambda place: (-masses[place], evaluate(place)))
    count = _how_many(np.array([masses[place] for place in places]), float(share))
    spread = [(w, part) for w, part in law.parts if not point_masses(part)] if isinstance(law, Mix) else []
    if count <= len(places) or not spread:
        return sp.FiniteSet(*places[:count])
    log_masses, parts = zip(*spread, strict=True)
    rest = Mix(log_masses, LogSumExp(*log_masses), parts)
    held = sum(masses.values())
    return highest_density(rest, (float(share) - held) / (1 - held)) | sp.FiniteSet(*places)


def _likeliest_integers(law: Law, share: float) -> sp.Set:
    """Widen a window round each local mode until no integer on its rim is among the likeliest."""
    ends = law.axis.support.ends
    lowest, highest = map(evaluate, ends)
    log_density = plain_log_density(law)
    centres = [top.location for top in maximize_scalar(log_density, VALUE, *ends, discrete=True)]
    function, reach = compile_expression((VALUE,), log_density), 64
    while reach * len(centres) <= MOST_INTEGERS / 2:
        k = np.unique(
            np.concatenate([np.arange(max(c - reach, lowest), min(c + reach, highest) + 1) for c in centres])
        )
        logs = function(k)
        order = np.argsort(-np.round(logs, 12), kind="stable")
        count = _how_many(np.exp(logs[order]), share)
        steps = np.diff(k, prepend=lowest - 1, append=highest + 1)
        rim = (steps[:-1] > 1) | (steps[1:] > 1)
        if not rim[order[:count]].any():
            chosen = np.sort(k[order[:count]])
            runs = np.split(chosen, np.flatnonzero(np.diff(chosen) > 1) + 1)
            ranges = [sp.Range(int(run[0]), int(run[-1]) + 1) for run in runs]
            return sp.Union(*ranges, evaluate=False) if len(ranges) > 1 else ranges[0]
        reach *= 4
    raise LimitError(f"The highest-density set spans more than {MOST_INTEGERS:,} integers. Use interval.")


class LevelSets:
    """The sets on which a continuous density is above a level."""

    def __init__(self, law: Law) -> None:
        landscape = Landscape(plain_log_density(law), VALUE, *law.axis.support.ends)
        self._law, self._height = law, landscape.height
        x = landscape.outline(_DEEPEST)
        logs = self._height(x)
        # This far out, an infinite height is an inner integral that has been given up, and not a pole.
        sound = (logs != np.inf) | (np.abs(x) < 1e30)
        x, logs = x[sound], logs[sound]
        # Where the formula has no value at a finite end, the nearest point speaks for it.
        at_ends = np.full(2, -np.inf)
        finite = np.isfinite(landscape.ends)
        at_ends[finite] = self._height(landscape.ends[finite])
        at_ends = np.where(np.isnan(at_ends), logs[[0, -1]], at_ends)
        self._x = np.concatenate([landscape.ends[:1], x, landscape.ends[1:]])
        self._logs = np.fmax(np.concatenate([at_ends[:1], logs, at_ends[1:]]), -np.inf)

    def above(self, level: float) -> Stretches:
        x, logs = self._x, self._logs
        inside = logs >= level
        cells = np.flatnonzero(inside[1:] != inside[:-1])
        direction = np.where(inside[cells], -1, 1)

        def excess(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
            return direction[rows] * (np.fmax(self._height(points), -np.inf) - level)

        edges = crossing(excess, x[cells], x[cells + 1])
        return np.concatenate([x[:1][inside[:1]], edges, x[-1:][inside[-1:]]]).reshape(-1, 2)

    def _left_out(self, stretches: Stretches) -> float:
        if not len(stretches):
            return 1.0
        below = tail_values(self._law, stretches.ravel()[:-1], upper=False, log=False)
        beyond = tail_values(self._law, stretches[-1:, 1], upper=True, log=False)
        return float(below[0] + np.sum(below[2::2] - below[1::2]) + beyond[0])

    def holding(self, share: float) -> sp.Set:
        top = np.max(self._logs[self._logs < np.inf])

        def surplus(depths: np.ndarray, _: np.ndarray) -> np.ndarray:
            return np.log1p(-share) - np.log(
                [max(self._left_out(self.above(top - depth)), 0) for depth in depths]
            )

        depths = (1, 2, 4, 8, 16, 32)  # Longer strides would ask for a heavy tail's mass beyond all floats.
        with np.errstate(all="ignore"):
            level = top - crossing(surplus, np.array([-np.inf]), np.array([np.inf]), 1e-13, depths)[0]
            stretches = self.above(level)
            if not self._holds(stretches, share, level):
                margin = 1e-11 * max(1, abs(level), abs(top))
                stretches = self._partly_flat(
                    self.above(level + margin), self.above(level - margin), 1 - share
                )
        if not self._holds(stretches, share, level):
            raise NoClosedFormError("The highest-density set has a part too narrow for floats. Use interval.")
        exact = {
            evaluate(end): end for part in self._law.walk() for end in part.axis.support.ends if not free(end)
        }

        def end_at(x: float) -> sp.Expr:
            return next(
                (end for at, end in exact.items() if x == at or abs(x - at) <= 4e-15 * abs(x)), sp.Float(x)
            )

        return sp.Union(*(sp.Interval(end_at(start), end_at(stop)) for start, stop in stretches))

    def _holds(self, stretches: Stretches, share: float, level: float) -> bool:
        """Whether the stretches have the share, as nearly as floats can place their ends."""
        grain = 8 * np.exp(level) * np.nansum(np.spacing(np.abs(stretches)))
        return bool(abs(self._left_out(stretches) - (1 - share)) <= _PLATEAU + min(grain, 1e-4))

    def _partly_flat(self, inner: Stretches, outer: Stretches, left_out: float) -> Stretches:
        """Where the density is flat at the level, each flat stretch gives the same share of itself."""
        least, most = self._left_out(outer), self._left_out(inner)
        share = (most - left_out) / (most - least)
        found = []
        for start, stop in outer:
            cores = inner[(inner[:, 1] >= start) & (inner[:, 0] <= stop)].ravel()
            cores = cores if cores.size else np.full(2, (start + stop) / 2)
            middles = np.repeat((cores[1:-1:2] + cores[2::2]) / 2, 2)
            found.append(cores + share * (np.concatenate([[start], middles, [stop]]) - cores))
        return np.concatenate(found).reshape(-1, 2)
