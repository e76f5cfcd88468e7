"""The Paris births

Laplace counted 251,527 boys and 241,945 girls born in Paris from 1745 to 1770. The likelihood is typed as
a formula, and the prior is flat.
"""

import sympy as sp

import symbayes as sb

boys, births, theta = sp.symbols("x N theta")
formula = sp.binomial(births, boys) * theta**boys * (1 - theta) ** (births - boys)
likelihood = sb.Density(formula, (boys, 0, births), discrete=True)
model = sb.Model(likelihood, sb.Flat((theta, 0, 1)), n=1).subs(N=251_527 + 241_945).observe(251_527)

derivation = sb.explain(model.posterior) + sb.explain(model.log_evidence)

if __name__ == "__main__":
    print(derivation)
    derivation.save("paris_births.tex")
    print("\nThe same in LaTeX is in paris_births.tex.")
