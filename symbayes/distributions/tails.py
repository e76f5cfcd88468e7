"""The distribution function and the survival function, as formulas or as numbers."""

import numbers
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.entry import as_scalar
from symbayes.algebra.facts import NO_FACTS
from symbayes.algebra.results import exponentiate, merge_logs, present
from symbayes.algebra.special import Exp
from symbayes.algebra.support import Support
from symbayes.algebra.symbols import listing, stand_in
from symbayes.errors import DataError, ModelError
from symbayes.integration.laws import Atom, Formula, Law, Mix, Plate
from symbayes.integration.tails import log_tail
from symbayes.numeric.compiler import compile_expression, evaluate
from symbayes.numeric.integrals import Numeric, Quadrature, Series

POINT = stand_in("x")


def scalar_law(law: Law, wanted: str) -> Law:
    """The law, which must be that of one number; for copies, the law of each."""
    if isinstance(law, Plate):
        return scalar_law(law.base, wanted)
    if len(law.axes) != 1 or not isinstance(law.axis.support, Support) or law.axis.variable.is_Matrix:
        names = listing(axis.variable for axis in law.axes)
        raise ModelError(
            f"{wanted} needs one scalar variable, but this density is in {names}. Take a marginal."
        )
    return law


def as_numbers(law: Law, value: Any) -> np.ndarray | None:
    """The value as floats, if it is given in Python or NumPy numbers and the law has no free symbols."""
    if isinstance(value, sp.Basic | str) or (law.symbols and isinstance(value, numbers.Real | np.generic)):
        return None
    array = np.asarray(value)
    if law.symbols and array.ndim:
        raise ModelError(
            f"An array needs a density without free symbols. Give values to {listing(law.symbols)}."
        )
    if array.dtype.kind in "biuf" or all(isinstance(each, numbers.Real | Decimal) for each in array.flat):
        return None if law.symbols else array.astype(float)
    raise DataError(f"Expected real numbers or a SymPy expression, but got {value!r:.80}.")


def unwrapped(values: np.ndarray) -> Any:
    return values if values.ndim else float(values)


def on_integers(law: Law) -> bool:
    return all(
        part.axis.support.discrete and all(point.is_integer for point in part.axis.support.points or ())
        for part in ([law] if not law.children or law.axis.support.points else law.walk())
    )


def tail_at(law: Law, value: Any, *, upper: bool, log: bool) -> Any:
    """P(X > value) if `upper`, else P(X <= value); or its logarithm."""
    law = scalar_law(law, "A distribution function")
    points = as_numbers(law, value)
    if points is None:
        tail = log_tail(law, as_scalar(value), upper=upper)
        return present(merge_logs(tail) if log else exponentiate(tail))
    return unwrapped(tail_values(law, points, upper=upper, log=log))


def point_masses(law: Law) -> dict[sp.Expr, float]:
    """The atoms of a mixture without free symbols, and their probabilities."""
    if isinstance(law, Atom):
        return {law.value: 1.0}
    masses: dict[sp.Expr, float] = {}
    for log_weight, part in law.parts if isinstance(law, Mix) else ():
        for place, mass in point_masses(part).items():
            masses[place] = masses.get(place, 0.0) + mass * float(np.exp(evaluate(log_weight)))
    return masses


def has_atoms(law: Law) -> bool:
    return any(part.axis.support.points for part in law.walk())


@lru_cache(maxsize=256)
def open_tail(law: Law, upper: bool) -> sp.Expr:
    """The log tail at `POINT`, which is in the support's range and below its upper end."""
    support = law.axis.support
    facts = NO_FACTS.assume(*support.conditions(POINT, interior=not has_atoms(law)))
    facts = facts.assume_positive(support.upper - POINT) if support.upper != sp.oo else facts
    facts = facts.assume_integer(POINT) if on_integers(law) else facts
    tail = log_tail(law, POINT, upper=upper, facts=facts)
    if not law.symbols:
        _prepare(law, tail)
    return tail


def _prepare(law: Law, tail: sp.Expr) -> None:
    """Integrate over the whole range first, so that every part of it reuses that work."""
    supports = [part.axis.support for part in law.walk() if isinstance(part, Formula)]
    for node in tail.atoms(Numeric):
        *inner, (variable, lower, upper) = node.limits
        for support in supports:
            if POINT in node.free_symbols and (lower == support.lower or upper == support.upper):
                whole = node.func(node.function, *inner, (variable, *support.ends))
                if not whole.free_symbols and len(supports) == 1:
                    whole.log_floats()


def tail_values(law: Law, points: np.ndarray, *, upper: bool, log: bool) -> np.ndarray:
    """As `tail_at`, for an array and a law without free symbols."""
    support = law.axis.support
    lowest, highest = map(evaluate, support.ends)
    points = np.floor(points) if on_integers(law) else points
    for atom in {part.value for part in law.walk() if isinstance(part, Atom) and not part.value.is_Integer}:
        nearest = evaluate(atom)  # The float nearest a point mass counts as that point.
        points = np.where((points == nearest) & (nearest < highest), np.nextafter(nearest, np.inf), points)
    closed = support.discrete or has_atoms(law)
    inside = ((points >= lowest) if closed else (points > lowest)) & (points < highest) & np.isfinite(points)
    certain = (points >= highest) != upper
    values = np.where(np.isnan(points), np.nan, np.where(certain, 0.0, -np.inf) if log else certain)
    if inside.any():
        values[inside] = np.minimum(_inner_values(law, points[inside], upper, log), 0 if log else 1)
    return values


def _inner_values(law: Law, points: np.ndarray, upper: bool, log: bool) -> np.ndarray:
    def at(points: np.ndarray, upper: bool, log: bool) -> np.ndarray:
        tail = open_tail(law, upper)
        function = compile_expression((POINT,), tail if log else Exp(tail), relative=not log)
        return np.atleast_1d(function(points.item() if points.size == 1 else points))

    values = at(points, upper, log)
    # An integral that is nearly the whole has fewer right digits than the whole less the rest.
    if (
        open_tail(law, upper).has(Quadrature, Series)
        and (most := values > (np.log(0.9) if log else 0.9)).any()
    ):
        rest = at(points[most], not upper, False)
        values[most] = np.log1p(-rest) if log else 1 - rest
    return values
