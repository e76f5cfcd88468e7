"""Values of parameters, as users get them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symbayes.algebra.results import present


class Coefficient(sp.Symbol):
    """An entry of a vector parameter, named like beta[age]. Answers gather the entries into one column."""

    @property
    def vector(self) -> str:
        return self.name.partition("[")[0]


def hat(variable: sp.Expr) -> sp.Symbol:
    """The name of an estimate in a derivation."""
    stem, *marks = re.findall(r"\w+", str(variable).replace("**", ""))
    return sp.Symbol("_".join([stem, "hat", *marks]))


def vector_of(variable: sp.Expr, variables: Iterable[sp.Expr]) -> sp.MatrixSymbol | None:
    """The vector that a variable is an entry of."""
    if isinstance(variable, Coefficient):
        length = sum(
            isinstance(other, Coefficient) and other.vector == variable.vector for other in variables
        )
        return sp.MatrixSymbol(variable.vector, length, 1)
    return variable.parent if isinstance(variable, MatrixElement) else None


class Estimates(Mapping[Any, Any]):
    """A value for each parameter. It answers to the parameter or to its name.

    >>> best = sb.Model("x ~ Poisson(rate=r)", "r ~ Flat()").observe([2, 0, 3]).mle()
    >>> best, best["r"]
    ({r: 5/3}, 5/3)
    """

    def __init__(self, values: Mapping[Any, Any]) -> None:
        shown = {variable: present(value) for variable, value in values.items()}
        groups: dict[Any, list[Any]] = {}
        for variable, value in shown.items():
            groups.setdefault(vector_of(variable, shown) or variable, []).append(value)
        self._values = {
            key: shown[key] if key in shown else sp.ImmutableMatrix(groups[key]) for key in groups
        }
        self._by_name = {str(key): value for key, value in (shown | self._values).items()}
        self._entries = shown

    def __getitem__(self, key: Any) -> Any:
        if (name := str(key).replace("^", "**")) not in self._by_name:
            raise KeyError(f"{key} is not among the parameters {', '.join(map(str, self))}.")
        return self._by_name[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return "{" + ", ".join(f"{variable}: {value}" for variable, value in self._entries.items()) + "}"
