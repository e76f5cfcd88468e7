"""The values over which a likelihood is maximised."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symbayes.algebra.support import Support
from symbayes.algebra.symbols import free_in
from symbayes.errors import ModelError
from symbayes.inference.joint import normalised_priors
from symbayes.inference.structure import Structure, check_domains
from symbayes.information.likelihood import allowed, conditions_on_parameters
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
        if getattr(row, "ties", None):  # probabilities that add up to 1 keep their simplex
            flats.append(prior)
            continue
        for axis in (axis for axis in row.axes if axis.key in used):
            flat: Law = (
                row if isinstance(row, Atom) else Formula((loosened(axis, structure.unknown)[0],), sp.S.Zero)
            )
            flats.append(replace(prior, base=flat) if isinstance(prior, Plate) else flat)
            used |= flat.symbols
    for place, flat in enumerate(flats):
        if len(flat.axes) > 1:
            continue
        stated = flat.axis.variable in improper and flat.axis.support != Support()
        if not (stated or flat.axis.support.discrete or flat.axis.variable.is_Matrix):
            wider = [*flats[:place], _widened(flat, structure), *flats[place + 1 :]]
            if wider != flats and not any(map(structure.unknown, wider[place].axis.support.ends)):
                with suppress(ModelError):  # the likelihood's conditions are not a range; the prior's stays
                    check_domains(replace(structure, priors=tuple(wider)))
                    flats = wider
    return replace(structure, priors=tuple(flats))


def _widened(flat: Law, structure: Structure) -> Law:
    rows = [sample.row for sample in structure.samples]
    wide = Formula((allowed(flat.axis, conditions_on_parameters(rows), rows),), sp.S.Zero)
    return replace(flat, base=wide) if isinstance(flat, Plate) else wide
