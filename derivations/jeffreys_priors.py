"""Jeffreys priors

The square root of the determinant of the Fisher information, for a proportion and for a normal sample.
"""

import symbayes as sb

proportion = sb.explain(sb.jeffreys_prior, "x ~ Bernoulli(p=theta)", "theta")
normal = sb.explain(sb.jeffreys_prior, "x ~ Normal(mean=mu, sd=sigma)", "mu", "sigma")

derivation = proportion + normal

if __name__ == "__main__":
    print(derivation)
