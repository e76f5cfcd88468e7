"""The quadratic that matches a target at its peak, and the terms of Laplace's series that follow from it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.logs import indicated, log_of
from symbayes.algebra.results import exponentiate, merge_logs, present
from symbayes.algebra.special import LogIndicator
from symbayes.algebra.symbols import free, fresh_name, listing
from symbayes.asymptotics.estimates import vector_of
from symbayes.asymptotics.peaks import NumericPeak, Peak
from symbayes.asymptotics.target import Target
from symbayes.asymptotics.terms import Array
from symbayes.derivation.recorder import record, recording
from symbayes.derivation.steps import Definition, Equation, Label, Remark
from symbayes.derivation.written import WrittenSum
from symbayes.distributions import Density
from symbayes.distributions.families import Normal
from symbayes.distributions.families.vectors import MultivariateNormal
from symbayes.errors import IrregularModelError, LimitError
from symbayes.inference.statistics import statistics_in
from symbayes.information.pivots import eliminate, shortened
from symbayes.integration.binding import broken
from symbayes.integration.laws import Atom, Mix
from symbayes.numeric.newton import SINGULAR

MAX_SECOND_ORDER = 40  # parameters; there are that many to the fourth power of fourth derivatives
_MAX_SYMBOLIC_SECOND_ORDER = 6


@dataclass(frozen=True, eq=False)
class Gaussian:
    """`precision` is minus the Hessian at the peak, a regular maximum where the `conditions` hold."""

    peak: Peak
    precision: Array
    covariance: Array
    log_determinant: sp.Expr
    conditions: tuple[Condition, ...]

    @property
    def facts(self) -> Facts:
        return self.peak.target.facts.assume(*self.conditions)

    def short(self, value: Any) -> sp.Expr:
        return shortened(sp.sympify(value, strict=True), self.facts)

    def stated(self, value: sp.Expr) -> sp.Expr:
        """A result as users get it, with the conditions that it needs."""
        event: Boolean = sp.And(*(each.relation() for each in self.conditions))
        return present(sp.Piecewise((value, event), (sp.nan, True)) if self.conditions else value)

    def density(self) -> Density:
        """The normal with this centre and covariance."""
        variables, point = self.peak.target.variables, self.peak.point
        if not variables:
            raise IrregularModelError("Every parameter is fixed, so there is no normal approximation.")
        vectors = {vector_of(variable, variables) for variable in variables}
        if vectors == {None} and len(variables) == 1:
            law = Normal("x", mean=0, variance=1).law
            law = replace(law, variable=variables[0], values=(point[0], sp.S(self.covariance[0, 0])))  # type: ignore[type-var]
        else:
            variable = variables if None in vectors or len(vectors) > 1 else vectors.pop()
            mean, covariance = (
                sp.ImmutableMatrix(each).applyfunc(present) for each in (point, self.covariance)
            )
            law = MultivariateNormal(variable, mean=mean, covariance=covariance).law
        known = self.peak.target.joint.known_facts.without(lambda gap: bool(statistics_in(gap)))
        return Density.of(law, known if law.symbols else Facts(), self.conditions)

    def correction(self, log_amplitude: sp.Expr = sp.S.Zero) -> sp.Expr:
        """The 1/n term of the log of the integral of exp(target + log_amplitude), expanded about the peak.

        It is the mean, under this normal, of the Taylor terms that the quadratic leaves out.
        """
        peak, v = self.peak, self.covariance
        if len(v) > (
            most := MAX_SECOND_ORDER if isinstance(peak, NumericPeak) else _MAX_SYMBOLIC_SECOND_ORDER
        ):
            raise LimitError(f"The 1/n term is worked out for at most {most} parameters of such a model.")
        if not len(v):
            return sp.S.Zero
        third, fourth = peak.derivatives(3), peak.derivatives(4)
        slope, bend = (peak.derivatives_of(log_amplitude, order) for order in (1, 2))
        skew, raised = np.tensordot(third, v), third
        for _ in range(3):
            raised = np.tensordot(raised, v, (0, 0))
        parts = (
            (np.tensordot(fourth, v) * v).sum() / 8,
            skew @ v @ skew / 8,
            (third * raised).sum() / 12,
            ((bend * v).sum() + slope @ v @ slope + skew @ v @ slope) / 2,
        )
        return self.short(sp.Add(*map(self.short, parts)))


def notation(name: str, target: Target) -> sp.Symbol:
    """A symbol for the derivation that is not one of the model's."""
    structure = target.state.structure
    return sp.Symbol(fresh_name([name], structure.known | {axis.key for axis in structure.axes}))


def record_gaussian_integral(gaussian: Gaussian) -> sp.Expr:
    """The step from Taylor's expansion to a normal integral, and that integral's log in symbols."""
    target, length = gaussian.peak.target, len(gaussian.precision)
    curvature, determinant = notation("A", target), notation("D", target)
    if recording():
        words = (
            "At the maximum the slope is 0, so Taylor's expansion is the height there less half a quadratic "
            "form in {0}. The exponential of that is a normal kernel, whose integral is known."
        )
        value = exponentiate(gaussian.log_determinant)
        record(
            Remark(words, (curvature,)),
            Definition(determinant, value, "the determinant of {0}", (curvature,)),
        )
    return WrittenSum(length * sp.log(2 * sp.pi) / 2, -sp.log(determinant) / 2)


