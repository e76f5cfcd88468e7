"""From Laplace's approximation to BIC

The log evidence of a Bernoulli sample: approximated at the mode, and then expanded for a large sample.
"""

import symbayes as sb

model = sb.Model("x ~ Bernoulli(p=theta)", "theta ~ Beta(alpha=1, beta=1)")
observed = model.observe([1] * 30 + [0] * 70)

derivation = sb.explain(observed.laplace) + sb.explain(model.evidence_expansion) + sb.explain(observed.bic)

if __name__ == "__main__":
    print(derivation)
