"""A likelihood in exponential-family form."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import sympy as sp

from symbayes.algebra.forms import Depends, Terms, linear_terms, tidy
from symbayes.algebra.matrix.nodes import MatrixScalar, opened
from symbayes.algebra.results import exponentiate, merge_logs, present
from symbayes.algebra.special import LogIndicator
from symbayes.algebra.sums import separate
from symbayes.algebra.symbols import involves
from symbayes.derivation.recorder import record
from symbayes.derivation.steps import Equation, Given, Heading, Label
from symbayes.errors import ModelError, NoClosedFormError
from symbayes.inference.conjugacy import flat_structure
from symbayes.inference.joint import model_facts, row_factor
from symbayes.printing.objects import Typeset


@dataclass(frozen=True)
class ExponentialFamily(Typeset):
    """p(x) = base_measure * exp(sum of natural_parameters * statistics - log_partition).

    >>> sb.exponential_family(sb.Poisson("x", rate="r"), "r").natural_parameters
    (log(r),)
    """

    statistics: tuple[sp.Expr, ...]
    natural_parameters: tuple[sp.Expr, ...]
    log_partition: sp.Expr
    base_measure: sp.Expr


def exponential_family(likelihood: Any, *parameters: Any) -> ExponentialFamily:
    """One observation's density as h(x) exp(eta' T(x) - A); a `ModelError` names any term that prevents it.

    >>> form = sb.exponential_family(sb.Bernoulli("x", p="p"), "p")
    >>> form.statistics, form.log_partition
    ((x,), -log(1 - p))
    """
    structure = flat_structure(likelihood, parameters, n=1)
    (sample,), unknown, facts = structure.samples, structure.unknown, model_facts(structure)
    log_density = opened(row_factor(structure, sample).log)
    if log_density.has(MatrixScalar):
        raise NoClosedFormError(
            "The natural form is written entry by entry, so it needs numbers for the sizes."
        )
    observed = involves(axis.key for axis in sample.row.axes)
    by_statistic = separate(log_density, observed, unknown)
    for _, part in by_statistic:
        if unknown(part):
            cause = (
                "the support moves with"
                if part.has(LogIndicator)
                else f"the term {present(part)} ties the data to"
            )
            raise ModelError(f"This is not an exponential family: {cause} the parameters.")
    pairs: Terms = []
    log_base = log_partition = sp.S.Zero
    for coefficient, statistic in by_statistic:
        terms = linear_terms(coefficient, unknown)
        moving = sp.Add(*(c * part for c, part in terms if part != 1))
        log_base += statistic * sp.Add(*(c for c, part in terms if part == 1))
        if statistic == 1:
            log_partition = -moving
        elif moving != 0:
            pairs = _with_pair(pairs, moving, statistic, unknown)
    pairs.sort(key=lambda pair: (sp.count_ops(pair[1]), sp.default_sort_key(pair[1])))
    canonical = log_base + sp.Add(*(eta * statistic for eta, statistic in pairs)) - log_partition
    label = Label(
        "p", tuple(axis.variable for axis in sample.row.axes), tuple(axis.variable for axis in structure.axes)
    )
    record(Heading("Model"), Given("likelihood", sample.row), Heading("Exponential-family form"))
    record(
        Equation(label, log_density, canonical, "separate the data from the parameters", facts, logged=True)
    )
    return ExponentialFamily(
        tuple(present(statistic) for _, statistic in pairs),
        tuple(present(tidy(eta)) for eta, _ in pairs),
        present(merge_logs(log_partition)),
        present(exponentiate(log_base)),
    )


def _with_pair(pairs: Terms, eta: sp.Expr, statistic: sp.Expr, unknown: Depends) -> Terms:
    """Statistics whose natural parameters are in proportion are one statistic."""
    for place, (other, total) in enumerate(pairs):
        if not unknown(ratio := tidy(eta / other)):
            return [*pairs[:place], (other, total + ratio * statistic), *pairs[place + 1 :]]
    return [*pairs, (eta, statistic)]
