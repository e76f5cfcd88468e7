"""The log evidence as a series in 1/n, about the maximum-likelihood estimate."""

from __future__ import annotations

from dataclasses import dataclass, replace

import sympy as sp

from symbayes.algebra.facts import Condition
from symbayes.algebra.forms import as_fraction
from symbayes.algebra.logs import log_of
from symbayes.algebra.results import evaluated, merge_logs, present
from symbayes.algebra.symbols import listing
from symbayes.asymptotics.criteria import scored_peak
from symbayes.asymptotics.gaussian import Gaussian, gaussian_at, require_smooth
from symbayes.asymptotics.laplace import record_gaussian_integral, require_evidence
from symbayes.asymptotics.peaks import Peak
from symbayes.asymptotics.target import Target
from symbayes.derivation.recorder import record, silently
from symbayes.derivation.steps import Equation, Heading, Label, Remark
from symbayes.errors import IrregularModelError
from symbayes.inference.state import State
from symbayes.integration.binding import broken
from symbayes.integration.elimination import marginal
from symbayes.integration.factors import factor_of
from symbayes.integration.laws import chain

_TITLES = ("log likelihood", "-(d/2) log n", "constant", "1/n term")


@dataclass(frozen=True)
class EvidenceExpansion:
    """The `terms` are the maximised log likelihood, -(d/2) log n, the constant and the 1/n term.

    >>> model = sb.Model("x ~ Bernoulli(p=p)", "p ~ Uniform(lower=0, upper=1)")
    >>> model.observe(sb.Summary(n=100, sum=30)).evidence_expansion().terms[3]
    -173/12600
    """

    terms: tuple[sp.Expr, ...]

    @property
    def log_evidence(self) -> sp.Expr:
        """The sum of the terms, which is out by O(1/n^2)."""
        return present(sp.Add(*self.terms))

    def __repr__(self) -> str:
        return "\n".join(f"{title:>14}: {term}" for title, term in zip(_TITLES, self.terms, strict=True))


def _log_prior(whole: Target, peak: Peak) -> tuple[sp.Expr, list[Condition]]:
    """The log prior of the likelihood's own parameters, and the conditions that the peak is inside its support."""
    own = peak.target
    log = whole.prior
    if len(own.axes) < len(whole.axes):
        with silently():
            kept = tuple(axis.variable for axis in own.state.structure.axes)
            law = marginal(chain(list(whole.joint.priors)), kept, whole.joint.known_facts).law
        log = whole.total(factor_of(law, whole.joint.unknown))
    gaps = [
        each.gap
        for axis in whole.axes
        if axis.variable in own.symbols
        for each in axis.support.conditions(axis.variable)
    ]
    needs = [Condition(as_fraction(peak.at(gap))) for gap in gaps]
    if broken(needs, own.facts) or peak.at(log) == -sp.oo:
        raise IrregularModelError(
            f"The prior has no mass round the maximum-likelihood estimate of {listing(own.variables)}, so the "
            "evidence has no expansion there. Use log_evidence()."
        )
    return log, [each for each in needs if not own.facts.holds(Condition(each.gap, strict=False))]


def evidence_expansion(state: State) -> EvidenceExpansion:
    whole = Target(state, with_prior=True)
    require_evidence(whole)
    require_smooth(whole)
    peak, size = scored_peak(state, "The evidence")
    record(Heading("The evidence for large n"))
    gaussian = gaussian_at(peak)
    log_prior, needs = _log_prior(whole, gaussian.peak)
    gaussian = replace(gaussian, conditions=(*gaussian.conditions, *needs))
    peak, facts, half = gaussian.peak, gaussian.facts, sp.Rational(len(peak.point), 2)
    log_size = log_of(size, facts)
    volume = peak.at(log_prior) + half * sp.log(2 * sp.pi) - gaussian.log_determinant / 2
    terms = (
        peak.log_likelihood,
        -half * log_size,
        merge_logs(volume + half * log_size),
        gaussian.correction(log_prior),
    )
    label, schwarz = Label("Laplace"), terms[0] + terms[1]
    record_gaussian_integral()
    record(
        Equation(
            label, None, terms[0] + volume, "the log evidence, with the prior held at the maximum", facts
        ),
        Equation(
            label, terms[0] + volume, schwarz + terms[2], "A is n times one observation's information", facts
        ),
        Equation(
            Label("correction"), None, terms[3], "the mean of the Taylor terms that were left out", facts
        ),
        Heading("From the evidence to BIC"),
        Equation(
            Label("constant"), None, terms[2], "the part that stays bounded, and holds the prior", facts
        ),
        Equation(
            Label("BIC"), None, merge_logs(-2 * schwarz), "minus twice the terms that grow with n", facts
        ),
    )
    _record_unit_information(gaussian, half, log_size)
    return EvidenceExpansion(tuple(gaussian.stated(evaluated(term)) for term in terms))


def _record_unit_information(gaussian: Gaussian, half: sp.Expr, log_size: sp.Expr) -> None:
    log_volume = half * sp.log(2 * sp.pi) - gaussian.log_determinant / 2 + half * log_size
    record(
        Remark("The unit-information prior is the normal centred on the maximum, with the precision A/n."),
        Equation(
            Label("height"), None, merge_logs(-log_volume), "its log density at its centre", gaussian.facts
        ),
        Equation(
            Label("constant"),
            sp.Add(merge_logs(-log_volume), log_volume, evaluate=False),
            sp.S.Zero,
            "under that prior the constant cancels, so -BIC/2 tends to the log evidence itself",
            gaussian.facts,
        ),
    )
