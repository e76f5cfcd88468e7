"""The normal that the posterior approaches, and Wald's interval."""

from typing import Any

import sympy as sp

from symbayes.algebra.entry import as_scalar
from symbayes.algebra.results import present
from symbayes.algebra.symbols import free, listing
from symbayes.asymptotics.gaussian import Gaussian, gaussian_at
from symbayes.asymptotics.peaks import likelihood_peak
from symbayes.derivation.recorder import record
from symbayes.derivation.steps import Equation, Heading, Label, Remark
from symbayes.distributions import Density
from symbayes.distributions.families import Normal
from symbayes.errors import ModelError
from symbayes.inference.state import State


def _limit(state: State) -> Gaussian:
    peak = likelihood_peak(state)
    record(Heading("The normal limit"))
    gaussian = gaussian_at(peak)
    record(
        Remark(
            "The log likelihood grows with n and the log prior does not, so Taylor's expansion about "
            "the maximum leaves a normal whose precision is the observed information of the whole sample."
        )
    )
    return gaussian


def asymptotic_posterior(state: State) -> Density:
    return _limit(state).density()


def wald_interval(state: State, quantity: Any, mass: Any) -> sp.Set:
    if isinstance(quantity, float):
        raise ModelError(f"The parameter comes first. Write wald_interval(mass={quantity}).")
    gaussian = _limit(state)
    peak, target = gaussian.peak, gaussian.peak.target
    by_name = {str(variable): variable for variable in target.variables}
    if quantity is None and len(by_name) == 1:
        quantity = target.variables[0]
    if quantity is None or str(quantity) in by_name:
        quantity = by_name.get(str(quantity), sp.S.Zero)
    else:
        own = {each.written.key.name: each.written.key for each in target.coordinates}
        quantity = as_scalar(quantity)
        quantity = quantity.xreplace(
            {s: own[s.name] for s in free(quantity) if s.is_Symbol and s.name in own}
        )
    if not target.unknown(plain := target.plain(quantity)):
        raise ModelError(f"Say which parameter the interval is for, among {listing(target.variables)}.")
    slope = peak.derivatives_of(plain, 1)
    centre, variance = gaussian.short(peak.at(plain)), gaussian.short(slope @ gaussian.covariance @ slope)
    record(Equation(Label("Var", (quantity,)), None, variance, "from the inverse of A", gaussian.facts))
    z = Normal(sp.Dummy(), mean=0, variance=1).interval(mass).end
    ends = [present(centre + side * z * sp.sqrt(variance)) for side in (-1, 1)]
    record(Remark("The interval is {0}, give or take {1} standard errors.", (centre, z)))
    return sp.Interval(*ends)
