"""From the working form of a result, a sum of logs, to the form that is handed to the user."""

from collections import defaultdict
from functools import lru_cache
from itertools import combinations

import sympy as sp

from symbayes.algebra.entry import WORKING_BITS
from symbayes.algebra.finite_tails import TAILS, exact_tails
from symbayes.algebra.forms import gather, linear_terms, partition, size, tidy
from symbayes.algebra.logs import in_gammas, indicated, is_impossible, plain_log
from symbayes.algebra.matrix.reading import holds_working_form, in_plain_matrices
from symbayes.algebra.special import (
    EXACT_LIMIT,
    BetaFunction,
    Choose,
    Exp,
    Factorial,
    GammaFunction,
    LogBesselI,
    LogBesselK,
    LogBeta,
    LogBetween,
    LogGamma,
    LogGauss,
    LogIndicator,
    LogKummer,
    LogPhi,
    LogSumExp,
    LogTricomi,
)
from symbayes.algebra.statistics import Mean, Reduction, Spread
from symbayes.algebra.substitution import make_sum, substitute
from symbayes.algebra.symbols import free, fresh_index

_MAX_ROOT = 12
_MAX_GAMMA_SHIFT = 8
_MAX_SHIFT_FACTORS = 6
_MAX_EXACT_BITS = 4_000
_MAX_READABLE_BITS = 120
_MAX_WRITTEN_OUT = 400
_LOGGED_FUNCTIONS = (*TAILS, LogBetween, LogPhi, LogBesselI, LogBesselK, LogKummer, LogGauss, LogTricomi)
_LOGS = (sp.log, LogGamma, LogBeta, LogSumExp, LogIndicator, *_LOGGED_FUNCTIONS)

LogTerms = dict[sp.Expr, sp.Expr]


@lru_cache(maxsize=16_384)
def _has_log(expr: sp.Basic) -> bool:
    """Whether a logarithm stands where exponentiating would undo it."""
    if expr.is_Add or expr.is_Mul:
        return any(map(_has_log, expr.args))
    return isinstance(expr, _LOGS) or (type(expr) is sp.Sum and _has_log(expr.function))


def _log_terms(log_expr: sp.Expr) -> LogTerms:
    """The coefficient of each logarithm, with beta functions opened and near gamma functions cancelled."""
    terms = []
    for coefficient, part in linear_terms(log_expr, _has_log):
        if isinstance(part, LogBeta):
            terms += [(coefficient * c, gamma) for c, gamma in linear_terms(in_gammas(part), _has_log)]
        else:
            terms.append((coefficient, part))
    table = defaultdict(lambda: sp.S.Zero, {part: c for c, part in gather(terms) if part != 0})
    cancelled = table.copy()
    _cancel_gammas(cancelled)
    if sum(bool(free(part)) for part in cancelled.keys() - table.keys()) <= _MAX_SHIFT_FACTORS:
        table = cancelled
    return {part: c for part, c in table.items() if c != 0 and part != 0}


def cancel_gammas(log_expr: sp.Expr) -> sp.Expr:
    return sp.Add(*(coefficient * part for part, coefficient in _log_terms(log_expr).items()))


def _cancel_gammas(table: LogTerms) -> None:
    """Gamma(a + k)/Gamma(a) is a short product."""
    groups = defaultdict(list)
    for part, coefficient in table.items():
        if isinstance(part, LogGamma) and coefficient.is_Integer:
            offset, rest = part.args[0].as_coeff_Add()
            if rest != 0 or offset > EXACT_LIMIT:
                groups[rest].append((offset, part))
    for group in groups.values():
        pairs = combinations(sorted(group, key=lambda member: member[0]), 2) if len(group) < 12 else ()
        for (start, low), (stop, high) in sorted(pairs, key=lambda pair: pair[1][0] - pair[0][0]):
            shift = sp.Rational(stop - start)
            if shift.is_Integer and shift <= _MAX_GAMMA_SHIFT and table[low] * table[high] < 0:
                amount = min(abs(table[low]), abs(table[high])) * sp.sign(table[high])
                table[high] -= amount
                table[low] += amount
                for step in range(shift):
                    table[plain_log(low.args[0] + step)] += amount


