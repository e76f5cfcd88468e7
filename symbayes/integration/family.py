"""What a family declares, and the register of families. There is no table of likelihood-prior pairs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import sympy as sp

from symbayes.algebra.facts import NO_FACTS, Condition, Facts
from symbayes.algebra.logs import in_gammas, log_of
from symbayes.algebra.special import LogBeta
from symbayes.algebra.support import Axis, Support
from symbayes.algebra.symbols import stand_in


@dataclass(frozen=True)
class Domain:
    """The values that a parameter may take. A closed end is a degenerate edge, such as a rate of 0."""

    lower: int | None = None
    upper: int | None = None
    closed_lower: bool = False
    closed_upper: bool = False
    integer: bool = False

    def conditions(self, value: sp.Expr) -> list[Condition]:
        below = [] if self.lower is None else [Condition(value - self.lower, not self.closed_lower)]
        return below + ([] if self.upper is None else [Condition(self.upper - value, not self.closed_upper)])


REAL = Domain()
POSITIVE = Domain(0)
NONNEGATIVE = Domain(0, closed_lower=True)
PROBABILITY = Domain(0, 1, closed_lower=True, closed_upper=True)
COUNT = Domain(0, closed_lower=True, integer=True)


class Fit(NamedTuple):
    """A family's parameters for a kernel, and the log of the integral of its statistics' part."""

    values: dict[str, sp.Expr]
    log_mass: sp.Expr


class Spelling(NamedTuple):
    """Another keyword for the parameter `keyword`, and how to convert its value."""

    keyword: str
    convert: Callable[[sp.Expr], sp.Expr]
    domain: Domain = POSITIVE


Bounds = tuple[Any, Any]
Moment = tuple[sp.Expr, list[Condition]]
SciPyForm = tuple[str, dict[str, Any]]


def fixed_bounds(lower: Any, upper: Any) -> Callable[..., Bounds]:
    """The `bounds` of a family whose support does not move with its parameters."""
    return lambda **_: (lower, upper)


class FamilyRule:
    """A family's mathematics. The static methods take the parameters by keyword.

    Required: `keywords`, `bounds`, `formula` and `fit`. The rest are optional, and without them the
    engine derives or computes the same things:

    - `ordering(**p)`: conditions that join parameters, such as lower < upper;
    - `log_lower(x, **p)`, `log_upper(x, **p)`: log P(X <= x) and log P(X > x), for x on the support;
    - `inverse_cdf(level, **p)`;
    - `factorial_moment(k, **p)`: for a discrete family that is not exponential in x, the value of
      E[X(X - 1)...(X - k + 1)] and the conditions for it to be finite;
    - `scipy(**p)`: the name and the keywords of the counterpart in `scipy.stats`.
    """

    keywords: ClassVar[Mapping[str, Domain]]
    spellings: ClassVar[Mapping[str, Spelling]] = {}
    defaults: ClassVar[Mapping[str, Any]] = {}
    discrete: ClassVar[bool] = False

    bounds: ClassVar[Callable[..., Bounds]]
    formula: ClassVar[Callable[..., sp.Expr]]
    fit: ClassVar[Callable[..., Fit | None]]
    ordering: ClassVar[Callable[..., list[Condition]] | None] = None
    log_lower: ClassVar[Callable[..., sp.Expr] | None] = None
    log_upper: ClassVar[Callable[..., sp.Expr] | None] = None
    inverse_cdf: ClassVar[Callable[..., sp.Expr] | None] = None
    factorial_moment: ClassVar[Callable[..., Moment] | None] = None
    scipy: ClassVar[Callable[..., SciPyForm] | None] = None


# A subclass of FamilyRule. Typed as Any because mypy does not know that a class is hashable.
Rule = Any

_REGISTER: dict[str, Rule] = {}


def register(rule: Rule) -> None:
    _REGISTER[rule.__name__] = rule


def families() -> tuple[Rule, ...]:
    """Every family, those with fewer parameters first."""
    return tuple(sorted(_REGISTER.values(), key=lambda rule: len(rule.keywords)))


def requirements_of(rule: Rule, values: Mapping[str, sp.Expr]) -> list[Condition]:
    """The inequalities that the parameters must satisfy."""
    own = [each for keyword, domain in rule.keywords.items() for each in domain.conditions(values[keyword])]
    return own + (rule.ordering(**values) if rule.ordering else [])


def support_of(rule: Rule, values: Mapping[str, sp.Expr]) -> Support:
    lower, upper = rule.bounds(**values)
    return Support(lower, upper, rule.discrete)


class Template(NamedTuple):
    """A family's log density in private symbols, so that work on it is done once for all its members."""

    variable: sp.Dummy
    parameters: dict[str, sp.Dummy]
    log_density: sp.Expr
    facts: Facts


@lru_cache(maxsize=256)
def template(rule: Rule) -> Template:
    # SymPy answers its own questions about a symbol far sooner if it is told that the symbol is real.
    variable = stand_in("point", real=True)
    parameters = {keyword: stand_in(keyword, real=True) for keyword in rule.keywords}
    facts = NO_FACTS.assume(*requirements_of(rule, parameters))
    facts = facts.assume_integer(*(parameters[k] for k, domain in rule.keywords.items() if domain.integer))
    inside = facts | Axis(variable, support_of(rule, parameters)).facts
    log_density = log_of(rule.formula(variable, **parameters), inside)
    # Opened, a beta function of the variable cancels against the factorials where a parameter is 1.
    opened = {node: in_gammas(node) for node in log_density.atoms(LogBeta) if node.has(variable)}
    return Template(variable, parameters, log_density.xreplace(opened), facts)
