"""The beta-binomial model

Seven successes in ten trials: the posterior, the evidence, and the successes in five more trials.
"""

import symbayes as sb

model = sb.Model("x ~ Binomial(trials=m, p=theta)", "theta ~ Beta(alpha=alpha, beta=beta)", n=1)
model = model.subs(m=10, alpha=2, beta=3).observe(7)

derivation = (
    sb.explain(model.posterior)
    + sb.explain(model.evidence)
    + sb.explain(model.predictive, "y ~ Binomial(trials=5, p=theta)")
)

if __name__ == "__main__":
    print(derivation)
