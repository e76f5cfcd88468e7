"""Building blocks: flat priors, point masses, finite distributions, mixtures and joint densities."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import sympy as sp

from symbayes.algebra.entry import as_scalar
from symbayes.algebra.facts import NO_FACTS, Condition, Facts
from symbayes.algebra.forms import reduced, tidy
from symbayes.algebra.logs import log_of
from symbayes.algebra.matrix.support import MatrixSupport
from symbayes.algebra.results import exponentiate, present
from symbayes.algebra.support import Axis, Support
from symbayes.algebra.symbols import by_name, free, listing
from symbayes.distributions.density import Density, names_among
from symbayes.distributions.typed import read_range
from symbayes.errors import LimitError, ModelError
from symbayes.integration.binding import binder, broken
from symbayes.integration.elimination import factors_in, marginal
from symbayes.integration.laws import Atom, Chain, Formula, Law, Mix
from symbayes.integration.operations import MASS_TOLERANCE, normalised
from symbayes.integration.solved import MAX_COMPONENTS


class Flat(Density):
    """The constant 1 on a range. As a prior, a bare `Flat(p)` takes the range that the likelihood allows.

    >>> sb.Flat("mu").is_proper, sb.Flat(("p", 0, 2)).normalize()
    (False, p ~ Uniform(lower=0, upper=2))
    """

    bare: bool

    def __init__(self, variable: Any, *bounds: Any, discrete: bool = False) -> None:
        if isinstance(variable, sp.MatrixSymbol) and not (bounds or discrete):
            support = MatrixSupport.of("real" if variable.cols == 1 else "definite")
            self._hold(Formula((Axis(variable, support),), sp.S.Zero))
            self.__dict__["bare"] = True
            return
        spec = (variable, *bounds) if bounds else variable
        ranged = isinstance(spec, tuple | list | sp.Tuple)
        axis, symbol, gaps = read_range(spec, discrete)
        law = Formula((axis or Axis(symbol, Support(discrete=discrete)),), gaps)
        self._hold(law, names=names_among(spec if ranged else [spec]))
        self.__dict__["bare"] = not ranged


class PointMass(Density, kind="Atom"):
    """All the mass at one value.

    >>> sb.PointMass("theta", 0.5).mean()
    1/2
    """

    def __init__(self, variable: Any, value: Any) -> None:
        self._hold(Atom(as_scalar(variable), as_scalar(value)), names=names_among([variable, value]))


def _weighted(weights: list[Any], components: list[Law]) -> Mix:
    if not 0 < len(components) <= MAX_COMPONENTS:
        error = LimitError if components else ModelError
        raise error(f"A mixture has 1 to {MAX_COMPONENTS:,} components, and this has {len(components):,}.")
    values = [as_scalar(weight) for weight in weights]
    domains = [Condition(weight, strict=False) for weight in dict.fromkeys(values)]
    if (negative := broken(domains)) is not None:
        raise ModelError(f"A weight cannot be negative, but one is {present(negative.gap)}.")
    total = reduced(sp.Add(*values))
    if not free(total) and abs(total - 1) > MASS_TOLERANCE * len(values):
        raise ModelError(f"The weights must add up to 1, but they add up to {present(total)}.")
    stated = tuple(each for each in domains if free(each.gap))
    facts = NO_FACTS.assume(*stated)
    return Mix(
        tuple(log_of(weight, facts) for weight in values), log_of(total, facts), tuple(components), stated
    )


class Mixture(Density, kind="Mix"):
    """The sum of weight * density over `(weight, density)` pairs. Each density is normalised first.

    >>> sb.Mixture([(0.8, sb.Beta("p", alpha=8, beta=32)), (0.2, sb.Beta("p", alpha=1, beta=1))]).mean()
    13/50
    """

    law: Mix

    def __init__(self, parts: Iterable[tuple[Any, Density]]) -> None:
        pairs = list(parts)
        if not all(
            isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[1], Density)
            for pair in pairs
        ):
            raise ModelError("A mixture takes a list of (weight, density) pairs.")
        densities = unified([density for _, density in pairs])
        if len({frozenset(density.variables) for density in densities}) > 1:
            raise ModelError(
                f"The components must share a variable, but have {listing({d.variables for d in densities})}."
            )
        laws = [normalised(density.law, density.facts).law for density in densities]
        kinds = {law.axes[0].support.discrete for law in laws if not law.axes[0].support.points}
        if len(kinds) > 1:
            raise ModelError(
                "A mixture cannot have both discrete and continuous components, except point masses."
            )
        weights = [weight for weight, _ in pairs]
        self._hold(
            _weighted(weights, laws), *_context(densities), names=_names(densities) | names_among(weights)
        )

    @property
    def weights(self) -> tuple[sp.Expr, ...]:
        """The weights, which add up to 1."""
        return tuple(present(tidy(exponentiate(log_weight))) for log_weight in self.law.log_weights)

    @property
    def components(self) -> tuple[Density, ...]:
        """The densities that are mixed."""
        return tuple(map(self._like, self.law.components))


class Finite(Mixture, kind="Finite"):
    """A distribution on a few values, given as `{value: probability}`.

    >>> sb.Finite("k", {0: 0.25, 4: 0.75}).mean()
    3
    """

    def __init__(self, variable: Any, table: Mapping[Any, Any]) -> None:
        if not isinstance(table, Mapping):
            raise ModelError("Finite takes a mapping from each value to its probability.")
        if any(isinstance(value, str) for value in table):
            raise ModelError("The values of a Finite are numbers. Code each label as one, such as 0 and 1.")
        own = as_scalar(variable)
        law = _weighted(list(table.values()), [Atom(own, as_scalar(value)) for value in table])
        self._hold(law, names=names_among([variable, *table.values()]))


class Joint(Density, kind="Chain"):
    """The product of densities of different variables. A factor may depend on the others' variables.

    >>> v = sp.Symbol("v")
    >>> prior = sb.Joint(sb.Normal("mu", mean=0, variance=v), sb.InverseGamma(v, shape=3, scale=2))
    >>> prior.marginal("mu").family
    'StudentT'
    """

    law: Chain

    def __init__(self, *densities: Density) -> None:
        if not densities or not all(isinstance(density, Density) for density in densities):
            raise ModelError("Joint takes one or more densities.")
        parts = unified(list(densities))
        laws = in_dependence_order([factor for density in parts for factor in factors_in(density.law)])
        self._hold(Chain(laws), *_context(parts), names=_names(parts))

    @property
    def factors(self) -> tuple[Density, ...]:
        """The factors; earlier ones may depend on later ones."""
        return tuple(map(self._like, self.law.factors))

    def marginal(self, *variables: Any) -> Density:
        """The density of some of the variables, with the others integrated out."""
        law, facts = self._proper
        own = {str(variable): variable for variable in self.variables}
        wanted = tuple(own.get(str(variable), variable) for variable in variables)
        if not wanted or any(
            isinstance(each, str) or free(each).isdisjoint(a.key for a in law.axes) for each in wanted
        ):
            raise ModelError(f"Name one or more of {listing(own)}.")
        return self._like(marginal(law, wanted, facts).law)


def _context(densities: list[Density]) -> tuple[Facts, tuple[Condition, ...]]:
    facts = reduce(Facts.__or__, dict.fromkeys(density.facts for density in densities))
    return facts, tuple(dict.fromkeys(each for density in densities for each in density._conditions))


def _names(densities: list[Density]) -> frozenset[str]:
    return frozenset().union(*(density.names for density in densities))


def symbols_of(density: Density) -> frozenset[sp.Basic]:
    return density.law.symbols | {axis.key for axis in density.law.axes}


def unified(densities: list[Density], others: Iterable[sp.Basic] = ()) -> list[Density]:
    """The densities with each symbol that was given only by name replaced by the real one of that name."""
    real = by_name({s for d in densities for s in symbols_of(d) if s.name not in d.names} | set(others))

    def resolved(density: Density) -> Density:
        swaps = {
            sp.Symbol(name): real[name] for name in density.names if isinstance(real.get(name), sp.Symbol)
        }
        if all(old == new for old, new in swaps.items()):
            return density
        copy = object.__new__(type(density))
        copy.__dict__.update({"bare": getattr(density, "bare", False)})
        copy._hold(density.law.map(binder(swaps)), density.facts, density._conditions)
        return copy

    return [resolved(density) for density in densities]


def in_dependence_order(laws: list[Law]) -> tuple[Law, ...]:
    """The laws with each before those that it depends on, and otherwise as given."""
    keys = [axis.symbol if axis.symbol.is_Indexed and not free(sp.Tuple(*axis.symbol.indices)) else axis.key
            for law in laws for axis in law.axes]  # fmt: skip
    if repeated := {key for key in keys if keys.count(key) > 1}:
        raise ModelError(f"{listing(repeated)} has two densities. Give each variable one.")
    ordered, waiting = [], list(laws)
    while waiting:
        ready = (
            law
            for law in waiting
            if not any(axis.key in other.symbols for other in waiting for axis in law.axes)
        )
        if (law := next(ready, None)) is None:
            names = listing(axis.variable for law in waiting for axis in law.axes)
            raise ModelError(f"The densities of {names} depend on each other in a circle.")
        ordered.append(law)
        waiting = [other for other in waiting if other is not law]
    return tuple(ordered)
