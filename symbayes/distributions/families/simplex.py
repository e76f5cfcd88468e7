"""Probabilities of several outcomes, and the counts that they give."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from symbayes.algebra.facts import Condition
from symbayes.algebra.logs import plain_log
from symbayes.algebra.matrix.entries import entry, sized_entries
from symbayes.algebra.matrix.entrywise import LogDot, LogGammas, Total, at_least
from symbayes.algebra.matrix.products import Matrix, add, explicit, outer, scale, subtract
from symbayes.algebra.special import LogGamma
from symbayes.distributions.families.bounded import Beta
from symbayes.distributions.families.counts import Binomial
from symbayes.distributions.families.urns import BetaBinomial
from symbayes.distributions.matrix.family import MatrixFamily
from symbayes.errors import NoClosedFormError
from symbayes.integration.family import COUNT, SciPyForm
from symbayes.integration.laws import Law, Member
from symbayes.integration.matrix.kernel import MatrixKernel, log_factorials
from symbayes.integration.matrix.laws import PROBABILITIES, WEIGHTS, MatrixFit, Moment, Statistics


def _log_beta(alpha: Matrix) -> Expr:
    return LogGammas.of(alpha) - LogGamma(Total.of(alpha))


def _less_one(alpha: Matrix) -> Matrix:
    return subtract(alpha, sp.OneMatrix(alpha.rows, 1))


def _shares(weights: Matrix) -> Matrix:
    return scale(1 / Total.of(weights), weights)


def _against_the_rest(alpha: Matrix, k: int) -> tuple[Expr, Expr]:
    return entry(alpha, k, 0), Total.of(alpha) - entry(alpha, k, 0)


def _one_trial_covariance(p: Matrix) -> Matrix:
    """diag(p) - pp'."""
    if not sp.S(p.rows).is_Integer:
        return subtract(sp.DiagMatrix(p), outer(p))
    q = sized_entries(p)
    return explicit(sp.ImmutableMatrix(q.rows, q.rows, lambda i, j: q[i] * (int(i == j) - q[j])))


def _likeliest(trials: Expr, weights: Matrix) -> Moment:
    """Each further count goes where weight/(count + 1) is greatest."""
    shares = list(sized_entries(_shares(weights)))
    if not all(each.is_number for each in (trials, *shares)):
        raise NoClosedFormError("The likeliest counts have no formula. Give the parameters values.")
    counts = [sp.floor(trials * share) for share in shares]
    while sum(counts) < trials:
        counts[max(range(len(counts)), key=lambda k: shares[k] / (counts[k] + 1))] += 1
    return Moment(sp.ImmutableMatrix(counts))


def _dirichlet_draws(rng: np.random.Generator, count: int, alpha: Any) -> Any:
    """Gamma draws in logs, which do not underflow for a small alpha."""
    shape = (count, alpha.shape[-2], 1)
    logs = np.log(rng.standard_gamma(alpha + 1, shape)) - rng.standard_exponential(shape) / alpha
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


class Dirichlet(MatrixFamily):
    """In proportion to the product of p[k]^(alpha[k] - 1), for probabilities that add up to 1.

    >>> sb.Dirichlet("p", alpha=[1, 2, 3]).mean().T
    Matrix([[1/6, 1/3, 1/2]])
    """

    keywords = {"alpha": WEIGHTS}
    kind = "simplex"

    @staticmethod
    def log_formula(x: Matrix, alpha: Matrix) -> Expr:
        return LogDot.of(_less_one(alpha), x) - _log_beta(alpha)

    @staticmethod
    def fit_matrix(kernel: MatrixKernel) -> MatrixFit | None:
        if (powers := kernel.powers()) is None:
            return None
        alpha = add(powers, sp.OneMatrix(kernel.size, 1))
        return MatrixFit({"alpha": alpha}, _log_beta(alpha))

    @staticmethod
    def entry_law(symbol: Expr, k: int, alpha: Matrix) -> Law:
        return Member(symbol, Beta, _against_the_rest(alpha, k))

    @staticmethod
    def first_moment(alpha: Matrix) -> Moment:
        return Moment(_shares(alpha))

    @staticmethod
    def peak(alpha: Matrix) -> Moment:
        excess = _less_one(alpha)
        total = Total.of(excess)
        conditions = [*at_least(excess, strict=False), Condition(total)]
        return Moment(_shares(excess) if total != 0 else excess, conditions)

    @staticmethod
    def spread(alpha: Matrix) -> Moment:
        return Moment(scale(1 / (Total.of(alpha) + 1), _one_trial_covariance(_shares(alpha))))

    @staticmethod
    def mean_log(alpha: Matrix) -> Expr:
        whole = sp.polygamma(0, Total.of(alpha), evaluate=False)
        logs = ((a - 1) * (sp.polygamma(0, a, evaluate=False) - whole) for a in sized_entries(alpha))
        return sp.Add(*logs) - _log_beta(alpha)

    draw = staticmethod(_dirichlet_draws)

    @staticmethod
    def scipy(alpha: Matrix) -> SciPyForm:
        return "dirichlet", {"alpha": alpha}


