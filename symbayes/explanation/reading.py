"""What a conjugate update means: the posterior mean as a weighted average, and what the prior is worth."""

from collections.abc import Iterator, Sequence

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import Depends, factored, linear_terms, reduced
from symbayes.algebra.statistics import Mean
from symbayes.algebra.symbols import free, involves
from symbayes.derivation.steps import Equation, Given, Label, Recognition, Remark, Step
from symbayes.derivation.written import WrittenProduct, WrittenSum
from symbayes.integration.expectation import expectation
from symbayes.integration.laws import Member


def with_readings(steps: Sequence[Step]) -> Iterator[Step]:
    """The steps, with a reading after each posterior that is in its prior's family."""
    priors: dict[sp.Expr, Member] = {}
    data: set[sp.Basic] = set()
    for step in steps:
        yield step
        if isinstance(step, Given) and step.reason == "likelihood":
            data |= {axis.key for axis in step.law.axes}
        if isinstance(step, Given) and step.reason == "prior":
            priors |= {axis.variable: step.law for axis in step.law.axes}
        if isinstance(step, Recognition) and isinstance(step.law, Member):
            prior = priors.get(step.law.variable)
            if isinstance(prior, Member) and prior.rule is step.law.rule:
                yield from _weighted_average(prior, step, involves(data))


def _closed_mean(law: Member, facts: Facts) -> sp.Expr | None:
    if law.variable.is_Matrix:
        return None
    found = expectation(law, law.variable, facts).given(facts)
    return None if found.conditions or found.value.has(sp.Integral, sp.exp) else found.value


def _weighted_average(prior: Member, step: Recognition, observed: Depends) -> Iterator[Step]:
    """The mean is one if it is linear in a statistic, and the data's estimate is free of the prior."""
    facts = step.law.assumed(step.facts)
    before, after = _closed_mean(prior, facts), _closed_mean(step.law, facts)
    if before is None or after is None or not observed(after):
        return
    terms = {part: c for c, part in linear_terms(after, observed)}
    fixed = terms.pop(sp.S.One, sp.S.Zero)
    if len(terms) != 1 or (before == 0 and fixed != 0):
        return
    ((statistic, slope),) = terms.items()
    if not isinstance(statistic, sp.Sum | Mean | sp.Symbol | sp.Indexed):
        return
    count = sp.Mul(*(last - first + 1 for _, first, last in getattr(statistic, "limits", ())))
    # A prior mean of 0 leaves no trace of its weight, so the data's estimate is taken to be their mean.
    share = slope * (count if isinstance(statistic, sp.Sum) else 1)
    weight = factored(reduced(1 - share if before == 0 else fixed / before, facts), facts)
    rest = factored(reduced(1 - weight, facts), facts)
    if rest == 0 or not (facts.nonnegative(weight) and facts.nonnegative(rest)):
        return
    scale = reduced(slope / rest, facts)
    if free(scale) & prior.symbols:
        return
    average = WrittenSum(WrittenProduct(weight, before), WrittenProduct(rest, scale * statistic))
    label = Label("E", step.label.of, step.label.given)
    yield Remark("The posterior mean is a weighted average of the prior mean and the estimate from the data:")
    yield Equation(label, after, average, "", facts, restates=True)
    worth = reduced(count * weight / rest, facts)
    if free(count) and free(count).isdisjoint(free(worth)):
        yield Remark(f"The prior is worth {{0}} observation{'s' * (worth != 1)}.", (worth,))
    elif free(scale):
        equivalent = sp.Eq(1 / scale, reduced(weight / rest / scale, facts), evaluate=False)
        yield Remark("The prior weighs as much as data with {0}.", (equivalent,))
