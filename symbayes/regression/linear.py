"""Normal linear regression, and autoregression as a case of it."""

from __future__ import annotations

import numbers
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.entry import as_scalar
from symbayes.algebra.matrix.nodes import Dot, definite
from symbayes.algebra.matrix.products import Matrix, canonical
from symbayes.algebra.matrix.products import scale as scaled
from symbayes.algebra.matrix.reading import as_matrix
from symbayes.algebra.symbols import free_in, listing
from symbayes.data.table import frame_columns
from symbayes.distributions import Density, Flat
from symbayes.distributions.families import InverseGamma, MultivariateNormal, Normal
from symbayes.errors import DataError, LimitError, ModelError
from symbayes.inference.matrix.arrays import read_design
from symbayes.integration.binding import broken
from symbayes.model import Model

_ROWS, _NEW_ROWS = sp.symbols("n n_new", integer=True, positive=True)
_WIDTH = sp.Symbol("p", integer=True, nonnegative=True)
_VARIANCE = sp.Symbol("sigma2")
_MOST_NEW_ROWS = 250


class LinearRegression(Model):
    """The `Model` that `linear_regression` gives. Its `predictive` also takes new rows of X."""

    @property
    def _beta(self) -> sp.MatrixSymbol:
        return self.state.structure.parameter("beta")[1]

    @property
    def _names(self) -> tuple[str, ...]:
        data = self.state.observed[0].matrices if self.state.observed else None
        return data.gram.names[:-1] if data is not None and data.named else ()  # type: ignore[attr-defined]

    def _in_order(self, rows: Any) -> Any:
        """Named columns go by their names."""
        named = dict(rows.items()) if hasattr(rows, "index") and hasattr(rows, "items") else None
        named = frame_columns(rows) or (named if named and set(self._names) & set(map(str, named)) else None)
        if named is None or not self._names:
            return rows
        named = {str(key): value for key, value in named.items()}
        if missing := set(self._names) - named.keys():
            raise DataError(f"The new rows lack the column {listing(missing)}.")
        ordered = {name: named[name] for name in self._names}
        return ordered if any(map(np.ndim, ordered.values())) else list(ordered.values())

    def observe(self, /, *values: Any, weights: Any = None, **columns: Any) -> Model:
        """The model with more rows, `observe(X=..., y=...)`, or with a summary of them."""
        ordered = {name: self._in_order(each) if name == "X" else each for name, each in columns.items()}
        return super().observe(*values, weights=weights, **ordered)

    def predictive(self, density: Any = None) -> Density:
        """The law of y_new at a new row of X; their joint law at a table of rows; or that of any density.

        >>> sb.linear_regression([[1, 0], [1, 1], [1, 2], [1, 3]], [1, 3, 2, 6]).predictive([1, 4])
        y_new ~ StudentT(df=2, location=13/2, scale=sqrt(21)/2)
        """
        if isinstance(density, Density | str):
            return super().predictive(density)
        if density is None:
            raise ModelError("Give the new row of X, as in model.predictive([1, 2.5]).")
        rows, beta = self._in_order(density), self._beta
        if frame_columns(rows) is not None:
            rows = read_design(rows)[0]
        width = self.state.bind(beta.rows)
        value = as_matrix(rows if np.ndim(rows) else [rows], "The new row", data=True)
        if np.ndim(rows) == 2 and value.rows == 1:
            value = canonical(sp.Transpose(value))
        single = value.shape == (width, 1)
        if not single and (value.cols != width or np.ndim(rows) < 2):
            raise DataError(f"A new row has {width} values, one for each column of X.")
        if not single and value.rows > _MOST_NEW_ROWS:
            raise LimitError(f"At most {_MOST_NEW_ROWS} rows are predicted jointly. Take them one at a time.")
        new = sp.MatrixSymbol("X_new", *((beta.rows, 1) if single else (_NEW_ROWS, beta.rows)))
        model = self._with(replace(self.state, values=self.state.values | {new: value}))
        return Model.predictive(model, _future(new, beta))


@lru_cache(maxsize=16)
def _future(new: sp.MatrixSymbol, beta: sp.MatrixSymbol) -> Density:
    if new.rows != _NEW_ROWS:
        return Normal("y_new", mean=Dot(new, beta), variance=_VARIANCE)
    return MultivariateNormal("y_new", mean=new * beta, covariance=_VARIANCE * sp.Identity(new.rows))


@lru_cache(maxsize=64)
def _model(width: sp.Expr, prior: tuple[tuple[str, Any], ...], hyperpriors: tuple[Any, ...]) -> Model:
    given = dict(prior)
    design, beta = sp.MatrixSymbol("X", _ROWS, width), sp.MatrixSymbol("beta", width, 1)
    likelihood = MultivariateNormal("y", mean=design * beta, covariance=_VARIANCE * sp.Identity(_ROWS))
    coefficients: Density = Flat(beta)
    if "V" in given:
        coefficients = MultivariateNormal(beta, mean=given["m"], covariance=scaled(_VARIANCE, given["V"]))
    variance = Density(1 / _VARIANCE, (_VARIANCE, 0, sp.oo))
    if "a" in given:
        variance = InverseGamma(_VARIANCE, shape=given["a"], scale=given["b"])
    return LinearRegression(likelihood, coefficients, variance, *hyperpriors, n=1)


