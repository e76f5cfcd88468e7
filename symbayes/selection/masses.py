"""The integral of prior times a power of the likelihood. Under an improper prior, only ratios mean much."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import sympy as sp

from symbayes.algebra.results import merge_logs
from symbayes.algebra.special import LogIndicator
from symbayes.inference.joint import JointDensity, require_mass_one
from symbayes.inference.posterior import derive_posterior
from symbayes.inference.state import State
from symbayes.integration.factors import Factor
from symbayes.integration.operations import require_finite
from symbayes.integration.solved import Solved


def _raised(factor: Factor, power: sp.Expr) -> Factor:
    terms = (
        term if isinstance(term, LogIndicator) else power * term for term in sp.Add.make_args(factor.log)
    )
    return Factor(sp.Add(*terms), factor.limits)


def derive_mass(joint: JointDensity, power: sp.Expr = sp.S.One) -> Solved:
    likelihood = tuple(_raised(factor, power) for factor in joint.likelihood)
    raised = replace(joint, likelihood=likelihood, facts=joint.facts.assume_positive(power))
    return derive_posterior(raised).times(power * joint.constant)


def solved_mass(state: State, power: sp.Expr) -> Solved:
    """The integral of prior * likelihood**power; an `ImproperError` if that diverges."""
    for sample in state.valued.samples:
        require_mass_one(state.valued, sample.row, "A Bayes factor")
    solved, _ = state.answer(partial(derive_mass, power=power), mass=True)
    require_finite(solved)
    return solved


def log_mass(state: State) -> sp.Expr:
    return merge_logs(solved_mass(state, sp.S.One).log_mass)
