"""The point at which DIC takes the likelihood: where a function of each parameter is at its mean."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symbayes.algebra.entry import as_scalar
from symbayes.algebra.facts import Facts
from symbayes.algebra.monotone import monotone
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free, listing, stand_in
from symbayes.decision.losses import in_symbols
from symbayes.errors import ModelError

MEAN = stand_in("average")


def averaged_functions(plug_in: Any, axes: tuple[Axis, ...]) -> dict[sp.Basic, sp.Expr]:
    """For each parameter that the user named, the function of it whose mean is taken."""
    keys = {axis.key for axis in axes}
    chosen: dict[sp.Basic, sp.Expr] = {}
    for given in plug_in if isinstance(plug_in, list | tuple | set) else [plug_in]:
        function = as_scalar(in_symbols(given, keys))
        own = free(function) & keys
        if len(own) != 1 or own & chosen.keys():
            raise ModelError(
                f"Each plug_in is a function of a different one of {listing(keys)}, which {function} is not."
            )
        chosen[next(iter(own))] = function
    return chosen


def plug_ins(
    log: sp.Expr, axes: tuple[Axis, ...], chosen: dict[sp.Basic, sp.Expr], facts: Facts
) -> list[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    """Each parameter of `log`, the function to average, and the parameter in terms of that `MEAN`."""
    found = []
    for axis in (axis for axis in axes if axis.key in free(log)):
        function, plain = chosen.get(axis.key, axis.variable), stand_in("parameter")
        own = {entry: plain for entry in function.atoms(sp.Indexed) if entry.base == axis.key}
        function = substitute(function, own or {axis.symbol: plain})
        inside = facts | Axis(substitute(axis.variable, {axis.symbol: plain}), axis.support).facts
        if (chart := monotone(function, plain, inside)) is None:
            raise ModelError(
                f"{chosen[axis.key]} is not known to be monotone, so its mean does not fix {axis.key}."
            )
        entries = sorted((entry for entry in log.atoms(sp.Indexed) if entry.base == axis.key), key=str)
        back = chart.inverse().at(MEAN, facts)
        found += [(entry, substitute(function, {plain: entry}), back) for entry in entries or [axis.symbol]]
    return found
