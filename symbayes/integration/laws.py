"""The engine's description of a density: which kind it is, and the expressions that define it.

Laws are plain immutable data. The public `Density` wraps one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import sympy as sp

from symbayes.algebra.facts import NO_FACTS, Condition, Facts
from symbayes.algebra.logs import extreme, refine
from symbayes.algebra.monotone import Monotone
from symbayes.algebra.special import LogSumExp
from symbayes.algebra.substitution import log_power_of_zero, make_sum, substitute
from symbayes.algebra.sums import Limit, runs_outside
from symbayes.algebra.support import Axis, Support
from symbayes.algebra.symbols import free_in
from symbayes.errors import ModelError, NoClosedFormError
from symbayes.integration.family import Rule, requirements_of, support_of, template

Change = Callable[[sp.Expr], sp.Expr]


class Law:
    """`log_density` holds on the supports of `axes`, and wherever the `requirements` on parameters do."""

    @property
    def axes(self) -> tuple[Axis, ...]:
        raise NotImplementedError

    @property
    def log_density(self) -> sp.Expr:
        raise NotImplementedError

    @property
    def log_form(self) -> sp.Expr:
        """The log density, with a vector's terms left in matrix form."""
        return self.log_density

    @property
    def ties(self) -> tuple[Condition, ...]:
        """What holds between the variables, such as that they add up to 1."""
        return tuple(each for child in self.children for each in child.ties)

    def map(self, change: Change) -> Law:
        """The same kind of law with `change` applied to each of its expressions, the variables included."""
        raise NotImplementedError

    @property
    def children(self) -> tuple[Law, ...]:
        return ()

    @property
    def requirements(self) -> tuple[Condition, ...]:
        return tuple(dict.fromkeys(each for child in self.children for each in child.requirements))

    @property
    def stated_anywhere(self) -> tuple[Condition, ...]:
        """The requirements that no family's keyword carries, such as sd > 0."""
        return tuple(each for part in self.walk() for each in getattr(part, "stated", ()))

    @property
    def integers(self) -> tuple[sp.Expr, ...]:
        """The parameters that must be whole numbers."""
        return tuple(each for child in self.children for each in child.integers)

    @property
    def axis(self) -> Axis:
        """The only axis of a law in one variable."""
        (axis,) = self.axes
        return axis

    def walk(self) -> Iterator[Law]:
        yield self
        for child in self.children:
            yield from child.walk()

    @cached_property
    def expressions(self) -> tuple[sp.Expr, ...]:
        found: list[sp.Expr] = []

        def note(expr: sp.Expr) -> sp.Expr:
            found.append(expr)
            return expr

        self.map(note)
        return tuple(found)

    @cached_property
    def symbols(self) -> frozenset[sp.Basic]:
        """The free symbols other than the variables."""
        own = {axis.key for law in self.walk() for axis in law.axes}
        indices = {limit[0] for law in self.walk() if isinstance(law, Plate) for limit in law.limits}
        return free_in(self.expressions) - own - indices

    def assumed(self, facts: Facts) -> Facts:
        """The facts, with this law's requirements on its parameters."""
        return facts.assume(*self.requirements).assume_integer(*self.integers)

    @cached_property
    def facts(self) -> Facts:
        """What holds wherever this law has mass."""
        return self.assumed(reduce(Facts.__or__, (axis.facts for axis in self.axes), NO_FACTS))


def _map_axis(axis: Axis, change: Change) -> Axis:
    return Axis(change(axis.variable), axis.support.map(change))


def _map_conditions(conditions: tuple[Condition, ...], change: Change) -> tuple[Condition, ...]:
    return tuple(Condition(change(condition.gap), condition.strict) for condition in conditions)


