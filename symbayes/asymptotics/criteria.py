"""The maximum of the likelihood, and the criteria that penalise it."""

from itertools import compress

import numpy as np
import sympy as sp

from symbayes.algebra.logs import plain_log
from symbayes.algebra.results import merge_logs, present
from symbayes.asymptotics.estimates import Estimates
from symbayes.asymptotics.peaks import Peak, likelihood_peak
from symbayes.derivation.recorder import record
from symbayes.derivation.steps import Definition, Equation, Heading, Label, Remark
from symbayes.derivation.written import WrittenSum
from symbayes.errors import DataError
from symbayes.inference.joint import require_mass_one
from symbayes.inference.matrix.linear import linear_maximum
from symbayes.inference.matrix.samples import design_of
from symbayes.inference.state import State
from symbayes.integration.factors import Factor

_REASONS = {
    "AIC": "The fit overstates the expected log density of new data by about the trace of {1}: half from the "
    "estimate's error, and half from its being chosen on these data. For a right model the two matrices are "
    "equal, so that is the number of parameters, {0}.",
    "BIC": "In Laplace's approximation, the curvature grows with the sample in each direction. Dropping what "
    "stays bounded leaves the log evidence as the maximised log likelihood, less half the log of the "
    "sample's size for each parameter. The number of parameters is {0}.",
}


def sample_size(state: State) -> sp.Expr:
    """The number of observations, with weights read as frequencies."""
    weights = [table.weights for data in state.observed or () for table in data.tables]
    counts = [state.bind(event.weight) for event in state.events]
    whole = all(each is None or not np.any(each % 1) for each in weights)
    if not whole or any(count.is_number and count % 1 for count in counts):
        raise DataError("This reads weights as frequencies, so they must be whole numbers.")
    for sample in compress(state.structure.samples, state.present):
        each = sample.row.size if design_of(sample.row) else sp.S.One  # type: ignore[attr-defined]
        counts.append(state.bind(Factor(each, sample.limits).total(lambda _: False, state.structure.facts)))
    size = sp.Add(*counts)
    return sp.Integer(size) if size.is_Float else size


def scored_peak(state: State, purpose: str) -> tuple[Peak, sp.Expr]:
    """The maximum of a likelihood that is a density, and the number of observations."""
    size = sample_size(state)
    for sample in state.valued.samples:
        require_mass_one(state.valued, sample.row, purpose)
    return likelihood_peak(state), size


def penalised(name: str, log_likelihood: sp.Expr, parameters: int | sp.Expr, size: sp.Expr) -> sp.Expr:
    """AIC or BIC, from the maximised log likelihood."""
    penalty, top = parameters * (2 if name == "AIC" else plain_log(size)), sp.Symbol("ell_hat")
    value = merge_logs(-2 * log_likelihood + penalty)
    record(
        Heading(name),
        Remark(_REASONS[name], (sp.S(parameters), sp.Symbol("K") / sp.Symbol("J"))),
        Definition(top, log_likelihood, "the log likelihood at its maximum"),
        Equation(Label(name), WrittenSum(-2 * top, sp.S(penalty)), value, "gather the terms"),
    )
    return present(value)


def criterion(name: str, state: State) -> sp.Expr:
    if (linear := linear_maximum(state)) is not None:
        return penalised(name, *linear[1:])
    peak, size = scored_peak(state, name)
    return penalised(name, peak.log_likelihood, len(peak.point), size)


def maximum_likelihood(state: State) -> Estimates:
    linear = linear_maximum(state)
    return likelihood_peak(state).estimates if linear is None else Estimates(linear[0])
