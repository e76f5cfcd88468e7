"""A wrong model: its best parameters, the sandwich covariance, and the penalty that AIC is a case of."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.calculus import derivative
from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import linear_terms
from symbayes.algebra.results import merge_logs, present
from symbayes.asymptotics.criteria import scored_peak
from symbayes.asymptotics.estimates import Estimates, hat
from symbayes.asymptotics.gaussian import Gaussian, gaussian_at
from symbayes.asymptotics.peaks import NumericPeak, located
from symbayes.asymptotics.surface import observation_terms
from symbayes.asymptotics.target import Target
from symbayes.asymptotics.terms import Array
from symbayes.derivation.recorder import record, silently
from symbayes.derivation.steps import Equation, Given, Heading, Label, Remark
from symbayes.distributions import Density
from symbayes.errors import IrregularModelError, ModelError, NoClosedFormError
from symbayes.inference.joint import require_mass_one, row_factor
from symbayes.inference.matrix.samples import is_summarised
from symbayes.inference.state import State
from symbayes.information.divergence import comparable, mean_log
from symbayes.information.identities import with_least_members
from symbayes.integration.expectation import Expected, expectation
from symbayes.integration.factors import Factor
from symbayes.integration.laws import Formula, Law, Plate
from symbayes.printing.objects import Typeset


@dataclass(frozen=True)
class Misspecification(Typeset):
    """For one observation at the `best` parameters, J = -E[Hessian] and K = E[score score'].

    sqrt(n) (MLE - best) tends to a normal whose covariance is the `sandwich`, J^-1 K J^-1, and the maximised
    log likelihood overstates that of new data by the `penalty`, tr(K J^-1).

    >>> sb.Model("x ~ Poisson(rate=r)", "r ~ Flat()").observe([0, 0, 6]).misspecification().penalty
    4
    """

    best: Estimates
    J: sp.ImmutableMatrix
    K: sp.ImmutableMatrix
    sandwich: sp.ImmutableMatrix
    penalty: sp.Expr

    def __repr__(self) -> str:
        matrices = ", ".join(f"{name}={getattr(self, name).tolist()}" for name in ("J", "K", "sandwich"))
        return f"Misspecification(best={self.best}, {matrices}, penalty={self.penalty})"


@dataclass(frozen=True, eq=False, kw_only=True)
class _MeanTarget(Target):
    """The mean of the log density `row` under the truth, in place of its sum over a sample."""

    truth: Law
    row: Law
    known: Facts

    @cached_property
    def general(self) -> Target:
        return self

    @cached_property
    def tangled(self) -> tuple[sp.Symbol, ...]:
        return ()

    @cached_property
    def facts(self) -> Facts:
        return Target(self.state, with_prior=False).facts | self.known

    @cached_property
    def likelihood(self) -> sp.Expr:
        terms = linear_terms(self.row.log_density, self.state.structure.unknown)
        kernel = Formula(self.row.axes, sp.Add(*(c * part for c, part in terms if part != 1)))
        return self.plain(_finite(mean_log(self.truth, kernel, self.facts), "log likelihood"))


def _finite(found: Expected, what: str) -> sp.Expr:
    if found.conditions or found.value.is_infinite:
        shown = [str(each) for each in found.conditions if each.gap.free_symbols]
        raise IrregularModelError(
            f"The {what} has no finite mean under the true density"
            + (f" unless {' and '.join(shown)}, which cannot be shown." if shown else ".")
        )
    return with_least_members(found.value)


def _products(scores: list[sp.Expr], total: Any) -> Array:
    matrix = np.empty((len(scores),) * 2, object)
    for a, b in combinations_with_replacement(range(len(scores)), 2):
        matrix[a, b] = matrix[b, a] = total(scores[a] * scores[b])
    return matrix


def _under_truth(state: State, given: Any) -> tuple[Gaussian, Array]:
    (sample, *others) = state.valued.samples
    if others or sample.single is None:
        raise ModelError("A true density goes with one likelihood that has no index. Else observe data.")
    require_mass_one(state.valued, sample.row, "The sandwich")
    truth, row, known = comparable(given, Density.of(sample.single), normalise_second=False)
    if isinstance(truth, Plate) or any(map(state.structure.unknown, truth.expressions)):
        raise ModelError(
            "The true density is of one observation, in symbols other than the model's parameters."
        )
    own = Target.of_likelihood(State(state.valued)).state
    target = _MeanTarget(own, False, truth=truth, row=row, known=known.without(state.structure.unknown))
    label = Label("E", (sp.Symbol("ell"),))
    with silently():
        gaussian = gaussian_at(located(target))
    record(Heading("Model"), Given("likelihood", row), Given("truth", truth), Heading("The nearest model"))
    record(
        Equation(
            label,
            None,
            target.written(target.likelihood),
            "the mean log density under the truth, less a constant",
        )
    )
    for variable, value in zip(target.variables, gaussian.peak.point, strict=True):
        record(
            Equation(Label(hat(variable).name), None, value, "its maximum, which is nearest the truth in KL")
        )
    log = target.plain(row.log_density)
    scores = [gaussian.peak.at(derivative(log, symbol)) for symbol in target.symbols]
    with silently():
        return gaussian, _products(scores, lambda q: _finite(expectation(truth, q, known), "squared score"))


def _score_products(gaussian: Gaussian) -> Array:
    """The sum over the observations of score times score'."""
    peak, target = gaussian.peak, gaussian.peak.target
    total: Array = np.zeros((len(peak.point),) * 2, float if isinstance(peak, NumericPeak) else object)
    if target.tangled and isinstance(peak, NumericPeak):
        for term in observation_terms(target):
            term.add_score_products(peak.floats, total)
        return total
    structure = target.state.valued
    samples = [sample for sample, here in zip(structure.samples, target.state.present, strict=True) if here]
    for factor in (row_factor(structure, sample) for sample in samples):

        def summed(product: sp.Expr, factor: Factor = factor) -> sp.Expr:
            return peak.at(target.bind(Factor(product, factor.limits).total(target.unknown, target.facts)))

        total = total + _products([derivative(target.plain(factor.log), s) for s in target.symbols], summed)
    for log, weight in target.events:
        total = total + weight * _products([derivative(log, symbol) for symbol in target.symbols], peak.at)
    return total


def _sandwich(gaussian: Gaussian, products: Array, size: sp.Expr) -> Misspecification:
    def short(array: Array) -> sp.ImmutableMatrix:
        return sp.ImmutableMatrix(*array.shape, [gaussian.short(entry) for entry in array.flat])

    products = np.array(short(products).tolist(), object).reshape(products.shape)
    ratio = gaussian.covariance @ products
    j, k, sandwich = map(
        short, (gaussian.precision / size, products / size, ratio @ gaussian.covariance * size)
    )
    penalty = gaussian.short(np.trace(ratio))
    shown = [each[0] if len(each) == 1 else each for each in (j, k, sandwich)]
    record(
        Heading("The sandwich"),
        Equation(Label("J"), None, shown[0], "minus the mean second derivative of one log density"),
        Equation(Label("K"), None, shown[1], "the mean product of its scores"),
        Remark(
            "By Taylor's expansion of the score, the estimate's error is the mean score divided by J. "
            "That mean has the variance K/n, so n times the variance of the estimate tends to K, divided "
            "by J on each side."
        ),
        Equation(Label("sandwich"), None, shown[2], "the inverse of J, times K, times the inverse of J"),
        Heading("The penalty, and AIC"),
        Remark(
            "The same expansion shows that the estimate's error raises the log likelihood of these data "
            "by half the trace of K/J on average, and lowers that of as many new data by as much."
        ),
        Equation(Label("penalty"), None, penalty, "the trace of K times the inverse of J"),
        Remark(
            "For a right model K = J, so the penalty is the number of parameters, {0}, as in AIC.",
            (sp.S(j.rows),),
        ),
    )
    j, k, sandwich = (each.applyfunc(gaussian.stated) for each in (j, k, sandwich))
    return Misspecification(gaussian.peak.estimates, j, k, sandwich, gaussian.stated(penalty))


def _from_data(state: State) -> tuple[Gaussian, Misspecification]:
    if any(is_summarised(sample.row) for sample in state.structure.samples):
        raise NoClosedFormError(
            "The sandwich needs each row's score, and a matrix model keeps only totals. Write the likelihood "
            "of one row, as in Normal(y[i], mean=a + b*x[i], sd=s)."
        )
    peak, size = scored_peak(state, "The sandwich")
    gaussian = gaussian_at(peak)
    return gaussian, _sandwich(gaussian, _score_products(gaussian), size)


def misspecification(state: State, truth: Any) -> Misspecification:
    return _from_data(state)[1] if truth is None else _sandwich(*_under_truth(state, truth), sp.S.One)


def tic(state: State) -> sp.Expr:
    gaussian, found = _from_data(state)
    value = merge_logs(-2 * gaussian.peak.log_likelihood + 2 * found.penalty)
    record(Equation(Label("TIC"), None, value, "minus twice the log likelihood, plus twice the penalty"))
    return present(value)