@dataclass(frozen=True)
class Member(Law):
    """A member of a named family. `stated` holds the domains of keywords typed in another spelling."""

    variable: sp.Expr
    rule: Rule
    values: tuple[sp.Expr, ...]
    stated: tuple[Condition, ...] = ()

    @property
    def parameters(self) -> dict[str, sp.Expr]:
        return dict(zip(self.rule.keywords, self.values, strict=True))

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return (Axis(self.variable, support_of(self.rule, self.parameters)),)

    def fill(self, expr: sp.Expr) -> sp.Expr:
        """An expression in the symbols of the family's `template`, in this member's own terms."""
        shape = template(self.rule)
        values = dict(zip(shape.parameters.values(), self.values, strict=True))
        return substitute(expr, values | {shape.variable: self.variable})

    @cached_property
    def log_density(self) -> sp.Expr:
        return refine(self.fill(template(self.rule).log_density), self.facts)

    @cached_property
    def requirements(self) -> tuple[Condition, ...]:
        return (*self.stated, *requirements_of(self.rule, self.parameters))

    @property
    def integers(self) -> tuple[sp.Expr, ...]:
        return tuple(value for key, value in self.parameters.items() if self.rule.keywords[key].integer)

    def map(self, change: Change) -> Member:
        values = tuple(map(change, self.values))
        return Member(change(self.variable), self.rule, values, _map_conditions(self.stated, change))


@dataclass(frozen=True)
class Formula(Law):
    """A density known by its formula: typed by the user, or derived and in no family."""

    ranges: tuple[Axis, ...]
    log_formula: sp.Expr
    normalised: bool = False
    stated: tuple[Condition, ...] = ()
    infinite: bool = False  # whether its mass is already known to diverge

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.ranges

    @property
    def log_density(self) -> sp.Expr:
        return self.log_formula

    @property
    def requirements(self) -> tuple[Condition, ...]:
        return self.stated

    @property
    def integers(self) -> tuple[sp.Expr, ...]:
        ranges = [axis.support for axis in self.ranges if axis.support.discrete and not axis.support.points]
        return tuple(end for support in ranges for end in support.ends if end.is_Symbol)

    def map(self, change: Change) -> Formula:
        axes = tuple(_map_axis(axis, change) for axis in self.ranges)
        stated = _map_conditions(self.stated, change)
        return Formula(axes, change(self.log_formula), self.normalised, stated, self.infinite)


@dataclass(frozen=True)
class Cut(Law):
    """`base`, truncated to `support`, where it has the mass `exp(log_mass)`."""

    base: Law
    support: Support
    log_mass: sp.Expr

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (self.base.axis.on(self.support),)

    @cached_property
    def log_density(self) -> sp.Expr:
        return self.base.log_density - self.log_mass

    @property
    def children(self) -> tuple[Law, ...]:
        return (self.base,)

    @property
    def requirements(self) -> tuple[Condition, ...]:
        finite = not any(end.is_infinite for end in self.support.ends)
        width = Condition(self.support.upper - self.support.lower, not self.support.discrete)
        return self.base.requirements + (width,) * finite

    def map(self, change: Change) -> Cut:
        return Cut(self.base.map(change), self.support.map(change), change(self.log_mass))


@dataclass(frozen=True)
class Mapped(Law):
    """The law of `target.variable`, where `chart` of it has the law `base`, in a private symbol."""

    target: Axis
    chart: Monotone
    base: Law

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (self.target,)

    @property
    def forward(self) -> sp.Expr:
        """The base's variable in terms of this one."""
        return self.chart.at(self.target.variable, self.facts)

    @property
    def backward(self) -> sp.Expr:
        """This variable in terms of the base's."""
        return self.chart.inverse().at(self.base.axis.variable, self.facts | self.base.facts)

    @cached_property
    def log_density(self) -> sp.Expr:
        inner = refine(substitute(self.base.log_density, {self.base.axis.variable: self.forward}), self.facts)
        discrete = self.target.support.discrete
        return inner if discrete else inner + self.chart.log_slope(self.target.variable, self.facts)

    @property
    def children(self) -> tuple[Law, ...]:
        return (self.base,)

    def map(self, change: Change) -> Mapped:
        steps = (
            step._replace(scale=change(step.scale), shift=change(step.shift)) for step in self.chart.steps
        )
        return Mapped(_map_axis(self.target, change), Monotone(tuple(steps)), self.base.map(change))


