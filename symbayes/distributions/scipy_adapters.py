"""SciPy's distribution classes, with every number taken from a law. Importing this imports `scipy.stats`."""

import math
from typing import Any

import numpy as np
import sympy as sp
from scipy import stats

from symbayes.distributions.evaluation import density_at
from symbayes.distributions.quantiles import quantile_values
from symbayes.distributions.sampling import sample
from symbayes.distributions.tails import tail_values
from symbayes.errors import ImproperError
from symbayes.integration.expectation import expectation
from symbayes.integration.laws import Law
from symbayes.numeric.compiler import evaluate


class _FromLaw:
    def __init__(self, law: Law, **options: Any) -> None:
        self.law = law
        lower, upper = map(evaluate, law.axis.support.ends)
        super().__init__(**options | {"a": lower, "b": upper, "name": "symbayes"})

    def _updated_ctor_param(self) -> dict[str, Any]:
        """Freezing builds a new instance from these."""
        return {"law": self.law}

    def _density(self, x: np.ndarray) -> Any:
        return density_at(self.law, x, log=False)

    def _log_density(self, x: np.ndarray) -> Any:
        return density_at(self.law, x, log=True)

    def _cdf(self, x: np.ndarray) -> np.ndarray:
        return tail_values(self.law, np.asarray(x, float), upper=False, log=False)

    def _logcdf(self, x: np.ndarray) -> np.ndarray:
        return tail_values(self.law, np.asarray(x, float), upper=False, log=True)

    def _sf(self, x: np.ndarray) -> np.ndarray:
        return tail_values(self.law, np.asarray(x, float), upper=True, log=False)

    def _logsf(self, x: np.ndarray) -> np.ndarray:
        return tail_values(self.law, np.asarray(x, float), upper=True, log=True)

    def _ppf(self, level: np.ndarray) -> np.ndarray:
        return quantile_values(self.law, np.asarray(level, float))

    def _isf(self, level: np.ndarray) -> np.ndarray:
        return quantile_values(self.law, np.asarray(level, float), from_above=True)

    def _rvs(self, size: Any = None, random_state: Any = None) -> np.ndarray:
        return sample(self.law, size, np.frombuffer(random_state.bytes(16), np.uint32))

    def _expected(self, quantity: sp.Expr, if_divergent: float) -> float:
        try:
            return evaluate(expectation(self.law, quantity).as_expression())
        except ImproperError:
            return if_divergent

    def _munp(self, order: Any) -> float:
        signed = order % 2 and evaluate(self.law.axis.support.lower) < 0
        return self._expected(self.law.axis.variable ** int(order), math.nan if signed else math.inf)

    def _stats(self) -> tuple[float, float, None, None]:
        """The variance is taken about the mean, where SciPy would subtract the mean's square."""
        mean = self._munp(1)
        if not math.isfinite(mean):
            return mean, abs(mean), None, None
        return mean, self._expected((self.law.axis.variable - sp.Rational(mean)) ** 2, math.inf), None, None

    def _entropy(self) -> float:
        return self._expected(-self.law.log_density, math.nan)


class Continuous(_FromLaw, stats.rv_continuous):
    _pdf, _logpdf = _FromLaw._density, _FromLaw._log_density


class Discrete(_FromLaw, stats.rv_discrete):
    _pmf, _logpmf = _FromLaw._density, _FromLaw._log_density

    def __new__(cls, law: Law | None = None) -> Any:
        return super().__new__(cls)


def on_points(law: Law) -> Any:
    points = law.axis.support.points or ()
    masses = [evaluate(density_at(law, point, log=False)) for point in points]
    return stats.rv_discrete(values=([evaluate(point) for point in points], masses))()
