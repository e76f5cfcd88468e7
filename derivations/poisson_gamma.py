"""Poisson counts with a gamma prior

The likelihood is typed as a formula. No table of conjugate pairs is consulted.
"""

import sympy as sp

import symbayes as sb

x, theta, a, b = sp.symbols("x theta a b")
counts = sb.Density(theta**x * sp.exp(-theta) / sp.factorial(x), (x, 0, sp.oo), discrete=True)
model = sb.Model(counts, sb.Gamma(theta, shape=a, rate=b))

derivation = sb.explain(model.predictive) + sb.explain(model.subs(a=2, b=1).observe([2, 0, 3, 1]).evidence)

if __name__ == "__main__":
    print(derivation)
