"""A model with a loss: the risks of rules, and the rule that is best on average."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import reduced
from symbayes.algebra.logs import refine
from symbayes.algebra.probing import Point
from symbayes.algebra.results import present, settle
from symbayes.algebra.special import Exp
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free, involves, listing
from symbayes.decision.actions import BayesAction, action_term, as_float, best_action, read_decision
from symbayes.decision.dominance import difference, never_negative, positive_point
from symbayes.decision.frequentist import averaged, in_one_variable, over_data
from symbayes.decision.losses import finite_risk, read_loss
from symbayes.derivation.recorder import record, silently
from symbayes.derivation.steps import Equation, Given, Heading, Label, Remark
from symbayes.distributions.quantiles import quantile_formula
from symbayes.errors import ImproperError, ModelError, NoClosedFormError, suggestion
from symbayes.inference.joint import model_facts, normalised_priors, require_mass_one
from symbayes.inference.posterior import posterior
from symbayes.inference.state import State
from symbayes.inference.structure import Sample, Structure
from symbayes.inference.unwrap import state_of
from symbayes.integration.definitions import integral_over
from symbayes.integration.elimination import facts_of, marginal, update
from symbayes.integration.expectation import NEVER, Expected
from symbayes.integration.factors import factor_of, loosened
from symbayes.integration.laws import Formula, Law, Plate, chain
from symbayes.integration.moments import expected
from symbayes.integration.operations import is_normalised, named
from symbayes.numeric.roots import Root
from symbayes.plotting.charts import curves, require_numbers
from symbayes.printing.objects import Typeset

_OVER_PRIOR = "its integral over the prior"


class DecisionProblem(Typeset):
    """A model with no data yet, a loss in its parameters, and an action, given as for `bayes_action`.

    A rule is an expression in the data. The parameter space is the support of the prior.

    >>> x, p, a = sp.symbols("x p a")
    >>> model = sb.Model(sb.Binomial(x, trials=10, p=p), sb.Uniform(p, lower=0, upper=1), n=1)
    >>> problem = sb.DecisionProblem(model, (p - a) ** 2, a)
    >>> problem.bayes_rule(), problem.bayes_risk()
    (x/12 + 1/12, 1/72)
    """

    def __init__(self, model: Any, loss: Any, action: Any = None) -> None:
        state = state_of(model)
        structure = state.valued
        if state.observed is not None or any(s.row.axes[0].key in state.values for s in structure.samples):
            raise ModelError(
                "A rule is judged over all the data that might be seen, so give the model before observe(). "
                "For the data in hand, use bayes_action(model.posterior(), loss, action)."
            )
        known = structure.known | {axis.key for axis in structure.axes}
        read, axes = read_decision(loss, action, known)
        self.__dict__.update(state=state, loss=read, axes=axes, known=known)

    shown = ("loss",)
    state: State
    loss: Any
    axes: tuple[Axis, ...]
    known: frozenset[sp.Basic]

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A decision problem is immutable.")

    def __repr__(self) -> str:
        actions = listing(axis.variable for axis in self.axes)
        return f"DecisionProblem(loss={self.loss}" + f", action={actions}" * bool(actions) + ")"

    @cached_property
    def _samples(self) -> tuple[Sample, ...]:
        structure, sized = self.state.valued, self.state.sized
        for sample in structure.samples:
            require_mass_one(structure, sample.row, "The risk of a rule")
        limits = [tuple((i, sized(a), sized(b)) for i, a, b in s.limits) for s in structure.samples]
        return tuple(replace(s, limits=own) for s, own in zip(structure.samples, limits, strict=True))

    @cached_property
    def _facts(self) -> Facts:
        structure = self.state.valued
        observed = involves(axis.key for sample in structure.samples for axis in sample.row.axes)
        return model_facts(structure).without(observed)

    def _valued(self, expr: sp.Expr) -> sp.Expr:
        """With the known values in. Where the sample's size is fixed, a rule may still call it n."""
        sizes = [limit[2] for sample in self.state.structure.samples for limit in sample.limits]
        fixed = len(sizes) == 1 and isinstance(sizes[0], sp.Dummy)
        named = {symbol: sizes[0] for symbol in free(expr) - self.known if fixed and symbol.name == "n"}
        return self.state.sized(substitute(expr, self.state.scalars | named))

    @cached_property
    def _loss(self) -> Any:
        if isinstance(self.loss, Mapping):
            return {name: self._valued(each) for name, each in self.loss.items()}
        return self._valued(self.loss)

    def _best(self) -> BayesAction:
        law, facts = posterior(self.state, ())._proper
        return best_action(law, facts, self._loss, self.axes)

    def _rule(self, rule: Any) -> tuple[sp.Expr, ...]:
        """One expression for each action, in the model's symbols."""
        if isinstance(self.loss, Mapping) and isinstance(rule, str | int) and rule in self.loss:
            return (action_term(rule),)
        given = rule if isinstance(rule, list | tuple) else [rule]
        parts = tuple(self._valued(read_loss(part, self.known)) for part in given)
        if len(parts) != max(len(self.axes), 1):
            raise ModelError(f"A rule gives one expression for each action, and this has {len(parts)}.")
        if any(map(self.state.valued.unknown, parts)):
            raise ModelError(f"A rule may use the data but not a parameter, and this is {rule}.")
        return parts

    def _loss_of(self, rule: tuple[sp.Expr, ...]) -> sp.Expr:
        if len(rule) == 1 and isinstance(rule[0], sp.Piecewise):
            return sp.Piecewise(*((self._loss_of((case,)), event) for case, event in rule[0].args))
        if not isinstance(self._loss, Mapping):
            return substitute(
                self._loss, {axis.variable: part for axis, part in zip(self.axes, rule, strict=True)}
            )
        losses = {action_term(name): loss for name, loss in self._loss.items()}
        if rule[0] not in losses:
            names = list(map(str, losses))
            raise ModelError(
                f"{rule[0]} is not an action; they are {listing(names)}.{suggestion(str(rule[0]), names)}"
            )
        return losses[rule[0]]

    def _settled(self, found: Expected, label: Label, reason: str, description: str) -> sp.Expr:
        finite_risk(found := found.given(self._facts), description)
        try:
            roots = {root: as_float(root) for root in found.value.atoms(Root)}
            value = as_float(
                settle(reduced(refine(substitute(found.value, roots), self._facts), self._facts))
            )
        except ImproperError:
            value = finite_risk(Expected(sp.oo), description).value
        record(Equation(label, found.value, value, reason, self._facts))
        return replace(found, value=value, beyond=sp.oo).as_expression()

    def _risk(self, rule: Any) -> sp.Expr:
        parts = self._rule(rule)
        record(Heading("Risk of the rule {0}", (parts[0] if len(parts) == 1 else sp.Tuple(*parts),)))
        found = over_data(self._samples, self._loss_of(parts), self._facts)
        label = Label("R", tuple(axis.variable for axis in self.state.valued.axes))
        return self._settled(found, label, "the risk", "the rule's expected loss")

    def bayes_rule(self) -> Any:
        """The Bayes action as a function of the data. No rule has a smaller integrated risk.

        >>> model = sb.Model("x ~ Normal(mean=m, sd=1)", "m ~ Normal(mean=0, sd=1)", n=1)
        >>> sb.DecisionProblem(model, "abs(m - a)", "a").bayes_rule()
        x/2
        """
        return self._best().action

    def risk(self, rule: Any) -> sp.Expr:
        """R(theta) = E[loss(theta, rule(data)) | theta].

        >>> model = sb.Model("x ~ Normal(mean=m, sd=1)", "m ~ Flat()", n=1)
        >>> sb.DecisionProblem(model, "(m - a)^2", "a").risk("x/2")
        m**2/4 + 1/4
        """
        return present(self._risk(rule))

    def integrated_risk(self, rule: Any) -> sp.Expr:
        """The integral of R(theta) against the prior, which is taken as written if it is improper.

        >>> model = sb.Model("x ~ Binomial(trials=10, p=p)", "p ~ Flat()", n=1)
        >>> sb.DecisionProblem(model, "(p - a)^2", "a").integrated_risk("x/10")
        1/60
        """
        if normalised_priors(self.state.valued)[1]:
            # Far out, the risk is hard to compute, and an improper prior gives it as much weight as anywhere.
            with silently():
                law, facts = posterior(self.state, ())._proper
                risk = expected(law, self._loss_of(self._rule(rule)), facts)
            if not risk.conditions and (found := self._over_marginal(risk.value)) is not None:
                return found
        return self._over_prior(rule)

    def _over_prior(self, rule: Any) -> sp.Expr:
        risk = self._risk(rule)
        priors, improper, _ = normalised_priors(self.state.valued)
        facts = self._facts.without(self.state.valued.unknown)
        found = (
            Expected(risk)
            if improper
            else averaged(chain(list(priors)), risk, facts, "Average over the prior")
        )
        for place, prior in enumerate(priors if improper else ()):
            integrate = expected if is_normalised(prior) else _against_measure
            with silently():
                step = integrate(prior, found.value, facts_of(priors[place + 1 :], facts))
            found = finite_risk(Expected(step.value, found.conditions + step.conditions), _OVER_PRIOR)
        return present(self._settled(found, Label("r"), "the integrated risk", _OVER_PRIOR))

    def _over_marginal(self, posterior_risk: sp.Expr) -> sp.Expr | None:
        """The same integral in the other order, if the posterior risk depends on just one statistic."""
        structure = self.state.valued
        priors, improper, _ = normalised_priors(structure)
        observed = involves(axis.key for sample in structure.samples for axis in sample.row.axes)
        if not observed(posterior_risk):
            found = (
                Expected(sp.nan, (NEVER,)) if improper and posterior_risk != 0 else Expected(posterior_risk)
            )
        elif (reduction := in_one_variable(self._samples, posterior_risk, self._facts)) is None:
            return None
        else:
            (law, quantity), facts = reduction, self._facts.without(structure.unknown)
            axis = loosened(law.axis, structure.unknown)[0]
            with silently():
                joint = update(
                    priors, (factor_of(law, structure.unknown),), law.assumed(self._facts) | axis.facts, ()
                )
                if joint.obstacle or joint.conditions:
                    return None
                weight = Formula((axis,), joint.log_mass) if improper else named(joint.log_mass, axis, facts)
            record(Given("the data, with the parameters integrated out", weight))
            if improper:
                found = _against_measure(weight, quantity, facts)
            else:
                found = averaged(weight, quantity, facts, "Average the posterior risk over the data")
        return present(self._settled(found, Label("r"), "the integrated risk", _OVER_PRIOR))

    def bayes_risk(self) -> sp.Expr:
        """The integrated risk of the Bayes rule.

        >>> model = sb.Model("x ~ Poisson(rate=r)", "r ~ Gamma(shape=k, rate=b)")
        >>> sb.DecisionProblem(model, "(r - a)^2", "a").bayes_risk()
        k/(b*(b + n))
        """
        best = self._best()
        stated = best.risk.has(sp.nan) or isinstance(best.action, sp.Piecewise)
        found = None if stated else self._over_marginal(best.risk)
        return self._over_prior(best.action) if found is None else found

    def _gap(self, rule: Any, other: Any) -> sp.Expr:
        gap = difference(self._risk(other), self._risk(rule), self._facts)
        record(
            Heading("Comparison"),
            Equation(Label("D"), None, gap, "the second risk less the first", self._facts),
        )
        return gap

    def counterexample(self, rule: Any, other: Any) -> Point | None:
        """Values of the parameters at which `rule` has the larger risk; None if none are found.

        >>> model = sb.Model("x ~ Normal(mean=m, sd=1)", "m ~ Flat()", n=1)
        >>> sb.DecisionProblem(model, "(m - a)^2", "a").counterexample("x", "x/2")
        {m: 0}
        """
        return positive_point(-self._gap(rule, other), self.state.valued.axes, self._facts)

    def dominates(self, rule: Any, other: Any) -> bool | None:
        """Whether `rule` has a risk that is nowhere larger and somewhere smaller; None without a proof.

        >>> model = sb.Model("x ~ Normal(mean=m, sd=1)", "m ~ Flat()", n=1)
        >>> sb.DecisionProblem(model, "(m - a)^2", "a").dominates("x", "x + 1")
        True
        """
        gap, axes, facts = self._gap(rule, other), self.state.valued.axes, self._facts
        if (point := positive_point(-gap, axes, facts)) is not None:
            where = sp.And(*(sp.Eq(*pair) for pair in point.items()))
            record(
                Remark("The first risk is the larger where {0}.", (where,))
                if point
                else Remark("It is negative.")
            )
            return False
        if never_negative(-gap, axes, facts):
            record(Remark("The first risk is nowhere smaller."))
            return False
        if never_negative(gap, axes, facts) and positive_point(gap, axes, facts) is not None:
            record(Remark("This is nowhere negative, and somewhere positive."))
            return True
        record(Remark("Its sign could not be proved."))
        return None

    def is_admissible(self, rule: Any) -> bool | None:
        """Whether no rule dominates this one; None unless one of two sufficient conditions holds.

        True: it is the only Bayes rule, its integrated risk is finite, and the data's support does not move
        with the parameters. False: the Bayes rule dominates it.

        >>> model = sb.Model("x ~ Binomial(trials=10, p=p)", "p ~ Flat()", n=1)
        >>> problem = sb.DecisionProblem(model, "(p - a)^2", "a")
        >>> problem.is_admissible("(x + 1)/12"), problem.is_admissible("x/10")
        (True, None)
        """
        parts, structure = self._rule(rule), self.state.valued
        try:
            best = self._best()
            own = self._rule(best.action)
            if any(
                difference(mine, theirs, self._facts) != 0 for mine, theirs in zip(parts, own, strict=True)
            ):
                return False if self.dominates(best.action, rule) else None
            ends = [end for s in structure.samples for axis in s.row.axes for end in axis.support.expressions]
            if not best.unique or any(map(structure.unknown, ends)):
                return None
            risk = self.bayes_risk()
        except (ImproperError, NoClosedFormError) as error:
            record(Remark(f"Neither condition can be checked. {error}".replace("{", "{{").replace("}", "}}")))
            return None
        if isinstance(risk, sp.Piecewise) or (free(risk) and risk.has(sp.Integral)):
            return None
        record(Remark("A rule that dominated this one would be a Bayes rule too, but there is only one."))
        return True

    def plot(self, *rules: Any, between: Any = None, ax: Any = None) -> Any:
        """The risk of each rule, by default the Bayes rule, against the parameter; gives the Matplotlib axes.

        `between=(lower, upper)` is the range, by default the prior's support or most of its mass.
        """
        structure = self.state.valued
        risks = {str(rule): self.risk(rule) for rule in rules or [self.bayes_rule()]}
        axes = [
            axis for axis in structure.axes if axis.key in free(sp.Tuple(*risks.values()))
        ] or structure.axes
        if len(axes) > 1:
            raise ModelError("A plot needs risks that depend on one parameter.")
        require_numbers(free(sp.Tuple(*risks.values(), *axes[0].support.ends)) - {axes[0].key})
        lower, upper = between or _likely_values(structure, axes[0])
        return curves(risks, axes[0].symbol, lower, upper, "risk", ax)


def _likely_values(structure: Structure, axis: Axis) -> list[sp.Expr]:
    ends: Any = axis.support.ends
    if any(end.is_infinite for end in ends):
        priors, improper, _ = normalised_priors(structure)
        if improper or (law := marginal(chain(list(priors)), (axis.variable,), structure.facts).law).symbols:
            raise ModelError(f"Give the range of {axis.symbol} to plot, as between=(lower, upper).")
        ends = [quantile_formula(law, sp.Rational(k, 200)) for k in (1, 199)]
    return sorted(axis.chart.inverse().at(end, axis.facts) for end in ends)


def _against_measure(prior: Law, quantity: sp.Expr, facts: Facts) -> Expected:
    """The integral of a quantity times an improper prior."""
    if isinstance(prior, Plate):
        raise NoClosedFormError("An integrated risk needs a proper prior for an indexed parameter.")
    if not involves(axis.key for axis in prior.axes)(quantity):
        return Expected(sp.S.Zero) if quantity == 0 else Expected(sp.nan, (NEVER,))
    return Expected(integral_over(refine(quantity, facts) * Exp(prior.log_density), prior.axes))
