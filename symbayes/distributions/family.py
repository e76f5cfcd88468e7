"""The base classes of named families, which read and check their keywords."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import sympy as sp

from symbayes.algebra.entry import as_scalar
from symbayes.algebra.facts import NO_FACTS, Condition
from symbayes.algebra.matrix.affine import in_scalar_form
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import by_name, free, free_in
from symbayes.distributions.density import Density, names_among
from symbayes.errors import ModelError, suggestion
from symbayes.integration.binding import broken, check_value
from symbayes.integration.family import Domain, FamilyRule, Spelling, register
from symbayes.integration.laws import Member, with_stated

_CONSTRUCTORS: dict[str, type[Density]] = {}


def family_constructors() -> dict[str, type[Density]]:
    """Every name that makes a density from a variable and keywords."""
    return dict(_CONSTRUCTORS)


def name_constructor(cls: type[Density]) -> None:
    """Let text call a class by its name."""
    _CONSTRUCTORS[cls.__name__] = cls


def usage(cls: Any) -> str:
    return f"{cls.__name__}(x, {', '.join(f'{keyword}=...' for keyword in cls.keywords)})"


def _read_keywords(
    cls: Any, variable: sp.Expr, positional: tuple[Any, ...], given: dict[str, Any]
) -> tuple[dict[str, sp.Expr], tuple[Condition, ...]]:
    """The parameters by their first spelling, and the domains of those given in another."""
    name = cls.__name__
    if positional:
        raise ModelError(f"{name} takes its parameters by keyword, since conventions differ: {usage(cls)}.")
    values: dict[str, sp.Expr] = {}
    stated: list[Condition] = []
    for keyword, raw in given.items():
        if keyword not in cls.keywords and keyword not in cls.spellings:
            known = [*cls.keywords, *cls.spellings]
            raise ModelError(
                f"{name} has no parameter {keyword}; it has {', '.join(known)}.{suggestion(keyword, known)}"
            )
        spelling = cls.spellings.get(keyword) or Spelling(keyword, lambda value: value, cls.keywords[keyword])
        if spelling.keyword in values:
            ways = [
                spelling.keyword,
                *(k for k, other in cls.spellings.items() if other.keyword == spelling.keyword),
            ]
            raise ModelError(f"{name} takes just one of {', '.join(ways)}.")
        value = as_scalar(in_scalar_form(raw))
        check_value(name, keyword, spelling.domain, value)
        values[spelling.keyword] = spelling.convert(value)
        if keyword in cls.spellings and free(value):
            stated += spelling.domain.conditions(value)
    values = {keyword: sp.S(value) for keyword, value in getattr(cls, "defaults", {}).items()} | values
    if missing := [keyword for keyword in cls.keywords if keyword not in values]:
        raise ModelError(f"{name} needs {' and '.join(missing)}, as in {usage(cls)}.")
    by_name(free_in([variable, *values.values()]))
    if any(value.has(Axis(variable).symbol) for value in values.values()):
        raise ModelError(f"The parameters of {name} cannot depend on its own variable {variable}.")
    return {keyword: values[keyword] for keyword in cls.keywords}, tuple(stated)


def _read_variable(variable: Any) -> sp.Expr:
    axis = Axis(as_scalar(variable))
    _ = axis.chart  # refuses a variable that is not monotone in one symbol
    return axis.variable


class Family(Density, FamilyRule):
    """A density with a name. Subclass it to add a family: the engine then recognises it in any kernel.

    Declare `keywords`, `bounds`, `formula` and `fit`; `symbayes.extending.FamilyRule` lists the rest.

    >>> issubclass(sb.Gamma, sb.Family)
    True
    """

    def __init_subclass__(cls) -> None:
        name_constructor(cls)
        register(cls)

    def __init__(self, variable: Any, *positional: Any, **keywords: Any) -> None:
        cls, own = type(self), _read_variable(variable)
        values, stated = _read_keywords(cls, own, positional, keywords)
        if cls.ordering and broken(cls.ordering(**values)):
            rules = " and ".join(
                map(str, cls.ordering(**{keyword: sp.Symbol(keyword) for keyword in values}))
            )
            raise ModelError(f"{cls.__name__} needs {rules}, but has {values}.")
        self._hold(
            Member(own, cls, tuple(values.values()), stated),
            names=names_among([variable, *keywords.values()]),
        )


class Shorthand(Density):
    """A name for a special case of a general family, which is what it constructs."""

    keywords: ClassVar[Mapping[str, Domain]]
    spellings: ClassVar[Mapping[str, Spelling]] = {}
    meaning: ClassVar[Callable[..., Density]]

    def __init_subclass__(cls) -> None:
        name_constructor(cls)

    def __new__(cls, variable: Any, *positional: Any, **keywords: Any) -> Any:
        own = _read_variable(variable)
        values, stated = _read_keywords(cls, own, positional, keywords)
        domains = [
            each for keyword, value in values.items() for each in cls.keywords[keyword].conditions(value)
        ]
        law, facts = cls.meaning(own, **values).law, NO_FACTS.assume(*domains, *stated)
        law = with_stated(law, tuple(facts.known))
        return Density.of(law, names=names_among([variable, *keywords.values()]))
