"""A loss as the user wrote it, together with the law that it is averaged over."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import sympy as sp

from symbayes.algebra.entry import as_expression, as_scalar
from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.forms import Depends
from symbayes.algebra.logs import extreme
from symbayes.algebra.substitution import substitute
from symbayes.algebra.sums import selector
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free, involves
from symbayes.derivation.recorder import silently
from symbayes.derivation.steps import Label
from symbayes.distributions.typed import read_range
from symbayes.errors import ImproperError, ModelError
from symbayes.integration.expectation import NEVER, Expected
from symbayes.integration.laws import Law
from symbayes.integration.moments import expected
from symbayes.notation import parse_expression

BEST = Label("a_star")
KINKS = (sp.Abs, sp.Max, sp.Min, sp.sign, sp.Heaviside, sp.Rel, sp.KroneckerDelta, sp.floor, sp.ceiling)


def in_symbols(given: Any, symbols: Iterable[sp.Basic]) -> Any:
    """A formula, an event or the text of one, in those of `symbols` that have its names."""
    own = {symbol.name: symbol for symbol in symbols if not isinstance(symbol, sp.Dummy)}
    if isinstance(given, str):
        return parse_expression(given, own)
    if not isinstance(given, sp.Basic):
        return given
    expr = as_expression(given)
    return expr.xreplace(
        {s: own[s.name] for s in free(expr) if s.name in own and type(own[s.name]) is type(s)}
    )


def read_loss(given: Any, symbols: Iterable[sp.Basic]) -> sp.Expr:
    """An event stands for its indicator."""
    loss = in_symbols(given, symbols)
    return selector(loss) if isinstance(loss, sp.Rel | sp.And | sp.Or | sp.Not) else as_scalar(loss)


def read_action(spec: Any) -> Axis:
    """The action and its range, which is the real line unless the user or the symbol says otherwise."""
    axis, variable, _ = read_range(spec, False)
    return axis or Axis(variable)


class Optimum(NamedTuple):
    """An action that minimises the risk if the `conditions` hold, and whether it is proved the only one.

    `risk` is its expected loss, where a formula for that came with it.
    """

    action: sp.Expr
    conditions: tuple[Condition, ...] = ()
    unique: bool = False
    risk: sp.Expr | None = None


def finite_risk(found: Expected, description: str) -> Expected:
    if NEVER in found.conditions or found.value in (sp.oo, -sp.oo, sp.zoo, sp.nan):
        raise ImproperError(
            f"The risk is infinite: {description} diverges. Use a loss that grows more slowly, or a prior "
            "with lighter tails."
        )
    return found


def no_best_action(action: sp.Symbol, limit: object) -> ModelError:
    return ModelError(
        f"No action is best: the risk keeps falling towards {action} = {limit}. "
        f"Check the sign of the loss, or give a range ({action}, lower, upper)."
    )


@dataclass(frozen=True)
class Choice:
    """Choose the variable of `axis` to minimise the expectation of `loss` under `law`."""

    law: Law
    facts: Facts
    loss: sp.Expr
    axis: Axis

    @property
    def action(self) -> sp.Symbol:
        return self.axis.variable

    @property
    def random(self) -> Depends:
        return involves(axis.key for axis in self.law.axes)

    @property
    def inside(self) -> Facts:
        """What holds wherever the outcome has mass and the action is allowed."""
        return self.facts | self.law.facts | self.axis.facts

    @property
    def kinks(self) -> list[sp.Basic]:
        return [node for node in self.loss.atoms(*KINKS) if self.action in free(node)]

    @property
    def unsigned(self) -> list[sp.Symbol]:
        """The constants of the loss whose signs are not known."""
        constants = (s for s in free(self.loss) - {self.action} if s.is_Symbol and not self.random(s))
        return sorted((symbol for symbol in constants if self.inside.sign(symbol) is None), key=str)

    def given(self, *conditions: Condition) -> Choice:
        return replace(self, facts=self.facts.assume(*conditions))

    def expect(self, quantity: sp.Expr) -> Expected:
        with silently():
            return expected(self.law, quantity, self.facts | self.axis.facts)

    def loss_at(self, action: sp.Expr) -> sp.Expr:
        return substitute(self.loss, {self.action: action})

    def nearest_allowed(self, action: sp.Expr, facts: Facts) -> sp.Expr:
        """The minimiser within the range, for a risk that falls to `action` and then rises."""
        lower, upper = self.axis.support.ends
        return extreme(sp.Min, [extreme(sp.Max, [action, lower], facts), upper], facts)
