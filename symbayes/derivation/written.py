"""Sums and products that keep the order and the grouping in which a step wrote them."""

from typing import Any

import sympy as sp


class Written(sp.Expr):
    """`doit` gives the ordinary expression."""

    is_commutative = True
    operation: Any

    def doit(self, **hints: Any) -> sp.Expr:
        return self.operation(*(arg.doit(**hints) if isinstance(arg, Written) else arg for arg in self.args))


class WrittenSum(Written):
    """As a logarithm, it prints as one factor for each of its terms: likelihood times prior."""

    operation = sp.Add


class WrittenProduct(Written):
    """A weight times a value, say, which SymPy would multiply together."""

    operation = sp.Mul


class WrittenIntegral(sp.Expr):
    """The integral of args[0] over all values of the vector or matrix args[1]. It is only for reading."""

    is_commutative = True
