"""A test of a hypothesis, as a choice between keeping it and rejecting it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from symbayes.algebra.entry import as_event, as_scalar
from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.logs import log_indicator, plain_log
from symbayes.algebra.results import exponentiate, merge_logs, present
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free, free_in, listing
from symbayes.decision.actions import as_float, brief
from symbayes.decision.losses import in_symbols
from symbayes.derivation.recorder import record, silently
from symbayes.derivation.steps import Equation, Heading, Label, Remark
from symbayes.errors import ImproperError, ModelError
from symbayes.inference.joint import JointDensity
from symbayes.inference.posterior import posterior
from symbayes.inference.state import State
from symbayes.inference.unwrap import state_of
from symbayes.integration.binding import broken
from symbayes.integration.elimination import ancestry, marginal, update
from symbayes.integration.factors import Factor
from symbayes.integration.laws import Chain, Law, chain
from symbayes.integration.matrix.parts import in_entries
from symbayes.integration.operations import log_probability
from symbayes.printing.objects import Typeset


@dataclass(frozen=True)
class HypothesisTest(Typeset):
    """The null's posterior `probability`, whether to `reject` it, and the `risks` of both actions.

    `reject` is a relation while symbols are free.
    """

    shown = ("probability", "reject")

    probability: sp.Expr
    reject: Any
    threshold: sp.Expr
    risks: dict[str, sp.Expr]
    _log_odds: sp.Expr
    _log_prior_odds: sp.Expr | None

    @property
    def posterior_odds(self) -> sp.Expr:
        """P(null | data)/P(not null | data)."""
        return _shown(self._log_odds)

    @property
    def prior_odds(self) -> sp.Expr:
        """P(null)/P(not null)."""
        return _shown(self._proper_odds())

    @property
    def bayes_factor(self) -> sp.Expr:
        """The posterior odds of the null over its prior odds."""
        return _shown(self._log_odds - self._proper_odds())

    def _proper_odds(self) -> sp.Expr:
        if self._log_prior_odds is None:
            raise ImproperError(
                "The prior is improper, so there are no prior odds and no Bayes factor. Use a proper prior, "
                "or bayes_factor() on two models with fraction= or intrinsic=."
            )
        return self._log_prior_odds

    def __repr__(self) -> str:
        factor = "" if self._log_prior_odds is None else f"bayes_factor={brief(self.bayes_factor)}, "
        return f"HypothesisTest(probability={brief(self.probability)}, {factor}reject={self.reject})"


def _shown(log_value: sp.Expr) -> sp.Expr:
    return present(exponentiate(log_value))


def _log_sides(law: Law, null: Boolean, facts: Facts) -> tuple[sp.Expr, sp.Expr]:
    """Each side is found by itself, since one minus the other may round to 0."""
    law, (null,) = in_entries(law, in_symbols(null, (axis.key for axis in law.axes)))
    named = [axis.variable for axis in law.axes if axis.key in free(null)]
    if len(named) == 1 and isinstance(law, Chain) and named[0].is_Symbol:
        with silently():
            single = marginal(law, tuple(named), law.assumed(facts))
        law = law if single.obstacle else single.law
    inside, outside = (merge_logs(log_probability(law, event, facts)) for event in (null, ~null))
    return as_float(inside), as_float(outside)


def _is_equation(event: Boolean) -> bool:
    return any(isinstance(part, sp.Eq) for part in sp.And.make_args(event))


def _has_no_mass(joint: JointDensity, event: Boolean) -> bool:
    laws = ancestry(chain(list(joint.priors)), event)
    try:
        with silently():
            return update(laws, (Factor(log_indicator(event.to_nnf())),), joint.known_facts, ()).empty
    except ImproperError:
        return False


def _log_prior_odds(state: State, null: Boolean) -> sp.Expr | None:
    """None where the null is about parameters with an improper prior."""
    with silently():
        joint = state.bound_joint()
    prior = chain(list(joint.priors))
    null = in_symbols(null, (axis.key for axis in prior.axes))
    unscaled = {symbol.name for symbol in free_in(joint.improper)}
    improper = any(axis.key.name in unscaled for law in ancestry(prior, null) for axis in law.axes)
    if improper:
        # A vector's entries are continuous, so any event but an equation has mass.
        has_none = _is_equation if null.has(sp.MatrixSymbol) else partial(_has_no_mass, joint)
        sides = [-sp.oo if has_none(event) else sp.S.Zero for event in (null, ~null)]
    else:
        sides = [state.bind(side) for side in _log_sides(prior, null, joint.known_facts)]
    if -sp.oo in sides:
        raise ModelError(
            f"The prior gives {null if sides[0] == -sp.oo else ~null} probability 0, whatever the data. "
            "Give a single value its own mass, with a Mixture of a PointMass and a density."
        )
    return None if improper else sides[0] - sides[1]


def hypothesis_test(
    model: Any, null: Any, false_rejection: Any = 1, false_acceptance: Any = 1
) -> HypothesisTest:
    """Reject the null when P(null | data) < false_acceptance/(false_rejection + false_acceptance).

    The two costs are those of rejecting a true null and of keeping a false one. At a tie the null is kept.

    >>> model = sb.Model("x ~ Binomial(trials=10, p=p)", "p ~ Uniform(lower=0, upper=1)").observe(7)
    >>> sb.hypothesis_test(model, "p <= 1/2")
    HypothesisTest(probability=29/256, bayes_factor=29/227, reject=True)
    >>> sb.hypothesis_test(model, "p <= 1/2", false_rejection=19).reject
    False
    """
    state = state_of(model)
    structure = state.structure
    null = as_event(in_symbols(null, structure.known | {axis.key for axis in structure.axes}))
    if not structure.unknown(null):
        names = listing(axis.variable for axis in structure.axes)
        raise ModelError(f"The null {null} says nothing about the parameters, {names}.")
    null = substitute(null, state.scalars)
    costs = [as_scalar(cost) for cost in (false_rejection, false_acceptance)]
    needs = [*(Condition(cost, strict=False) for cost in costs), Condition(sp.Add(*costs))]
    if broken(needs) or any(cost.is_infinite for cost in costs):
        raise ModelError(
            f"The costs must be finite, not negative and not both 0, but are {costs[0]} and {costs[1]}."
        )
    log_prior_odds = _log_prior_odds(state, null)
    law, facts = posterior(state, ())._proper
    log_null, log_other = _log_sides(law, null, facts)
    probability, threshold = _shown(log_null), costs[1] / sp.Add(*costs)
    risks = {"keep": costs[1] * _shown(log_other), "reject": costs[0] * probability}
    if free(sp.Tuple(probability, threshold)):
        reject = sp.Lt(probability, threshold, evaluate=False)
    elif 0 in costs or -sp.oo in (log_null, log_other):
        reject = costs[1] != 0 and log_other != -sp.oo and (costs[0] == 0 or log_null == -sp.oo)
    else:
        saving = merge_logs(log_other + plain_log(costs[1]) - log_null - plain_log(costs[0]))
        reject = facts.positive(saving)
    result = HypothesisTest(probability, reject, threshold, risks, log_null - log_other, log_prior_odds)
    _record_test(null, result, facts)
    return result


def _record_test(null: Boolean, test: HypothesisTest, facts: Facts) -> None:
    record(
        Heading("Test of {0}", (null,)),
        Equation(
            Label("P", (null,), (sp.Symbol("data"),)), None, test.probability, "the posterior's mass", facts
        ),
        Remark(
            "Keeping the null risks {0}, and rejecting it {1}. It is rejected if its mass is below {2}.",
            (test.risks["keep"], test.risks["reject"], test.threshold),
        ),
    )
    if test._log_prior_odds is not None and test._log_odds.is_finite is not False:
        odds = test.posterior_odds / test.prior_odds
        record(Equation(Label("B"), odds, test.bayes_factor, "posterior odds over prior odds", facts))
