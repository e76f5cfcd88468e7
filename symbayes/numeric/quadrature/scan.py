"""Finding where an integrand lives: a scan over all scales, and a climb to the top of every peak."""

from dataclasses import dataclass

import numpy as np

from symbayes.numeric.quadrature.problem import (
    LOWER,
    UPPER,
    Array,
    Points,
    Problem,
    Table,
    middle,
    row_maximum,
)

NOT_AN_ORIGIN = -1
NEGLIGIBLE = 80.0  # A log this far below the highest needs no digits, however wide its cell.
DEEP = 1e4
ROUGH = 1e-2
FURTHER = np.array([2, 4, 8, 16, 32, 64, 128, 256])  # Decades past the scan.
MOST_PEAKS = 64
MOST_CLIMBS = 80
RESOLVED_DROP = 2.0
PEAK_LADDER = np.array([4.0, 9.0, 20.0])  # In standard deviations.


@dataclass(frozen=True)
class Grid(Table):
    """Points with the log of the integrand and the most that it can be. An origin has its frame, and nan."""

    row: Array
    x: Array
    frame: Array
    log: Array
    ceiling: Array

    def ordered(self) -> "Grid":
        """Sorted by row and position, each place once: as a limit, else as an origin, else as a point."""
        rank = np.where(self.frame == NOT_AN_ORIGIN, 2, ~np.isin(self.frame, (LOWER, UPPER)))
        grid = self[np.lexsort((rank, self.x, self.row))]
        repeated = (grid.x[1:] == grid.x[:-1]) & (grid.row[1:] == grid.row[:-1]) & (grid.frame[1:] != UPPER)
        return grid[np.append(True, ~repeated)]


def survey(problem: Problem, floor: Array) -> Grid:
    """A grid between whose neighbouring points the integrand is, as far as can be seen, monotone."""
    grid = _extended(problem, scan(problem, floor), floor)
    peaks = climb(problem, grid, floor)
    if not len(peaks):
        return grid
    # Round numbers, so that the similar integrals of a batch share their nodes.
    widths = [2.0 ** (np.round(2 * np.log2(peaks.width(side))) / 2) for side in (0, 2)]
    unit = 2.0 ** np.floor(np.log2(np.minimum(*widths) / 4))
    centre = np.round(peaks.x[:, 1:2] / unit) * unit
    centre = np.where(np.isfinite(centre), centre, peaks.x[:, 1:2])
    reach = np.concatenate([-widths[0] * PEAK_LADDER, widths[1] * PEAK_LADDER], axis=1)
    row, x = _admissible(
        problem, np.repeat(peaks.row, 1 + reach.shape[1]), np.hstack([centre, centre + reach])
    )
    top = np.maximum(_highest(problem, grid), row_maximum(peaks.row, peaks.log[:, 1], problem.count))
    grid = grid[~_explained(problem, grid, peaks)]
    return grid.joined(_measure(problem, row, x, np.maximum(floor, top - NEGLIGIBLE))).ordered()


def _explained(problem: Problem, grid: Grid, peaks: "Peaks") -> Array:
    """The points that lie on the bell of the peak beside them, and would only cut its panels up."""
    explained = np.zeros(len(grid), bool)
    rank = np.arange(len(peaks)) - np.searchsorted(peaks.row, peaks.row)
    for layer in (peaks[rank == k] for k in range(min(4, rank.max() + 1) * (not problem.discrete))):
        near = np.flatnonzero(np.isin(grid.row, layer.row))
        peak = layer[np.searchsorted(layer.row, grid.row[near])]
        away = grid.x[near] - peak.x[:, 1]
        drop = (away / np.where(away < 0, peak.width(0)[:, 0], peak.width(2)[:, 0])) ** 2 / 2
        fits = np.abs(peak.log[:, 1] - grid.log[near] - drop) < 0.5 + drop / 2
        explained[near] |= fits & (drop < PEAK_LADDER[1] ** 2 / 2)
    # Beside an origin the points are spaced for its powers, and stay.
    chosen = np.flatnonzero(explained)
    gap = np.fmin.reduce(np.abs(grid.x[chosen] - problem.origins[:, grid.row[chosen]]))
    marked = np.any(grid.x[chosen, None] == problem.marks[grid.row[chosen]], axis=1)
    reach = row_maximum(peaks.row, np.maximum(peaks.width(0), peaks.width(2))[:, 0], problem.count)
    explained[chosen] = ~marked & (gap > reach[grid.row[chosen]])
    return explained


