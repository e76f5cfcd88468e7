"""The records that the engine leaves of what it did. Printers lay them out, and `verify` checks them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import sympy as sp

from symbayes.algebra.facts import NO_FACTS, Facts


@dataclass(frozen=True)
class Label:
    """The left side of a line: `name(of | given)`, as in p(theta | x); a bare name if `of` is empty."""

    name: str
    of: tuple[sp.Basic, ...] = ()
    given: tuple[sp.Basic, ...] = ()


@dataclass(frozen=True)
class Heading:
    """Starts a part of the derivation. In this and every other text, `{0}` stands for `terms[0]`."""

    text: str
    terms: tuple[sp.Basic, ...] = ()


@dataclass(frozen=True)
class Remark:
    """A sentence with nothing to check."""

    text: str
    terms: tuple[sp.Basic, ...] = ()


@dataclass(frozen=True)
class Given:
    """Part of the model as the user stated it; `law` is an `integration.laws.Law`."""

    reason: str
    law: Any


@dataclass(frozen=True)
class Definition:
    """From here on, `symbol` stands for `value`."""

    symbol: sp.Symbol
    value: sp.Expr
    reason: str = ""
    terms: tuple[sp.Basic, ...] = ()


@dataclass(frozen=True)
class Equation:
    """`before` equals `after` wherever the facts hold.

    If `logged`, both are logarithms of what the label names. If `up_to` lists variables, the two may
    differ by a factor that is free of them. A step with no `before` starts a chain and claims nothing.
    """

    label: Label
    before: sp.Expr | None
    after: sp.Expr
    reason: str
    facts: Facts = NO_FACTS
    logged: bool = False
    up_to: tuple[sp.Expr, ...] = ()
    terms: tuple[sp.Basic, ...] = ()
    restates: bool = False  # `before` was on the page already, so it is checked and not shown
    approximate: bool = False  # what the label names is only near the two sides


@dataclass(frozen=True)
class Recognition:
    """`exp(log_kernel)` is `exp(log_mass)` times the density of `law`, which has mass 1."""

    label: Label
    log_kernel: sp.Expr
    law: Any
    log_mass: sp.Expr
    facts: Facts = NO_FACTS


@dataclass(frozen=True)
class Binding:
    """Numbers go into a formula or a law: `values` maps each symbol and statistic to its number."""

    formula: Any
    values: tuple[tuple[sp.Basic, sp.Basic], ...]
    result: Any


@dataclass(frozen=True)
class Aside:
    """Steps that are checked and not shown: the working of an integral that is beyond quadrature."""

    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Conclusion:
    """What the call named `name` returned; `explain` adds this after the engine's own steps."""

    name: str
    result: Any


Step = Heading | Remark | Given | Definition | Equation | Recognition | Binding | Aside | Conclusion
