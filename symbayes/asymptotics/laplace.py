"""Laplace's approximation to the evidence and to the posterior."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass

import sympy as sp

from symbayes.algebra.results import evaluated, merge_logs
from symbayes.algebra.symbols import listing
from symbayes.asymptotics.estimates import Estimates
from symbayes.asymptotics.gaussian import Gaussian, gaussian_at, notation, record_gaussian_integral
from symbayes.asymptotics.peaks import posterior_peak
from symbayes.asymptotics.target import Target
from symbayes.derivation.recorder import record
from symbayes.derivation.steps import Definition, Equation, Heading, Label
from symbayes.derivation.written import WrittenSum
from symbayes.distributions import Density
from symbayes.errors import ImproperError, ModelError, SymbayesError
from symbayes.inference.joint import require_mass_one
from symbayes.inference.state import State
from symbayes.printing.objects import Typeset


@dataclass(frozen=True, eq=False)
class LaplaceApproximation(Typeset):
    """The normal that matches the log posterior at its `mode`, and the evidence that it implies.

    >>> fit = sb.Model("x ~ Poisson(rate=r)", "r ~ Gamma(shape=2, rate=1)").observe([0, 2, 1, 7]).laplace()
    >>> fit.posterior
    r ~ Normal(mean=11/5, variance=11/25)
    """

    mode: Estimates
    order: int
    _gaussian: Gaussian
    _log_evidence: sp.Expr | SymbayesError  # the mode and the normal stand even where there is no evidence

    @property
    def posterior(self) -> Density:
        """The normal with the mode as its mean, and minus the Hessian there as its precision."""
        return self._gaussian.density()

    @property
    def log_evidence(self) -> sp.Expr:
        """g(mode) + (d/2) log(2 pi) - (1/2) log det(-g''), for g = log(likelihood * prior)."""
        if isinstance(self._log_evidence, SymbayesError):
            raise copy(self._log_evidence)
        return self._log_evidence

    @property
    def shown(self) -> tuple[str, ...]:
        return ("mode",) if isinstance(self._log_evidence, SymbayesError) else ("mode", "log_evidence")

    def __repr__(self) -> str:
        return f"LaplaceApproximation({', '.join(f'{name}={getattr(self, name)}' for name in self.shown)})"


def require_evidence(target: Target) -> None:
    """Refuse a model whose evidence is not defined."""
    for sample in target.state.valued.samples:
        require_mass_one(target.state.valued, sample.row, "The evidence")
    if target.joint.improper:
        raise ImproperError(
            f"The prior of {listing(target.joint.improper)} is improper, so the evidence has an arbitrary "
            "factor. Use a proper prior, or bic()."
        )


def laplace(state: State, order: int = 1) -> LaplaceApproximation:
    if order not in (1, 2):
        raise ModelError(f"The order of Laplace's approximation is 1 or 2, not {order!r}.")
    mode = posterior_peak(state)
    record(Heading("Laplace's approximation"))
    gaussian = gaussian_at(mode)
    try:
        require_evidence(mode.target)
        height = gaussian.peak.height
    except SymbayesError as refusal:
        return LaplaceApproximation(mode.estimates, order, gaussian, copy(refusal))
    return LaplaceApproximation(mode.estimates, order, gaussian, _log_evidence(gaussian, height, order))


def _log_evidence(gaussian: Gaussian, height: sp.Expr, order: int) -> sp.Expr:
    target = gaussian.peak.target
    top, small = notation("g_hat", target), notation("c", target)
    written = [top, *record_gaussian_integral(gaussian).args]
    record(Definition(top, height, "the log of likelihood times prior, at the mode"))
    value = merge_logs(
        height + len(gaussian.precision) * sp.log(2 * sp.pi) / 2 - gaussian.log_determinant / 2
    )
    if order == 2:
        correction = gaussian.correction()
        value, written = evaluated(value + correction), [*written, small]
        record(Definition(small, correction, "the mean, under that normal, of Taylor's next two terms"))
    label, reason = Label("log p", target.joint.data), "Laplace's approximation"
    record(Equation(label, WrittenSum(*written), value, reason, gaussian.facts, approximate=True))
    return gaussian.stated(value)
