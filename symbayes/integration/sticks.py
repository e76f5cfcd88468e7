"""Some entries of a Dirichlet vector as a product of scalar laws, by breaking a stick."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symbayes.algebra.monotone import Monotone, Step
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis, Support
from symbayes.algebra.symbols import free, stand_in
from symbayes.integration.binding import binder
from symbayes.integration.laws import Atom, Chain, Law, Mapped, Member
from symbayes.integration.matrix.laws import MatrixMember


def as_sticks(laws: tuple[Law, ...], expr: sp.Basic) -> tuple[Law, ...]:
    """The laws, with each of a tuple of shares replaced by those of the shares that are needed."""
    needed = free(expr).union(*(law.symbols for law in laws))
    return tuple(part for law in laws for part in _broken(law, needed))


def in_fractions(laws: tuple[Law, ...], event: sp.Basic) -> tuple[tuple[Law, ...], sp.Basic]:
    """As `as_sticks`, but with the event written in the fractions, which are independent."""
    pieces = list(as_sticks(laws, event))
    for place in [k for k, law in enumerate(pieces) if isinstance(law, Atom | Mapped) and law not in laws]:
        piece = pieces[place]
        assert isinstance(piece, Atom | Mapped)
        share = {piece.axis.variable: piece.value if isinstance(piece, Atom) else piece.backward}
        pieces[place] = Chain(()) if isinstance(piece, Atom) else piece.base
        pieces, event = [law.map(binder(share)) for law in pieces], substitute(event, share)
    return tuple(law for law in pieces if law.axes), event


def _broken(law: Law, needed: frozenset[sp.Basic]) -> list[Law]:
    """Each share is a beta fraction of what the earlier ones have left."""
    if not (isinstance(law, MatrixMember) and law.rule.kind == "simplex" and law.rule.entry_law):
        return [law]
    if not isinstance(law.variable, sp.Tuple):
        return [law]
    pieces: list[Law] = []
    left, used = sp.S.One, sp.S.Zero
    for place, share in enumerate(law.variable):
        if share not in needed:
            continue
        alone = law.rule.entry_law(share, place, **law.parameters)
        assert isinstance(alone, Member)
        own, rest = alone.values
        if len(pieces) == len(law.variable) - 1:
            pieces.append(Atom(share, left))
        elif pieces:
            fraction = replace(alone, variable=stand_in(f"fraction{place}"), values=(own, rest - used))
            scaled = Monotone((Step("affine", 1, 1 / left),))
            pieces.append(Mapped(Axis(share, Support(sp.S.Zero, left)), scaled, fraction))
        else:
            pieces.append(alone)
        left, used = left - share, used + own
    return pieces[::-1]
