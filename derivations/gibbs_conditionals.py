"""Full conditionals for a Gibbs sampler

Each pump has its own failure rate, and the rates share a prior whose own rate is unknown.
"""

import symbayes as sb

model = sb.Model(
    "y[j] ~ Poisson(rate=lam[j] * t[j])",
    "lam[j] ~ Gamma(shape=alpha, rate=beta)",
    "beta ~ Gamma(shape=c, rate=d)",
)

derivation = sb.explain(model.conditionals)

if __name__ == "__main__":
    print(derivation)
