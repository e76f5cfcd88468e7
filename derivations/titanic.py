"""Did class matter on the Titanic?

Logistic regressions of survival on sex and age, with and without class. The counts are the British Board of
Trade's, as published by Dawson (1995). Give the path of a CSV file with the columns class, sex, age,
survived and died.
"""

import csv
import sys

import symbayes as sb

DATA = "titanic_counts.csv"


def regression(cells, classes):
    """Each cell gives two weighted rows: those who survived, and those who died."""
    X = [[1, c["sex"] == "male", c["age"] == "adult", *(c["class"] == k for k in classes)] for c in cells]
    y = [1] * len(cells) + [0] * len(cells)
    weights = [int(cell[outcome]) for outcome in ("survived", "died") for cell in cells]
    return sb.logistic_regression(X + X, y, sd=10, weights=weights)


def derive(path):
    with open(path, newline="") as file:
        cells = list(csv.DictReader(file))
    models = {"without class": regression(cells, []), "with class": regression(cells, ["2nd", "3rd", "crew"])}
    return sb.explain(sb.compare, models, by="laplace")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(derive(sys.argv[1]))
