"""The highest point of a likelihood or a posterior: by formula where there is one, else by search."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, permutations

import numpy as np
import sympy as sp

from symbayes.algebra.calculus import derivative
from symbayes.algebra.forms import as_fraction, linear_terms, partition
from symbayes.algebra.logs import plain_log, refine
from symbayes.algebra.results import evaluated, merge_logs, settle
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import restrict
from symbayes.algebra.symbols import free, involves, listing
from symbayes.asymptotics.estimates import Estimates, hat
from symbayes.asymptotics.profile import Profile, profile
from symbayes.asymptotics.search import MANY_ROWS, highest
from symbayes.asymptotics.surface import Surface, Surfaces, plain_term, require_numbers
from symbayes.asymptotics.target import Target
from symbayes.asymptotics.terms import Array
from symbayes.derivation.recorder import record, recording
from symbayes.derivation.steps import Binding, Equation, Heading, Label, Remark
from symbayes.errors import DataError, IrregularModelError, NoClosedFormError
from symbayes.inference.state import State
from symbayes.inference.statistics import statistics_in
from symbayes.information.pivots import shortened
from symbayes.numeric.compiler import evaluate
from symbayes.numeric.newton import Summit
from symbayes.numeric.optimize import maximize_scalar
from symbayes.numeric.rows import RowSum

_SCANNED_ROWS = 20_000  # A scan of one parameter's whole range takes some hundreds of passes over the rows.


@dataclass(frozen=True, eq=False)
class Peak:
    """The point where a target is highest, as formulas in the order of its coordinates."""

    target: Target
    point: tuple[sp.Expr, ...]
    tied: bool = False  # whether another point is as high

    @property
    def estimates(self) -> Estimates:
        fixed = {
            key: shortened(self.at(value), self.target.facts) for key, value in self.target.fixed.items()
        }
        return Estimates(dict(zip(self.target.variables, self.point, strict=True)) | fixed)

    def at(self, expr: sp.Expr) -> sp.Expr:
        """An expression in the coordinates, at this point."""
        value = substitute(expr, dict(zip(self.target.symbols, self.point, strict=True)))
        logs = {node: plain_log(as_fraction(node.args[0])) for node in value.atoms(sp.log) if free(node)}
        return settle(refine(substitute(value, logs), self.target.facts))

    @cached_property
    def log_likelihood(self) -> sp.Expr:
        return self._log_at(self.target.likelihood + self.target.constant)

    def _log_at(self, log: sp.Expr) -> sp.Expr:
        if not free(sp.Tuple(*self.point)):
            return merge_logs(self.at(log))
        terms = [self.at(c * part) for c, part in linear_terms(log, self.target.unknown)]
        return merge_logs(sp.Add(*(t if t.has(sp.log) else shortened(t, self.target.facts) for t in terms)))

    @property
    def height(self) -> sp.Expr:
        return self._log_at(self.target.log + self.target.constant + self.target.log_normaliser)

    def derivatives(self, order: int) -> Array:
        """The target's derivatives of one order."""
        return self.derivatives_of(self.target.log, order)

    def derivatives_of(self, expr: sp.Expr, order: int) -> Array:
        symbols = self.target.symbols
        tensor = np.empty((len(symbols),) * order, object)
        for places in combinations_with_replacement(range(len(symbols)), order):
            slope = expr
            for place in places:
                slope = derivative(slope, symbols[place])
            value = shortened(self.at(slope), self.target.facts)
            for arranged in permutations(places):
                tensor[arranged] = value
        return tensor


@dataclass(frozen=True, eq=False)
class NumericPeak(Peak):
    """A peak that was searched for. Its derivatives are floats."""

    surfaces: Surfaces | None = None
    summit: Summit | None = None

    @cached_property
    def floats(self) -> Array:
        return np.array([evaluate(value) for value in self.point])

    @cached_property
    def log_likelihood(self) -> sp.Expr:
        assert self.surfaces is not None
        if self.summit is not None and self.surfaces.whole.rows > MANY_ROWS:
            value = self.summit.value - evaluate(self.at(self.target.prior))
        else:
            value = self.surfaces.likelihood.values(self.floats[None], guarded=True)[0]
        return evaluated(value + self.surfaces.constant)

    @property
    def height(self) -> sp.Expr:
        return evaluated(self.log_likelihood + self.at(self.target.whole_prior))

    def derivatives(self, order: int) -> Array:
        assert self.surfaces is not None
        if order == 2 and self.summit is not None:
            return self.summit.hessian
        return self.surfaces.whole.derivatives(self.floats, order)[0]

    def derivatives_of(self, expr: sp.Expr, order: int) -> Array:
        return Surface.of(self.target, [plain_term(expr, self.target)]).derivatives(self.floats, order)[0]


