"""A robust mixture prior

Most of the weight is on a confident prior, and the rest on a flat one, which takes over if the data disagree.
"""

import symbayes as sb

confident, vague = sb.Beta("theta", alpha=4, beta=16), sb.Beta("theta", alpha=1, beta=1)
prior = sb.Mixture([(0.9, confident), (0.1, vague)])
model = sb.Model("x ~ Binomial(trials=m, p=theta)", prior, n=1).subs(m=20).observe(13)

derivation = sb.explain(model.posterior) + sb.explain(model.posterior().mean)

if __name__ == "__main__":
    print(derivation)
