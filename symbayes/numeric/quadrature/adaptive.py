"""The driver: survey the integrand, cover the range with panels, and halve those that matter."""

from dataclasses import replace

import numpy as np

from symbayes.numeric.quadrature.ends import Ends, follow
from symbayes.numeric.quadrature.panels import FINAL, GUESSED, Panels, measure
from symbayes.numeric.quadrature.problem import Array, Estimate, Problem, row_log_sum, row_maximum
from symbayes.numeric.quadrature.scan import NOT_AN_ORIGIN, Grid, survey, undefined

MOST_ROUNDS = 120
MOST_PANELS = 4000  # Halvings for one integral at full detail; a coarser search gets fewer.
LEVEL_END = 0.5  # How far the log may stray from its value at an origin, within one plain panel.
PANEL_SHARE = 0.05  # Of the tolerance.


def integrate(problem: Problem, tolerance: float, floor: Array) -> Panels:
    """Panels that hold each integral, to a tolerance relative to the integral of the magnitude.

    No effort goes into errors below `tolerance * exp(floor)`. Nothing is raised: the panels tell what
    diverged and what stayed in doubt. Every row's lower limit must lie below its upper one.
    """
    with np.errstate(all="ignore"):
        grid = survey(problem, floor + np.log(tolerance) - 40)
        panels, ends = _cover(problem, grid)
        if len(ends):
            panels = panels.joined(*follow(problem, ends, tolerance, floor, _total(panels, problem.count)))
        return refine(problem, panels, tolerance, floor)


def _total(panels: Panels, count: int) -> Array:
    return row_log_sum(panels.row, panels.shift + panels.size, count)


def _cover(problem: Problem, grid: Grid) -> tuple[Panels, Ends]:
    """A panel between each two neighbouring points, and an end on each side of each origin."""
    grid, level = _merge_level_ends(problem, grid)
    pairs = np.flatnonzero(grid.row[1:] == grid.row[:-1]) + np.array([[0], [1]])
    is_origin = grid.frame != NOT_AN_ORIGIN
    if problem.discrete:  # The cell that closes a finite sum holds its last term; the first cell is empty.
        left, right = pairs[:, grid.x[pairs[1]] - grid.x[pairs[0]] == 1]
        ceiling = grid.ceiling.copy()
        ceiling[left] = np.fmax(ceiling[left], grid.ceiling[right])
        ceiling[right] = np.fmax(ceiling[right], grid.ceiling[left])
        grid = replace(grid, ceiling=ceiling)
        open_ended = np.isinf(grid.x[pairs])
        closed = pairs[:, ~is_origin[pairs[0]] & ~open_ended[1]]
    else:
        open_ended = is_origin[pairs]
        closed = pairs[:, ~open_ended.any(axis=0)]
    cells = grid[closed]
    row = cells.row[0]

    # Close to an origin, measure from it, so that a power of the distance is seen as one.
    distances = cells.x[:, None] - problem.origins[:, row]
    ratios = np.nan_to_num(np.abs(np.log(distances[1] / distances[0])), nan=0.0, posinf=0.0)
    frame = np.argmax(ratios, axis=0) * (ratios.max(axis=0) > np.log(2)) * (not problem.discrete)
    panels = Panels.guessed(row, frame, _offset(problem, frame, row, cells.x), cells.log, cells.ceiling)
    panels.doubt[undefined(grid)[closed].all(axis=0)] = np.inf

    side, pair = np.nonzero(open_ended)
    limit, inner = grid[pairs[side, pair]], grid[pairs[1 - side, pair]]
    outward = np.isinf(limit.x)
    frame = np.where(outward, 0, limit.frame)
    start = _offset(problem, frame, limit.row, inner.x)
    touching = inner.frame != NOT_AN_ORIGIN
    start = np.where(touching, (start + problem.residuals[inner.frame, limit.row]) / 2, start)
    plain = level[1 - side, pairs[1 - side, pair]]
    both = [np.stack([column, column])[:, plain] for column in (inner.log, inner.ceiling + LEVEL_END)]
    simple = Panels.guessed(limit.row[plain], frame[plain], np.stack([0 * start, start])[:, plain], *both)
    return panels.joined(simple), Ends(limit.row, frame, start, outward)[(start != 0) & ~plain]


