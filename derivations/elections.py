"""Information criteria for an election forecast

The incumbent party's vote against income growth, in the US presidential elections of 1952 to 2008. The
data are Douglas Hibbs's. Give the path of a CSV file with the columns growth and vote.
"""

import sys

import numpy as np

import symbayes as sb

DATA = "hibbs.csv"


def derive(path):
    rows = np.genfromtxt(path, delimiter=",", names=True)
    X = np.column_stack([np.ones(len(rows)), rows["growth"]])
    model = sb.linear_regression(X, rows["vote"])
    return (
        sb.explain(model.posterior) + sb.explain(model.aic) + sb.explain(model.dic) + sb.explain(model.waic)
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(derive(sys.argv[1]))
