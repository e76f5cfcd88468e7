"""A Bayes factor, and Lindley's paradox

A point null against a normal alternative. As the alternative grows vague, the null wins for any data.
"""

import symbayes as sb

likelihood = "x ~ Normal(mean=mu, sd=sigma)"
alternative = sb.Model(likelihood, "mu ~ Normal(mean=0, sd=tau)", n=1)
null = sb.Model(likelihood, sb.PointMass("mu", 0), n=1)

derivation = sb.explain(sb.bayes_factor, alternative, null)

if __name__ == "__main__":
    print(derivation)
