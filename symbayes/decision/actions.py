"""The Bayes action: the one whose expected loss is least."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import sympy as sp

from symbayes.algebra.entry import WORKING_BITS
from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.forms import linear_terms, reduced, size
from symbayes.algebra.logs import indicator, refine
from symbayes.algebra.results import present, settle
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis, Support, restrict
from symbayes.algebra.symbols import free, involves, listing
from symbayes.decision.kinks import guesses, mode_rule, quantile_rule
from symbayes.decision.losses import (
    BEST,
    Choice,
    Optimum,
    finite_risk,
    in_symbols,
    no_best_action,
    read_action,
    read_loss,
)
from symbayes.decision.search import convex_root, searched
from symbayes.decision.smooth import joint_stationary_point, stationary_point
from symbayes.derivation.recorder import attempt, record, silently
from symbayes.derivation.steps import Equation, Given, Heading, Label, Remark
from symbayes.errors import ImproperError, LimitError, ModelError, NoClosedFormError
from symbayes.integration.binding import binder
from symbayes.integration.expectation import NEVER, Expected
from symbayes.integration.laws import Law
from symbayes.integration.matrix.parts import as_finite, in_entries
from symbayes.integration.moments import expected
from symbayes.integration.pieces import points_of
from symbayes.notation import as_density
from symbayes.numeric.compiler import evaluate
from symbayes.numeric.opaque import Opaque
from symbayes.printing.objects import Typeset

MAX_EXACT_SIZE = 150
MAX_ACTIONS = 300
_MAX_SYMBOLIC_ACTIONS = 12


def brief(value: Any) -> str:
    """A long exact number as a decimal, for a repr."""
    text = str(value)
    is_number = isinstance(value, sp.Expr) and not free(value)
    return f"{value.evalf(8):.6g}" if is_number and len(text) > 12 else text


@dataclass(frozen=True)
class BayesAction(Typeset):
    """The best `action` and its expected loss, `risk`. For a table of actions, `risks` holds each one's."""

    shown = ("action", "risk")

    action: Any
    risk: sp.Expr
    risks: Mapping[Any, sp.Expr] | None = None
    unique: bool = field(default=False, repr=False)

    def __repr__(self) -> str:
        action = repr(self.action) if isinstance(self.action, str) else brief(self.action)
        return f"BayesAction(action={action}, risk={brief(self.risk)})"


def bayes_action(density: Any, loss: Any, action: Any = None) -> BayesAction:
    """The action a that minimises E[loss(v, a)] over a posterior or a predictive, derived from the loss.

    `action` is a symbol, a range such as `(a, 0, 1)` or `(a, [1, 5, 10])`, or a list of symbols. In place of
    both, `loss` may map each action's name to its loss. Of equally good actions in a table, the first wins.

    >>> p, a = sp.symbols("p a")
    >>> sb.bayes_action(sb.Beta(p, alpha=6, beta=4), (p - a) ** 2, a)
    BayesAction(action=3/5, risk=6/275)
    >>> sb.bayes_action(sb.Beta(p, alpha=6, beta=4), {"launch": 1 - 2 * p, "wait": 0})
    BayesAction(action='launch', risk=-1/5)
    """
    density = as_density(density)
    law, facts = density._proper
    record(Given("the outcome", law))
    known = law.symbols | {axis.key for axis in law.axes}
    return best_action(law, facts, *read_decision(loss, action, known))


Loss: TypeAlias = sp.Expr | Mapping[Any, sp.Expr]


def read_decision(loss: Any, action: Any, known: frozenset[sp.Basic]) -> tuple[Loss, tuple[Axis, ...]]:
    """The loss or the table of losses, and the ranges of the actions, in the symbols that are `known`."""
    if isinstance(loss, Mapping):
        if action is not None or not loss:
            raise ModelError("A table maps at least one action's name to its loss, and needs no `action`.")
        return {name: read_loss(each, known) for name, each in loss.items()}, ()
    if action is None:
        raise ModelError("Say which symbol of the loss is the action, or give a table {name: loss}.")
    several = isinstance(action, list) or (
        isinstance(action, tuple) and len(action) == 2 and isinstance(action[1], sp.Symbol | str)
    )
    formula, axes = read_loss(loss, known), []
    for spec in action if several else [action]:
        parts = spec if isinstance(spec, tuple) else (spec,)
        by_text = isinstance(loss, str) and isinstance(parts[0], sp.Symbol)
        formula = in_symbols(formula, parts[:1]) if by_text else formula
        axis = read_action([in_symbols(part, free(formula) | known) for part in parts])
        if not axis.variable.is_Symbol or axis.variable.name in {symbol.name for symbol in known}:
            raise ModelError(f"The action needs a symbol of its own, which {axis.variable} is not.")
        if axis.variable not in free(formula):
            raise ModelError(f"The loss {formula} does not involve the action {axis.variable}.")
        axes.append(axis)
    return formula, tuple(axes)