@dataclass(frozen=True)
class Atom(Law):
    """All the mass at one value."""

    variable: sp.Expr
    value: sp.Expr

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (Axis(self.variable, Support(self.value, self.value, True, (self.value,))),)

    @property
    def log_density(self) -> sp.Expr:
        return sp.S.Zero

    def map(self, change: Change) -> Atom:
        return Atom(change(self.variable), change(self.value))


@dataclass(frozen=True)
class Mix(Law):
    """A mixture, with the weights exp(log_masses - log_total). One of atoms alone is a finite distribution.

    With atoms among continuous components, the density is the mass at each atom and the density elsewhere.
    """

    log_masses: tuple[sp.Expr, ...]
    log_total: sp.Expr
    components: tuple[Law, ...]
    stated: tuple[Condition, ...] = ()

    @cached_property
    def log_weights(self) -> tuple[sp.Expr, ...]:
        return tuple(mass if mass == -sp.oo else mass - self.log_total for mass in self.log_masses)

    @property
    def children(self) -> tuple[Law, ...]:
        return self.components

    @cached_property
    def finite(self) -> bool:
        return all(isinstance(component, Atom) for component in self.components)

    @cached_property
    def whole(self) -> bool:
        """Whether every atom is at an integer."""
        return all(point.is_Integer for point in self.axis.support.points or ())

    @cached_property
    def parts(self) -> list[tuple[sp.Expr, Law]]:
        """The log weight and the law of each component that has any weight."""
        return [pair for pair in zip(self.log_weights, self.components, strict=True) if pair[0] != -sp.oo]

    @cached_property
    def requirements(self) -> tuple[Condition, ...]:
        return (*self.stated, *dict.fromkeys(each for _, law in self.parts for each in law.requirements))

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        variables = [axis.variable for axis in self.components[0].axes]
        by_variable = [{axis.variable: axis.support for axis in law.axes} for law in self.components]
        return tuple(Axis(v, _hull([supports[v] for supports in by_variable])) for v in variables)

    @cached_property
    def log_density(self) -> sp.Expr:
        if self.finite:
            variable = self.axis.variable
            masses: dict[sp.Expr, list[sp.Expr]] = {}
            for log_weight, atom in zip(self.log_weights, self.components, strict=True):
                masses.setdefault(atom.axis.support.lower, []).append(log_weight)
            totals = {sp.KroneckerDelta(variable, at): LogSumExp(*logs) for at, logs in masses.items()}
            return sp.Add(
                *(log_power_of_zero(at) if log == -sp.oo else at * log for at, log in totals.items())
            )
        spread = LogSumExp(*(w + self._within(law) for w, law in self.parts if not isinstance(law, Atom)))
        atoms = [(w, sp.Eq(law.variable, law.value)) for w, law in self.parts if isinstance(law, Atom)]
        if atoms and self.axis.support.discrete:
            return LogSumExp(spread, *(sp.Piecewise(atom, (-sp.oo, True)) for atom in atoms))
        return sp.Piecewise(*atoms, (spread, True))

    def _within(self, component: Law) -> sp.Expr:
        """A component's log density, which is -oo off its own support."""
        narrower = [axis for axis in component.axes if axis not in self.axes]
        if not narrower:
            return component.log_density
        inside = [
            sp.Or(*(sp.Eq(axis.variable, point) for point in axis.support.points))
            if axis.support.points
            else sp.And(*(each.relation() for each in axis.support.conditions(axis.variable)))
            for axis in narrower
        ]
        return sp.Piecewise((component.log_density, sp.And(*inside)), (-sp.oo, True))

    def map(self, change: Change) -> Mix:
        components = tuple(component.map(change) for component in self.components)
        masses = tuple(map(change, self.log_masses))
        return Mix(masses, change(self.log_total), components, _map_conditions(self.stated, change))


