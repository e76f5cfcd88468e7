"""The laws of some of a vector's entries, and expectations that need only its first two moments."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symbayes.algebra.facts import Condition
from symbayes.algebra.forms import linear_terms
from symbayes.algebra.logs import log_of
from symbayes.algebra.matrix.entries import entry, sized_entries
from symbayes.algebra.matrix.nodes import opened
from symbayes.algebra.matrix.products import Matrix, explicit, multiply, transpose
from symbayes.algebra.symbols import free, fresh_name, involves
from symbayes.errors import ModelError
from symbayes.integration.laws import Atom, Chain, Law, Mix
from symbayes.integration.matrix.laws import MatrixMember


def narrowed(law: Law, expr: sp.Basic) -> Law:
    """The law of just those symbols of a tuple that the expression holds, where the family has it."""
    if not isinstance(law, MatrixMember) or not isinstance(law.variable, sp.Tuple):
        return law
    places = [k for k, axis in enumerate(law.axes) if axis.key in free(expr)]
    if len(places) == 1 and law.rule.entry_law:
        return law.rule.entry_law(law.variable[places[0]], places[0], **law.parameters)
    if law.rule.kind != "real" or len(places) == len(law.axes):
        return law
    pick = explicit(sp.ImmutableMatrix(sp.eye(len(law.axes))[places, :]))

    def picked(value: Matrix) -> Matrix:
        return multiply(pick, value) if value.cols == 1 else multiply(pick, value, transpose(pick))

    values = tuple(picked(value) if value.is_Matrix else value for value in law.values)
    return replace(law, variable=sp.Tuple(*(law.variable[k] for k in places)), values=values)


def as_finite(law: Law) -> Law:
    """An outcome's law as a list of its values and their probabilities; any other law as it is."""
    if not isinstance(law, MatrixMember) or not law.rule.labelled:
        return law
    logs = tuple(log_of(each, law.facts) for each in sized_entries(law.values[0]))
    atoms = tuple(Atom(law.variable, sp.Integer(k)) for k in range(len(logs)))
    return Mix(logs, sp.S.Zero, atoms, tuple(each for each in law.requirements if free(each.gap)))


def entry_symbols(law: MatrixMember, taken: frozenset[sp.Basic]) -> list[sp.Symbol]:
    """A symbol for each entry of a `MatrixSymbol` column."""
    if not law.size.is_Integer:
        raise ModelError(
            f"The entries of {law.variable} need a number for its length {law.size}. Use subs()."
        )
    names = law.labels or [f"{law.variable.name}_{k}" for k in range(law.size)]
    return [sp.Symbol(fresh_name([name], taken)) for name in names]


def in_entries(law: Law, *exprs: sp.Basic) -> tuple[Law, list[sp.Basic]]:
    """The law with a tuple of symbols for each `MatrixSymbol` column, and the expressions in those."""
    if isinstance(law, Mix):
        parts = [in_entries(component, *exprs) for component in law.components]
        return replace(law, components=tuple(part for part, _ in parts)), parts[0][1]
    factors = list(law.factors if isinstance(law, Chain) else [law])
    taken = law.symbols | {axis.key for axis in law.axes}
    swaps = {}
    for place, factor in enumerate(factors):
        if isinstance(factor, MatrixMember) and factor.variable.is_Matrix and factor.rule.kind != "definite":
            symbols = entry_symbols(factor, taken)
            taken |= set(symbols)
            swaps[factor.variable.name] = symbols
            factors[place] = replace(factor, variable=sp.Tuple(*symbols), labels=())
    if any(each.name in swaps for factor in factors for each in factor.symbols):
        raise ModelError("One vector here depends on another. Take the marginal of one of them.")

    def renamed(expr: sp.Basic) -> sp.Basic:
        expr = opened(expr)
        elements = [each for each in expr.atoms(MatrixElement) if str(each.parent) in swaps]
        if outside := [each for each in elements if each.i not in range(len(swaps[str(each.parent)]))]:
            raise ModelError(f"There is no entry {outside[0]}.")
        return expr.xreplace({each: swaps[str(each.parent)][each.i] for each in elements})

    return Chain(tuple(factors)) if factors[1:] else factors[0], [renamed(expr) for expr in exprs]


def by_moments(law: MatrixMember, quantity: sp.Expr) -> tuple[sp.Expr, tuple[Condition, ...]] | None:
    """E[quantity] and the conditions for it to exist, if it is at most quadratic in a tuple's symbols."""
    if not isinstance(law.variable, sp.Tuple):
        return None
    places = {symbol: k for k, symbol in enumerate(law.variable)}
    mean = law.rule.first_moment(**law.parameters)
    total, conditions = sp.S.Zero, [*mean.conditions]
    for scalar, part in linear_terms(quantity, involves(free(law.variable)), powers=True):
        powers = {} if part == 1 else part.as_powers_dict()
        if not powers.keys() <= places.keys() or sorted(powers.values()) not in ([], [1], [2], [1, 1]):
            return None
        found = [places[symbol] for symbol, power in powers.items() for _ in range(power)]
        total += scalar * sp.Mul(*(entry(mean.value, k, 0) for k in found))
        if len(found) == 2:
            spread = law.rule.spread(**law.parameters)
            total += scalar * entry(spread.value, *found)
            conditions += spread.conditions
    return total, tuple(dict.fromkeys(conditions))
