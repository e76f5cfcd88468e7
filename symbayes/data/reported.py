"""From the summaries that a user types to the totals that a `Summary` holds."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import sympy as sp

from symbayes.algebra.entry import as_scalar
from symbayes.algebra.special import LogGamma
from symbayes.data.columns import read_column
from symbayes.data.statistic import COUNT, Statistic
from symbayes.data.totals import Totals
from symbayes.errors import DataError

UNNAMED = sp.Symbol("the data")
"""Stands for the column that `mean`, `sum` and the like describe, until a model names it."""


def reported_totals(fields: Mapping[str, Any], sums: Mapping[Any, Any] | None) -> dict[Statistic, Totals]:
    given = {name: _number(name, value) for name, value in fields.items() if value is not None}
    n, mean, sd = (given.get(name) for name in ("n", "mean", "sample_sd"))
    if n is None:
        raise DataError("A Summary needs the number of observations, as in Summary(n=4, mean=2.1).")
    for name in ("n", "sample_sd"):
        if name in given and is_below(given[name], Totals((0,))):
            raise DataError(f"A Summary needs {name} >= 0, but {name} is {fields[name]}.")
    (count,) = n.values
    held = {COUNT: Totals(n.values, n.rounded and count % 1 != 0)}
    total = given.get("sum")
    if mean is not None:
        implied = Totals((count * mean.values[0],), mean.rounded or held[COUNT].rounded)
        if total is not None and differ(total, implied):
            raise DataError(
                f"The sum is {fields['sum']}, which is not n times the mean. Give only one of them."
            )
        total = total or implied
    if total is not None:
        held[Statistic("sum", UNNAMED)] = total
    if sd is not None or (count == 1 and total is not None):
        held[Statistic("spread", UNNAMED)] = _spread(held[COUNT], total, sd or Totals((0,)))
    held.update((Statistic(kind, UNNAMED), given[kind]) for kind in ("min", "max") if kind in given)
    if not isinstance(sums, Mapping | None):
        raise DataError("A Summary's sums are a mapping from expression to total, as in sums={x**2: 25.95}.")
    for key, value in (sums or {}).items():
        held[Statistic("sum", _summand(key))] = _number(f"the sum of {key}", value)
    return held


def is_below(left: Totals, right: Totals) -> bool:
    """Whether one number is provably less than another, by more than floats' rounding explains."""
    a, b = (sp.sympify(side.values[0], strict=True) for side in (left, right))
    slack = (abs(a) + abs(b)) / 2**48 if left.rounded or right.rounded else 0
    return bool((a - b + slack).is_extended_negative)


def differ(left: Totals, right: Totals) -> bool:
    return is_below(left, right) or is_below(right, left)


def _spread(n: Totals, total: Totals | None, sd: Totals) -> Totals:
    """Without a mean this holds the spread alone, which cannot be merged."""
    (count,) = n.values
    if sd.values[0] != 0 and not is_below(Totals((1,)), n) and not isinstance(count, sp.Basic):
        raise DataError("A sample_sd needs more than one observation. Check n, or leave sample_sd out.")
    spread, rounded = (count - 1) * sd.values[0] ** 2, sd.rounded or n.rounded
    if total is None or count == 0:
        return Totals((spread,), rounded)
    squares = spread + total.values[0] ** 2 * Fraction(1) / count
    return Totals((count, total.values[0], squares), rounded or total.rounded)


def _number(name: str, value: Any) -> Totals:
    try:
        (item,) = read_column(name, [value]).tolist()
        return Totals((Fraction(item),), rounded=True) if isinstance(item, float) else Totals((item,))
    except (DataError, ValueError, OverflowError):
        raise DataError(f"A Summary needs one finite real number for {name}, not {value!r:.60}.") from None


def _summand(key: Any) -> sp.Expr:
    """The key in plain symbols named after the columns: x[i] and a positive x both become x."""
    if isinstance(key, str):
        if not key.isidentifier():
            raise DataError(f"Write the key {key!r:.60} of sums as a SymPy expression, such as x**2.")
        return sp.Symbol(key)
    expr = as_scalar(key)
    if expr.is_number:
        raise DataError(f"The keys of sums are expressions in the data, such as x**2, but one is {expr}.")
    # SymPy's spellings of a log factorial become the one that models ask for.
    z = sp.Wild("z")
    expr = expr.replace(sp.log(sp.factorial(z)), LogGamma(z + 1)).replace(sp.log(sp.gamma(z)), LogGamma(z))
    expr = expr.replace(sp.loggamma, LogGamma)
    expr = expr.xreplace({entry: sp.Symbol(entry.name.partition("[")[0]) for entry in expr.atoms(sp.Indexed)})
    return expr.xreplace({symbol: sp.Symbol(symbol.name) for symbol in expr.free_symbols})
