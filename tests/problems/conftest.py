"""The independent route for the worked problems: a kernel in NumPy, integrated by SciPy."""

import pytest
from scipy.integrate import quad


class Kernel:
    """An unnormalised density on an interval."""

    def __init__(self, function, lower, upper):
        self.function, self.lower, self.upper = function, lower, upper
        self.mass = self._area(function, lower, upper)

    @staticmethod
    def _area(function, lower, upper):
        return quad(function, lower, upper, epsabs=0, epsrel=1e-11, limit=200)[0]

    def expect(self, g):
        return self._area(lambda t: g(t) * self.function(t), self.lower, self.upper) / self.mass

    def mean(self):
        return self.expect(lambda t: t)

    def cdf(self, value):
        return self._area(self.function, self.lower, float(value)) / self.mass


@pytest.fixture
def kernel():
    return Kernel


@pytest.fixture
def same():
    def check(found, expected, rel=1e-8):
        assert float(found) == pytest.approx(float(expected), rel=rel)

    return check
