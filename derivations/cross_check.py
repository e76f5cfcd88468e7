"""Cross-checking hand-written code

The script computes a log evidence by hand, with a term left out, and compares it with the derived one.
"""

import numpy as np
from scipy.special import gammaln

import symbayes as sb

model = sb.Model("x ~ Exponential(rate=lam)", "lam ~ Gamma(shape=a, rate=b)")


def log_evidence(x, a, b):
    """The prior's -gammaln(a) has been forgotten."""
    return a * np.log(b) + gammaln(a + len(x)) - (a + len(x)) * np.log(b + np.sum(x))


report = sb.explain(sb.check, log_evidence, ["x", "a", "b"], model.log_evidence(), domain=model)

derivation = sb.explain(model.log_evidence) + report

if __name__ == "__main__":
    print(derivation)