class Categorical(MatrixFamily):
    """The outcome k, of 0..K-1, has the probability p[k].

    >>> sb.Categorical("x", p=[0.2, 0.3, 0.5]).mean()
    13/10
    """

    keywords = {"p": PROBABILITIES}
    kind = "counts"
    labelled = True

    @staticmethod
    def log_formula(x: Matrix, p: Matrix) -> Expr:
        return LogDot.of(x, p)

    @staticmethod
    def log_sample(sample: Statistics, p: Matrix) -> Expr:
        return LogDot.of(sample.total, p)

    @staticmethod
    def fit_matrix(kernel: MatrixKernel) -> MatrixFit | None:
        if (weights := kernel.bases()) is None:
            return None
        return MatrixFit({"p": _shares(weights)}, plain_log(Total.of(weights)))


class Multinomial(MatrixFamily):
    """trials! times the product of p[k]^x[k]/x[k]!, for counts that add up to `trials`.

    >>> sb.Multinomial("x", trials=4, p=[0.25, 0.25, 0.5]).pdf(sp.Matrix([1, 1, 2]))
    3/16
    """

    keywords = {"trials": COUNT, "p": PROBABILITIES}
    kind = "counts"

    @staticmethod
    def log_formula(x: Matrix, trials: Expr, p: Matrix) -> Expr:
        return LogDot.of(x, p) + LogGamma(trials + 1) - log_factorials(x)

    @staticmethod
    def log_sample(sample: Statistics, trials: Expr, p: Matrix) -> Expr:
        return LogDot.of(sample.total, p) + sample.n * LogGamma(trials + 1) - sample.log_factorials

    @staticmethod
    def fit_matrix(kernel: MatrixKernel) -> MatrixFit | None:
        if (weights := kernel.bases()) is None:
            return None
        trials = sp.S(kernel.support.total)
        log_mass = trials * plain_log(Total.of(weights)) - LogGamma(trials + 1)
        return MatrixFit({"trials": trials, "p": _shares(weights)}, log_mass)

    @staticmethod
    def entry_law(symbol: Expr, k: int, trials: Expr, p: Matrix) -> Law:
        return Member(symbol, Binomial, (trials, entry(p, k, 0)))

    @staticmethod
    def first_moment(trials: Expr, p: Matrix) -> Moment:
        return Moment(scale(trials, p))

    @staticmethod
    def spread(trials: Expr, p: Matrix) -> Moment:
        return Moment(scale(trials, _one_trial_covariance(p)))

    @staticmethod
    def peak(trials: Expr, p: Matrix) -> Moment:
        return _likeliest(trials, p)

    @staticmethod
    def draw(rng: np.random.Generator, count: int, trials: Any, p: Any) -> Any:
        shares = p[..., 0] / p.sum(axis=-2)
        return rng.multinomial(np.asarray(trials, dtype=np.int64), shares, size=count)[..., None]

    @staticmethod
    def scipy(trials: Expr, p: Matrix) -> SciPyForm:
        return "multinomial", {"n": trials, "p": p}


class DirichletMultinomial(MatrixFamily):
    """A multinomial whose probabilities are Dirichlet: trials! B(alpha + x)/(B(alpha) product of x[k]!).

    >>> sb.DirichletMultinomial("x", trials=2, alpha=[1, 1, 1]).pdf(sp.Matrix([1, 1, 0]))
    1/6
    """

    keywords = {"trials": COUNT, "alpha": WEIGHTS}
    kind = "counts"

    @staticmethod
    def log_formula(x: Matrix, trials: Expr, alpha: Matrix) -> Expr:
        return LogGammas.of(add(alpha, x)) - log_factorials(x) - _log_urn_mass(trials, alpha)

    @staticmethod
    def fit_matrix(kernel: MatrixKernel) -> MatrixFit | None:
        if (alpha := kernel.rising()) is None:
            return None
        trials = sp.S(kernel.support.total)
        return MatrixFit({"trials": trials, "alpha": alpha}, _log_urn_mass(trials, alpha))

    @staticmethod
    def entry_law(symbol: Expr, k: int, trials: Expr, alpha: Matrix) -> Law:
        return Member(symbol, BetaBinomial, (trials, *_against_the_rest(alpha, k)))

    @staticmethod
    def first_moment(trials: Expr, alpha: Matrix) -> Moment:
        return Moment(scale(trials, _shares(alpha)))

    @staticmethod
    def spread(trials: Expr, alpha: Matrix) -> Moment:
        return Moment(scale(trials * (trials + Total.of(alpha)), Dirichlet.spread(alpha).value))

    @staticmethod
    def peak(trials: Expr, alpha: Matrix) -> Moment:
        weights = sized_entries(alpha)
        if all(each.is_number for each in weights) and max(weights) <= 1:
            corner = list(weights).index(max(weights))
            return Moment(sp.ImmutableMatrix([trials * int(k == corner) for k in range(weights.rows)]))
        excess = explicit(weights.applyfunc(lambda each: sp.Max(each - 1, 0)))
        return _likeliest(trials, excess)

    @staticmethod
    def draw(rng: np.random.Generator, count: int, trials: Any, alpha: Any) -> Any:
        return Multinomial.draw(rng, count, trials, _dirichlet_draws(rng, count, alpha))

    @staticmethod
    def scipy(trials: Expr, alpha: Matrix) -> SciPyForm:
        return "dirichlet_multinomial", {"n": trials, "alpha": alpha}


def _log_urn_mass(trials: Expr, alpha: Matrix) -> Expr:
    return _log_beta(alpha) + LogGamma(Total.of(alpha) + trials) - LogGamma(trials + 1)