def gaussian_at(peak: Peak) -> Gaussian:
    """Refused unless the peak is one smooth maximum inside the range."""
    target = peak.target
    require_smooth(target)
    if peak.tied:
        raise IrregularModelError(
            f"The {target.noun} has several maxima of one height, so no normal approximates it. "
            "Restrict the priors to one of them."
        )
    peak, conditions = _inside(peak)
    precision = -peak.derivatives(2)
    if isinstance(peak, NumericPeak):
        covariance, log_determinant = _inverted(precision, target)
    else:
        precision = _without_rounding(precision)
        facts = target.facts.assume(*conditions)
        pivots, inverse = eliminate(sp.ImmutableMatrix(*precision.shape, list(precision.flat)), facts)
        if inverse is None or broken(map(Condition, pivots), facts) or not all(map(_is_finite, pivots)):
            raise _singular(target)
        covariance = np.array(inverse.tolist(), object).reshape(precision.shape)
        log_determinant = merge_logs(sp.Add(*(log_of(pivot, facts) for pivot in pivots)))
    if recording() and len(precision):
        shown = sp.sympify(precision[0, 0]) if len(precision) == 1 else sp.ImmutableMatrix(precision)
        reason = f"minus the second derivative of the log {target.noun} there"
        record(Equation(Label(notation("A", target).name), None, target.written(shown), reason, target.facts))
    return Gaussian(peak, precision, covariance, log_determinant, conditions)


def _without_rounding(precision: Array) -> Array:
    """Float data leave traces, in the last working bits, where an entry is 0."""
    for (j, k), entry in np.ndenumerate(precision):
        scale = precision[j, j] * precision[k, k]
        if entry.is_Float and scale.is_number and entry**2 < 1e-60 * scale:
            precision[j, k] = sp.S.Zero
    return precision


def _is_finite(value: sp.Expr) -> bool:
    return not value.has(sp.nan, sp.zoo)


def _singular(target: Target) -> IrregularModelError:
    return IrregularModelError(
        f"The Hessian of the log {target.noun} is singular at its maximum, so no normal approximates it. "
        f"The data do not identify {listing(target.variables)} there."
    )


def _inverted(precision: Array, target: Target) -> tuple[Array, sp.Expr]:
    if not (np.isfinite(precision).all() and (np.diag(precision) > 0).all()):
        raise _singular(target)
    scales = np.sqrt(np.diag(precision))
    sizes, directions = np.linalg.eigh(precision / np.outer(scales, scales))
    if sizes[0] <= SINGULAR:
        raise _singular(target)
    root = directions / scales[:, None] / np.sqrt(sizes)
    return root @ root.T, sp.Float(np.log(sizes).sum() + 2 * np.log(scales).sum())


def require_smooth(target: Target) -> None:
    spiked = [
        axis.variable
        for law in target.joint.priors
        for axis in law.axes
        if isinstance(law, Mix) and any(isinstance(part, Atom) for part in law.walk())
    ]
    if jumping := spiked or [each.variable for each, _ in target.coordinates if each.support.discrete]:
        raise IrregularModelError(
            f"{listing(jumping)} has point masses, so no normal approximates it. Use the exact posterior."
        )
    if target.kinked:
        raise IrregularModelError(
            "The log likelihood has a kink at each observation, so its curvature says nothing of its width. "
            "Use the posterior or the evidence."
        )


def _inside(peak: Peak) -> tuple[Peak, tuple[Condition, ...]]:
    """The peak in the case where it is off every boundary and kink, and the conditions for that case."""
    target = peak.target
    cases = {node: node.args[0] for value in peak.point for node in value.atoms(sp.Piecewise)}
    needs = [
        Condition(event.gts - event.lts)
        for _, events in cases.values()
        for event in sp.And.make_args(events)
        if isinstance(event, sp.StrictGreaterThan | sp.StrictLessThan)
    ]
    if cases:
        peak = replace(
            peak, point=tuple(v.xreplace({n: root for n, (root, _) in cases.items()}) for v in peak.point)
        )
    if any(value.has(sp.Max, sp.Min) for value in peak.point):
        raise IrregularModelError(
            f"The maximum of the {target.noun} is at a boundary that the data set, so no normal "
            "approximates it. Use the exact posterior."
        )
    plain = sp.Tuple(target.prior, *([] if target.tangled else [target.likelihood]))
    gaps = [each.gap for axis in target.axes for each in axis.support.conditions(axis.variable)]
    gaps += [indicated(node).gap for node in plain.atoms(LogIndicator)]
    gaps += plain.atoms(sp.Abs)
    for gap in filter(target.unknown, gaps):
        value = shortened(peak.at(gap), target.facts)
        if value.is_zero or (not free(value) and value < 0):
            raise IrregularModelError(
                f"The maximum of the {target.noun} is on a boundary or a kink, where "
                f"{present(target.written(gap))} is 0, so no normal approximates it. Use the exact "
                "posterior, or a parameter with no bounds."
            )
    return peak, tuple(dict.fromkeys(each for each in needs if not target.facts.holds(each)))
