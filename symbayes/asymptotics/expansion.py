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
from symbayes.asymptotics.gaussian import (
    Gaussian,
    gaussian_at,
    notation,
    record_gaussian_integral,
    require_smooth,
)
from symbayes.asymptotics.laplace import require_evidence
from symbayes.asymptotics.peaks import Peak
from symbayes.asymptotics.target import Target
from symbayes.derivation.recorder import record, recording, silently
from symbayes.derivation.steps import Definition, Equation, Heading, Label, Remark
from symbayes.derivation.written import WrittenSum
from symbayes.errors import IrregularModelError
from symbayes.inference.state import State
from symbayes.integration.binding import broken
from symbayes.integration.elimination import marginal
from symbayes.integration.factors import factor_of
from symbayes.integration.laws import chain
from symbayes.printing.objects import Typeset

_TITLES = ("log likelihood", "-(d/2) log n", "constant", "1/n term")


@dataclass(frozen=True)
class EvidenceExpansion(Typeset):
    """The `terms` are the maximised log likelihood, -(d/2) log n, the constant and the 1/n term.

    >>> model = sb.Model("x ~ Bernoulli(p=p)", "p ~ Uniform(lower=0, upper=1)")
    >>> model.observe(sb.Summary(n=100, sum=30)).evidence_expansion().terms[3]
    -173/25200
    """

    terms: tuple[sp.Expr, ...]

    @property
    def log_evidence(self) -> sp.Expr:
        """The sum of the terms, which is out by O(1/n^2)."""
        return present(sp.Add(*self.terms))

    def __repr__(self) -> str:
        return "\n".join(f"{title:>14}: {term}" for title, term in zip(_TITLES, self.terms, strict=True))


def _log_prior(whole: Target, peak: Peak) -> tuple[sp.Expr, list[Condition]]:
    """The log prior of the likelihood's own parameters, and what keeps the peak inside its support."""
    own = peak.target
    log = whole.whole_prior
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
            f"The prior has no mass round the maximum-likelihood estimate of {listing(own.variables)}, so "
            "the evidence has no expansion there. Use log_evidence()."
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
    peak, half = gaussian.peak, sp.Rational(len(peak.point), 2)
    log_size, height = log_of(size, gaussian.facts), merge_logs(peak.at(log_prior))
    constant = merge_logs(height + half * (sp.log(2 * sp.pi) + log_size) - gaussian.log_determinant / 2)
    terms = (peak.log_likelihood, -half * log_size, constant, gaussian.correction(log_prior))
    if recording():
        _record(gaussian, terms, height, size)
    return EvidenceExpansion(tuple(gaussian.stated(evaluated(term)) for term in terms))


def _record(gaussian: Gaussian, terms: tuple[sp.Expr, ...], log_prior: sp.Expr, size: sp.Expr) -> None:
    target, facts = gaussian.peak.target, gaussian.facts
    names = ("ell_hat", "q", "C", "c", "A")
    top, prior, constant, small, curvature = (notation(name, target) for name in names)
    volume, label = record_gaussian_integral(gaussian), Label("log p", target.joint.data)
    schwarz = WrittenSum(top, terms[1])
    unit_prior = WrittenSum(*(-part for part in volume.args), terms[1])
    record(
        Definition(top, terms[0], "the log likelihood at its maximum"),
        Definition(prior, log_prior, "the log prior there"),
        Definition(small, terms[3], "the mean, under that normal, of the Taylor terms that were left out"),
        Remark("{0} grows like the number of observations, {1}, in each direction.", (curvature, size)),
        Definition(constant, terms[2], "the part that stays bounded"),
        Equation(
            label,
            WrittenSum(top, prior, *volume.args, small),
            WrittenSum(*schwarz.args, constant, small),
            "in order of size",
            facts,
            approximate=True,
        ),
        Heading("From the evidence to BIC"),
        Remark("Only {0} and {1} hold the prior, and neither grows with the sample.", (constant, small)),
        Equation(Label("BIC"), -2 * schwarz.doit(), merge_logs(-2 * sp.Add(*terms[:2])), "drop them", facts),
        Remark(
            "The unit-information prior is the normal centred on the maximum, with the precision {0} of one "
            "observation. Its log density at the centre cancels the normal's volume:",
            (curvature / size,),
        ),
        Equation(
            Label(constant.name),
            WrittenSum(unit_prior, *volume.args, -terms[1]),
            sp.S.Zero,
            "so under it, {0} tends to the log evidence itself",
            facts,
            terms=(-sp.Symbol("BIC") / 2,),
        ),
    )