def likelihood_peak(state: State) -> Peak:
    """The maximum-likelihood estimate."""
    if not (any(state.present) or state.events):
        raise DataError("There are no observations, so the likelihood has no maximum.")
    _record_model(state, "Maximum likelihood")
    return located(Target.of_likelihood(state))


def posterior_peak(state: State) -> Peak:
    """The posterior mode, in the coordinates of the priors."""
    _record_model(state, "Posterior mode")
    return located(Target(state, with_prior=True))


def _record_model(state: State, heading: str) -> None:
    if recording():
        state.joint()
        record(Heading(heading))


def located(target: Target) -> Peak:
    peak = _by_formula(target) or _by_search(target)
    pairs = zip(target.variables, peak.point, strict=True)
    if unbounded := [variable for variable, value in pairs if not _is_finite(value)]:
        raise _no_maximum(target, unbounded)
    if not (target.with_prior or isinstance(peak, NumericPeak) or free(sp.Tuple(*peak.point))):
        if peak.at(target.likelihood) == -sp.oo and not _at_ends(peak):
            raise DataError("The data are impossible under every value of the parameters.")
        if not _is_finite(peak.at(target.likelihood)):
            raise _no_maximum(target, _at_ends(peak) or list(target.variables))
    return peak


def _is_finite(value: sp.Expr) -> bool:
    return bool(free(value)) or not value.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I)


def _at_ends(peak: Peak) -> list[sp.Expr]:
    triples = zip(peak.target.variables, peak.target.axes, peak.point, strict=True)
    return [
        variable
        for variable, axis, value in triples
        if any((value - end).is_zero for end in axis.support.ends)
    ]


def _no_maximum(target: Target, moving: list[sp.Expr]) -> IrregularModelError:
    return IrregularModelError(
        f"The {target.noun} has no maximum: it keeps rising towards a limit of {listing(moving)}, as "
        "when the data are separated or fitted exactly. Use more data, or a proper prior and its posterior."
    )


def _not_identified(target: Target) -> IrregularModelError:
    return IrregularModelError(
        f"The {target.noun} has no single smooth maximum in {listing(target.variables)}: its Hessian "
        "is singular. The model is not identified by these data, or has a kink. Drop or fix a parameter."
    )


def _profile(target: Target) -> Profile:
    return profile(target.log, target.axes, target.facts, target.tangled)


def _record(found: Profile, target: Target, *, checked: bool = True) -> None:
    for place, (log, axis, best) in enumerate(found.stages if recording() else ()):
        variable, slope = target.written(axis.variable), derivative(log, axis.variable)
        name, smooth = "g'" if target.with_prior else "ell'", not axis.support.discrete
        if smooth:
            words = f"the slope of the log {target.noun} in {{0}}" + ", with those above put in" * bool(place)
            shown = target.written(shortened(slope, target.facts))
            record(Equation(Label(name, (variable,)), None, shown, words, target.facts, terms=(variable,)))
        at_end = best in axis.support.ends or best.has(sp.Max, sp.Min)
        reason = (
            "it is monotone, so at an end of the range" if at_end else "where it turns from rising to falling"
        )
        record(Equation(Label(hat(variable).name), None, target.written(best), reason, target.facts))
        if checked and smooth and not at_end and not best.has(sp.Piecewise):
            there = target.written(substitute(slope, {axis.variable: best}))
            label = Label(name, (hat(variable),))
            record(Equation(label, there, sp.S.Zero, "as a check", target.facts, restates=True))


def _by_formula(target: Target) -> Peak | None:
    """Derived once in symbols, and then bound."""
    general = target.general
    if general.symbols != target.symbols or target.tangled or (found := _profile(general)).remaining:
        return None
    formulas = found.point(general.facts, {})
    column = sp.Tuple(*(formulas[symbol] for symbol in target.symbols))
    bind = target.state.binder([*column, *general.spreads])
    point = tuple(settle(bind(formula)) for formula in column)
    if not all(map(_is_finite, point)) or any(bind(spread).is_zero for spread in general.spreads):
        return None
    _record(found, general, checked=len(column) > 1 or tuple(column) == point)
    for variable, formula, value in zip(target.variables, column, point, strict=True):
        if recording() and formula != value:
            parts = [*statistics_in(formula), *(s for s in free(formula) if s.is_Symbol and bind(s) != s)]
            if len(column) > 1:
                record(Equation(Label(hat(variable).name), None, formula, "", general.facts))
            record(Binding(formula, tuple((part, bind(part)) for part in parts), value))
    return Peak(target, point)


