"""The highest point of a surface: Newton's search from several starts, on a sample of the rows at first."""

import numpy as np

from symbayes.asymptotics.surface import Surface
from symbayes.asymptotics.terms import Array
from symbayes.numeric.newton import Summit, maximize

_CANDIDATES = 200
_STARTS = 4
_SCOUTED_ROWS = 1 << 11
MANY_ROWS = 1 << 15  # Past this, each pass over the rows is worth saving.


def highest(surface: Surface) -> tuple[Summit | None, bool]:
    """The best of the searches, if any could start; and whether another maximum is as high."""
    scout = surface.thinned(_SCOUTED_ROWS)
    starts = _starts(scout)
    summits = _climbed(scout, starts)
    for finer in (surface.thinned(MANY_ROWS), surface):
        if finer.rows > scout.rows:
            # A sample of the rows may be separated where the whole is not, so only its true maxima lead on.
            trusted = _best(summits)[0].outcome == "maximum" if summits else False
            leads = [summit.point for summit in summits if trusted and _is_inside(summit, surface)]
            scout, summits = finer, _climbed(finer, leads) or _climbed(finer, starts, first_only=True)
    return _best(summits) if summits else (None, False)


def _best(summits: list[Summit]) -> tuple[Summit, bool]:
    level = summits[0].value - 1e-9 * max(1, abs(summits[0].value))
    tops = [summit for summit in summits if summit.value >= level]
    # Far along an escape, rounding can make a level stretch pass for a maximum.
    escapes, maxima = ([top for top in tops if top.outcome == kind] for kind in ("escape", "maximum"))
    return (escapes or maxima or tops)[0], len(maxima) > 1


def _is_inside(summit: Summit, surface: Surface) -> bool:
    inside = (summit.point > surface.lower) & (summit.point < surface.upper)
    return summit.outcome == "maximum" and bool(inside.all())


def _climbed(surface: Surface, starts: list[Array], *, first_only: bool = False) -> list[Summit]:
    """The distinct ends of the searches, highest first."""
    summits: list[Summit] = []
    tolerance = 1e-6 if surface.rows > MANY_ROWS else 1e-14
    for start in starts:
        summit = maximize(surface.expansion, start, surface.lower, surface.upper, tolerance)
        if summit is not None and not any(_is_same(summit, other) for other in summits):
            summits.append(summit)
            if first_only:
                break
    return sorted(summits, key=lambda summit: -summit.value)


def _is_same(summit: Summit, other: Summit) -> bool:
    gap = summit.point - other.point
    return summit.outcome == other.outcome and abs(gap @ np.nan_to_num(other.hessian) @ gap) < 1e-3


def _starts(surface: Surface) -> list[Array]:
    """The middle of the box, and the best of many points of all the sizes that the data suggest."""
    generator, (lower, upper) = np.random.default_rng(0), (surface.lower, surface.upper)
    shape = (_CANDIDATES, len(lower))
    data = [column for term in surface.terms for column in term.columns.values()]
    numbers = [abs(float(each)) for term in surface.terms for each in term.expr.atoms() if each.is_Number]
    marks = [
        mark for column in data for mark in (*np.quantile(column, np.linspace(0.1, 0.9, 9)), column.std())
    ]
    pool = np.array(
        [each for each in (*marks, *(numbers if not data else ()), 1.0) if 0 < abs(each) < np.inf]
    )
    spread = generator.choice([-1, 1], shape) * np.exp(generator.normal(-0.5, 1.5, shape))
    draws = np.where(generator.random(shape) < 0.5, generator.choice(pool, shape), spread)
    for term in surface.terms:
        for places, design in zip(term.places, term.designs, strict=True):
            sizes = np.array([np.abs(column).mean() or 1 for column in design]) * len(design)
            draws[:, places] /= sizes
    with np.errstate(all="ignore"):
        share = generator.uniform(0.05, 0.95, shape)
        share[0], draws[0] = 0.5, 0
        distance = np.where(draws == 0, 1, np.abs(draws))
        moved = np.where(
            np.isinf(upper),
            lower + distance,
            np.where(np.isinf(lower), upper - distance, lower + share * (upper - lower)),
        )
    points = np.where((draws > lower) & (draws < upper), draws, moved)
    return [points[0], *points[1:][np.argsort(-surface.values(points[1:]))[:_STARTS]]]