def _hull(supports: list[Support]) -> Support:
    supports = list(dict.fromkeys(supports))
    if len(supports) == 1 and type(supports[0]) is not Support:  # that of a vector
        return supports[0]
    if all(support.points for support in supports):
        return Support.of_points([point for support in supports for point in support.points or ()])
    lower = extreme(sp.Min, [support.lower for support in supports], NO_FACTS)
    upper = extreme(sp.Max, [support.upper for support in supports], NO_FACTS)
    return Support(lower, upper, all(support.discrete for support in supports))


@dataclass(frozen=True)
class Chain(Law):
    """A joint law as a product of conditionals; earlier factors may depend on later ones' variables."""

    factors: tuple[Law, ...]

    @property
    def children(self) -> tuple[Law, ...]:
        return self.factors

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(axis for factor in self.factors for axis in factor.axes)

    @cached_property
    def log_density(self) -> sp.Expr:
        return refine(sp.Add(*(factor.log_density for factor in self.factors)), self.facts)

    def map(self, change: Change) -> Chain:
        return Chain(tuple(factor.map(change) for factor in self.factors))


@dataclass(frozen=True)
class Plate(Law):
    """Independent copies of `base`, one for each value of the indices; the innermost limit comes first."""

    base: Law
    limits: tuple[Limit, ...]

    @property
    def children(self) -> tuple[Law, ...]:
        return (self.base,)

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.base.axes

    @cached_property
    def log_density(self) -> sp.Expr:
        return make_sum(self.base.log_density, *self.limits)

    def copy(self, entry: sp.Indexed) -> Law:
        """The law of one entry."""
        indices = dict(zip(self.axis.symbol.indices, entry.indices, strict=True))
        for index, first, last in self.limits:
            place = indices.get(index, index)
            if runs_outside(place, place, first, last):
                raise ModelError(f"There is no {entry}: its index runs from {first} to {last}.")
        return self.base.map(lambda expr: substitute(expr, indices))

    def copies_in(self, expr: sp.Basic) -> list[Law]:
        """The laws of the entries that an expression names, which must be known to be different ones."""
        key = self.axis.key
        entries = sorted((entry for entry in expr.atoms(sp.Indexed) if entry.base == key), key=str)
        distinct = len(entries) == 1 or all(index.is_Integer for entry in entries for index in entry.indices)
        if not (entries and distinct) or any(node.has(key) for node in expr.atoms(sp.Sum, sp.Product)):
            raise NoClosedFormError(f"Ask for one entry of {key}, or for entries with numbers as indices.")
        return [self.copy(entry) for entry in entries]

    def map(self, change: Change) -> Plate:
        limits = tuple((index, change(first), change(last)) for index, first, last in self.limits)
        return replace(self, base=self.base.map(change), limits=limits)


def chain(factors: list[Law]) -> Law:
    flat = [part for law in factors for part in (law.factors if isinstance(law, Chain) else (law,))]
    return flat[0] if len(flat) == 1 else Chain(tuple(flat))


def with_stated(law: Law, conditions: tuple[Condition, ...]) -> Law:
    """The law with more requirements on its parameters, less those that it has."""
    if isinstance(law, Cut | Mapped):
        return replace(law, base=with_stated(law.base, conditions))
    assert isinstance(law, Member | Formula)
    return replace(law, stated=(*law.stated, *(each for each in conditions if each not in law.requirements)))


def family_of(law: Law) -> Rule | None:
    """The family that a law is built on, through truncation, mixing and copying."""
    return next((part.rule for part in law.walk() if isinstance(part, Member)), None)
