"""Densities as frozen SciPy distributions."""

from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.symbols import listing
from symbayes.distributions.tails import has_atoms, on_integers, scalar_law
from symbayes.errors import ModelError
from symbayes.integration.laws import Law, Member
from symbayes.numeric.compiler import evaluate


def scipy_counterpart(member: Member) -> tuple[Any, dict[str, sp.Expr]] | None:
    """The family's generator in `scipy.stats`, and this member's keywords for it."""
    from scipy import stats

    if member.rule.scipy is None:
        return None
    name, keywords = member.rule.scipy(**member.parameters)
    return getattr(stats, name), {keyword: sp.S(value) for keyword, value in keywords.items()}


def accepts(family: Any, values: dict[str, Any]) -> bool:
    """SciPy leaves out some members, such as those with a fractional count or on a degenerate edge."""
    return not np.isnan(family.support(**values)).any()


def whole_where_possible(values: dict[str, Any]) -> dict[str, Any]:
    """NumPy's generators want counts as integers."""
    return {
        keyword: np.asarray(value).astype(np.int64)[()]
        if np.all((value % 1 == 0) & (abs(value) < 2**53))
        else value
        for keyword, value in values.items()
    }


def to_scipy(law: Law) -> Any:
    """SciPy's own distribution where it has one; else a subclass of SciPy's that calls back into symbayes."""
    from symbayes.distributions import scipy_adapters

    law = scalar_law(law, "A SciPy distribution")
    if law.symbols:
        raise ModelError(f"A SciPy distribution needs numbers. Give values to {listing(law.symbols)}.")
    if isinstance(law, Member) and (counterpart := scipy_counterpart(law)):
        family, keywords = counterpart
        values = {keyword: evaluate(value) for keyword, value in keywords.items()}
        if accepts(family, values):
            return family(**(whole_where_possible(values) if law.rule.discrete else values))
    if law.axis.support.points:
        return scipy_adapters.on_points(law)
    if on_integers(law):
        return scipy_adapters.Discrete(law=law)()
    if has_atoms(law):
        raise ModelError(
            "SciPy has no distribution that mixes point masses with others. Take the components."
        )
    return scipy_adapters.Continuous(law=law)()