def scan(problem: Problem, floor: Array) -> Grid:
    """The integrand at the marks and at distances of every size from each origin."""
    origins = problem.origins
    lower, upper = origins[LOWER], origins[UPPER]
    near = np.arange(-3 * problem.detail, 3 * problem.detail + 1) / problem.detail
    far = np.arange(4, 13) if problem.detail > 1 else np.array([6, 12])
    distances = 10.0 ** np.concatenate([-far, near, far])
    unit = np.minimum(upper - lower, np.maximum(1, np.abs(origins)))
    if problem.discrete:
        unit, distances = np.ones_like(unit), np.append(distances[distances >= 1], [0, 2])
    ladders = origins[..., None] + unit[..., None] * np.concatenate([-distances, distances])
    even = lower[:, None] + (upper - lower)[:, None] * np.linspace(0, 1, 4 * problem.detail + 1)[1:-1]
    candidates = np.hstack([*ladders, even, problem.marks, problem.hints])
    row, x = _admissible(problem, np.repeat(np.arange(problem.count), candidates.shape[1]), candidates)
    points = _blank(row, x, np.full_like(row, NOT_AN_ORIGIN))
    return _fill(problem, points.joined(_origins(problem)).ordered(), floor)


def _extended(problem: Problem, grid: Grid, floor: Array) -> Grid:
    """With further points, up to where it turns, if the integrand still climbs towards 0 or infinity."""
    found = []
    ends = np.flatnonzero(
        (grid.frame != NOT_AN_ORIGIN) & (np.isinf(grid.x) | ((grid.x == 0) & (not problem.discrete)))
    )
    for side in (1, -1):
        end = ends[(ends + 3 * side >= 0) & (ends + 3 * side < len(grid))]
        last, before, earlier = (grid[end + steps * side] for steps in (1, 2, 3))
        climbing = (last.log >= before.log) & (last.log > earlier.log + 0.5) & (earlier.row == grid.row[end])
        end, last = end[climbing], last[climbing]
        if not end.size:
            continue
        x = last.x[:, None] * 10.0 ** np.where(grid.x[end, None] == 0, -FURTHER, FURTHER)
        row = np.repeat(last.row, len(FURTHER)).reshape(x.shape)
        within = np.abs(np.log(np.abs(x))) < np.log(problem.patience)
        if not within.any():
            continue
        points = Points.at(row[within], x[within])
        # Further out, what floats cannot tell would take multiprecision.
        level = np.where(FURTHER <= 8, np.maximum(floor[last.row], last.log - NEGLIGIBLE)[:, None], np.inf)
        values = problem.integrand(points, ROUGH, level[within])
        logs, ceilings = np.full((2, *x.shape), np.nan)
        logs[within], ceilings[within] = values.log, values.ceiling
        least = np.hstack([(2 * last.log - last.ceiling)[:, None], (2 * logs - ceilings)[:, :-1]])
        turned = ceilings < least - 1
        kept = turned.any(axis=1)[:, None] & (np.cumsum(turned, axis=1) - turned == 0)
        found.append(Grid(row, x, np.full_like(row, NOT_AN_ORIGIN), logs, ceilings)[kept])
    return grid.joined(*found).ordered() if found else grid


def _blank(row: Array, x: Array, frame: Array) -> Grid:
    return Grid(row, x, frame, np.full_like(x, np.nan), np.full_like(x, np.nan))


def _origins(problem: Problem) -> Grid:
    origins = problem.origins
    wanted = (origins > origins[LOWER]) & (origins < origins[UPPER]) & (not problem.discrete)
    wanted[[LOWER, UPPER]] = True
    frame, row = np.nonzero(wanted)
    # A sum's cell holds its left edge and not its right one, so the limits lie just outside the range.
    outside = problem.discrete * ((frame == UPPER) * 1.0 - (frame == LOWER))
    return _blank(row, origins[wanted] + outside, frame)