@lru_cache(maxsize=64)
def _unobserved(width: int, prior: tuple[tuple[str, Any], ...], hyperprior: Any) -> Model:
    if hyperprior is not None or free_in(value for _, value in prior):
        return _model(sp.Integer(width), prior, () if hyperprior is None else (hyperprior,))
    # One derivation in symbols serves every size and every prior.
    shapes = {"m": (_WIDTH, 1), "V": (_WIDTH, _WIDTH)}
    symbols = [
        sp.MatrixSymbol(name, *shapes[name]) if name in shapes else sp.Symbol(name) for name, _ in prior
    ]
    return _model(_WIDTH, tuple((each.name, each) for each in symbols), ()).subs(
        {_WIDTH: width}, **dict(prior)
    )


def _is_scalar(value: Any) -> bool:
    return not getattr(value, "is_Matrix", False) and not np.ndim(value)


def _coefficient_prior(mean: Any, covariance: Any, width: int) -> dict[str, Matrix]:
    if covariance is None:
        if mean is not None:
            raise ModelError("A prior mean needs an unscaled_covariance too.")
        return {}
    if not width:
        return {"m": sp.ZeroMatrix(0, 1), "V": sp.Identity(0)}
    mean = 0 if mean is None else mean
    m = scaled(as_scalar(mean), sp.OneMatrix(width, 1)) if _is_scalar(mean) else as_matrix(mean, "mean")
    if _is_scalar(covariance):
        covariance = scaled(as_scalar(covariance), sp.Identity(width))
    v = as_matrix(covariance, "unscaled_covariance")
    if m.shape != (width, 1) or v.shape != (width, width):
        raise ModelError(f"X has {width} columns, so mean has that length and unscaled_covariance that size.")
    if broken(definite(v)):
        raise ModelError("unscaled_covariance must be symmetric and positive definite.")
    return {"m": m, "V": v}


def linear_regression(
    X: Any,
    y: Any,
    *,
    mean: Any = None,
    unscaled_covariance: Any = None,
    shape: Any = None,
    scale: Any = None,
    weights: Any = None,
    hyperprior: Any = None,
) -> Model:
    """y ~ N(X beta, sigma2 I), with beta ~ N(mean, sigma2 V) and sigma2 ~ InverseGamma(shape, scale).

    V is `unscaled_covariance`; without it beta is flat. Without `shape` and `scale` the prior of sigma2 is
    1/sigma2. A number stands for that mean in every entry, or for that multiple of the identity.
    No intercept is added. `hyperprior` is the density of a symbol in the prior.

    >>> model = sb.linear_regression([[1, 0], [1, 1], [1, 2], [1, 3]], [1, 3, 2, 6])
    >>> model.posterior("beta").mean().T, model.posterior("sigma2")
    (Matrix([[9/10, 7/5]]), sigma2 ~ InverseGamma(shape=1, scale=21/10))
    """
    if (shape is None) != (scale is None):
        raise ModelError("The prior of sigma2 needs both shape and scale.")
    design, names = read_design(X)
    width = design.shape[1]
    prior = _coefficient_prior(mean, unscaled_covariance, width)
    prior |= {} if shape is None else {"a": as_scalar(shape), "b": as_scalar(scale)}
    model = _unobserved(width, tuple(prior.items()), hyperprior)
    return model.observe(X=X if names else design, y=y, weights=weights)


def autoregression(series: Any, order: int, max_order: int | None = None, **prior: Any) -> Model:
    """x[t] ~ N(beta[0] x[t - 1] + ... + beta[order - 1] x[t - order], sigma2): a regression on the lags.

    The first `max_order` values are only conditioned on, so every order up to it has the same responses.
    The other keywords are `linear_regression`'s.

    >>> sb.autoregression([1, 2, 3, 5, 8, 12], order=1).posterior("beta").mean()
    Matrix([[159/103]])
    """
    max_order = order if max_order is None else max_order
    if (
        not all(isinstance(each, numbers.Integral) for each in (order, max_order))
        or not 0 <= order <= max_order
    ):
        raise ModelError(f"The order is a whole number from 0 to max_order = {max_order}, not {order}.")
    values = read_design(series, "the series")[0]
    if values.shape[1] != 1 or len(values) <= max_order:
        raise DataError(f"The series is a flat list of more than {max_order} values.")
    lags = {f"lag{k}": values[max_order - k : -k, 0] for k in range(1, order + 1)}
    return linear_regression(lags or values[max_order:, :0], values[max_order:, 0], **prior)
