"""The multivariate normal and Student t."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from symbayes.algebra.facts import Condition
from symbayes.algebra.forms import tidy
from symbayes.algebra.logs import plain_log
from symbayes.algebra.matrix.entries import entry
from symbayes.algebra.matrix.nodes import LogDet, Quadratic, Trace, definite
from symbayes.algebra.matrix.products import Matrix, inverse, scale, subtract
from symbayes.algebra.special import LogGamma
from symbayes.distributions.families.location_scale import StudentT
from symbayes.distributions.families.normal import Normal
from symbayes.distributions.matrix.family import MatrixFamily
from symbayes.integration.family import POSITIVE, SciPyForm
from symbayes.integration.laws import Law, Member
from symbayes.integration.matrix.kernel import MatrixKernel
from symbayes.integration.matrix.laws import COLUMN, COVARIANCE, MatrixFit, Moment, Statistics


def _log_tau() -> sp.Expr:
    """Not a constant, because SymPy's first sum loads its tensor modules, which would slow the import."""
    return sp.log(2) + sp.log(sp.pi)


def _distance(x: Matrix, centre: Matrix, spread: Matrix) -> Expr:
    return Quadratic.of(subtract(x, centre), inverse(spread))


class MultivariateNormal(MatrixFamily):
    """exp(-(x - mean)' C^-1 (x - mean)/2)/sqrt(det(2 pi C)). Give the `covariance` C, or the `precision`.

    >>> sb.MultivariateNormal("x", mean=[0, 1], precision=[[2, 1], [1, 1]]).variance().tolist()
    [[1, -1], [-1, 2]]
    """

    keywords = {"mean": COLUMN, "covariance": COVARIANCE}
    inverted = {"precision": "covariance"}
    kind = "real"
    method = "complete the square"

    @staticmethod
    def log_formula(x: Matrix, mean: Matrix, covariance: Matrix) -> Expr:
        return -_distance(x, mean, covariance) / 2 - (mean.rows * _log_tau() + LogDet.of(covariance)) / 2

    @staticmethod
    def log_sample(sample: Statistics, mean: Matrix, covariance: Matrix) -> Expr:
        at_mean = MultivariateNormal.log_formula(sample.mean, mean, covariance)
        within = Trace.of(inverse(covariance), sample.scatter)
        return sp.Add(*(sample.n * term for term in sp.Add.make_args(at_mean))) - within / 2

    @staticmethod
    def fit_matrix(kernel: MatrixKernel) -> MatrixFit | None:
        if (square := kernel.square()) is None:
            return None
        log_mass = (kernel.size * _log_tau() - square.log_determinant - square.remainder) / 2
        values = {"mean": square.centre, "covariance": inverse(square.precision)}
        return MatrixFit(values, log_mass, definite(values["covariance"]) * square.proper)

    @staticmethod
    def entry_law(symbol: Expr, k: int, mean: Matrix, covariance: Matrix) -> Law:
        return Member(symbol, Normal, (entry(mean, k, 0), entry(covariance, k, k)))

    @staticmethod
    def first_moment(mean: Matrix, covariance: Matrix) -> Moment:
        return Moment(mean)

    peak = first_moment

    @staticmethod
    def spread(mean: Matrix, covariance: Matrix) -> Moment:
        return Moment(covariance)

    @staticmethod
    def mean_log(mean: Matrix, covariance: Matrix) -> Expr:
        return -(mean.rows * (1 + _log_tau()) + LogDet.of(covariance)) / 2

    @staticmethod
    def draw(rng: np.random.Generator, count: int, mean: Any, covariance: Any) -> Any:
        return mean + covariance @ rng.standard_normal((count, mean.shape[-2], 1))

    @staticmethod
    def scipy(mean: Matrix, covariance: Matrix) -> SciPyForm:
        return "multivariate_normal", {"mean": mean, "cov": covariance}


class MultivariateStudentT(MatrixFamily):
    """In proportion to (1 + u' scale_matrix^-1 u/df)^(-(df + d)/2), for u = x - location of length d.

    >>> heavy = sb.MultivariateStudentT("x", df=4, location=[0, 1], scale_matrix=[[2, 1], [1, 1]])
    >>> heavy.variance().tolist()
    [[4, 2], [2, 2]]
    """

    keywords = {"df": POSITIVE, "location": COLUMN, "scale_matrix": COVARIANCE}
    kind = "real"
    method = "complete the square"

    @staticmethod
    def log_formula(x: Matrix, df: Expr, location: Matrix, scale_matrix: Matrix) -> Expr:
        bracket = 1 + _distance(x, location, scale_matrix) / df
        return -(df + location.rows) / 2 * plain_log(bracket) - _log_mass(df, scale_matrix)

    @staticmethod
    def fit_matrix(kernel: MatrixKernel) -> MatrixFit | None:
        if (found := kernel.logged_square()) is None or not kernel.facts.nonnegative(found[1].remainder):
            return None
        power, square = found
        df, level = tidy(-2 * power - kernel.size), tidy(square.remainder)
        spread = inverse(square.precision)
        values = {"df": df, "location": square.centre, "scale_matrix": scale(level / df, spread)}
        log_mass = _log_mass(df, values["scale_matrix"]) + power * plain_log(level)
        return MatrixFit(values, log_mass, definite(spread) * square.proper)

    @staticmethod
    def entry_law(symbol: Expr, k: int, df: Expr, location: Matrix, scale_matrix: Matrix) -> Law:
        return Member(symbol, StudentT, (df, entry(location, k, 0), sp.sqrt(entry(scale_matrix, k, k))))

    @staticmethod
    def first_moment(df: Expr, location: Matrix, scale_matrix: Matrix) -> Moment:
        return Moment(location, [Condition(df - 1)])

    @staticmethod
    def peak(df: Expr, location: Matrix, scale_matrix: Matrix) -> Moment:
        return Moment(location)

    @staticmethod
    def spread(df: Expr, location: Matrix, scale_matrix: Matrix) -> Moment:
        return Moment(scale(df / (df - 2), scale_matrix) if df != 2 else scale_matrix, [Condition(df - 2)])

    @staticmethod
    def mean_log(df: Expr, location: Matrix, scale_matrix: Matrix) -> Expr:
        power = (df + location.rows) / 2
        digammas = sp.polygamma(0, power, evaluate=False) - sp.polygamma(0, df / 2, evaluate=False)
        return -power * digammas - _log_mass(df, scale_matrix)

    @staticmethod
    def draw(rng: np.random.Generator, count: int, df: Any, location: Any, scale_matrix: Any) -> Any:
        normal = scale_matrix @ rng.standard_normal((count, location.shape[-2], 1))
        return location + normal * np.sqrt(df / rng.chisquare(df, count))[:, None, None]

    @staticmethod
    def scipy(df: Expr, location: Matrix, scale_matrix: Matrix) -> SciPyForm:
        return "multivariate_t", {"loc": location, "shape": scale_matrix, "df": df}


def _log_mass(df: Expr, scale_matrix: Matrix) -> Expr:
    size = sp.S(scale_matrix.rows)
    gammas = LogGamma(df / 2) - LogGamma((df + size) / 2)
    return gammas + (size * (plain_log(df) + sp.log(sp.pi)) + LogDet.of(scale_matrix)) / 2
