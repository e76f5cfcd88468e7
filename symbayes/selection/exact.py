"""The sums that the criteria are made of, by formula or by quadrature."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import linear_terms, tidy
from symbayes.algebra.logs import refine
from symbayes.algebra.special import LogIndicator
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free, involves
from symbayes.decision.actions import as_float
from symbayes.derivation.recorder import record, silently
from symbayes.derivation.steps import Equation, Label, Remark
from symbayes.errors import ImproperError, LimitError, NoClosedFormError
from symbayes.inference.joint import normalised_priors
from symbayes.inference.state import State
from symbayes.integration.binding import binder
from symbayes.integration.expectation import NEVER, Expected
from symbayes.integration.laws import Atom, Law
from symbayes.integration.moments import expected
from symbayes.numeric.integrals import Numeric
from symbayes.selection.masses import log_mass
from symbayes.selection.plug_in import MEAN, plug_ins
from symbayes.selection.rows import MAX_EXACT_ROWS, Block, among
from symbayes.selection.terms import ROW, Term, term_of, without_indicators

MAX_REFITS = 1_000
# Taking a row out by subtraction is trusted while this share of the posterior's parameter is left.
_LEAST_SHARE = 1e-4

_DIVERGENT = {
    "density": "A row's predictive density is infinite",
    "mean": "The posterior mean of the log likelihood is infinite",
    "variance": "The posterior variance of a row's log likelihood is infinite",
    "left out": "With one row left out, the posterior is improper",
}


@dataclass(frozen=True)
class Exact:
    """Sums over `blocks` of expectations under `posterior`. It has not seen `held_out` rows."""

    state: State
    posterior: Law
    facts: Facts
    blocks: list[Block]
    held_out: bool = False

    def __post_init__(self) -> None:
        for block in self.blocks[:1]:
            record(Equation(Label(ROW.name), None, block.log, "a row's log likelihood", block.facts))

    def method_for(self, kind: str) -> str:
        """How the sum of one kind of term is found."""
        terms = [self._term(kind, block).value for block in self._settled_blocks()[:1]]
        return "quadrature" if sp.Tuple(*self.posterior.expressions, *terms).atoms(Numeric) else "closed form"

    def error_of(self, total: sp.Expr) -> None:
        """There is no Monte Carlo error."""

    def total(self, kind: str) -> sp.Expr:
        """The sum over the rows of one of the terms of `term_of`."""
        try:
            return sp.Add(
                *(self._total(kind, block, first=not k) for k, block in enumerate(self._settled_blocks()))
            )
        except ImproperError as error:
            raise ImproperError(f"{_DIVERGENT[kind]}. {error}") from None

    def _total(self, kind: str, block: Block, first: bool) -> sp.Expr:
        refits = sp.S.Zero
        if kind == "left out" and (doubtful := self._doubtful(block)).any():
            refits, block = self._by_refits(block, np.flatnonzero(doubtful)), block.only(~doubtful)
        if not len(block.counts):
            return refits
        if kind == "variance":
            mean = self._term("mean", block)
            if mean.value.atoms(Numeric) and block.is_numeric(mean.value, dict(mean.values)):
                return self._numeric_variance(block, mean)
        term = self._term(kind, block, shown=first)
        proper = not normalised_priors(self.state.valued)[1]
        return refits + _checked_total(
            block, replace(term, conditions=()) if kind == "left out" and proper else term
        )

    def _term(self, kind: str, block: Block, *, shown: bool = False) -> Term:
        log = block.log if self.held_out else without_indicators(block.log)
        by_row = involves(entry for entry in block.columns if isinstance(entry, sp.Dummy))
        with nullcontext() if shown else silently():
            return term_of(kind, self.posterior, log, self.facts | block.facts, by_row)

    def _numeric_variance(self, block: Block, mean: Term) -> sp.Expr:
        """About each row's mean. The 1 keeps the integrand from 0, where it has no relative accuracy."""
        means = block.evaluate(mean.value, dict(mean.values))
        square = (without_indicators(block.log) - MEAN) ** 2 + 1
        centred = replace(block, log=square, columns={**block.columns, MEAN: means})
        return _checked_total(centred, self._term("mean", centred)) - int(block.counts.sum())

    def _settled_blocks(self) -> list[Block]:
        """Rows go one by one where their values place a kink, or settle 0*log(0) at a point mass."""
        blocks = []
        for block in self.blocks:
            kinked = block.log.has(sp.Abs) and len(block.counts) <= MAX_EXACT_ROWS
            if not block.columns or not (kinked or singular_at_atoms(block, self.state)):
                blocks.append(block)
                continue
            for row in range(_few(len(block.counts))):
                without = block.without and partial(among, block.without, (row,))
                put = binder(block.row(row))
                blocks.append(Block(put(block.log), block.facts, counts=block.counts[[row]], without=without))
        return blocks

    def _doubtful(self, block: Block) -> np.ndarray:
        """The rows that division cannot take out: they alone rule values out, or all but fix the fit."""
        bounds = [term.args[0] for term in sp.Add.make_args(block.log) if isinstance(term, LogIndicator)]
        doubtful = np.full(block.counts.shape, singular_at_atoms(block, self.state))
        for gap in bounds:
            terms = linear_terms(gap, self.state.valued.unknown)
            level = sp.Add(*(c for c, part in terms if part == 1))
            if not block.is_numeric(level, {}) or any(free(c) for c, part in terms if part != 1):
                doubtful[:] = True
            else:
                doubtful[np.argmin(block.evaluate(level, {}))] = True
        if block.limits:
            return doubtful
        doubtful &= block.counts == 1
        if doubtful.all() or block.without is None:
            return doubtful
        term = self._term("left out", block)
        for gap in (each.gap for each in term.conditions if block.is_numeric(each.gap, dict(term.values))):
            doubtful |= ~(block.evaluate(_share(gap), dict(term.values)) > _LEAST_SHARE)
        return doubtful

    def _by_refits(self, block: Block, rows: np.ndarray) -> sp.Expr:
        """log p(row | the others) is the log evidence of all the rows less that of the others."""
        if block.without is None:
            raise NoClosedFormError(
                "Leaving a row out of this model takes a refit, which needs a flat list of data."
            )
        _few(len(rows))
        record(
            Remark(
                f"{len(rows)} of the rows cannot be divided out, so the model is fitted again without each."
            )
        )
        with silently():
            whole = log_mass(self.state)
            return sp.Add(
                *(int(block.counts[row]) * as_float(whole - log_mass(block.without(row))) for row in rows)
            )

    def at_means(self, chosen: dict[sp.Basic, sp.Expr]) -> sp.Expr:
        """The log likelihood where each parameter, or the `chosen` function of it, is at its mean."""
        totals = []
        for block in self.blocks:
            point = {}
            for entry, function, back in plug_ins(block.log, self.posterior.axes, chosen, self.facts):
                with silently():
                    mean = expected(self.posterior, function, self.facts | block.facts)
                if NEVER in mean.conditions:
                    raise ImproperError(
                        f"{function} has no posterior mean. Try another function, as in plug_in=log({entry})."
                    )
                point[entry] = substitute(back, {MEAN: as_float(mean.as_expression())})
                record(
                    Equation(
                        Label("plug-in", (entry,)),
                        None,
                        point[entry],
                        "from the mean of {0}",
                        self.facts,
                        terms=(function,),
                    )
                )
            totals.append(block.total(refine(binder(point)(block.log), self.facts | block.facts), {}))
        return sp.Add(*totals)

    def squared_error(self, residuals: list[sp.Expr]) -> sp.Expr:
        """The sum over the rows of the square of the posterior mean of each block's residual."""
        totals = []
        for block, residual in zip(self.blocks, residuals, strict=True):
            with silently():
                mean = expected(self.posterior, residual, self.facts | block.facts)
            totals.append(_checked_total(block, Term(tidy(mean.value) ** 2, mean.conditions)))
        return sp.Add(*totals)