def best_action(law: Law, facts: Facts, loss: Loss, axes: tuple[Axis, ...]) -> BayesAction:
    """`bayes_action` for a normalised law."""
    law, losses = in_entries(as_finite(law), *(loss.values() if isinstance(loss, Mapping) else [loss]))
    loss, whole = (
        dict(zip(loss, losses, strict=True)) if isinstance(loss, Mapping) else losses[0],
        sp.Tuple(*losses),
    )
    if not involves(axis.key for axis in law.axes)(whole):
        raise ModelError(f"The loss does not involve {listing(axis.variable for axis in law.axes)}.")
    record(Heading("Bayes action"))
    if isinstance(loss, Mapping):
        return _best_of(law, facts, loss)
    record(Equation(Label("L", tuple(axis.variable for axis in axes)), None, loss, "the loss", facts))
    choice = Choice(law, facts, loss, axes[0])
    if len(axes) > 1:
        return _with_risk(choice, axes, _several(choice, axes))
    if points := points_of(axes[0].support) or guesses(choice):
        return _best_of(law, facts, {point: choice.loss_at(point) for point in points})
    optimum = _minimiser(choice := _where_defined(choice))
    if axes[0].support.discrete and not facts.is_integer(optimum.action):
        near = (rounded(optimum.action) for rounded in (sp.floor, sp.ceiling))
        return _best_of(law, facts.assume(*optimum.conditions), {k: choice.loss_at(k) for k in near})
    return _with_risk(choice, axes, [optimum])


def _where_defined(choice: Choice) -> Choice:
    """Narrow the action's range to where the loss is real, and to the outcome's side of a pole."""
    action, facts = choice.action, choice.inside
    loss = refine(choice.loss, facts)
    parts = [node for node in loss.atoms(sp.log, sp.Pow) if free(node.args[0]) & {action}]
    roots = (node for node in parts if not (node.is_Pow and node.exp.is_Integer))
    needs = [Condition(node.args[0], strict=not node.is_Pow) for node in roots]
    needs = [known for need in needs for known in facts.assume(need).known if known not in facts.known]
    outcomes = [axis.variable for axis in choice.law.axes if axis.key in free(loss)]
    unstated = choice.axis.support.ends == (-sp.oo, sp.oo)
    for pole in (node.base for node in parts if node.is_Pow and node.exp.is_negative):
        if unstated and len(outcomes) == 1 and facts.nonnegative(substitute(pole, {action: outcomes[0]})):
            needs.append(Condition(pole))
    bounds = sp.Add(*(indicator(need) for need in needs if free(need.gap) == {action}))
    axis = restrict(bounds, choice.axis, facts)[1]
    if axis != choice.axis:
        record(Remark("The loss is defined for {0} from {1} to {2}.", (action, *axis.support.ends)))
    return replace(choice, axis=axis)


def _minimiser(choice: Choice) -> Optimum:
    """By the first rule that applies. Those with formulas treat a whole-number action as continuous."""
    relaxed = replace(choice, axis=choice.axis.on(Support(*choice.axis.support.ends)))
    for rule in (mode_rule, quantile_rule, stationary_point, convex_root):
        with attempt() as steps:
            optimum = rule(relaxed)
        if optimum is not None:
            record(*steps)
            break
    else:
        optimum = searched(choice)
    action = as_float(optimum.action)
    if action.is_infinite or action is sp.nan:
        raise no_best_action(choice.action, action)
    return optimum._replace(action=action)


def _several(choice: Choice, axes: tuple[Axis, ...]) -> list[Optimum]:
    """One action at a time if each has its own terms of the loss; else all at once."""
    actions = [axis.variable for axis in axes]
    terms = [c * part for c, part in linear_terms(choice.loss, involves(actions))]
    if all(len(free(term) & set(actions)) < 2 for term in terms) and not any(
        a.support.discrete for a in axes
    ):
        own = [sp.Add(*filter(involves([action]), terms)) for action in actions]
        choices = [replace(choice, loss=loss, axis=axis) for loss, axis in zip(own, axes, strict=True)]
        return [_minimiser(_where_defined(each)) for each in choices]
    unbounded = all(axis.support == Support() for axis in axes)
    if not unbounded or (found := joint_stationary_point(choice, actions)) is None:
        raise NoClosedFormError(
            "Several actions are chosen together only if they are continuous and each has its own terms "
            "of the loss, or if they are unbounded and the loss is a convex quadratic."
        )
    return found


