"""A normal sample with unknown mean and variance

The normal-inverse-gamma update, one parameter at a time, with its evidence and its predictive.
"""

import symbayes as sb

model = sb.Model(
    "x ~ Normal(mean=mu, variance=sigma^2)",
    "mu ~ Normal(mean=mu_0, variance=sigma^2/kappa_0)",
    "sigma^2 ~ InverseGamma(shape=alpha_0, scale=beta_0)",
)
observed = model.subs(mu_0=0, kappa_0=2, alpha_0=2, beta_0=1).observe([1, 2, 4, 5])

derivation = sb.explain(observed.posterior) + sb.explain(model.evidence) + sb.explain(model.predictive)

if __name__ == "__main__":
    print(derivation)
