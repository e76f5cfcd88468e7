"""Flat priors on vectors and matrices."""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp

from symbayes.algebra.matrix.entrywise import Least
from symbayes.distributions.families.simplex import Dirichlet
from symbayes.integration.laws import Law


def on_allowed_set(flat: Law, users: Iterable[Law]) -> Law:
    """A flat column that is used as probabilities is flat on the simplex, where it is proper."""
    variable = flat.axis.variable
    needs = (condition.gap for law in users for condition in law.requirements)
    if variable.cols == 1 and Least.of(variable) in needs:
        return Dirichlet(variable, alpha=sp.OneMatrix(variable.rows, 1)).law
    return flat
