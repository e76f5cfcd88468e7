"""An A/B test

Page A converts 12 of 100 visitors, and page B 21 of 100. How probable is it that B is the better page?
"""

import sympy as sp

import symbayes as sb

rate_a, rate_b = sp.symbols("theta_A theta_B")
pages = [sb.Binomial("x_A", trials="m_A", p=rate_a), sb.Binomial("x_B", trials="m_B", p=rate_b)]
priors = [sb.Beta(rate, alpha=1, beta=1) for rate in (rate_a, rate_b)]
model = sb.Model(pages, *priors, n=1).subs(m_A=100, m_B=100).observe(x_A=12, x_B=21)

derivation = sb.explain(model.posterior) + sb.explain(model.posterior().probability, rate_b > rate_a)

if __name__ == "__main__":
    print(derivation)