def _take_betas(table: LogTerms) -> None:
    """Gamma(a)*Gamma(b)/Gamma(a + b) is written as a beta function."""
    gammas = sorted((part for part in table if isinstance(part, LogGamma)), key=sp.default_sort_key)
    for first, second in combinations(gammas, 2) if len(gammas) < 24 else ():
        whole, amount = LogGamma(first.args[0] + second.args[0]), table.get(first)
        if amount is not None and table.get(second) == amount and table.get(whole) == -amount:
            del table[first], table[second], table[whole]
            table[LogBeta(first.args[0], second.args[0])] = amount


def _exact_value(coefficient: sp.Expr, part: sp.Expr) -> sp.Expr | None:
    """exp(coefficient * part) for numbers, where it is small enough to write exactly."""
    if not coefficient.is_Rational or not all(arg.is_Rational for arg in part.args):
        return None
    if isinstance(part, LogGamma | LogBeta) and max(part.args) <= EXACT_LIMIT and abs(coefficient) <= 1_000:
        value = (GammaFunction if isinstance(part, LogGamma) else BetaFunction)(*part.args)
    elif isinstance(part, sp.log):
        value = part.args[0]
    else:
        return None
    bits = _bits(value.as_coeff_Mul()[0])
    # A root of a long number would have SymPy try to factor it.
    limit = (
        _MAX_EXACT_BITS
        if coefficient.is_Integer
        else _MAX_EXACT_BITS * (bits < 64 and coefficient.q <= _MAX_ROOT)
    )
    return value**coefficient if bits * abs(coefficient) <= limit else None


def _bits(number: sp.Expr) -> int:
    return max(abs(number.p), number.q).bit_length() if number.is_Rational else 0


def evaluated(expr: sp.Expr) -> sp.Expr:
    """A number that holds a Float is one Float."""
    if expr.is_Number or free(expr) or not expr.has(sp.Float):
        return expr
    value = expr.evalf(38, maxn=400)
    return sp.Float(value, precision=WORKING_BITS) if value.is_Float else value


@lru_cache(maxsize=2_048)
def merge_logs(log_expr: sp.Expr) -> sp.Expr:
    """A sum of logs with like terms gathered, beta functions restored and small numbers multiplied up."""
    log_expr = -sp.oo if is_impossible(log_expr) else evaluated(exact_tails(log_expr))
    if log_expr.is_Number:
        return log_expr
    table = _log_terms(log_expr.xreplace({sp.log(2 * sp.pi): sp.log(2) + sp.log(sp.pi)}))
    _take_betas(table)
    exact = {part: value for part, c in table.items() if (value := _exact_value(c, part)) is not None}
    number, rest = sp.Mul(*exact.values()).as_coeff_Mul()
    if len(exact) > 1 and _bits(number) <= _MAX_READABLE_BITS:
        table = {part: c for part, c in table.items() if part not in exact}
        for factor in sp.Mul.make_args(number * rest):
            base, power = factor.as_base_exp()
            table[plain_log(base)] = table.get(plain_log(base), 0) + power
    two, pi = sp.log(2), sp.log(sp.pi)
    if pi in table and table.get(two) == table[pi]:
        del table[two]
        table[sp.log(2 * sp.pi)] = table.get(sp.log(2 * sp.pi), 0) + table.pop(pi)
    return sp.Add(*(tidy(sp.S(c)) * part for part, c in table.items()))


