"""Completing the square, keeping every square weighted and centred."""

from collections.abc import Iterable
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.forms import common_factor, product, tidy


class Square(NamedTuple):
    """weight * (v - centre)**2 + remainder."""

    weight: sp.Expr
    centre: sp.Expr
    remainder: sp.Expr = sp.S.Zero


def _pool_two(first: Square, second: Square) -> Square | None:
    """The identity for pooled sums of squares. Unlike expanding, it never subtracts large numbers."""
    remainder = first.remainder + second.remainder
    shared, (left, right) = common_factor([first.weight, second.weight])
    if left.could_extract_minus_sign() and right.could_extract_minus_sign():
        shared, left, right = -shared, -left, -right
    total = tidy(left + right)
    if total == 0:
        return None
    if first.centre == second.centre:
        return Square(product(shared, total), first.centre, remainder)
    gap = tidy(first.centre - second.centre)
    gap = -gap if gap.could_extract_minus_sign() and not gap.is_Add else gap
    return Square(
        product(shared, total),
        tidy(tidy(left * first.centre + right * second.centre) / total),
        remainder + product(shared, left, right, gap**2, 1 / total),
    )


def pool(squares: Iterable[Square], slope: sp.Expr = sp.S.Zero) -> Square | None:
    """The sum of the squares and of `slope * v` as one square; None if no square is left."""
    first, *others = squares
    pooled: Square | None = first
    for square in others:
        if pooled is None or (pooled := _pool_two(pooled, square)) is None:
            return None
    if pooled is None or slope == 0:
        return pooled
    shift = tidy(product(slope, 1 / pooled.weight) / 2)
    remainder = pooled.remainder + slope * pooled.centre - product(pooled.weight, shift**2)
    return Square(pooled.weight, tidy(pooled.centre - shift), remainder)
