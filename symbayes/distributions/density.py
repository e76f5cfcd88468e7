"""`Density`: the public face of a law."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import sympy as sp
from sympy.logic.boolalg import Boolean

from symbayes.algebra.entry import as_scalar
from symbayes.algebra.facts import NO_FACTS, Condition, Facts
from symbayes.algebra.results import exponentiate, merge_logs, present
from symbayes.algebra.substitution import Entry
from symbayes.algebra.symbols import free, fresh_name, listing, look_up
from symbayes.distributions.evaluation import density_at
from symbayes.distributions.matrix import questions as vectors
from symbayes.distributions.questions import Questions
from symbayes.distributions.text import describe
from symbayes.distributions.typed import from_random_variable, read_density
from symbayes.distributions.values import check_values, read_values
from symbayes.errors import ImproperError, ModelError
from symbayes.integration.binding import binder, check_parameters
from symbayes.integration.definitions import record_normalising
from symbayes.integration.laws import Cut, Law, Mapped, Member, Mix, Plate
from symbayes.integration.operations import is_normalised, mass_defect, normalised, transformed, truncated
from symbayes.printing.objects import Typeset


class Density(Questions, Typeset):
    """A density typed as a formula: `Density(expr, (x, lower, upper), ...)`.

    A range may also be `(x, a set)`, or a bare `x` whose assumptions give its support. Several ranges
    make a joint density. The formula need not have mass 1. `Density(rv)` reads a `sympy.stats` variable.

    >>> x, theta = sp.symbols("x theta")
    >>> counts = sb.Density(theta**x * sp.exp(-theta) / sp.factorial(x), (x, 0, sp.oo), discrete=True)
    >>> counts.family, counts.mean()
    ('Poisson', theta)
    """

    _classes: ClassVar[dict[str, type[Density]]] = {}

    def __init__(self, expr: Any, *ranges: Any, discrete: bool = False) -> None:
        for spec in ranges:
            if isinstance(
                variable := spec[0] if isinstance(spec, tuple | list) and spec else spec, sp.MatrixSymbol
            ):
                raise ModelError(
                    f"A density of the matrix {variable} cannot be typed as a formula. Use a named family or "
                    "Flat, or write it in scalar symbols."
                )
        formula = as_scalar(expr)
        if not ranges:
            formula, only_range, discrete = from_random_variable(formula)
            formula, ranges = as_scalar(formula), (only_range,)
        named = [spec[0] if isinstance(spec, tuple | list) else spec for spec in ranges]
        own = {symbol.name: symbol for symbol in free(formula)}
        ranges = tuple(_with_variable(spec, own[name]) if isinstance(name, str) and name in own else spec
                       for spec, name in zip(ranges, named, strict=True))  # fmt: skip
        self._hold(
            read_density(formula, ranges, discrete), written=formula, names=names_among(named) - own.keys()
        )

    def _hold(
        self,
        law: Law,
        facts: Facts = NO_FACTS,
        conditions: tuple[Condition, ...] = (),
        written: sp.Expr | None = None,
        names: Any = frozenset(),
        context: frozenset[sp.Basic] = frozenset(),
    ) -> None:
        """`facts` and `context` are its model's facts and symbols; `names` were given only as text."""
        self.__dict__.update(
            law=law,
            facts=facts,
            _conditions=conditions,
            _written=written,
            names=frozenset(names),
            _context=context,
        )

    names: frozenset[str]
    _conditions: tuple[Condition, ...]
    _written: sp.Expr | None
    _context: frozenset[sp.Basic]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            Density._classes[kind] = cls

    @staticmethod
    def of(
        law: Law, facts: Facts = NO_FACTS, conditions: tuple[Condition, ...] = (), **details: Any
    ) -> Density:
        """The density for one of the engine's laws."""
        kind = "Finite" if isinstance(law, Mix) and law.finite else type(law).__name__
        cls: Any = law.rule if isinstance(law, Member) else Density._classes.get(kind, Density)
        density = cls.__new__(cls)
        density._hold(law, facts, conditions, **details)
        return density

    def _like(self, law: Law) -> Density:
        return Density.of(law, self.facts, self._conditions, names=self.names, context=self._context)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A density is immutable. Use subs() to get one with other values.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Density) and self.law == other.law

    def __hash__(self) -> int:
        return hash(self.law)

    def __repr__(self) -> str:
        return describe(self.law) + (
            f"  if {' and '.join(map(str, self.conditions))}" if self._conditions and self.conditions else ""
        )

    @property
    def variables(self) -> tuple[sp.Expr, ...]:
        """What the density is a density of."""
        return tuple(axis.variable for axis in self.law.axes)

    @property
    def expr(self) -> sp.Expr:
        """The formula, which holds on the support."""
        return present(exponentiate(self.law.log_density) if self._written is None else self._written)

    @property
    def log_expr(self) -> sp.Expr:
        """The logarithm of the formula, as a sum."""
        return present(merge_logs(self.law.log_density))

    @property
    @vectors.for_vectors(vectors.support)
    def support(self) -> sp.Set:
        """Where the density lives: a SymPy set, and a product of them for several variables."""
        sets = [axis.support.map(present).as_set() for axis in self.law.axes]
        return sets[0] if len(sets) == 1 else sp.ProductSet(*sets)

    @property
    def conditions(self) -> tuple[Boolean, ...]:
        """What must hold for this to be a density, beyond the domains of the symbols."""
        undecided = (each for each in self._conditions if self.facts.holds(each) is None)
        return tuple(
            dict.fromkeys(Condition(present(each.gap), each.strict).relation() for each in undecided)
        )

    @cached_property
    def _exact_form(self) -> Law | None:
        """The law in its most specific form, if that is the same density and not a multiple of it."""
        if is_normalised(self.law):
            return self.law
        try:
            solved = normalised(self.law, self.facts)
        except ImproperError:
            return None
        facts = self.law.assumed(self.facts).assume(*solved.conditions)
        return None if solved.obstacle or mass_defect(solved.log_mass, facts, {}) else solved.law

    @property
    def _member(self) -> Member | None:
        law = self._exact_form
        law = law.base if isinstance(law, Plate) else law
        return law if isinstance(law, Member) else None

    @property
    def family(self) -> str | None:
        """The name of the family that describes the density exactly, else None."""
        return self._member and self._member.rule.__name__  # type: ignore[return-value]

    @property
    def parameters(self) -> Mapping[str, sp.Expr] | None:
        """The family's parameters by keyword, else None."""
        member = self._member
        return member and {keyword: present(value) for keyword, value in member.parameters.items()}  # type: ignore[return-value]

    @property
    def base(self) -> Density | None:
        """For a truncated, shifted or transformed density, the one that it is made from; else None."""
        law = self._exact_form
        if not isinstance(law, Cut | Mapped):
            return None
        while isinstance(law, Cut | Mapped):
            law = law.base
        private = {law.axis.variable: sp.Symbol(fresh_name("uvw", law.symbols))}
        return self._like(law if law.axis.variable in self.variables else law.map(binder(private)))

    @property
    def is_proper(self) -> bool | None:
        """Whether the mass is finite; None if that depends on the values of free symbols."""
        try:
            solved = normalised(self.law, self.facts)
        except ImproperError:
            return False
        unsettled = solved.conditions or self.conditions or (solved.obstacle and free(solved.log_mass))
        return None if unsettled else True

    def normalize(self) -> Density:
        """The density divided by its mass, and named if it can be.

        >>> p = sp.Symbol("p")
        >>> sb.Density(p * (1 - p) ** 2, (p, 0, 1)).normalize()
        p ~ Beta(alpha=2, beta=3)
        """
        solved = normalised(self.law, self.facts)
        record_normalising(self.law, solved, self.facts)
        conditions = self._conditions + solved.conditions
        return Density.of(solved.law, self.law.assumed(self.facts), conditions, names=self.names)

    def subs(self, *mapping: Any, **by_name: Any) -> Density:
        """The density with values for some of its symbols, which are checked against their domains.

        >>> sb.Gamma("x", shape="a", rate="b").subs(a=2, b=0.5)
        x ~ Gamma(shape=2, rate=1/2)
        """
        law = self.law
        whole = sp.Tuple(*law.expressions, *(each.gap for each in self._conditions))
        limits = [
            tuple(limit) for node in sp.preorder_traversal(whole) for limit in getattr(node, "limits", ())
        ]
        limits += [limit for part in law.walk() if isinstance(part, Plate) for limit in part.limits]
        given = given_values(mapping, by_name)
        names = {symbol.name for symbol in free(whole)}  # a matrix here may have been given its size
        symbols = free(whole) | {symbol for symbol in self._context if symbol.name not in names}
        values = read_values(given, symbols, whole.atoms(sp.Indexed), limits)
        if own := [axis.variable for axis in law.axes if {axis.key, axis.variable} & values.keys()]:
            raise ModelError(f"{listing(own)} is the density's own variable. Use pdf() to evaluate it.")
        check_values(values, self.facts, (*self._conditions, *law.stated_anywhere))
        bind = binder(values)
        bound = law.map(bind)
        check_parameters(bound)
        known = (Condition(bind(fact.gap), fact.strict) for fact in self.facts.known)
        facts = Facts(integers=self.facts.integers).assume(
            *(fact for fact in known if not fact.gap.has(Entry))
        )
        conditions = tuple(Condition(bind(each.gap), each.strict) for each in self._conditions)
        return Density.of(bound, facts, conditions, names=self.names, context=self._context)

    def truncate(self, lower: Any = None, upper: Any = None) -> Density:
        """The density given that lower <= x <= upper.

        >>> sb.Normal("x", mean=0, sd=1).truncate(0, sp.oo).mean()
        sqrt(2)/sqrt(pi)
        """
        ends = (
            default if end is None else as_scalar(end) for end, default in ((lower, -sp.oo), (upper, sp.oo))
        )
        return self._like(truncated(self._single(self.law, "truncate"), *ends, self.facts))  # type: ignore[call-arg]

    def transform(self, new: Any, expr: Any) -> Density:
        """The density of `new`, which is `expr` of the old variable: p(new) = p(old) |d old/d new|.

        >>> tau = sp.Symbol("tau")
        >>> sb.Gamma(tau, shape=3, rate=2).transform("v", 1 / tau)
        v ~ InverseGamma(shape=3, scale=2)
        """
        law = self._single(self._exact_form or self.law, "transform")
        return self._like(transformed(law, as_scalar(new), self._own(as_scalar(expr)), self.facts))

    def over(self, *ranges: tuple[Any, Any, Any]) -> Density:
        """Independent copies, one for each value of the indices.

        >>> t, j = sp.IndexedBase("t"), sp.Symbol("j")
        >>> sb.Poisson(t[j], rate=2).over((j, 1, 8))
        t[j] ~ Poisson(rate=2) for j = 1..8
        """
        row, limits = (
            (self.law.base, list(self.law.limits)) if isinstance(self.law, Plate) else (self.law, [])
        )
        indices = free(
            sp.Tuple(*(index for axis in row.axes for index in getattr(axis.symbol, "indices", ())))
        )
        for spec in ranges:
            if not isinstance(spec, tuple | list | sp.Tuple) or len(spec) != 3:
                raise ModelError(f"A range of an index is (i, first, last), not {spec}.")
            index, first, last = map(as_scalar, spec)
            index = look_up(index.name, indices) if isinstance(spec[0], str) else index
            if index not in indices:
                raise ModelError(
                    f"{index} is not an index of {listing(self.variables)}. Write the variable as y[{index}]."
                )
            limits.append((index, first, last))
        # The inner index is the one whose range depends on the other, else the one that is written last.
        written = [index for axis in row.axes for index in getattr(axis.symbol, "indices", ())]
        limits.sort(
            key=lambda limit: (indices.isdisjoint(free(sp.Tuple(*limit[1:]))), limit[0] not in written[-1:])
        )
        return self._like(Plate(row, tuple(limits)))

    def pdf(self, value: Any) -> Any:
        """The density at a value, or the mass if discrete; a joint density takes a mapping.

        >>> sb.Poisson("x", rate=2).pdf(sp.S(3))
        4*exp(-2)/3
        """
        return density_at(self.law, value, log=False)

    def logpdf(self, value: Any) -> Any:
        """The log of `pdf`, which stays accurate where that underflows.

        >>> round(sb.Poisson("x", rate=1000).logpdf(0), 9)
        -1000.0
        """
        return density_at(self.law, value, log=True)


def _with_variable(spec: Any, variable: sp.Basic) -> Any:
    return (variable, *spec[1:]) if isinstance(spec, tuple | list) else variable


def names_among(values: Any) -> frozenset[str]:
    return frozenset(value for value in values if isinstance(value, str))


def given_values(mapping: tuple[Any, ...], by_name: dict[str, Any]) -> dict[Any, Any]:
    """The arguments of `subs`, in any of SymPy's forms or by keyword."""
    if len(mapping) > 2:
        raise ModelError("subs takes a mapping, or a symbol and its value, or values by name.")
    return dict([mapping] if len(mapping) == 2 else mapping[0] if mapping else ()) | by_name
