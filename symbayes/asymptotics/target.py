"""What is maximised: a model's log likelihood and log prior, as functions of plain scalar coordinates."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from itertools import islice
from typing import NamedTuple

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symbayes.algebra.facts import NO_FACTS, Condition, Facts
from symbayes.algebra.forms import Depends, linear_terms
from symbayes.algebra.logs import refine
from symbayes.algebra.matrix.nodes import opened
from symbayes.algebra.substitution import substitute
from symbayes.algebra.sums import Limit
from symbayes.algebra.support import Axis, Support
from symbayes.algebra.symbols import free, involves, stand_in
from symbayes.asymptotics.ranges import without_priors
from symbayes.derivation.recorder import silently
from symbayes.errors import IrregularModelError, LimitError, NoClosedFormError
from symbayes.inference.joint import JointDensity
from symbayes.inference.matrix.linear import has_matrices
from symbayes.inference.state import Observed, State
from symbayes.inference.statistics import statistics_in
from symbayes.integration.factors import Factor, factor_of, loosened
from symbayes.integration.kernel import collect
from symbayes.integration.laws import Atom, Law, Mix, Plate

MAX_PARAMETERS = 500
_POOLED = 3
_KINKS = (sp.Abs, sp.sign, sp.Heaviside, sp.Max, sp.Min)


class Coordinate(NamedTuple):
    """A parameter as its prior has it, such as sigma**2 or t[3], and the plain symbol that stands for it."""

    written: Axis
    symbol: sp.Symbol


def _is_transformed(axis: Axis) -> bool:
    return not isinstance(axis.variable, MatrixElement) and axis.symbol != axis.variable


def _has_spike(law: Law) -> bool:
    mixed = (part for each in law.walk() if isinstance(each, Mix) for _, part in each.parts)
    return not law.axes[0].support.discrete and any(isinstance(part, Atom) for part in mixed)


@dataclass(frozen=True, eq=False)
class Target:
    """The log likelihood, plus the log prior if `with_prior`. If `bound`, values and data are in it."""

    state: State
    with_prior: bool
    bound: bool = True

    def __getstate__(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @staticmethod
    def of_likelihood(state: State) -> Target:
        return Target(replace(state, structure=without_priors(state.structure)), with_prior=False)

    @property
    def noun(self) -> str:
        return "posterior" if self.with_prior else "likelihood"

    @cached_property
    def general(self) -> Target:
        """The same function in symbols, which serves for any data."""
        if self.state.observed is None and not self.state.values:
            return self
        return self if self._repeats else replace(self, bound=False)

    @cached_property
    def _has_matrices(self) -> bool:
        return has_matrices(self.state.structure)

    @cached_property
    def _repeats(self) -> bool:
        return any(isinstance(prior, Plate) for prior in self.state.structure.priors) or self._has_matrices

    @cached_property
    def joint(self) -> JointDensity:
        """The joint density with no data in it, so that a pass over the rows is made only if it is needed."""
        with silently():
            if not self.bound:
                return self.state.joint()
            return replace(self.state, structure=self.state.valued).joint()

    def bind(self, expr: sp.Expr) -> sp.Expr:
        return self.state.bind(expr) if self.bound else expr

    def _rows(self, limits: tuple[Limit, ...]) -> Iterator[dict[sp.Expr, sp.Expr]]:
        """Each value of the indices."""
        if not limits:
            yield {}
            return
        *inner, (index, *ends) = limits
        first, last = (self.bind(end) for end in ends)
        if not (first.is_Integer and last.is_Integer):
            raise NoClosedFormError(f"There is a parameter for each {index}, so give the data, or {last}.")
        for k in map(sp.Integer, range(first, last + 1)):
            rest = tuple(tuple(substitute(part, {index: k}) for part in limit) for limit in inner)
            yield from ({index: k} | row for row in self._rows(rest))

    @cached_property
    def fixed(self) -> dict[sp.Expr, sp.Expr]:
        """The parameters that are not free: a point mass, and the last of probabilities that add up to 1."""
        fixed = {law.variable: self.bind(law.value) for law in self.joint.priors if isinstance(law, Atom)}
        for *others, last in self._simplices:
            fixed[last] = 1 - sp.Add(*others)
        return fixed

    @cached_property
    def _simplices(self) -> list[list[sp.Expr]]:
        tied = (law for law in self.joint.priors if getattr(law, "ties", None) and len(law.axes) > 1)
        return [[axis.variable for axis in law.axes] for law in tied]

    @cached_property
    def coordinates(self) -> tuple[Coordinate, ...]:
        axes = list(islice(self._written_axes(), MAX_PARAMETERS + 1))
        if len(axes) > MAX_PARAMETERS:
            raise LimitError(f"At most {MAX_PARAMETERS} parameters can be fitted.")
        return tuple(
            Coordinate(axis, axis.variable if axis.variable.is_Symbol else stand_in(str(axis.variable)))
            for axis in axes
        )

    def _written_axes(self) -> Iterator[Axis]:
        laws = {axis.variable: (law, axis) for law in self.joint.priors for axis in law.axes}
        for variable in (axis.variable for axis in self.state.structure.axes):
            law, axis = laws[variable]
            if self.with_prior and _has_spike(law):
                raise IrregularModelError(
                    f"The prior of {variable} mixes a point mass with a density, so there is no smooth peak. "
                    "Use posterior().mode() and evidence(), or fit each component as a model of its own."
                )
            if variable.is_Matrix:
                yield from self._entries(axis)
            elif simplex := next((each for each in self._simplices if variable in each), None):
                later = simplex[simplex.index(variable) + 1 :]
                yield from [Axis(variable, Support(sp.S.Zero, 1 - sp.Add(*later[:-1])))] * bool(later)
            elif not isinstance(law, Atom):
                support = loosened(axis, self.joint.unknown)[0].support
                for row in self._rows(law.limits if isinstance(law, Plate) else ()):
                    ends = support.map(lambda end, row=row: self.bind(substitute(end, row)))  # type: ignore[misc]
                    yield Axis(substitute(variable, row), ends)

    def _entries(self, axis: Axis) -> Iterator[Axis]:
        vector = self.bind(axis.variable)
        if getattr(axis.support, "kind", None) != "real" or not vector.rows.is_Integer:
            raise NoClosedFormError(
                f"This is worked out for scalars and for real vectors of known length, and {axis.variable} "
                "is neither. Write its entries as a tuple of symbols, or use the posterior or the evidence."
            )
        return (Axis(entry) for entry in vector.as_explicit())

    @cached_property
    def variables(self) -> tuple[sp.Expr, ...]:
        return tuple(each.written.variable for each in self.coordinates)

    @cached_property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return tuple(each.symbol for each in self.coordinates)

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(Axis(symbol, written.support) for written, symbol in self.coordinates)

    @cached_property
    def unknown(self) -> Depends:
        return involves(self.symbols)

    @cached_property
    def spreads(self) -> list[sp.Expr]:
        """The sums of squares, which a formula takes to be positive."""
        sums = [node for factor in self.joint.likelihood for node in statistics_in(factor.log)]
        return [node for node in sums if NO_FACTS.nonnegative(node) and not self.joint.unknown(node)]

    @cached_property
    def facts(self) -> Facts:
        known = self.joint.facts.without(involves(last for *_, last in self._simplices))
        if self.bound and self.state.observed is not None:
            known = known.without(lambda gap: bool(statistics_in(gap)))
        else:
            known = known.assume_positive(*self.spreads)
        for written, symbol in self.coordinates:
            if _is_transformed(written):
                about = [fact for fact in known.known if fact.gap.has(written.variable)]
                known = known.assume(
                    *(Condition(fact.gap.xreplace({written.variable: symbol}), fact.strict) for fact in about)
                )
        return reduce(Facts.__or__, (axis.facts for axis in self.axes), known)

    @cached_property
    def _renaming(self) -> dict[sp.Basic, sp.Basic]:
        pairs = [(Axis(variable), value) for variable, value in self.fixed.items()]
        pairs += [pair for pair in self.coordinates if pair.symbol != pair.written.variable]
        inner = {
            axis.symbol: axis.chart.inverse().at(new, self.facts)
            for axis, new in pairs
            if _is_transformed(axis)
        }
        return inner | {axis.variable: new for axis, new in pairs}

    def plain(self, expr: sp.Expr) -> sp.Expr:
        """An expression in the parameters, in the coordinates."""
        expr = opened(expr) if self._has_matrices else expr
        return refine(substitute(expr, self._renaming), self.facts) if self._renaming else expr

    def written(self, expr: sp.Basic) -> sp.Basic:
        """An expression in the coordinates, in the parameters again."""
        return substitute(expr, dict(zip(self.symbols, self.variables, strict=True)))

    def total(self, factor: Factor) -> sp.Expr:
        """A log factor in the coordinates, with its rows written out."""
        return self.plain(
            self.bind(sp.Add(*(substitute(factor.log, row) for row in self._rows(factor.limits))))
        )

    @cached_property
    def likelihood(self) -> sp.Expr:
        """The log likelihood, less its `constant`."""
        return sp.Add(*map(self.total, self.joint.likelihood))

    @cached_property
    def constant(self) -> sp.Expr:
        """The terms with no parameter, for which a summary may lack the statistics."""
        return self.bind(self.joint.constant)

    @cached_property
    def events(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """The log likelihood and the weight of each observation that is known only in part."""
        nothing = replace(self.state, observed=(Observed(),) * len(self.state.structure.samples))
        alone = [replace(nothing, events=(event._replace(weight=sp.S.One),)) for event in self.state.events]
        logs = [each.likelihood + each.constant for each in (replace(self, state=state) for state in alone)]
        return [(log, self.bind(event.weight)) for log, event in zip(logs, self.state.events, strict=True)]

    @cached_property
    def whole_prior(self) -> sp.Expr:
        """The log prior, normalised if it is proper; 0 if the target is the likelihood alone."""
        laws = [law for law in self.joint.priors if self.with_prior and not isinstance(law, Atom)]
        return sp.Add(*(self.total(factor_of(law, self.joint.unknown)) for law in laws))

    @cached_property
    def prior(self) -> sp.Expr:
        """The log prior without its normaliser, which may take a quadrature and does not move the mode."""
        return sp.Add(*filter(self.unknown, sp.Add.make_args(self.whole_prior)))

    @property
    def log_normaliser(self) -> sp.Expr:
        return self.whole_prior - self.prior

    @cached_property
    def log(self) -> sp.Expr:
        """The whole target. In symbols, its squares are pooled, which keeps later formulas short."""
        log = self.likelihood + self.prior
        if self.tangled or not self.with_prior or len(self.axes) > _POOLED or free(log) <= set(self.symbols):
            return log
        for axis in self.axes:
            kernel = collect(log, axis, self.facts)
            if (square := kernel.quadratic(axis.variable)) is not None:
                rest = linear_terms(kernel.constant + square.remainder, self.unknown)
                log = square.weight * (axis.variable - square.centre) ** 2 + sp.Add(*(c * t for c, t in rest))
                break
        return log

    @cached_property
    def kinked(self) -> bool:
        """Whether each observation puts a kink in the log likelihood."""
        sums = [node for factor in self.joint.likelihood for node in statistics_in(factor.log)]
        return any(self.joint.unknown(node) for total in sums for node in total.atoms(*_KINKS))

    @cached_property
    def tangled(self) -> tuple[sp.Symbol, ...]:
        """The coordinates that stay inside a sum over the rows, so that no few statistics will do."""
        sums = [node for factor in self.joint.likelihood for node in statistics_in(factor.log)]
        inside = free(sp.Tuple(*sums))
        return tuple(symbol for written, symbol in self.coordinates if written.key in inside)
