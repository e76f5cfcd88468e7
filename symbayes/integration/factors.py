"""Factors of a joint density that repeat over indices, and their part in one entry of an indexed variable."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import Depends, linear_terms, partition
from symbayes.algebra.logs import indicator
from symbayes.algebra.substitution import substitute
from symbayes.algebra.sums import Limit, runs_outside, sum_over
from symbayes.algebra.support import Axis, Support
from symbayes.algebra.symbols import free, fresh_index, involves
from symbayes.errors import ModelError, NoClosedFormError
from symbayes.integration.laws import Law, Plate


@dataclass(frozen=True)
class Factor:
    """A log factor, summed over `limits`, innermost first."""

    log: sp.Expr
    limits: tuple[Limit, ...] = ()

    def total(self, unknown: Depends, facts: Facts) -> sp.Expr:
        return sum_over(self.log, self.limits, unknown, facts)


def loosened(axis: Axis, unknown: Depends) -> tuple[Axis, sp.Expr]:
    """The axis without the bounds that move with the unknowns, and those bounds as a log indicator."""
    support = axis.support
    if support.points or not any(map(unknown, support.ends)):
        return axis, sp.S.Zero
    kept, moving = [], sp.S.Zero
    for end, side, kind in zip(support.ends, (-1, 1), (sp.Max, sp.Min), strict=True):
        fixed, moved = partition(end.args if isinstance(end, kind) else (end,), unknown)
        kept.append(kind(*fixed) if fixed else side * sp.oo)
        for bound in moved:
            half_line = Support(*((bound, sp.oo) if side == -1 else (-sp.oo, bound)))
            moving += sp.Add(*map(indicator, half_line.conditions(axis.variable)))
    return axis.on(support.between(*kept)), moving


def factor_of(law: Law, unknown: Depends, *, in_matrices: bool = False) -> Factor:
    """A law's log density, with indicators for the ends of its support that depend on the unknowns."""
    row, limits = (law.base, law.limits) if isinstance(law, Plate) else (law, ())
    log = row.log_form if in_matrices else row.log_density
    return Factor(log + sp.Add(*(loosened(axis, unknown)[1] for axis in row.axes)), limits)


def split_entry(
    factor: Factor, plate: Plate, entry: sp.Indexed, unknown: Depends, facts: Facts
) -> tuple[sp.Expr, Factor]:
    """The terms of a factor that hold one entry of the plate's variable, and those that hold none."""
    base = entry.base
    terms = linear_terms(factor.log, involves([base]))
    by_pattern: dict[sp.Indexed, sp.Expr] = {}
    for coefficient, part in terms:
        if part == 1:
            continue
        patterns = {node for node in part.atoms(sp.Indexed) if node.base == base}
        coupled = any(base in free(node) for node in sp.preorder_traversal(part) if hasattr(node, "limits"))
        if coupled or len(patterns) != 1:
            raise NoClosedFormError(
                f"The term {part} joins several entries of {base}, so they cannot be taken one at a time."
            )
        (pattern,) = patterns
        by_pattern[pattern] = by_pattern.get(pattern, sp.S.Zero) + coefficient * part
    rows = [
        _rows_with(Factor(log, factor.limits), pattern, plate, entry) for pattern, log in by_pattern.items()
    ]
    varies = involves([base])
    kernel = sp.Add(*(row.total(lambda expr: unknown(expr) or varies(expr), facts) for row in rows))
    return kernel, Factor(sp.Add(*(c for c, part in terms if part == 1)), factor.limits)


def _require_in_range(pattern: sp.Indexed, ranges: dict[sp.Expr, Any], allowed: list[Any]) -> None:
    """A shifted index, as in t[j + 1], must not run past the entries that have a prior."""
    for index, ends in zip(pattern.indices, allowed, strict=True):
        shift, runner = index.as_coeff_Add()
        if ends is not None and runner in ranges:
            first, last = (end + shift for end in ranges[runner])
            if runs_outside(first, last, *ends):
                raise ModelError(
                    f"{pattern} runs from entry {first} to {last}, but the prior of {pattern.base} is for "
                    f"{ends[0]} to {ends[1]}. Give the prior its range with .over()."
                )


def _rows_with(factor: Factor, pattern: sp.Indexed, plate: Plate, entry: sp.Indexed) -> Factor:
    """The rows of a factor in which `pattern` is `entry`.

    An index that runs over the plate's own range is fixed; any other must match, which a delta selects.
    """
    ranges = {limit[0]: limit[1:] for limit in factor.limits}
    own = {limit[0]: limit[1:] for limit in plate.limits}
    plate_indices = plate.axis.symbol.indices
    as_plate = dict(zip(pattern.indices, plate_indices, strict=True))
    _require_in_range(pattern, ranges, [own.get(index) for index in plate_indices])
    fixed: dict[sp.Expr, sp.Expr] = {}
    for index, own_index, wanted in zip(pattern.indices, plate_indices, entry.indices, strict=True):
        same_range = index in ranges and tuple(substitute(end, as_plate) for end in ranges[index]) == own.get(
            own_index
        )
        if same_range and index not in fixed:
            fixed[index] = wanted
    renamed = dict(fixed)
    taken = free(factor.log) | free(entry) | ranges.keys()
    for index in ranges.keys() - fixed.keys():
        if index in free(entry):
            renamed[index] = fresh_index(taken | free(sp.Tuple(*renamed.values())))
    indices = [substitute(index, renamed) for index in pattern.indices]
    weight = sp.Mul(*(sp.KroneckerDelta(*pair) for pair in zip(indices, entry.indices, strict=True)))
    limits = tuple(
        tuple(substitute(part, renamed) for part in limit) for limit in factor.limits if limit[0] not in fixed
    )
    return Factor(weight * substitute(factor.log, renamed | {pattern: entry}), limits)