def _admissible(problem: Problem, row: Array, x: Array) -> tuple[Array, Array]:
    """The points that lie in the range, and that floats can tell from every origin."""
    x = x.ravel()
    if problem.discrete:  # In pairs, so that a summand which vanishes at every other integer is seen.
        row, x = np.tile(row, 2), np.round(np.append(x, x + 1))
    inside = np.isfinite(x) & (x >= problem.origins[LOWER, row]) & (x <= problem.origins[UPPER, row])
    row, x = row[inside], x[inside]
    if problem.discrete:
        return row, x
    clear = ~np.any(np.abs(x - problem.origins[:, row]) <= 16 * np.spacing(np.abs(x)), axis=0)
    return row[clear], x[clear]


def _highest(problem: Problem, grid: Grid) -> Array:
    """For each row, a log that the integrand is known to reach."""
    return row_maximum(grid.row, np.where(grid.ceiling - grid.log < 10, grid.log, np.nan), problem.count)


def _fill(problem: Problem, grid: Grid, floor: Array) -> Grid:
    """Guess everywhere, then work harder where it matters. Far out, floats overflow and it seldom does."""
    inner = np.flatnonzero(grid.frame == NOT_AN_ORIGIN)
    points = Points.at(grid.row[inner], grid.x[inner])
    values = problem.guess(points)
    untried = np.ones(len(points), bool)
    while True:
        grid.log[inner], grid.ceiling[inner] = values.log, values.ceiling
        level = np.maximum(floor, _highest(problem, grid) - NEGLIGIBLE)[grid.row]
        # While no value can be trusted, the likeliest goes first, and sets the level for the others.
        likeliest = row_maximum(points.row, np.where(untried, values.log, np.nan), problem.count)[grid.row]
        notable = np.where(
            np.isneginf(level),
            ~(grid.log < likeliest) & (np.isneginf(likeliest) | ~np.isnan(grid.log)),
            grid.ceiling > level,
        )
        chosen = (notable[inner - 1] | notable[inner] | notable[inner + 1] | undefined(grid)[inner]) & untried
        chosen &= values.misses(ROUGH, level[inner])
        if not chosen.any():
            return grid
        values = problem.improve(points, values, ROUGH, np.where(chosen, level[inner], np.inf))
        untried &= ~chosen


def undefined(grid: Grid) -> Array:
    """The unknown values, but for runs from a finite one out to an origin, or between very low ones."""
    unknown = np.isnan(grid.log) & (grid.frame == NOT_AN_ORIGIN)
    index = np.arange(len(grid))
    before = grid.log[np.maximum.accumulate(np.where(unknown, 0, index))]
    after = grid.log[np.minimum.accumulate(np.where(unknown, index[-1], index)[::-1])[::-1]]
    to_origin = (np.isfinite(before) & np.isnan(after)) | (np.isnan(before) & np.isfinite(after))
    highest = np.fmax(before, after)
    deep = np.isfinite(highest) & (
        highest < row_maximum(grid.row, grid.log, grid.row[-1] + 1)[grid.row] - DEEP
    )
    return unknown & ~to_origin & ~deep


def _measure(problem: Problem, row: Array, x: Array, floor: Array) -> Grid:
    values = problem.integrand(Points.at(row, x), ROUGH, floor[row])
    return Grid(row, x, np.full_like(row, NOT_AN_ORIGIN), values.log, values.ceiling)