def singular_at_atoms(block: Block, state: State) -> bool:
    """Whether a row may be impossible at a value to which the prior gives mass."""
    atoms = (part for prior in state.valued.priors for part in prior.walk() if isinstance(part, Atom))
    parts = sp.Tuple(block.log, *block.log.atoms(sp.log))
    return any(
        substitute(parts, {atom.variable: atom.value}).has(sp.oo, -sp.oo, sp.zoo, sp.nan) for atom in atoms
    )


def _share(gap: sp.Expr) -> sp.Expr:
    """A difference as a share of the sizes of its terms, factor by factor."""
    factors = (
        factor.base if factor.is_Pow and factor.exp.is_odd else factor for factor in sp.Mul.make_args(gap)
    )
    return sp.Mul(*(factor / sp.Add(*map(sp.Abs, sp.Add.make_args(factor))) for factor in factors))


def _few(rows: int) -> int:
    if rows > MAX_REFITS:
        raise LimitError(f"This takes a fit for each of {rows:,} distinct rows; the limit is {MAX_REFITS:,}.")
    return rows


def _checked_total(block: Block, term: Term) -> sp.Expr:
    """The total, with the term's conditions checked in every row, or stated in it if they hold symbols."""
    values, stated = dict(term.values), []
    for condition in term.conditions:
        if not block.is_numeric(condition.gap, values):
            stated.append(condition)
            continue
        gaps = block.evaluate(condition.gap, values)
        if not (gaps > 0 if condition.strict else gaps >= 0).all():
            raise ImproperError("Use a proper prior with lighter tails, or more data.")
    return block.total(Expected(term.value, tuple(stated)).as_expression(), values)
