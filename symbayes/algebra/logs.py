"""Taking logarithms by structure, and rewriting under known signs. Nothing is split without a proof."""

from collections import defaultdict
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from symbayes.algebra.facts import Condition, Facts, conditions_of
from symbayes.algebra.forms import Depends, as_fraction, partition
from symbayes.algebra.special import Exp, LogBesselI, LogBesselK, LogBeta, LogGamma, LogIndicator, LogPhi
from symbayes.algebra.substitution import log_power_of_zero, make_sum, rebuild
from symbayes.algebra.symbols import free

_MAX_BESSEL_ORDER = 8


def plain_log(expr: sp.Expr) -> sp.Expr:
    """log(expr), without SymPy's slow questions about a symbolic argument."""
    if expr.is_Number:
        return -sp.oo if expr.is_zero else sp.log(expr)
    return sp.log(expr, evaluate=False)


def in_gammas(log_beta: sp.Expr) -> sp.Expr:
    a, b = log_beta.args
    return LogGamma(a) + LogGamma(b) - LogGamma(a + b)


def half_integer_bessel(order: sp.Expr, z: sp.Expr) -> sp.Expr | None:
    """log K(order, z) is elementary at a half-integer order, which gives the inverse Gaussian's moments."""
    if not (order.is_Rational and order.q == 2 and abs(order) < _MAX_BESSEL_ORDER):
        return None
    top = abs(order.p) // 2
    series = sp.Add(*(sp.rf(top - j + 1, 2 * j) / sp.factorial(j) / (2 * z) ** j for j in range(top + 1)))
    return (sp.log(sp.pi) - sp.log(2) - plain_log(z)) / 2 - z + plain_log(series)


def is_impossible(log: sp.Expr) -> bool:
    """SymPy keeps -oo beside any term that it cannot show to be finite."""
    return sp.S.NegativeInfinity in sp.Add.make_args(log)


def indicator(condition: Condition) -> sp.Expr:
    """0 where the condition holds, else -oo. A bound on an absolute value is two bounds."""
    for term in sp.Add.make_args(condition.gap):
        scale, size = term.as_coeff_Mul()
        if isinstance(size, sp.Abs) and scale < 0:
            sides = (condition.gap - term + sign * scale * size.args[0] for sign in (1, -1))
            return sp.Add(*(indicator(Condition(gap, condition.strict)) for gap in sides))
    return LogIndicator(condition.gap, int(condition.strict))


def indicated(term: sp.Expr) -> Condition:
    return Condition(term.args[0], bool(term.args[1]))


def log_indicator(event: Boolean) -> sp.Expr:
    if (conditions := conditions_of(event)) is not None:
        return sp.Add(*map(indicator, conditions))
    return sp.Piecewise((0, event), (-sp.oo, True))


