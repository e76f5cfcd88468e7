"""Laplace's approximation to the evidence and to the posterior."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp

from symbayes.algebra.results import evaluated, merge_logs
from symbayes.algebra.symbols import listing
from symbayes.asymptotics.estimates import Estimates
from symbayes.asymptotics.gaussian import Gaussian, gaussian_at
from symbayes.asymptotics.peaks import posterior_peak
from symbayes.asymptotics.target import Target
from symbayes.derivation.recorder import record
from symbayes.derivation.steps import Equation, Heading, Label, Remark
from symbayes.distributions import Density
from symbayes.errors import ImproperError, ModelError
from symbayes.inference.joint import require_mass_one
from symbayes.inference.state import State


@dataclass(frozen=True, eq=False)
class LaplaceApproximation:
    """The normal that matches the log posterior at its `mode`, and the evidence that it implies.

    >>> fit = sb.Model("x ~ Poisson(rate=r)", "r ~ Gamma(shape=2, rate=1)").observe([0, 2, 1, 7]).laplace()
    >>> fit.posterior
    r ~ Normal(mean=11/5, variance=11/25)
    """

    mode: Estimates
    order: int
    _gaussian: Gaussian
    _log_evidence: sp.Expr

    @property
    def posterior(self) -> Density:
        """The normal with the mode as its mean, and minus the Hessian there as its precision."""
        return self._gaussian.density()

    @property
    def log_evidence(self) -> sp.Expr:
        """g(mode) + (d/2) log(2 pi) - (1/2) log det(-g''), for g = log(likelihood * prior)."""
        require_evidence(self._gaussian.peak.target)
        return self._log_evidence

    def __repr__(self) -> str:
        evidence = "" if self._gaussian.peak.target.joint.improper else f", log_evidence={self._log_evidence}"
        return f"LaplaceApproximation(mode={self.mode}{evidence})"


def require_evidence(target: Target) -> None:
    """Refuse a model whose evidence is not defined."""
    for sample in target.state.valued.samples:
        require_mass_one(target.state.valued, sample.row, "The evidence")
    if target.joint.improper:
        raise ImproperError(
            f"The prior of {listing(target.joint.improper)} is improper, so the evidence has an arbitrary factor. "
            "Use a proper prior, or bic()."
        )


def record_gaussian_integral() -> None:
    record(
        Remark(
            "At the maximum the slope is 0, so Taylor's expansion leaves the height there less a quadratic form with "
            "the matrix A. The exponential of that is a normal kernel, whose integral is known."
        )
    )


def laplace(state: State, order: int = 1) -> LaplaceApproximation:
    if order not in (1, 2):
        raise ModelError(f"The order of Laplace's approximation is 1 or 2, not {order!r}.")
    mode = posterior_peak(state)
    record(Heading("Laplace's approximation"))
    gaussian = gaussian_at(mode)
    peak, facts, label = gaussian.peak, gaussian.facts, Label("Laplace")
    record_gaussian_integral()
    parts = peak.height + len(peak.point) * sp.log(2 * sp.pi) / 2 - gaussian.log_determinant / 2
    value = merge_logs(parts)
    record(
        Equation(
            label, None, parts, "the log evidence: the height, plus the log of the normal's volume", facts
        ),
        Equation(label, parts, value, "gather the logarithms", facts),
    )
    if order == 2:
        correction = gaussian.correction()
        value = evaluated(value + correction)
        record(
            Equation(
                Label("correction"), None, correction, "the mean of Taylor's third and fourth terms", facts
            ),
            Equation(label, None, value, "with the correction", facts),
        )
    return LaplaceApproximation(mode.estimates, order, gaussian, gaussian.stated(value))
