"""Linear regression

A line through five points, with a normal-inverse-gamma prior, and the prediction at x = 5.
"""

import symbayes as sb

X = [[1, 0], [1, 1], [1, 2], [1, 3], [1, 4]]
y = [1, 3, 2, 5, 4]
model = sb.linear_regression(X, y, mean=[1, 0], unscaled_covariance=[[2, 0], [0, 1]], shape=2, scale=1)

derivation = (
    sb.explain(model.posterior) + sb.explain(model.log_evidence) + sb.explain(model.predictive, [1, 5])
)

if __name__ == "__main__":
    print(derivation)