def _take_binomials(table: LogTerms) -> list[sp.Expr]:
    """n!/(k!*(n - k)!) is written as a binomial coefficient."""
    taken = []
    below = [part for part, c in table.items() if isinstance(part, LogGamma) and c == -1 and free(part)]
    for first, second in combinations(sorted(below, key=sp.default_sort_key), 2):
        chosen, left = sorted((first.args[0] - 1, second.args[0] - 1), key=sp.count_ops)
        whole = LogGamma(chosen + left + 1)
        if first in table and second in table and chosen.is_Atom:
            if table.get(whole) == 1:
                del table[first], table[second], table[whole]
                taken.append(Choose(chosen + left, chosen))
            elif not free(whole) and (value := _exact_value(sp.S.NegativeOne, whole)) is not None:
                del table[first], table[second]
                taken += [Choose(chosen + left, chosen), value]
    return taken


def _factor(coefficient: sp.Expr, part: sp.Expr) -> sp.Expr | None:
    """exp(coefficient * part) without the exp; None where it is better left."""
    of_fractions = isinstance(part, sp.log | LogGamma | LogBeta) and all(arg.is_Rational for arg in part.args)
    if of_fractions and not free(coefficient):
        return _exact_value(coefficient, part)
    if isinstance(part, sp.log) and not free(part) and part.args[0].has(Exp):
        return settle(part.args[0]) ** coefficient if coefficient.is_Integer else None
    if isinstance(part, sp.log):
        return part.args[0] ** coefficient if free(part) or abs(_bits(coefficient)) < 10 else None
    if isinstance(part, LogGamma):
        offset, rest = part.args[0].as_coeff_Add()
        counts = offset == 1 and coefficient.is_negative and not rest.is_Add
        return (Factorial(rest) if counts else GammaFunction(*part.args)) ** coefficient
    if isinstance(part, LogBeta):
        return BetaFunction(*part.args) ** coefficient
    if isinstance(part, _LOGGED_FUNCTIONS):
        return Exp(part) ** coefficient
    if isinstance(part, LogSumExp) and len(part.args) <= _MAX_WRITTEN_OUT:
        return sp.Add(*map(exponentiate, part.args)) ** coefficient
    if type(part) is sp.Sum and _has_log(part):
        return sp.Product(_row_factor(part.function), *part.limits) ** coefficient
    return None


def _row_factor(log_factor: sp.Expr) -> sp.Expr:
    counts = isinstance(log_factor, LogGamma) and log_factor.args[0].as_coeff_Add()[0] == 1
    return Factorial(log_factor.args[0] - 1) if counts else exponentiate(log_factor)


def _join_row_gammas(table: LogTerms) -> None:
    """Gamma functions of the same rows go under one product, where they can make a binomial coefficient."""
    totals = [part for part in table if type(part) is sp.Sum and isinstance(part.function, LogGamma)]
    for limits in {total.limits for total in totals if len(total.limits) == 1}:
        own = [total for total in totals if total.limits == limits and table[total].is_Integer]
        if len(own) < 2:
            continue
        count = limits[0][2] - limits[0][1] + 1
        constants = [part for part, c in table.items() if isinstance(part, LogGamma) and c in (count, -count)]
        row = [table.pop(total) * total.function for total in own]
        row += [(1 if table.pop(part) == count else -1) * part for part in constants if free(count)]
        table[make_sum(sp.Add(*row), *limits)] = sp.S.One


@lru_cache(maxsize=2_048)
def exponentiate(log_expr: sp.Expr) -> sp.Expr:
    """exp of a sum of logs, as a product. Numbers are exact where that is short, and never huge."""
    log_expr = -sp.oo if is_impossible(log_expr) else evaluated(exact_tails(log_expr))
    if log_expr.is_Number:
        return sp.exp(log_expr)
    if isinstance(log_expr, sp.Piecewise):
        return sp.Piecewise(*((exponentiate(value), event) for value, event in log_expr.args))
    table = _log_terms(log_expr)
    events = [indicated(part).relation() for part in table if isinstance(part, LogIndicator)]
    table = {part: tidy(c) for part, c in table.items() if not isinstance(part, LogIndicator)}
    _join_row_gammas(table)
    _take_betas(table)
    factors = _take_binomials(table)
    exponent, large = [], False
    for part, coefficient in table.items():
        factor = _factor(coefficient, part)
        if factor is None:
            exponent.append(coefficient * part)
            large |= isinstance(part, _LOGS)
        else:
            factors.append(factor)
    if large and not free(log_expr):
        return Exp(merge_logs(log_expr))
    inert, plain = partition(sp.Add.make_args(sp.Add(*exponent)), _is_plain)
    result = sp.Mul(*factors, sp.exp(sp.Add(*plain)), *map(Exp, [sp.Add(*inert)]))
    return sp.Piecewise((result, sp.And(*events)), (0, True)) if events else result