@dataclass(frozen=True)
class Peaks(Table):
    """Brackets: three points a row, the middle one highest."""

    row: Array
    x: Array
    log: Array

    def width(self, side: int) -> Array:
        """The standard deviation of the normal curve that falls as far on that side (0 or 2), as a column."""
        drops = np.clip(self.log[:, 1:2] - self.log, 0.1, 10)
        widths = np.abs(self.x - self.x[:, 1:2]) / np.sqrt(2 * drops)
        # A side that has hardly begun to fall says little, and the other one is heard too.
        return np.where(drops[:, side] > 0.1, widths[:, side], widths.max(axis=1))[:, None]

    def unresolved(self, least_gap: float) -> Array:
        centre, top = self.x[:, 1:2], self.log[:, 1:2]
        wide = np.abs(self.x - centre) > np.maximum(least_gap, 4 * np.spacing(np.abs(centre)))
        drop = RESOLVED_DROP + 1e-14 * np.abs(top)
        # Two points may be level because the peak stands between them.
        vertex, curvature = self._parabola()
        hidden = (curvature * (vertex - centre[:, 0]) ** 2 / 2 > drop[:, 0]) & wide[:, [0, 2]].all(axis=1)
        return np.any(wide & (top - self.log > drop), axis=1) | hidden

    def _parabola(self) -> tuple[Array, Array]:
        """The top and the curvature of the parabola through the bracket."""
        (left, centre, right), (at_left, top, at_right) = self.x.T, self.log.T
        rise, fall = (top - at_left) / (centre - left), (top - at_right) / (right - centre)
        curvature = 2 * (rise + fall) / (right - left)
        return (left + centre) / 2 + rise / curvature, curvature

    def trials(self) -> Array:
        """The middle of each side, and three points about the top of the parabola through the bracket."""
        (left, centre, right), (vertex, curvature) = self.x.T, self._parabola()
        step = np.maximum(curvature**-0.5, 2 * np.spacing(np.abs(vertex)))
        x = np.stack([middle(left, centre), middle(centre, right), vertex - step, vertex, vertex + step], 1)
        return np.where((x > left[:, None]) & (x < right[:, None]), x, np.nan)

    def narrowed(self, x: Array, log: Array) -> "Peaks":
        """The brackets round the highest of their own points and these."""
        x, log = np.hstack([self.x[:, [1, 0, 2]], x]), np.hstack([self.log[:, [1, 0, 2]], log])
        best = np.argmax(np.where(np.isnan(log), -np.inf, log), axis=1)[:, None]
        centre = np.take_along_axis(x, best, 1)
        left = np.argmax(np.where(x < centre, x, -np.inf), axis=1)[:, None]
        right = np.argmin(np.where(x > centre, x, np.inf), axis=1)[:, None]
        chosen = np.hstack([left, best, right])
        return Peaks(self.row, np.take_along_axis(x, chosen, 1), np.take_along_axis(log, chosen, 1))


def brackets(grid: Grid) -> Peaks:
    """The grid's highest local maxima."""
    log = grid.log
    # A point that overflowed counts as low, but no bracket reaches across an origin.
    low = np.where(np.isnan(log) & (grid.frame == NOT_AN_ORIGIN), -np.inf, log)
    centre = 1 + np.flatnonzero((low[1:-1] >= low[:-2]) & (low[1:-1] > low[2:]) & np.isfinite(log[1:-1]))
    centre = centre[np.lexsort((-log[centre], grid.row[centre]))]
    row = grid.row[centre]
    centre = centre[np.arange(len(row)) - np.searchsorted(row, row) < MOST_PEAKS]
    triple = centre[:, None] + np.array([-1, 0, 1])
    return Peaks(grid.row[centre], grid.x[triple], low[triple])


def climb(problem: Problem, grid: Grid, floor: Array) -> Peaks:
    """Narrow brackets round those peaks that are sharper than the grid."""
    least_gap = float(problem.discrete)
    peaks = brackets(grid)
    peaks = peaks[peaks.unresolved(least_gap)]
    level = np.maximum(floor, _highest(problem, grid) - NEGLIGIBLE)
    for _ in range(MOST_CLIMBS):
        active = np.flatnonzero(peaks.unresolved(least_gap))
        if not active.size:
            break
        climbing = peaks[active]
        x = np.round(climbing.trials()) if problem.discrete else climbing.trials()
        x[np.any(x[..., None] == climbing.x[:, None], axis=2)] = np.nan
        tried = ~np.isnan(x)
        log = np.full_like(x, np.nan)
        log[tried] = _measure(problem, climbing.row[np.nonzero(tried)[0]], x[tried], level).log
        peaks = peaks.updated(active, climbing.narrowed(x, np.where(tried & np.isnan(log), -np.inf, log)))
        level = np.maximum(level, row_maximum(peaks.row, peaks.log[:, 1], problem.count) - NEGLIGIBLE)
    return peaks