def as_float(value: sp.Expr) -> sp.Expr:
    """A number that needs quadrature or root finding, or is too long to read, is worked out once."""
    if free(value) or not (value.atoms(Opaque) or size(value) > MAX_EXACT_SIZE):
        return value
    return sp.Float(evaluate(value), precision=WORKING_BITS)


def _risk(law: Law, loss: sp.Expr, facts: Facts) -> Expected:
    with silently():
        found = expected(law, loss, facts)
    if NEVER in found.conditions:
        return found
    try:
        return replace(found, value=as_float(found.value), beyond=sp.oo)
    except ImproperError:
        return Expected(sp.nan, (NEVER,))


def _with_risk(choice: Choice, axes: tuple[Axis, ...], optima: list[Optimum]) -> BayesAction:
    conditions = tuple(dict.fromkeys(each for optimum in optima for each in optimum.conditions))
    best = {axis.variable: optimum.action for axis, optimum in zip(axes, optima, strict=True)}
    numbers = {symbol: value for symbol, value in best.items() if not free(value)}
    facts = choice.facts.assume(*conditions)
    inside = facts if numbers else facts | choice.axis.facts
    if len(optima) == 1 and optima[0].risk is not None:
        found = Expected(optima[0].risk)
    else:
        found = _risk(choice.law, substitute(choice.loss, numbers), inside)
    finite_risk(found, "the expected loss")
    put = binder(best, facts)
    risk = settle(reduced(refine(put(found.value), facts), facts))
    conditions += tuple(Condition(put(each.gap), each.strict) for each in found.conditions)
    record(
        Equation(
            Label("R", (sp.Symbol(BEST.name),)),
            put(found.value),
            risk,
            "the expected loss of that action",
            facts,
        )
    )

    def stated(value: sp.Expr) -> sp.Expr:
        holding = Expected(value, tuple(dict.fromkeys(conditions))).given(choice.facts)
        return present(finite_risk(holding, "the expected loss").as_expression())

    actions = tuple(stated(optimum.action) for optimum in optima)
    unique = all(optimum.unique for optimum in optima)
    return BayesAction(actions[0] if len(axes) == 1 else actions, stated(risk), unique=unique)


def _best_of(law: Law, facts: Facts, losses: Mapping[Any, sp.Expr]) -> BayesAction:
    """The least of a few risks. With free symbols, the action is a `Piecewise`, and a name in it a symbol."""
    if len(losses) > MAX_ACTIONS:
        raise LimitError(f"A table may list {MAX_ACTIONS} actions, and this has {len(losses):,}.")
    risks = {}
    for name, loss in losses.items():
        found = _risk(law, loss, facts)
        if NEVER in found.conditions and found.beyond != sp.oo and (facts | law.facts).sign(loss) != 1:
            finite_risk(found, f"the expected loss of {name}")
        risks[name] = sp.oo if NEVER in found.conditions else found.as_expression()
        record(Equation(Label("R", (action_term(name),)), None, risks[name], "the expected loss", facts))
    kept: list[Any] = []
    for name in (name for name, risk in risks.items() if risk != sp.oo):
        if not any(facts.nonnegative(risks[name] - risks[other]) for other in kept):
            kept = [other for other in kept if not facts.positive(risks[other] - risks[name])] + [name]
    shown = {name: present(risk) for name, risk in risks.items()}
    if not kept:
        finite_risk(Expected(sp.oo), "the expected loss of every action")
    if len(kept) == 1:
        record(Remark("The least of these is that of {0}.", (action_term(kept[0]),)))
        return BayesAction(kept[0], shown[kept[0]], shown)
    if len(kept) > _MAX_SYMBOLIC_ACTIONS:
        symbols = listing(free(sp.Tuple(*risks.values())))
        raise LimitError(
            f"At most {_MAX_SYMBOLIC_ACTIONS} actions are compared in symbols. Give values to {symbols}."
        )
    cases = [
        (action_term(name), sp.And(*(sp.Le(shown[name], shown[later]) for later in kept[place + 1 :])))
        for place, name in enumerate(kept)
    ]
    return BayesAction(sp.Piecewise(*cases), sp.Min(*(shown[name] for name in kept), evaluate=False), shown)


def action_term(name: Any) -> sp.Basic:
    """An action of a table as it stands in a formula."""
    return sp.S(name) if isinstance(name, sp.Basic | int) else sp.Symbol(str(name))