@lru_cache(maxsize=4_096)
def log_of(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """The logarithm of an expression that is not negative, as a sum of simple terms."""
    if expr.is_Mul:
        return _log_of_product(expr.args, facts)
    if expr.is_Pow:
        return _log_of_power(expr.base, expr.exp, facts)
    if expr.is_Add:
        return _log_of_sum(expr, facts)
    if isinstance(expr, sp.exp | Exp):
        return refine(expr.args[0], facts)
    if isinstance(expr, sp.Piecewise):
        return _log_of_cases(expr, facts)
    if isinstance(expr, sp.Product):
        return make_sum(log_of(expr.function, facts), *expr.limits)
    if isinstance(expr, sp.Abs):
        return _log_of_size(expr.args[0], facts)
    if expr is sp.E:
        return sp.S.One
    return _log_of_function(expr, facts)


def _log_of_function(expr: sp.Expr, facts: Facts) -> sp.Expr:
    args = expr.args
    if isinstance(expr, sp.gamma):
        return LogGamma(*args)
    if isinstance(expr, sp.factorial):
        return LogGamma(args[0] + 1)
    if isinstance(expr, sp.beta):
        return LogBeta(*args)
    if isinstance(expr, sp.binomial):
        return LogGamma(args[0] + 1) - LogGamma(args[1] + 1) - LogGamma(args[0] - args[1] + 1)
    if isinstance(expr, sp.RisingFactorial):
        return LogGamma(args[0] + args[1]) - LogGamma(args[0])
    if isinstance(expr, sp.FallingFactorial):
        return LogGamma(args[0] + 1) - LogGamma(args[0] - args[1] + 1)
    if isinstance(expr, sp.besseli | sp.besselk):
        return (LogBesselI if isinstance(expr, sp.besseli) else LogBesselK)(*args)
    if isinstance(expr, sp.Heaviside):
        return indicator(Condition(args[0], strict=args[1] == 0))
    if isinstance(expr, sp.cosh | sp.sech):
        log_cosh = args[0] + plain_log(1 + sp.exp(-2 * args[0])) - sp.log(2)
        return log_cosh if isinstance(expr, sp.cosh) else -log_cosh
    if isinstance(expr, sp.erfc):
        return sp.log(2) + LogPhi(-sp.sqrt(2) * args[0])
    return plain_log(refine(expr, facts))


def _log_of_product(factors: tuple[sp.Expr, ...], facts: Facts) -> sp.Expr:
    unknown, signed = partition(factors, lambda factor: _factor_sign(factor, facts) is not None)
    negatives = [factor for factor in signed if _factor_sign(factor, facts) == -1]
    logs = [
        _log_of_size(factor, facts) if factor in negatives else log_of(factor, facts) for factor in signed
    ]
    # The whole is not negative, so neither is what is left.
    rest = sp.Mul(*unknown) * (-1) ** len(negatives)
    if len(unknown) == 1 and len(negatives) % 2 and unknown[0].is_Pow:
        return sp.Add(*logs, unknown[0].exp * plain_log(-unknown[0].base))
    return sp.Add(*logs, plain_log(rest) if rest.is_Mul else log_of(rest, facts))


def _factor_sign(factor: sp.Expr, facts: Facts) -> int | None:
    """In a density, a symbolic or fractional power and a gamma function are positive where they are real."""
    if (factor.is_Pow and not factor.exp.is_Integer) or isinstance(factor, sp.gamma | sp.beta | sp.Product):
        return 1
    return _factor_sign(factor.base, facts) if factor.is_Pow and factor.exp.is_odd else facts.sign(factor)


def _log_of_size(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """log|expr|."""
    if expr.is_Mul:
        unknown, signed = partition(expr.args, lambda factor: _factor_sign(factor, facts) is not None)
        sign = _factor_sign(rest := sp.Mul(*unknown), facts) if len(unknown) > 1 else None
        last = (
            [_log_of_size(factor, facts) for factor in unknown] if sign is None else [plain_log(sign * rest)]
        )
        return sp.Add(*(_log_of_size(factor, facts) for factor in signed), *last)
    if expr.is_Pow:
        return expr.exp * _log_of_size(expr.base, facts)
    sign = _factor_sign(expr, facts)
    if sign is None:
        return plain_log(sp.Abs(expr))
    return plain_log(-expr) if sign == -1 and (-expr).is_Mul else log_of(sign * expr, facts)


def _log_of_power(base: sp.Expr, power: sp.Expr, facts: Facts) -> sp.Expr:
    power = refine(power, facts)
    if base == 0:
        return -sp.oo if facts.positive(power) else log_power_of_zero(power)
    if _factor_sign(base, facts) is not None:
        return power * _log_of_size(base, facts)
    if power.is_Integer and power.is_even:
        return power * _log_of_size(base, facts)
    return power * log_of(base, facts)


def _log_of_sum(total: sp.Expr, facts: Facts) -> sp.Expr:
    total = refine(total, facts)
    if not total.is_Add:
        return log_of(total, facts)
    if len(total.args) == 2 and len(tails := total.atoms(sp.erfc)) == 1:
        level, tail = total.as_coeff_Add()[0], tails.pop()
        if total == level - level * tail / 2:
            return plain_log(level) + LogPhi(sp.sqrt(2) * tail.args[0])
    steps = {term.as_coeff_Mul() for term in total.args}
    if len(steps) == 2 and all(isinstance(step, sp.Heaviside) for _, step in steps):
        (low, down), (high, up) = sorted(steps, key=lambda pair: pair[0])
        if low == -high:
            return plain_log(high) + log_of(up, facts) + indicator(Condition(-down.args[0], False))
    if len(steps) == 2 and (erf := total.atoms(sp.erf)) and len(erf) == 1:
        level = total.as_coeff_Add()[0]
        for sign in (1, -1):
            if total == level + sign * level * (node := next(iter(erf))):
                return plain_log(2 * level) + LogPhi(sign * sp.sqrt(2) * node.args[0])
    if not free(total):
        return plain_log(total)
    # A sum is put over one denominator only where that cancels terms or frees a shared factor.
    fraction = as_fraction(total)
    if fraction.is_Add:
        return plain_log(total)
    factors = [factor for factor in sp.Mul.make_args(fraction) if free(factor)]
    longest = max((len(factor.args) for factor in factors if factor.is_Add), default=0)
    shares = any(not factor.is_Add and factor.as_base_exp()[1].is_positive for factor in factors)
    return log_of(fraction, facts) if shares or longest < len(total.args) else plain_log(total)


def _log_of_cases(cases: sp.Piecewise, facts: Facts) -> sp.Expr:
    branches = [(value, condition) for value, condition in cases.args]
    if branches[-1][1] is not sp.true:
        branches.append((sp.S.Zero, sp.true))
    nonzero = [position for position, (value, _) in enumerate(branches) if value != 0]
    if len(nonzero) == 1:
        value, condition = branches[nonzero[0]]
        event = sp.And(condition, *(~earlier for _, earlier in branches[: nonzero[0]])).to_nnf()
        return log_of(value, facts.assume(*(conditions_of(event) or ()))) + log_indicator(event)
    return sp.Piecewise(*((log_of(value, facts), condition) for value, condition in branches))


@lru_cache(maxsize=8_192)
def refine(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """The expression with logs and powers split, and absolute values and cases settled, where signs allow."""
    if not isinstance(expr, sp.Add | sp.Mul | sp.Pow | sp.Function | sp.Max | sp.Min) or not free(expr):
        if type(expr) is sp.Sum:
            return make_sum(refine(expr.function, facts), *expr.limits)
        return expr
    if isinstance(expr, sp.log):
        return log_of(expr.args[0], facts)
    if isinstance(expr, sp.Piecewise):
        return _refine_cases(expr, facts)
    args = [refine(arg, facts) for arg in expr.args]
    if expr.is_Pow:
        return _refine_power(args[0], args[1], facts)
    if isinstance(expr, sp.Abs):
        unknown, signed = partition(
            sp.Mul.make_args(as_fraction(args[0])), lambda f: facts.sign(f) is not None
        )
        rest = sp.Abs(sp.Mul(*unknown)) if unknown else 1
        return sp.Mul(*(facts.sign(factor) * factor for factor in signed), rest)
    if isinstance(expr, sp.sign | sp.Heaviside):
        for sign in (1, -1):
            if facts.positive(sign * args[0]):
                return expr.func(sign)
    if (
        isinstance(expr, LogIndicator)
        and (holds := facts.holds(Condition(args[0], bool(args[1])))) is not None
    ):
        return sp.S.Zero if holds else -sp.oo
    if isinstance(expr, LogBesselK) and (elementary := half_integer_bessel(*args)) is not None:
        return refine(elementary, facts)
    if isinstance(expr, sp.Max | sp.Min):
        return extreme(type(expr), args, facts)
    if expr.is_Mul:
        return _merge_powers(sp.Mul(*args) if tuple(args) != expr.args else expr)
    return expr if tuple(args) == expr.args else rebuild(expr, args)


def _merge_powers(product: sp.Expr) -> sp.Expr:
    """SymPy leaves v**a * v**b apart."""
    powers = defaultdict(list)
    for factor in sp.Mul.make_args(product):
        base, power = factor.as_base_exp() if not factor.is_Number else (factor, sp.S.One)
        powers[base].append(power)
    if len(powers) == len(sp.Mul.make_args(product)):
        return product
    return sp.Mul(*(base ** sp.Add(*group) for base, group in powers.items()))


def _refine_power(base: sp.Expr, power: sp.Expr, facts: Facts) -> sp.Expr:
    if isinstance(base, sp.Abs) and power.is_even:
        return base.args[0] ** power
    if power.is_Integer or base == 0:
        return base**power
    if isinstance(base, sp.exp):
        return sp.exp(base.args[0] * power)
    if base.is_Pow:
        if (sign := facts.sign(base.base)) == 1 or not base.exp.is_Integer:
            return _refine_power(base.base, base.exp * power, facts)
        if base.exp.is_even:
            return _refine_power(-base.base if sign else sp.Abs(base.base), base.exp * power, facts)
    if base.is_Mul:
        unknown, positive = partition(base.args, facts.nonnegative)
        if positive:
            return sp.Mul(
                *(_refine_power(factor, power, facts) for factor in positive), sp.Mul(*unknown) ** power
            )
    return base**power


def _refine_cases(cases: sp.Piecewise, facts: Facts) -> sp.Expr:
    branches = []
    for value, condition in cases.args:
        holds = facts.decides(condition)
        if holds is not False:
            branches.append((refine(value, facts), sp.true if holds else condition))
        if holds:
            break
    return sp.Piecewise(*branches) if branches else sp.nan


def extreme(kind: Any, candidates: list[sp.Expr], facts: Facts) -> sp.Expr:
    """`sp.Max` or `sp.Min` of the candidates, less those that the facts rule out."""
    sign = 1 if kind is sp.Max else -1
    flat = [arg for each in candidates for arg in (each.args if isinstance(each, kind) else (each,))]
    kept: list[sp.Expr] = []
    for candidate in dict.fromkeys(flat):
        if candidate == sign * sp.oo:
            return candidate
        if candidate == -sign * sp.oo or any(facts.nonnegative(sign * (other - candidate)) for other in kept):
            continue
        kept = [other for other in kept if not facts.nonnegative(sign * (candidate - other))] + [candidate]
    if len(kept) < 2:
        return kept[0] if kept else -sign * sp.oo
    return kind(*kept, evaluate=False)


def implied_by(expr: sp.Expr, facts: Facts, varies: Depends) -> list[Condition]:
    """What must hold for a typed density to be real and not negative."""
    conditions = []
    for node in _outside_cases(expr):
        if node.is_Pow and not node.exp.is_Integer:
            conditions.append(Condition(node.base, strict=False))
        elif isinstance(node, sp.log):
            conditions.append(Condition(node.args[0]))
        elif isinstance(node, sp.beta) or (isinstance(node, sp.gamma) and not facts.is_integer(node.args[0])):
            conditions += map(Condition, node.args)
        elif isinstance(node, sp.binomial | sp.factorial):
            # A factorial of the variable may be infinite, and so bound the support; any other is finite.
            gammas = _log_of_function(node, facts).atoms(LogGamma)
            conditions += [Condition(gamma.args[0]) for gamma in sp.ordered(gammas) if not varies(gamma)]
    conditions = [condition for condition in conditions if free(condition.gap)]
    known = facts.assume(*conditions)
    factors = sp.Mul.make_args(expr)
    unknown = [factor for factor in factors if _factor_sign(factor, known) is None]
    if unknown and not any(factor.has(sp.Piecewise, sp.Heaviside) for factor in unknown):
        sign = sp.Mul(*(_factor_sign(factor, known) or 1 for factor in factors))
        conditions.append(Condition(sign * sp.Mul(*unknown), strict=False))
    return [condition for condition in dict.fromkeys(conditions) if not facts.holds(condition)]


def _outside_cases(expr: sp.Basic) -> list[sp.Basic]:
    if isinstance(expr, sp.Piecewise | sp.Indexed | sp.Sum | sp.Integral):
        return []
    return [node for arg in expr.args for node in _outside_cases(arg)] + [expr]
