"""The values over which a likelihood is maximised."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symbayes.algebra.facts import NO_FACTS
from symbayes.algebra.logs import implied_by
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis, Support
from symbayes.algebra.symbols import free_in
from symbayes.errors import ModelError
from symbayes.inference.joint import normalised_priors
from symbayes.inference.structure import Sample, Structure, check_domains, on_allowed_range
from symbayes.integration.factors import loosened
from symbayes.integration.laws import Atom, Formula, Law, Plate


@lru_cache(maxsize=256)
def without_priors(structure: Structure) -> Structure:
    """The likelihood's own parameters, each flat on all the values that the likelihood allows.

    An improper or a discrete prior states the range itself, and a point mass fixes its parameter.
    """
    used = free_in(expr for sample in structure.samples for expr in sample.row.expressions)
    improper = normalised_priors(structure)[1]
    flats: list[Law] = []
    for prior in structure.priors:
        row = prior.base if isinstance(prior, Plate) else prior
        for axis in (axis for axis in row.axes if axis.key in used):
            flat = (
                row if isinstance(row, Atom) else Formula((loosened(axis, structure.unknown)[0],), sp.S.Zero)
            )
            flats.append(replace(prior, base=flat) if isinstance(prior, Plate) else flat)
            used |= flat.symbols
    for place, flat in enumerate(flats):
        if not (flat.axis.support.discrete or flat.axis.variable in improper or flat.axis.variable.is_Matrix):
            wider = [*flats[:place], _widened(flat, structure), *flats[place + 1 :]]
            if wider != flats and not any(map(structure.unknown, wider[place].axis.support.ends)):
                with suppress(ModelError):  # the likelihood's conditions are not a range; the prior's stays
                    check_domains(replace(structure, priors=tuple(wider)))
                    flats = wider
    return replace(structure, priors=tuple(flats))


def _widened(flat: Law, structure: Structure) -> Law:
    axis = flat.axis
    rows = [sample.row for sample in structure.samples]
    # A likelihood in s**2 cannot tell s from -s, so there the prior's sign stands.
    even = axis.support.lower.is_nonnegative and all(
        substitute(expr, {axis.symbol: -axis.symbol}) == expr for row in rows for expr in row.expressions
    )
    whole = Axis(axis.variable, Support(sp.S.Zero) if even else Support())
    wide: Law = Formula((whole.on(whole.reachable) if axis.symbol != axis.variable else whole,), sp.S.Zero)
    # In mean=log(t), it is the logarithm that needs t > 0, and not the family.
    real = tuple(
        each for row in rows for expr in row.expressions for each in implied_by(_exp(expr), NO_FACTS)
    )
    users = [*structure.samples, Sample(Formula((), sp.S.Zero, stated=real), (), None)]
    return on_allowed_range(replace(flat, base=wide) if isinstance(flat, Plate) else wide, users, [])


def _exp(expr: sp.Expr) -> sp.Expr:
    return sp.exp(expr, evaluate=False)
