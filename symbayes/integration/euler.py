"""Kernels in no family whose integrals are elementary, or are Euler's integrals of special functions."""

from __future__ import annotations

import sympy as sp

from symbayes.algebra.facts import Condition
from symbayes.algebra.forms import linear_in, tidy
from symbayes.algebra.logs import plain_log
from symbayes.algebra.results import exponentiate
from symbayes.algebra.special import LogBeta, LogGamma, LogGauss, LogKummer, LogTricomi
from symbayes.algebra.symbols import free
from symbayes.errors import ImproperError
from symbayes.integration.kernel import Kernel
from symbayes.integration.solved import Solved, unnamed


def elementary_integral(kernel: Kernel) -> Solved | None:
    """exp(c*v) or v**c on any range, whatever the sign of c."""
    variable, (lower, upper) = kernel.variable, kernel.support.ends
    if (found := kernel.only(variable)) is not None:
        rate = found[0]
    elif (found := kernel.only(kernel.log())) is not None:
        rate, lower, upper = found[0] + 1, kernel.log(lower), sp.oo if upper == sp.oo else kernel.log(upper)
    else:
        return None
    unbounded = [side for side, end in ((1, lower), (-1, upper)) if end == -side * sp.oo]
    if len(unbounded) == 2 or (unbounded and rate == 0):
        raise ImproperError(f"The integral over {variable} diverges: the kernel does not fall off.")
    if kernel.support.discrete or not kernel.outer.vanishing.isdisjoint(free(rate)):
        return None
    if unbounded:
        (side,) = unbounded
        log_mass = rate * (upper if side == 1 else lower) - kernel.log(side * rate)
        return unnamed(kernel, log_mass, [Condition(side * rate)])
    mass = (exponentiate(rate * upper) - exponentiate(rate * lower)) / rate if rate != 0 else upper - lower
    if free(rate) and not kernel.facts.positive(rate**2):
        mass = sp.Piecewise((upper - lower, sp.Eq(rate, 0)), (mass, True))
    return unnamed(kernel, plain_log(mass))


def euler_integral(kernel: Kernel) -> Solved | None:
    """A beta or a gamma kernel with one more factor: the integrals of Kummer, Gauss and Tricomi."""
    if kernel.support.discrete:
        return None
    if kernel.support.ends == (0, 1):
        return _on_unit_interval(kernel)
    return _on_half_line(kernel) if kernel.support.ends == (0, sp.oo) else None


def _linear_factor(kernel: Kernel, statistic: sp.Expr | None) -> tuple[sp.Expr, sp.Expr] | None:
    """The slope and the intercept in the statistic log(slope*v + intercept), if that is positive at 0."""
    line = linear_in(statistic.args[0], kernel.variable) if isinstance(statistic, sp.log) else None
    return line if line and kernel.facts.nonnegative(line[1]) and line[1] != 0 else None


def _on_unit_interval(kernel: Kernel) -> Solved | None:
    ends = kernel.log(), plain_log(1 - kernel.variable)
    if (extra := kernel.other_than(*ends)) is None:
        return None
    a, b, coefficient = (kernel.terms.get(statistic, sp.S.Zero) for statistic in (*ends, extra))
    a, b = a + 1, b + 1
    if extra == kernel.variable:
        log_factor, name = LogKummer(a, a + b, coefficient), "Kummer's function"
    elif line := _linear_factor(kernel, extra):
        log_gauss = LogGauss(-coefficient, a, a + b, tidy(-line[0] / line[1]))
        log_factor, name = (
            coefficient * kernel.log(line[1]) + log_gauss,
            "the hypergeometric function of Gauss",
        )
    else:
        return None
    solved = unnamed(kernel, LogBeta(a, b) + log_factor, [Condition(a), Condition(b)])
    return solved.after(f"The integral is Euler's for {name}.")


def _on_half_line(kernel: Kernel) -> Solved | None:
    extra = kernel.other_than(kernel.log(), kernel.variable)
    line = _linear_factor(kernel, extra)
    if line is None or kernel.variable not in kernel.terms or not kernel.facts.positive(line[0]):
        return None
    shape, rate = kernel.terms.get(kernel.log(), 0) + 1, -kernel.terms[kernel.variable]
    scale, power = tidy(line[1] / line[0]), kernel.terms[extra]
    log_mass = power * kernel.log(line[1]) + shape * kernel.log(scale) + LogGamma(shape)
    log_mass += LogTricomi(shape, shape + power + 1, rate * scale)
    solved = unnamed(kernel, log_mass, [Condition(sp.S(shape)), Condition(rate)])
    return solved.after("The integral is that of Tricomi's function.")
