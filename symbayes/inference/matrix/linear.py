"""What model choice and large-sample results need of a normal linear regression."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import sympy as sp

from symbayes.algebra.forms import tidy
from symbayes.algebra.matrix import products
from symbayes.algebra.matrix.numbers import Numbers
from symbayes.algebra.matrix.products import as_numbers, inverse, split
from symbayes.algebra.results import merge_logs, present
from symbayes.algebra.symbols import free
from symbayes.derivation.recorder import record, silently
from symbayes.derivation.steps import Equation, Heading, Label
from symbayes.errors import DataError, ImproperError, IrregularModelError
from symbayes.inference.matrix.samples import design_of, is_summarised
from symbayes.inference.matrix.summary import Regressed
from symbayes.inference.posterior import checked_answer, derive_posterior
from symbayes.inference.state import State
from symbayes.inference.structure import Structure
from symbayes.integration.elimination import factors_in
from symbayes.integration.kernel import collect
from symbayes.integration.laws import Member
from symbayes.integration.matrix.laws import MatrixMember, is_of_vectors
from symbayes.integration.matrix.squares import maximize_vector
from symbayes.numeric.matrices import square_root


class LinearFit(NamedTuple):
    """The rows, and the posterior beta ~ N(mean, sigma2 (R'R)^-1) for the upper triangular `factor` R.

    `variance_law` is that of sigma2. If the variance is known it is None, and R'R is the whole precision.
    """

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    mean: np.ndarray
    factor: np.ndarray
    shape: float | None
    scale: float | None
    variance_law: Member | None


def has_matrices(structure: Structure) -> bool:
    """Whether the model is more than scalar formulas in parameters that are free of each other."""
    tied = any(
        is_of_vectors(law) and (law.axes[0].variable.is_Matrix or law.ties) for law in structure.priors
    )
    return tied or any(is_summarised(sample.row) for sample in structure.samples)


def _coefficients(state: State) -> sp.MatrixSymbol | None:
    """beta, if the likelihood is y ~ N(X*beta, variance*I)."""
    (sample, *others) = state.structure.samples
    if others or sample.limits or not isinstance(sample.row, MatrixMember) or not design_of(sample.row):
        return None
    scalar, word = split(sample.row.values[0])
    unknown = state.structure.unknown
    return word[1] if scalar == 1 and len(word) == 2 and unknown(word[1]) and word[1].is_symbol else None


def _regressed(state: State) -> Regressed | None:
    data = state.observed[0].matrices if state.observed and _coefficients(state) is not None else None
    return data if isinstance(data, Regressed) else None


def _rows(data: Regressed) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    if data.batches is None:
        raise DataError("This needs the observations themselves, but some were given only as a summary.")

    def joined(arrays: list[np.ndarray]) -> np.ndarray:
        return np.asarray(arrays[0] if len(arrays) == 1 else np.concatenate(arrays), dtype=float)

    design, response = (joined([parts[k] for parts, _ in data.batches]) for k in (0, 1))
    weights = None
    if any(own is not None for _, own in data.batches):
        weights = joined([np.ones(len(parts[0])) if own is None else own for parts, own in data.batches])
    weighted = response[:, 0] * (1 if weights is None else weights)
    held = data.gram.products.floats
    slack = 1e-9 * np.sqrt(held.diagonal() * held[-1, -1])
    if (abs(np.append(weighted @ design, weighted @ response) - held[-1]) > slack).any():
        raise DataError("The arrays were changed after they were observed. Observe a copy of them.")
    return design, response[:, 0], weights


def linear_rows(state: State) -> tuple[np.ndarray, np.ndarray, np.ndarray | None] | None:
    """X, y and the weights; None unless the model is an observed regression."""
    return _rows(data) if (data := _regressed(state)) else None


def linear_fit(state: State) -> LinearFit | None:
    """None unless the model is an observed regression whose posterior is normal, given the variance."""
    if (data := _regressed(state)) is None:
        return None
    with silently():
        law = checked_answer(state, derive_posterior)[0].law
    normal, *others = factors_in(law)
    if law.symbols or not isinstance(normal, MatrixMember) or len(others) > 1:
        return None
    variance = others[0] if others else None
    if variance is not None and not (isinstance(variance, Member) and "scale" in variance.parameters):
        return None
    mean, covariance = normal.values
    if variance is not None:
        covariance = products.scale(1 / variance.variable, covariance)
    mean, precision = as_numbers(mean), as_numbers(inverse(covariance))
    if not (isinstance(mean, Numbers) and isinstance(precision, Numbers)):
        return None
    shape, scale = map(float, variance.values) if variance else (None, None)
    return LinearFit(*_rows(data), mean.floats[:, 0], square_root(precision).T, shape, scale, variance)


def linear_maximum(state: State) -> tuple[dict[sp.Basic, sp.Basic], sp.Expr, sp.Expr, sp.Expr] | None:
    """The maximum likelihood estimates, the log likelihood there, and the numbers of parameters and rows."""
    if (beta := _coefficients(state)) is None:
        return None
    joint, law = state.joint(), state.structure.samples[0].row
    log = joint.constant + sp.Add(*(factor.log for factor in joint.likelihood))
    if (found := maximize_vector(log, beta, joint.facts, frozenset(joint.data))) is None:
        return None
    estimates, profile = {beta: found[0]}, found[1]
    record(Heading("Maximum likelihood"))
    record(Equation(Label("L"), None, profile, "complete the square in {0}", joint.facts, True, (), (beta,)))
    for axis in (axis for axis in state.structure.axes if axis.key in free(profile)):
        kernel = collect(profile, axis, joint.facts) if axis.variable.is_Symbol else None
        if not kernel or (powers := kernel.only(kernel.log(), 1 / axis.variable)) is None:
            return None
        estimates[axis.variable] = tidy(powers[1] / powers[0])
        profile = kernel.constant + powers[0] * (sp.log(estimates[axis.variable], evaluate=False) + 1)
    for key, value in estimates.items():
        record(Equation(Label("estimate", (key,)), None, value, "where the slope is 0", joint.facts))
    bind = state.binder([*estimates.values(), profile])
    try:
        bound = {bind(key): bind(value) for key, value in estimates.items()}
    except ImproperError as error:
        raise IrregularModelError(f"The likelihood has no single maximum. {error}") from None
    if any(value == 0 for value in bound.values()):
        raise IrregularModelError("The fit is exact, so the likelihood grows without bound.")
    assert isinstance(law, MatrixMember)
    size = bind(beta.rows) + len(estimates) - 1
    return {k: present(v) for k, v in bound.items()}, merge_logs(bind(profile)), size, bind(law.size)
