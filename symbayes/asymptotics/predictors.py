"""Finding the linear predictors in a row's log likelihood, so that only scalar derivatives are needed."""

from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.forms import linear_terms, partition, size, tidy
from symbayes.algebra.symbols import free, involves, stand_in


class Predictor(NamedTuple):
    """`symbol` stands for the sum of column * parameter."""

    symbol: sp.Symbol
    columns: tuple[tuple[sp.Symbol, sp.Expr], ...]


@lru_cache(maxsize=256)
def in_predictors(row: sp.Expr, parameters: tuple[sp.Symbol, ...]) -> tuple[sp.Expr, tuple[Predictor, ...]]:
    """The row in terms of predictors. A parameter that is in none is its own, with the column 1."""
    lines = {_line(node, parameters)[0] for node in sp.preorder_traversal(row) if node.is_Add or node.is_Mul}
    found: list[Predictor] = []
    for line in sorted(lines, key=lambda line: (-len(line), str(line))):
        if line and all(parameter in free(row) for parameter, _ in line):
            predictor = Predictor(stand_in(f"predictor{len(found)}"), line)
            rewritten = _rewritten(row, predictor)
            if free(rewritten).isdisjoint(dict(line)):
                row = rewritten
                found.append(predictor)
    alone = [Predictor(symbol, ((symbol, sp.S.One),)) for symbol in parameters if symbol in free(row)]
    terms = linear_terms(row, involves(each.symbol for each in (*found, *alone)))
    return min(row, sp.Add(*(c * part for c, part in terms)), key=size), (*found, *alone)


def _line(
    expr: sp.Expr, parameters: tuple[sp.Symbol, ...]
) -> tuple[tuple[tuple[sp.Symbol, sp.Expr], ...], sp.Expr]:
    """The parameters that are terms of a sum, each with its coefficient; and the other terms."""
    unknown = involves(parameters)
    slopes: dict[sp.Expr, sp.Expr] = {}
    rest = []
    for term in sp.Add.make_args(expr):
        fixed, moving = partition(sp.Mul.make_args(term), unknown)
        if len(moving) == 1 and moving[0].is_Symbol:
            slopes[moving[0]] = slopes.get(moving[0], 0) + sp.Mul(*fixed)
        else:
            rest.append(term)
    return tuple((each, slopes[each]) for each in parameters if each in slopes), sp.Add(*rest)


def _rewritten(expr: sp.Expr, predictor: Predictor) -> sp.Expr:
    """Wherever a multiple of the predictor stands, its symbol is put."""
    columns = dict(predictor.columns)
    if not involves(columns)(expr) or not expr.args:
        return expr
    if expr.is_Add or expr.is_Mul:
        line, rest = _line(expr, tuple(columns))
        ratios = {tidy(slope / columns[parameter]) for parameter, slope in line}
        if len(line) == len(columns) and len(ratios) == 1 and _is_finite(ratio := ratios.pop(), columns):
            return ratio * predictor.symbol + _rewritten(rest, predictor)
    return expr.func(*(_rewritten(arg, predictor) for arg in expr.args))


def _is_finite(ratio: sp.Expr, columns: dict[sp.Symbol, sp.Expr]) -> bool:
    """A multiple that divides by a column fails on the rows where that is 0."""
    in_columns = involves(free(sp.Tuple(*columns.values())))
    return not any(in_columns(node.base) and node.exp.is_negative for node in ratio.atoms(sp.Pow))
