"""Bayes' rule for a screening test

One person in 10,000 is ill. The test finds every case, and one healthy person in 20 tests positive too.
"""

import symbayes as sb

ill = sb.Finite("ill", {1: 0.0001, 0: 0.9999})
model = sb.Model("positive ~ Bernoulli(p=ill + (1 - ill)/20)", ill, n=1).observe(1)

derivation = sb.explain(model.posterior)

if __name__ == "__main__":
    print(derivation)
