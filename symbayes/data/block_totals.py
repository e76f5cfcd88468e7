"""One block's share of a statistic, in integers or in floats."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from symbayes.data.block import Block, Polynomial, names_in
from symbayes.data.plan import Job
from symbayes.data.sums import exact_sum, power_sums, product_sum
from symbayes.data.totals import Totals, empty_totals
from symbayes.errors import DataError
from symbayes.numeric.compiler import compile_expression

_CENTRE, _SCALE = sp.Dummy("centre"), sp.Dummy("scale")
_NEARLY_CONSTANT = Fraction(999_999, 1_000_000)


def in_integers(block: Block, job: Job, polynomials: tuple[Any, ...]) -> Totals:
    if job.statistic.is_extreme:
        values, weights = map(block.numerators, polynomials)
        return _extreme_of(values[weights > 0], job.statistic.kind, Fraction(1, polynomials[0].denominator))
    sums = (
        exact_sum(block.numerators(p)) if p.terms[0][1] else p.terms[0][0] * len(block) for p in polynomials
    )
    units = (1 if p.denominator == 1 else Fraction(1, p.denominator) for p in polynomials)
    return Totals(tuple(total * unit for total, unit in zip(sums, units, strict=True)))


def extreme_in_floats(block: Block, job: Job) -> Totals:
    if job.statistic.weight != 1:
        block = block.where(block.floats(job.statistic.weight) > 0)
    values = block.floats(job.statistic.value)
    _require_finite(block, job, [values])
    return _extreme_of(values, job.statistic.kind, 1)._replace(rounded=bool(len(values)))


def _extreme_of(values: np.ndarray, kind: str, unit: Fraction | int) -> Totals:
    if not len(values):
        return empty_totals(kind, 1)
    return Totals((Fraction(values.item(values.argmin() if kind == "min" else values.argmax())) * unit,))


def in_floats(block: Block, job: Job) -> Totals:
    value, weight, summands = job.weighted.value, job.weighted.weight, job.weighted.summands
    if job.statistic.kind != "spread" and job.polynomials and len(block):
        products = tuple(_polynomial_sum(block, polynomial) for polynomial in job.polynomials)
        if None not in products:
            return Totals(products, rounded=True)
    weights = None if weight == 1 else block.floats(weight)
    sums = power_sums(block.floats(value), weights, max(2, len(summands)))
    if sums is not None:
        if len(sums) == 3 and not value.is_Atom and sums[1] ** 2 > _NEARLY_CONSTANT * sums[0] * sums[2]:
            sums = _from_deviations(block, value, weights, sums)
        elif len(sums) == 2 and (block.is_exact(job.inputs) or value.has(sp.Add)):
            # Each term's rounding is made good: a residual cancels within itself, and an evidence
            # cancels most of a sum of log factorials.
            lost = _deviations(block, value, block.floats(value), 1.0)
            sums[1] += Fraction(float(np.sum(lost if weights is None else lost * weights)))
        return Totals(tuple(sums[-len(summands) :]), rounded=True)
    # The value is undefined in some rows. Those are allowed only where the summands have limits.
    regular = np.isfinite(block.floats(value)) & np.isfinite(block.floats(weight))
    edge = block.where(~regular)
    limits = [edge.floats(summand) for summand in summands]
    _require_finite(edge, job, limits)
    at_edge = Totals(tuple(sum(map(Fraction, limit.tolist())) for limit in limits), rounded=True)
    return at_edge.merge(in_floats(block.where(regular), job), "sum")


def _polynomial_sum(block: Block, polynomial: Polynomial) -> Fraction | None:
    """None unless the polynomial is one product: multiplying out (x - c)**2 would lose more than it gains."""
    (coefficient, names), *others = polynomial.terms
    factors = [block.floats(sp.Symbol(name)) for name in names]
    total = None if others else product_sum(factors) if factors else Fraction(len(block))
    return None if total is None else total * coefficient / polynomial.denominator


def _from_deviations(
    block: Block, value: sp.Expr, weights: np.ndarray | None, rough: list[Fraction]
) -> list[Fraction]:
    """Power sums of a value, such as log(x) near x = 1e9, whose own rounding would swamp its spread."""
    mass, total, squares = rough
    centre = float(total / mass)
    relative_variance = float(squares * mass / total**2 - 1)
    scale = abs(centre) * max(math.sqrt(max(relative_variance, 0)), 2.0**-50)
    sums = power_sums(_deviations(block, value, centre, scale), weights, 3)
    if sums is None:
        return rough
    c, first, second = Fraction(centre), sums[1] * Fraction(scale), sums[2] * Fraction(scale) ** 2
    return [sums[0], sums[0] * c + first, sums[0] * c * c + 2 * c * first + second]


def _deviations(block: Block, value: sp.Expr, centre: Any, scale: float) -> np.ndarray:
    """(value - centre) / scale in each row, to 1e-12 however much cancels."""
    columns = tuple(map(sp.Symbol, names_in(value)))
    function = compile_expression((*columns, _CENTRE, _SCALE), (value - _CENTRE) / _SCALE)
    return np.broadcast_to(function(*map(block.floats, columns), centre, scale), len(block))


def _require_finite(block: Block, job: Job, arrays: list[np.ndarray]) -> None:
    finite = np.logical_and.reduce([np.isfinite(array) for array in arrays])
    if not finite.all():
        raise undefined(block, int(np.argmin(finite)), job)


def undefined(block: Block, index: int, job: Job) -> DataError:
    return block.error(index, job.names, f"where {job.statistic.value} is not a finite real number")
