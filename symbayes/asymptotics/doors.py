"""The methods of `Model` that lead into this package."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import sympy as sp

from symbayes.distributions import Density
from symbayes.inference.state import State

# Each method imports its own work, which keeps `import symbayes` short.
if TYPE_CHECKING:
    from symbayes.asymptotics.estimates import Estimates
    from symbayes.asymptotics.expansion import EvidenceExpansion
    from symbayes.asymptotics.laplace import LaplaceApproximation
    from symbayes.asymptotics.misspecified import Misspecification


class LargeSampleDoors:
    state: State

    def mle(self) -> Estimates:
        """The parameters that maximise the likelihood, over every value that it allows.

        An improper or a discrete prior states the range itself.

        >>> sb.Model("x ~ Exponential(rate=r)", "r ~ Flat()").mle()
        {r: n/Sum(x[i], (i, 1, n))}
        """
        from symbayes.asymptotics.criteria import maximum_likelihood

        return maximum_likelihood(self.state)

    def map(self) -> Estimates:
        """The parameters that maximise likelihood times prior, in the coordinates of the priors.

        >>> sb.Model("x ~ Poisson(rate=r)", "r ~ Gamma(shape=2, rate=1)").observe([0, 2, 1, 7]).map()
        {r: 11/5}
        """
        from symbayes.asymptotics.peaks import posterior_peak

        return posterior_peak(self.state).estimates

    def laplace(self, order: int = 1) -> LaplaceApproximation:
        """Laplace's approximation at the posterior mode: `.mode`, `.posterior` and `.log_evidence`.

        With g = log(likelihood * prior), the last is g + (d/2) log(2 pi) - (1/2) log det(-g''), which is out
        by O(1/n). Order 2 adds the 1/n term.

        >>> model = sb.Model("x ~ Poisson(rate=r)", "r ~ Gamma(shape=2, rate=1)").observe([0, 2, 1, 7])
        >>> [round(float(model.laplace(order).log_evidence), 5) for order in (1, 2)]
        [-11.03683, -11.02925]
        """
        from symbayes.asymptotics.laplace import laplace

        return laplace(self.state, order)

    def evidence_expansion(self) -> EvidenceExpansion:
        """The log evidence for large n, as `.terms`: log L, -(d/2) log n, the constant, the 1/n term.

        >>> sb.Model("x ~ Poisson(rate=r)", "r ~ Exponential(rate=1)").evidence_expansion().terms[1]
        -log(n)/2
        """
        from symbayes.asymptotics.expansion import evidence_expansion

        return evidence_expansion(self.state)

    def aic(self) -> sp.Expr:
        """-2 log L + 2 d, for the maximised likelihood L and its d parameters.

        >>> sb.Model("x ~ Exponential(rate=r)", "r ~ Flat()").observe([1, 3]).aic()
        4*log(2) + 6
        """
        from symbayes.asymptotics.criteria import criterion

        return criterion("AIC", self.state)

    def bic(self) -> sp.Expr:
        """-2 log L + d log n, for the maximised likelihood L, its d parameters and n observations.

        >>> sb.Model("x ~ Exponential(rate=r)", "r ~ Flat()").observe([1, 3]).bic()
        5*log(2) + 4
        """
        from symbayes.asymptotics.criteria import criterion

        return criterion("BIC", self.state)

    def asymptotic_posterior(self) -> Density:
        """The posterior's normal limit: at the MLE, with the observed information as its precision.

        >>> sb.Model("x ~ Binomial(trials=10, p=p)", "p ~ Flat()").observe(7).asymptotic_posterior()
        p ~ Normal(mean=7/10, variance=21/1000)
        """
        from symbayes.asymptotics.normality import asymptotic_posterior

        return asymptotic_posterior(self.state)

    def wald_interval(self, parameter: Any = None, mass: Any = 0.95) -> sp.Set:
        """The confidence interval MLE +- z * standard error, for a parameter or an expression in them.

        >>> round(sb.Model("x ~ Binomial(trials=10, p=p)", "p ~ Flat()").observe(7).wald_interval().inf, 6)
        0.415974
        """
        from symbayes.asymptotics.normality import wald_interval

        return wald_interval(self.state, parameter, mass)

    def misspecification(self, truth: Any = None) -> Misspecification:
        """What holds if the model is wrong: J, K, the sandwich J^-1 K J^-1 and the penalty tr(K J^-1).

        They are means under the density `truth`, or else over the observed data.

        >>> truth = sb.NegativeBinomial("x", successes=1, p=sp.Rational(1, 3))
        >>> sb.Model("x ~ Poisson(rate=r)", "r ~ Flat()").misspecification(truth)
        Misspecification(best={r: 2}, J=[[1/2]], K=[[3/2]], sandwich=[[6]], penalty=3)
        """
        from symbayes.asymptotics.misspecified import misspecification

        return misspecification(self.state, truth)

    def tic(self) -> sp.Expr:
        """-2 log L + 2 tr(K J^-1): Takeuchi's criterion, which is AIC without taking the model to be right.

        >>> sb.Model("x ~ Exponential(rate=r)", "r ~ Flat()").observe([1, 3]).tic()
        4*log(2) + 9/2
        """
        from symbayes.asymptotics.misspecified import tic

        return tic(self.state)
