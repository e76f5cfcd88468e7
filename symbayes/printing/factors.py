"""A sum of logs as the factors that a textbook would write, which SymPy would merge or split."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass

import sympy as sp

from symbayes.algebra.forms import Depends, tidy
from symbayes.algebra.matrix.nodes import LogDet, LogMultiGamma
from symbayes.algebra.results import exponentiate
from symbayes.algebra.special import BetaFunction, Exp, LogBeta, LogGamma, LogSumExp
from symbayes.algebra.special_base import LogOf
from symbayes.algebra.symbols import free
from symbayes.derivation.written import WrittenSum
from symbayes.numeric.rows import RowEntry, RowSum

Power = tuple[sp.Expr, sp.Expr]


@dataclass
class Factors:
    """The product of the `powers`, and of exp of the sum of `exponent`."""

    powers: list[Power]
    exponent: list[sp.Expr]


def is_logarithm(expr: sp.Basic, named: Container[sp.Basic] = ()) -> bool:
    """Whether exponentiating would undo a logarithm in it."""
    if isinstance(expr, sp.Add | sp.Mul | WrittenSum):
        return not expr.is_Matrix and any(is_logarithm(arg, named) for arg in expr.args)
    if isinstance(expr, RowSum):
        return is_logarithm(expr.summand)
    if type(expr) is sp.Sum:
        return expr not in named and is_logarithm(expr.function, named)
    return isinstance(expr, sp.log | LogOf | LogSumExp | LogDet | LogMultiGamma)


def _is_coefficient(expr: sp.Expr, named: Container[sp.Basic]) -> bool:
    """A sum that holds a named statistic is a posterior's parameter, whatever logs stand beside it."""
    return expr.is_Add and any(type(s := t.as_coeff_Mul()[1]) is sp.Sum and s in named for t in expr.args)


def log_terms(expr: sp.Expr, named: Container[sp.Basic] = ()) -> list[Power]:
    """Pairs of a logarithm and its coefficient; a term with none is paired with 1."""
    if isinstance(expr, sp.Add | WrittenSum):
        return [pair for term in expr.args for pair in log_terms(term, named)]
    logs = [factor for factor in sp.Mul.make_args(expr) if is_logarithm(factor, named)]
    if len(logs) != 1 or _is_coefficient(logs[0], named):
        return [(sp.S.One, expr)]
    rest = sp.Mul(*(factor for factor in sp.Mul.make_args(expr) if factor is not logs[0]))
    if not logs[0].is_Add:
        return [(logs[0], rest)]
    return [(part, rest * coefficient) for part, coefficient in log_terms(logs[0], named)]


def without_constants(log_expr: sp.Expr, varies: Depends, named: Container[sp.Basic]) -> sp.Expr:
    """What is left under a proportionality sign."""
    if isinstance(log_expr, WrittenSum):
        return WrittenSum(*(without_constants(term, varies, named) for term in log_expr.args))
    return sp.Add(*(term for part, c in log_terms(log_expr, named) if varies(term := c * part)))


def factors_of(log_expr: sp.Expr, named: Container[sp.Basic], squared: Container[sp.Basic]) -> Factors:
    """exp(log_expr). The sums in `named` stay whole, and the symbols in `squared` appear as their squares."""
    table: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    exponent = []
    for part, coefficient in log_terms(log_expr, named):
        if part == 1:
            exponent.append(coefficient)
        elif isinstance(part, sp.log):
            base, power = _base_and_power(part.args[0], squared)
            table[sp.log(base, evaluate=False)] += coefficient * power
        else:
            table[part] += coefficient
    table = {part: c for part, c in table.items() if c != 0}
    powers = _products(table)
    gammas = sp.Add(*(table.pop(part) * part for part in list(table) if isinstance(part, LogGamma)))
    bases = {part.args[0]: table.pop(part) for part in list(table) if isinstance(part, sp.log)}
    for factor in sp.Mul.make_args(exponentiate(gammas)):
        base, power = factor.args if factor.is_Pow else (factor, sp.S.One)
        bases[base] = bases.get(base, 0) + power
    for part, coefficient in table.items():
        if isinstance(part, LogDet):
            bases[sp.Basic.__new__(sp.Determinant, part.args[0])] = coefficient
        elif isinstance(part, LogMultiGamma):
            bases[MultiGamma(*part.args)] = coefficient
        elif isinstance(part, LogBeta):
            bases[BetaFunction(*part.args, evaluate=False)] = coefficient
        else:
            base = WrittenSum(*map(Exp, part.args)) if isinstance(part, LogSumExp) else Exp(part)
            powers.append((base, coefficient))
    return Factors(_roots_together(bases) + powers, [term for term in exponent if term != 0])


def _base_and_power(expr: sp.Expr, squared: Container[sp.Basic]) -> Power:
    if isinstance(expr, sp.Abs) and (expr.args[0] in squared or expr.args[0].as_base_exp()[1] == sp.S.Half):
        expr = expr.args[0]
    if expr in squared:
        return expr**2, sp.S.Half
    return expr.args if expr.is_Pow and expr.exp.is_Rational and not expr.exp.is_even else (expr, sp.S.One)


def _products(table: dict[sp.Expr, sp.Expr]) -> list[Power]:
    """Takes the sums of logs out, as products; the factorials of a binomial coefficient go into one."""
    rows: dict[tuple[sp.Tuple, ...], sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for part in [part for part in table if type(part) is sp.Sum]:
        rows[part.limits] += table.pop(part) * part.function
    for part in [part for part in table if isinstance(part, RowSum)]:
        weight = 1 if part.rows.weights is None else RowEntry("w[i]")
        rows[(sp.Tuple(sp.Symbol("i"), 1, part.rows.size),)] += table.pop(part) * weight * part.summand
    powers = []
    for limits, row in rows.items():
        length = sp.Mul(*(last - first + 1 for _, first, last in limits))
        for part in [part for part in table if isinstance(part, LogGamma) and len(row.atoms(LogGamma)) > 1]:
            if tidy(table[part] / length) == 1:
                row += table.pop(part) / length * part
        powers.append((RowProduct(row, *limits), sp.S.One))
    return powers


class MultiGamma(sp.Expr):
    """The multivariate gamma function of args[0], of the order args[1]."""

    is_commutative = True


class RowProduct(sp.Expr):
    """The product of exp(args[0]) over the limits that follow."""

    is_commutative = True


def _roots_together(bases: dict[sp.Expr, sp.Expr]) -> list[Power]:
    """2, pi and a variance share one power."""
    bases = {base: sp.S(power) for base, power in bases.items() if base != 1 and power != 0}
    if sp.pi in bases and bases.get(sp.S(2)) == bases[sp.pi]:
        bases[2 * sp.pi] = bases.get(2 * sp.pi, 0) + bases.pop(sp.pi)
        del bases[sp.S(2)]
    half = bases.get(sp.pi, bases.get(2 * sp.pi))
    if half is None or half.as_coeff_Mul()[0].is_Integer:
        return list(bases.items())
    same = [
        base
        for base, power in bases.items()
        if power == half and not (base.is_Add or base.is_Function or base.has(sp.MatrixExpr))
    ]
    scales = [base for base, power in bases.items() if power == 2 * half and base.is_Symbol]
    # A standard deviation joins as its square, unless a variance is there already.
    scales = scales[:1] if half.could_extract_minus_sign() and not any(free(base) for base in same) else []
    shared = sp.Mul(*same, *(base**2 for base in scales))
    bases = {base: power for base, power in bases.items() if base not in same + scales}
    return [(shared, half), *bases.items()]