def _merge_level_ends(problem: Problem, grid: Grid) -> tuple[Grid, Array]:
    """Where the integrand levels off towards an origin, one plain panel does for all the scales there.

    Returns the points that stay, and for each whether such a panel lies on its right, and on its left.
    """
    index, is_origin = np.arange(len(grid)), grid.frame != NOT_AN_ORIGIN
    level, dropped = np.zeros((2, len(grid)), bool), np.zeros(len(grid), bool)
    if problem.discrete:
        return grid, level
    marked = np.isin(grid.row + 1j * grid.x, np.arange(problem.count)[:, None] + 1j * problem.marks)
    for side, order in enumerate((index[::-1], index)):
        x, log, origins = grid.x[order], grid.log[order], is_origin[order]
        origin = np.maximum.accumulate(np.where(origins, index, 0))
        other = np.minimum.accumulate(np.where(origins, index, index[-1])[::-1])[::-1]
        first, second = (np.minimum(origin + step, index[-1]) for step in (1, 2))
        distance = np.abs(x - x[origin])
        close = (np.abs(log - log[first]) < LEVEL_END) & (distance < np.abs(x[other] - x)) & ~marked[order]
        close &= (np.abs(log[second] - log[first]) < 1e-3) & (distance[second] > 5 * distance[first])
        breaks = np.cumsum(~close)
        run = (breaks == breaks[origin]) & ~origins
        goes_on = np.append(run[1:], False)
        run &= run[np.minimum(second + 1, index[-1])] & (second + 1 < other)  # Two may be level by chance.
        dropped[order] |= run & goes_on
        level[side, order] = run & ~goes_on
    return grid[~dropped], level[:, ~dropped]


def _offset(problem: Problem, frame: Array, row: Array, x: Array) -> Array:
    return x - problem.origins[frame, row] - problem.residuals[frame, row]


def refine(problem: Problem, panels: Panels, tolerance: float, floor: Array) -> Panels:
    """Measure the guessed panels that matter, and halve the measured ones that are in doubt."""
    allowance = np.full(problem.count, MOST_PANELS * problem.detail // 8)
    assumed = np.full(problem.count, -np.inf)
    for _ in range(MOST_ROUNDS):
        total = np.maximum(_total(panels, problem.count), floor)
        # Panels measured against a total that proves too large were measured too roughly.
        shrunk = total < assumed - 1
        panels.state[shrunk[panels.row] & (panels.state == FINAL) & (panels.doubt < np.inf)] = GUESSED
        assumed = np.where(shrunk, total, np.maximum(assumed, total))
        wanted = panels.shift + panels.doubt > (total + np.log(tolerance * PANEL_SHARE))[panels.row]
        allowance[panels.row[(panels.state >= FINAL) & np.isposinf(panels.doubt)]] = 0
        wanted &= (panels.state < FINAL) & (allowance > 0)[panels.row]
        if not wanted.any():
            break
        halved = panels[wanted & (panels.state != GUESSED)]
        allowance -= np.bincount(halved.row, minlength=problem.count)
        fresh = panels[wanted & (panels.state == GUESSED)].joined(halved.halves(problem.discrete))
        panels = panels[~wanted].joined(measure(problem, fresh, tolerance, total))
    return panels


def add_up(panels: Panels, count: int) -> tuple[Estimate, Array]:
    """Each integral, and the log of the integral of the magnitude."""
    row = panels.row
    logs = panels.shift + np.maximum(panels.size, np.where(np.isinf(panels.doubt), -np.inf, panels.doubt))
    shift = row_maximum(row, np.where(np.isfinite(logs), logs, np.nan), count)
    shift[np.isneginf(shift)] = 0.0
    panels = replace(panels, shift=panels.shift - shift[row])
    sizes = np.where(np.isposinf(panels.size), np.inf, np.exp(panels.shift + panels.size))
    value = np.bincount(row, panels.share * sizes, count)
    divergent = np.bincount(row, np.isinf(sizes), count) > 0
    rest = np.where(divergent, np.inf, np.log(np.abs(value)))
    doubt = np.where(divergent, -np.inf, row_log_sum(row, panels.shift + panels.doubt, count))
    return Estimate(shift, rest, np.where(value < 0, -1.0, 1.0), doubt), shift + _total(panels, count)
