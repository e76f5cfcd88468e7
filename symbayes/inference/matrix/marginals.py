"""The posterior of one entry of a vector."""

from __future__ import annotations

from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symbayes.algebra.symbols import fresh_name
from symbayes.distributions import Density
from symbayes.errors import ModelError, NoClosedFormError
from symbayes.inference.posterior import posterior
from symbayes.inference.state import State
from symbayes.integration.matrix.laws import MatrixMember


def _entry(state: State, wanted: Any) -> tuple[str, sp.Expr, sp.Expr] | None:
    """The matrix's name, the row and the column, for `beta[1, 0]` or the name of a column of the data."""
    if isinstance(wanted, MatrixElement):
        return str(wanted.parent), wanted.i, wanted.j
    if str(wanted) not in {axis.key.name for axis in state.structure.axes}:
        for name, labels in state.labels.items():
            if str(wanted) in labels:
                return name, sp.Integer(labels.index(str(wanted))), sp.S.Zero
    return None


def posterior_of(state: State, wanted: tuple[Any, ...]) -> Density:
    """As `posterior`, where a tuple stands for its symbols, and an entry of a vector may be asked for."""
    wanted = tuple(
        part for each in wanted for part in (each if isinstance(each, tuple | sp.Tuple) else [each])
    )
    if len(wanted) != 1 or (found := _entry(state, wanted[0])) is None:
        return posterior(state, wanted)
    name, row, column = found
    whole = posterior(state, (name,))
    law = whole.law
    diagonal = isinstance(law, MatrixMember) and (law.rule.kind != "definite" or row == column)
    if not (isinstance(law, MatrixMember) and diagonal and law.rule.entry_law):
        raise NoClosedFormError(f"The law of {wanted[0]} is in no family. Sample the posterior of {name}.")
    if row.is_negative or (law.size - row).is_nonpositive:
        raise ModelError(f"{name} has the entries 0 to {law.size - 1}.")
    label = law.labels[row] if law.labels else f"{name}_{row}"
    symbol = sp.Symbol(fresh_name([label], law.symbols))
    return whole._like(law.rule.entry_law(symbol, row, **law.parameters))