def _by_search(target: Target) -> Peak:
    """With the numbers in: any closed forms, then a scan of one parameter, or Newton's search."""
    rows = sum(table.size for data in target.state.observed or () for table in data.tables)
    smooth = not target.kinked and not any(axis.support.discrete for axis in target.axes)
    if smooth and (len(target.tangled) > 1 or (target.tangled and rows > _SCANNED_ROWS)):
        return _by_newton(target)
    distances = [node for node in target.log.atoms(RowSum) if node.is_extended_nonnegative]
    found = profile(target.log, target.axes, target.facts.assume_positive(*distances), target.tangled)
    if len(found.remaining) > 1:
        if smooth:
            return _by_newton(target)
        raise NoClosedFormError(
            f"The maximum over {listing(target.variables)} has no closed form, and a search over several "
            "parameters needs them continuous, and the likelihood smooth."
        )
    _record(found, target)
    given, tied = _scanned(found, target) if found.remaining else ({}, False)
    values = found.point(target.facts, given)
    point = tuple(settle(values[symbol]) for symbol in target.symbols)
    if any(value.is_Float for value in given.values()) and all(map(_is_finite, point)):
        return NumericPeak(target, point, tied, Surfaces(target))
    return Peak(target, point, tied)


def _scanned(found: Profile, target: Target) -> tuple[dict[sp.Expr, sp.Expr], bool]:
    log, axis = restrict(found.log, found.remaining[0], target.facts)
    symbol, support = axis.variable, axis.support
    varying = sp.Add(*partition(sp.Add.make_args(log), involves([symbol]))[1])
    if varying == 0:
        raise _not_identified(target)
    require_numbers(sp.Tuple(varying, *support.expressions), target)
    if support.points:
        tops = [(evaluate(substitute(varying, {symbol: point})), point) for point in support.points]
        tops.sort(key=lambda top: -top[0])
    else:
        maxima = maximize_scalar(varying, symbol, *support.ends, discrete=support.discrete)
        if maxima[0].value == np.inf and not target.with_prior:
            raise _no_maximum(target, [target.written(symbol)])
        # Between two middle observations, every value is a median.
        if maxima[0].flat and not target.kinked and np.isfinite(maxima[0].location):
            raise _not_identified(target)
        ends, number = (
            {evaluate(end): end for end in support.ends},
            sp.Integer if support.discrete else sp.Float,
        )
        tops = [
            (top.value, ends[top.location] if top.location in ends else number(top.location))
            for top in maxima
        ]
    reason = "no closed form, so by a search of its whole range"
    record(Equation(Label(hat(target.written(symbol)).name), None, tops[0][1], reason))
    return {symbol: tops[0][1]}, len(tops) > 1 and tops[0][0] - tops[1][0] < 1e-10 * max(1, abs(tops[0][0]))


def _by_newton(target: Target) -> Peak:
    surfaces = Surfaces(target)
    summit, tied = highest(surfaces.whole)
    if summit is None:
        raise NoClosedFormError(
            f"No point was found where the {target.noun} is finite and smooth, to search from."
        )
    if summit.outcome != "maximum" and target.prior.has(sp.Abs):
        raise NoClosedFormError(
            "The mode seems to lie on a kink of the prior, where Newton's search cannot settle."
        )
    if summit.outcome == "escape":
        raise _no_maximum(
            target, [v for v, moves in zip(target.variables, summit.moving, strict=True) if moves]
        )
    if summit.outcome == "ridge":
        raise _not_identified(target)
    record(
        Remark("The slopes have no zero in closed form, so Newton's method finds it, from several starts.")
    )
    point = []
    for variable, axis, value in zip(target.variables, target.axes, summit.point.tolist(), strict=True):
        point.append(
            next(
                (end for end in axis.support.ends if not free(end) and evaluate(end) == value),
                sp.Float(value),
            )
        )
        record(Equation(Label(hat(variable).name), None, point[-1], "by Newton's method"))
    return NumericPeak(target, tuple(point), tied, surfaces, summit)
