"""Bayes factors: ratios of evidences, and their repairs for improper priors."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sympy as sp

from symbayes.algebra.entry import as_scalar
from symbayes.algebra.facts import Condition
from symbayes.algebra.forms import partition
from symbayes.algebra.results import evaluated, exponentiate, merge_logs, present
from symbayes.algebra.symbols import by_name, free, listing
from symbayes.decision.losses import in_symbols
from symbayes.derivation.recorder import record
from symbayes.derivation.steps import Equation, Heading, Label
from symbayes.derivation.written import WrittenSum
from symbayes.errors import DataError, ImproperError, ModelError
from symbayes.inference.joint import model_facts, normalised_priors
from symbayes.inference.posterior import log_evidence
from symbayes.inference.state import State
from symbayes.inference.unwrap import state_of
from symbayes.integration.binding import broken
from symbayes.integration.expectation import Expected
from symbayes.selection.intrinsic import log_correction
from symbayes.selection.masses import log_mass, solved_mass
from symbayes.selection.same_data import require_same_data

# Each grade holds from its Bayes factor up to the next one's.
_SCALES = {
    "log10": ((1, "poor"), (sp.sqrt(10), "substantial"), (10, "strong"), (100, "decisive")),
    "ratio": ((1, "slight"), (3, "positive"), (10, "strong")),
}


def proper_log_evidence(state: State, name: object) -> sp.Expr:
    if improper := normalised_priors(state.valued)[1]:
        raise ImproperError(
            f"In the model {name}, the prior of {listing(improper)} is improper, so the evidence is "
            "arbitrary. Use a proper prior, or the fractional or the intrinsic Bayes factor: "
            'bayes_factor(m1, m0, fraction=...) or bayes_factor(m1, m0, intrinsic="arithmetic").'
        )
    return log_evidence(state)


def _log_fractional(state: State, fraction: sp.Expr) -> Expected:
    """The log evidence of the rest of the likelihood, once the fraction has made the prior proper."""
    whole = log_mass(state)
    record(Heading("With the likelihood raised to the power {0}", (fraction,)))
    try:
        part = solved_mass(state, fraction)
    except ImproperError as error:
        raise ImproperError(
            f"The fraction {fraction} is too small to make the prior proper. {error}"
        ) from None
    needs = tuple(each for each in part.conditions if free(each.gap) and free(each.gap) <= free(fraction))
    return Expected(whole if whole == -sp.oo else whole - part.log_mass, needs)


def _log_factor(first: Any, second: Any, fraction: Any, intrinsic: Any) -> Expected:
    states = {"m1": state_of(first), "m0": state_of(second)}
    require_same_data(states)
    if fraction is not None:
        fraction = states["m1"].sized(as_scalar(in_symbols(fraction, states["m1"].structure.known)))
        if intrinsic or broken([Condition(fraction), Condition(1 - fraction, strict=False)]):
            raise ModelError("Give either a fraction above 0 and at most 1, or intrinsic=.")
    found = []
    for name, state in states.items():
        if fraction is not None:
            found.append(_log_fractional(state, fraction))
        else:
            found.append(Expected(log_mass(state) if intrinsic else proper_log_evidence(state, name)))
    above, below = (each.value for each in found)
    if above == below == -sp.oo:
        raise DataError("The data are impossible under both models.")
    by_name(free(sp.Tuple(above, below)))
    record(Heading("Bayes factor"))
    correction, reason = [], "the evidence of the first model over that of the second"
    if intrinsic:
        average = "arithmetic" if intrinsic is True else intrinsic
        correction = [log_correction(states["m1"], states["m0"], average)]
        reason += f", times the {average} average of the training sets' inverse ratios"
    ratio = sp.Add(above, -below, *correction)
    facts = model_facts(states["m1"].valued) | model_facts(states["m0"].valued)
    symbolic, numeric = partition(sp.Add.make_args(ratio), lambda term: not free(term))
    merged = ratio if ratio.is_infinite else merge_logs(sp.Add(evaluated(sp.Add(*numeric)), *symbolic))
    conditions = found[0].conditions + found[1].conditions
    written, known = WrittenSum(above, -below, *correction), facts.assume(*conditions)
    record(Equation(Label("B"), None, written, reason, known, logged=True))
    record(Equation(Label("B"), written, merged, "", known, logged=True))
    return Expected(merged, tuple(dict.fromkeys(conditions))).given(facts)


def log_bayes_factor(m1: Any, m0: Any, fraction: Any = None, intrinsic: Any = None) -> sp.Expr:
    """The log of `bayes_factor`, which stays a modest number where that overflows.

    >>> point = sb.Model("x ~ Normal(mean=m, sd=1)", "m ~ PointMass(0)").observe([1, 2])
    >>> sb.log_bayes_factor(sb.Model("x ~ Normal(mean=m, sd=1)", "m ~ PointMass(1)").observe([1, 2]), point)
    2
    """
    return present(_log_factor(m1, m0, fraction, intrinsic).as_expression())


def bayes_factor(m1: Any, m0: Any, fraction: Any = None, intrinsic: Any = None) -> sp.Expr:
    """p(data | m1)/p(data | m0). The posterior odds are this times the prior odds.

    For improper priors there are two repairs. With `fraction=b`, each evidence is divided by the integral of
    prior * likelihood**b. With `intrinsic="arithmetic"`, `"geometric"` or `"median"`, the ratio is
    multiplied by that average of its inverse on every smallest set of rows that makes both posteriors proper.

    >>> fair = sb.Model("x ~ Binomial(trials=10, p=p)", "p ~ PointMass(1/2)").observe(7)
    >>> sb.bayes_factor(sb.Model("x ~ Binomial(trials=10, p=p)", "p ~ Flat()").observe(7), fair)
    128/165
    """
    found = _log_factor(m1, m0, fraction, intrinsic)
    return present(replace(found, value=exponentiate(found.value)).as_expression())


def jeffreys_scale(factor: Any, version: str = "log10") -> str:
    """Words for a Bayes factor of m1 against m0, on one of the two scales that go by Jeffreys' name.

    "log10" grades log10 B: poor to 1/2, substantial to 1, strong to 2, then decisive.
    "ratio" grades B: slight to 3, positive to 10, then strong.

    >>> sb.jeffreys_scale(1 / 20)
    "strong evidence for m0 (Jeffreys' scale, log10 version)"
    """
    if version not in _SCALES:
        raise ModelError(f'The version is "log10" or "ratio", not {version!r}.')
    factor = as_scalar(factor)
    if free(factor) or factor.is_negative:
        raise ModelError(f"A Bayes factor to be graded is a number that is not negative, not {factor}.")
    side, size = ("m1", factor) if factor >= 1 else ("m0", 1 / factor if factor != 0 else sp.oo)
    grade = [word for least, word in _SCALES[version] if size >= least][-1]
    verdict = "no evidence either way" if factor == 1 else f"{grade} evidence for {side}"
    return f"{verdict} (Jeffreys' scale, {version} version)"
