"""Logistic regression, as an ordinary model."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.entry import as_scalar
from symbayes.asymptotics.estimates import Coefficient
from symbayes.distributions import Density
from symbayes.distributions.families import Bernoulli, Normal
from symbayes.distributions.values import is_sequence
from symbayes.errors import DataError, ModelError
from symbayes.inference.matrix.arrays import read_design
from symbayes.model import Model

_TILE = 2_048


def _coefficient(name: str) -> Coefficient:
    return Coefficient(f"beta[{name}]")


def _outcome(variable: sp.Expr, predictor: sp.Expr) -> Density:
    return Bernoulli(variable, p=1 / (1 + sp.exp(-predictor)))


class LogisticRegression(Model):
    """A model whose `observe` takes the columns as one matrix `X`, with the coefficients "beta"."""

    _names: tuple[str, ...]

    def observe(self, /, *values: Any, weights: Any = None, **columns: Any) -> Model:
        if "X" in columns:
            columns |= self._columns(*read_design(columns.pop("X")))
        return super().observe(*values, weights=weights, **columns)

    def _columns(self, design: np.ndarray, names: Any) -> dict[str, np.ndarray]:
        if design.shape[1] != len(self._names):
            raise DataError(f"X has {design.shape[1]} columns, but the model has {len(self._names)}.")
        given = list(map(str, names or ()))
        order = [given.index(name) for name in self._names] if set(given) == set(self._names) else None
        columns = np.empty(design.shape[::-1], design.dtype)
        for start in range(0, len(design), _TILE):  # by tiles, the transpose stays in cache
            columns[:, start : start + _TILE] = design[start : start + _TILE].T
        return {f"x_{k}": columns[place] for k, place in enumerate(order or range(len(columns)))}

    def predictive(self, density: Any = None) -> Density:
        """The law of y_new at one new row of X, or that of any density."""
        if density is None or isinstance(density, Density | str):
            return super().predictive(density)
        flat = is_sequence(density) and np.ndim(density) == 1
        row = self._columns(*read_design([list(density)] if flat else density))
        if any(len(column) != 1 for column in row.values()):
            raise DataError("Predict one row at a time.")
        terms = zip(self._names, row.values(), strict=True)
        predictor = sp.Add(*(_coefficient(name) * as_scalar(column[0]) for name, column in terms))
        return super().predictive(_outcome(sp.Symbol("y_new"), predictor))

    def posterior(self, *parameters: Any) -> Density:
        return super().posterior(*(() if tuple(map(str, parameters)) == ("beta",) else parameters))


def logistic_regression(X: Any, y: Any, sd: Any = 10, weights: Any = None) -> Model:
    """y[i] ~ Bernoulli(1/(1 + exp(-X[i] beta))), with independent priors beta[k] ~ Normal(0, sd).

    `sd` is one number, or one for each column. No intercept is added to `X`.

    >>> model = sb.logistic_regression([[1, -1], [1, 0], [1, 1], [1, 2]], [0, 1, 0, 1])
    >>> [round(entry, 4) for entry in model.mle()["beta"]]
    [-0.4541, 0.9082]
    """
    design, given = read_design(X)
    names = tuple(map(str, given or range(design.shape[1])))
    sds = list(sd) if is_sequence(sd) else [sd] * len(names)
    if len(sds) != len(names):
        raise ModelError(f"sd has {len(sds)} entries, but X has {len(names)} columns.")
    if len(set(names)) < len(names):
        raise DataError("Two columns of X have one name. Rename one.")
    i, beta = sp.Symbol("i", integer=True), list(map(_coefficient, names))
    predictor = sp.Add(*(each * sp.IndexedBase(f"x_{k}")[i] for k, each in enumerate(beta)))
    model = LogisticRegression(
        _outcome(sp.IndexedBase("y")[i], predictor),
        *(Normal(each, mean=0, sd=width) for each, width in zip(beta, sds, strict=True)),
    )
    model.__dict__["_names"] = names
    return model.observe(y=y, weights=weights, **model._columns(design, given))
