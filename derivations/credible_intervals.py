"""Credible intervals

The equal-tailed and the highest-density 95% intervals of a skewed posterior, and a tail probability.
"""

import sympy as sp

import symbayes as sb

theta = sp.Symbol("theta")
posterior = sb.Beta(theta, alpha=9, beta=6)

derivation = (
    sb.explain(posterior.interval, 0.95)
    + sb.explain(posterior.hpd, 0.95)
    + sb.explain(posterior.probability, theta > 0.5)
)

if __name__ == "__main__":
    print(derivation)
