"""A Bayes rule and its risk

A proportion is estimated from ten trials, under squared loss and a flat prior.
"""

import symbayes as sb

model = sb.Model("x ~ Binomial(trials=10, p=theta)", "theta ~ Beta(alpha=1, beta=1)", n=1)
problem = sb.DecisionProblem(model, "(theta - a)^2", "a")

derivation = (
    sb.explain(problem.bayes_rule)
    + sb.explain(problem.risk, problem.bayes_rule())
    + sb.explain(problem.bayes_risk)
)

if __name__ == "__main__":
    print(derivation)
