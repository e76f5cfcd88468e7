"""An expectation or a probability as the integral that defines it, for the record."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from symbayes.algebra.calculus import derivative
from symbayes.algebra.facts import NO_FACTS, Facts, conditions_of
from symbayes.algebra.logs import log_indicator, plain_log, refine
from symbayes.algebra.results import exponentiate, merge_logs
from symbayes.algebra.special import Exp
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis, restrict
from symbayes.algebra.symbols import involves, stand_in
from symbayes.derivation.recorder import record, recording
from symbayes.derivation.steps import Equation, Heading, Label, Recognition, Remark
from symbayes.derivation.written import WrittenIntegral, WrittenProduct, WrittenSum
from symbayes.integration.elimination import MANY_COMPONENTS, ancestry
from symbayes.integration.expectation import Expected, expectation
from symbayes.integration.factors import Factor
from symbayes.integration.integral import in_plain_symbol, numeric_integral
from symbayes.integration.laws import Atom, Law, Mix, Plate, chain
from symbayes.integration.solved import Solved


def integral_over(integrand: sp.Expr, axes: Iterable[Axis]) -> sp.Expr:
    for axis in axes:
        if axis.variable.is_Matrix:
            integrand = WrittenIntegral(integrand, axis.variable)
            continue
        plain, there, _ = in_plain_symbol(axis, NO_FACTS, integrand)
        inside = refine(there(integrand), plain.facts)
        if axis.variable == axis.symbol**2:
            # This name prints as the square that it stands for.
            square = stand_in(f"{axis.key.name}_sq")
            inside, plain = substitute(inside, {plain.variable: square}), Axis(square, plain.support)
        integrand = numeric_integral(inside, plain)
    return integrand


def _is_plain(law: Law) -> bool:
    """Whether the law is a density in one or two scalars, and nothing else."""
    scalar = 0 < len(law.axes) <= 2 and not any(axis.variable.is_Matrix for axis in law.axes)
    return scalar and not any(isinstance(part, Atom | Plate) for part in law.walk())


def _record(title: str, label: Label, law: Law, integral: sp.Expr, value: sp.Expr, facts: Facts) -> None:
    outside = facts.without(involves(axis.key for axis in law.axes))
    record(Heading(title), Equation(label, None, integral, "by definition", outside))
    reason = "add up" if isinstance(integral, sp.Sum) else "work out the integral"
    record(Equation(label, integral, value, reason, outside))


def record_expectation(
    title: str, label: Label, law: Law, quantity: sp.Expr, found: Expected, facts: Facts
) -> None:
    if not recording() or found.value is sp.nan or found.value.is_infinite:
        return
    facts = facts.assume(*found.conditions)
    if isinstance(law, Mix) and len(law.parts) <= MANY_COMPONENTS:
        outside = facts.without(involves(axis.key for axis in law.axes))
        means = (
            (exponentiate(weight), expectation(part, quantity, outside).value) for weight, part in law.parts
        )
        average = WrittenSum(*(WrittenProduct(*pair) for pair in means))
        record(Heading(title), Equation(label, None, average, "weigh the components", outside))
        record(Equation(label, average, found.value, "", outside))
    elif _is_plain(law):
        law = chain(list(ancestry(law, quantity)))
        integral = integral_over(quantity * Exp(law.log_density), law.axes)
        _record(title, label, law, integral, found.value, facts)


def record_probability(law: Law, event: Boolean, value: sp.Expr, facts: Facts) -> None:
    if (
        recording()
        and _is_plain(law)
        and conditions_of(event)
        and all(a.variable.is_Symbol for a in law.axes)
    ):
        bounds, inner = restrict(log_indicator(event), law.axes[0], facts | law.facts)
        if bounds == 0:
            integral = integral_over(Exp(law.log_density), (inner, *law.axes[1:]))
            _record("Probability", Label("P", (event,)), law, integral, value, facts)


def record_evidence(
    label: Label, priors: tuple[Law, ...], likelihood: tuple[Factor, ...], log_mass: sp.Expr, facts: Facts
) -> None:
    """The evidence as the integral of likelihood times prior, where that can be written out and checked."""
    if not recording():
        return
    prior, before = chain(list(priors)), log_mass
    shown = _is_plain(prior) and not any(isinstance(part, Mix) for part in prior.walk())
    if shown := shown and not any(factor.limits or factor.log.has(sp.Integral) for factor in likelihood):
        logs = (sp.Add(*(factor.log for factor in likelihood)), *(law.log_density for law in priors))
        before = plain_log(integral_over(Exp(WrittenSum(*logs)), prior.axes))
        facts = facts.without(involves(axis.key for axis in prior.axes))
        record(Equation(label, None, before, "likelihood times prior, with every constant", facts, True))
    reason = "the normaliser of the kernel above" if shown else "the normaliser, with every constant restored"
    record(Equation(label, before, merge_logs(log_mass), reason, facts, True, restates=True))


def record_mode(law: Law, mode: Any, facts: Facts) -> None:
    """The slope of the log density, and that it is 0 at a mode that is not at an end."""
    if not (recording() and _is_plain(law) and len(law.axes) == 1 and law.axis.variable.is_Symbol):
        return
    variable = law.axis.variable
    record(
        Heading("Mode"),
        Equation(Label("log p", (variable,)), None, law.log_density, "the log density", facts),
    )
    if not law.axis.support.discrete and not law.log_density.has(sp.Abs, sp.Piecewise):
        slope = derivative(law.log_density, variable)
        record(Equation(Label("slope"), None, slope, "its derivative in {0}", facts, terms=(variable,)))
    record(Remark("The density is highest at {0}.", (mode,)))


def record_normalising(law: Law, solved: Solved, facts: Facts) -> None:
    if recording() and _is_plain(law):
        variables = tuple(axis.variable for axis in law.axes)
        label, inside = Label("p", variables), law.assumed(facts).assume(*solved.conditions)
        record(Heading("Normalising"), Equation(label, None, law.log_density, "", inside, True, variables))
        record(Recognition(label, law.log_density, solved.law, solved.log_mass, inside))


def record_mass(title: str, law: Law, region: sp.Set, mass: Any, rule: str = "") -> None:
    """The rule that fixes a region, and the integral that shows it to have this mass."""
    if not recording():
        return
    record(Heading(title), *[Remark(rule)] * bool(rule))
    if _is_plain(law) and isinstance(region, sp.Interval) and not (law.axis.support.discrete or law.symbols):
        variable, support = law.axis.variable, law.axis.support.narrowed(region.start, region.end, NO_FACTS)
        if region.start == -sp.oo or region.end == sp.oo:
            event = variable <= region.end if region.start == -sp.oo else variable > region.start
        else:
            event = sp.Contains(variable, region, evaluate=False)
        if support.lower < support.upper:
            integral = integral_over(Exp(law.log_density), [law.axis.on(support)])
            record(Equation(Label("P", (event,)), integral, sp.sympify(mass, strict=True), ""))


def record_tail(title: str, law: Law, end: Any, mass: Any, *, upper: bool = False) -> None:
    """`record_mass` for one side of a point, if that is a single number."""
    if recording() and all(
        isinstance(each, Real) or getattr(each, "is_number", False) for each in (end, mass)
    ):
        record_mass(title, law, sp.Interval(end, sp.oo) if upper else sp.Interval(-sp.oo, end), mass)