def _is_plain(term: sp.Expr) -> bool:
    """SymPy's own exp would turn c*log(q) into a huge power."""
    return all(node.func in (sp.exp, sp.cos, sp.sin, sp.Abs) for node in term.atoms(sp.Function))


def settle(expr: sp.Expr) -> sp.Expr:
    """After values are put in: exact numbers come out of inert exponentials, and Floats absorb the rest."""
    if expr.is_Number or expr.is_Matrix or not expr.args:
        return expr
    if expr.is_Add and free(expr):
        constants, others = partition(expr.args, lambda term: bool(free(term)))
        expr = sp.Add(evaluated(sp.Add(*constants)), *others) if len(constants) > 1 else expr
    expr = evaluated(expr)
    numbers = {node: exponentiate(node.args[0]) for node in expr.atoms(Exp) if not free(node)}
    return substitute(expr, numbers)


def _by_definition(node: Reduction) -> sp.Expr:
    limit, value, weight = tuple(node.limits[0]), node.value, node.weight
    if isinstance(node, Spread):
        return make_sum(weight * (value - Mean(value, weight, limit)) ** 2, limit)
    return make_sum(weight * value, limit) / (
        limit[2] - limit[1] + 1 if weight == 1 else make_sum(weight, limit)
    )


def _plain_sums(
    expr: sp.Basic, taken: frozenset[sp.Basic], bound: frozenset[sp.Basic] = frozenset()
) -> sp.Basic:
    """Means and spreads as ordinary sums. An inner sum gets an index of its own, with a name not `taken`."""
    if not expr.args or not expr.has(Mean, Spread, sp.Sum):
        return expr
    if isinstance(expr, Mean | Spread):
        return _plain_sums(_by_definition(expr), taken, bound)
    if type(expr) is sp.Sum:
        index = expr.limits[0][0]
        renamed = {index: fresh_index(taken | bound | expr.atoms(sp.Symbol))} if index in bound else {}
        function, *limits = (arg.xreplace(renamed) for arg in expr.args)
        return make_sum(_plain_sums(function, taken, bound | {limit[0] for limit in limits}), *limits)
    args = [_plain_sums(arg, taken, bound) for arg in expr.args]
    return expr if tuple(args) == expr.args else expr.func(*args)


def _written_integrands(expr: sp.Basic) -> dict[sp.Basic, sp.Basic]:
    """The kernels under integral signs as products, where they are short enough to read."""
    nodes = (node for total in expr.atoms(sp.Integral, sp.Sum) for node in sp.Mul.make_args(total.function))
    kernels = [node for node in nodes if isinstance(node, Exp) and size(node) <= _MAX_WRITTEN_OUT]
    return {node: exponentiate(node.args[0]) for node in kernels if not node.has(LogIndicator, sp.Integral)}


def present(expr: sp.Basic) -> sp.Basic:
    """The expression as users get it: ordinary sums, and Floats of float64's precision."""
    if expr.is_Rational:
        return expr
    if holds_working_form(expr):
        return in_plain_matrices(expr, present)
    expr = _plain_sums(
        evaluated(expr) if isinstance(expr, sp.Expr) and not expr.is_Matrix else expr, free(expr)
    )
    if expr.has(sp.Integral, sp.Sum):
        expr = substitute(expr, _written_integrands(expr))
    return substitute(expr, {f: sp.Float(f, precision=53) for f in expr.atoms(sp.Float) if f._prec > 53})
