"""What a model asks of its data. Both records are written in plain symbols named after the columns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import sympy as sp

_POWER_SUMS = {"mean": 2, "spread": 3}
_WORDS = {"spread": "centred sum of squares", "min": "minimum", "max": "maximum"}


@dataclass(frozen=True)
class Statistic:
    """A "sum", "mean", "spread", "min" or "max" of `value` over the rows, each weighted by `weight`.

    The spread is sum(weight * (value - mean)**2). Where the weight is 0 and the value is undefined,
    as for x/t weighted by t**2, a row adds its limit: x**2 to that spread.
    """

    kind: str
    value: Any
    weight: Any = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", sp.sympify(self.value, strict=True))
        object.__setattr__(self, "weight", sp.sympify(self.weight, strict=True))

    def __str__(self) -> str:
        if self == COUNT:
            return "the number of observations n"
        weighting = "" if self.weight == 1 else f" weighted by {self.weight}"
        return f"the {_WORDS.get(self.kind, self.kind)} of {self.value}{weighting}"

    @property
    def is_extreme(self) -> bool:
        return self.kind in ("min", "max")

    @property
    def symbols(self) -> set[sp.Basic]:
        return self.value.free_symbols | self.weight.free_symbols

    @property
    def summands(self) -> tuple[sp.Expr, ...]:
        """The expressions, weight * value**k, whose plain sums give this statistic and merge by adding."""
        if self.is_extreme:
            return ()
        powers = [1] if self.kind == "sum" else range(_POWER_SUMS[self.kind])
        return tuple(_weighted_power(self.value, self.weight, power) for power in powers)

    def replace(self, mapping: dict[sp.Basic, sp.Basic]) -> Statistic:
        return Statistic(self.kind, self.value.xreplace(mapping), self.weight.xreplace(mapping))


COUNT = Statistic("sum", 1)


@dataclass(frozen=True)
class Check:
    """In every row `expr` must be "nonnegative", "positive", an "integer" or a "member" of `values`.

    `text` is the rule as the user should read it, such as "x <= trials".
    """

    expr: Any
    kind: str
    text: str
    values: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "expr", sp.sympify(self.expr, strict=True))
        object.__setattr__(self, "values", tuple(sp.sympify(value, strict=True) for value in self.values))

    @property
    def implies_integer(self) -> bool:
        return self.kind == "integer" or (self.kind == "member" and all(v.is_Integer for v in self.values))

    def fails_at(self, value: sp.Expr) -> bool:
        """Whether this value of `expr` provably breaks the rule."""
        if self.kind == "member":
            return all((value - member).is_zero is False for member in self.values)
        return value is sp.nan or getattr(value, f"is_{self.kind}") is False


@lru_cache(maxsize=1024)
def _weighted_power(value: sp.Expr, weight: sp.Expr, power: int) -> sp.Expr:
    product = weight * value**power
    cancels = weight != 1 and not product.is_polynomial() and product.is_rational_function()
    return sp.cancel(product) if cancels else product
