"""Fisher information, as the engine's own expectations of the derivatives of a log density."""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import sympy as sp

from symbayes.algebra.calculus import derivative
from symbayes.algebra.facts import NO_FACTS, Condition, Facts
from symbayes.algebra.forms import as_fraction, partition
from symbayes.algebra.logs import refine
from symbayes.algebra.probing import leaves, probes
from symbayes.algebra.results import exponentiate, present
from symbayes.algebra.special import LogIndicator, LogSumExp
from symbayes.algebra.substitution import make_sum, substitute
from symbayes.algebra.sums import Limit
from symbayes.algebra.symbols import free, free_in, fresh_name, involves, listing
from symbayes.derivation.recorder import record, recording, remembered, silently
from symbayes.derivation.steps import Definition, Equation, Given, Heading, Label, Remark
from symbayes.errors import IrregularModelError
from symbayes.inference.joint import require_mass_one
from symbayes.inference.structure import Structure
from symbayes.information.identities import simplified
from symbayes.information.likelihood import read_likelihood
from symbayes.information.matrix import matrix_information
from symbayes.information.pivots import shortened
from symbayes.information.symmetry import standard_form
from symbayes.integration.binding import binder, is_named
from symbayes.integration.expectation import NEVER, expectation
from symbayes.integration.integral import in_plain_symbol, numeric_integral
from symbayes.integration.laws import Formula, Law, Member, Mix
from symbayes.integration.operations import normalised
from symbayes.numeric.compiler import evaluate

# Where a log density has a kink, its second derivative has a spike; a mixture's has terms that cancel.
_BY_SCORES = (sp.Abs, sp.sign, sp.Piecewise, sp.Max, sp.Min, sp.Heaviside, LogSumExp)


class Information(NamedTuple):
    """The information in one row and in the whole sample, in the working form, where the facts hold."""

    row: sp.ImmutableMatrix
    total: sp.ImmutableMatrix
    facts: Facts


def fisher_information(likelihood: Any, *parameters: Any) -> sp.ImmutableMatrix:
    """I = E[score score'] = -E[Hessian of log f], for one observation, or for the whole of an indexed sample.

    A parameter is a symbol, its name, a monotone expression such as sigma**2, or a range such as (p, 0, 1).

    >>> sb.fisher_information(sb.Gamma("x", shape="a", rate="b"), "a", "b")
    Matrix([
    [polygamma(1, a),   -1/b],
    [           -1/b, a/b**2]])
    """
    if (found := matrix_information(likelihood, parameters)) is not None:
        return found
    return information(read_likelihood(likelihood, parameters)).total.applyfunc(present)


@remembered
def information(structure: Structure) -> Information:
    (sample,) = structure.samples
    record(Heading("Model"), Given("likelihood", sample.law), Heading("Fisher information"))
    _require_regular(sample.row, structure)
    require_mass_one(structure, sample.row, "Fisher information")
    row, facts, symbols, backs = sample.row, sample.row.assumed(structure.prior_facts), [], []
    for axis in (*structure.axes, *sample.row.axes):
        plain, there, back = in_plain_symbol(axis, facts, *row.expressions)
        row, facts = row if plain is axis else row.map(there), facts | plain.facts
        symbols.append(plain.variable)
        backs.append(back)
        if plain is not axis:
            record(Definition(plain.variable, axis.variable))
    own = involves(axis.key for axis in (*row.axes, *sample.row.axes))
    facts = _interior(row.assumed(facts).without(own), involves(symbols))
    counts = [axis.support.upper - axis.support.lower for axis in row.axes if axis.support.discrete]
    facts = facts.assume(
        *(Condition(gap, strict=False) for gap in counts if not (own(gap) or gap.has(sp.oo)))
    )
    matrix = _of_row(row, tuple(symbols[: len(structure.axes)]), facts)
    for back in backs:
        matrix = matrix.applyfunc(back)
    total = matrix.applyfunc(lambda entry: summed(entry, sample.limits))
    variables = tuple(axis.variable for axis in structure.axes)
    reason = "added up over the independent rows" if sample.limits else "for one observation"
    record(Equation(Label("I", variables), None, total[0] if len(total) == 1 else total, reason, facts))
    return Information(matrix, total, facts)


def summed(entry: sp.Expr, limits: tuple[Limit, ...]) -> sp.Expr:
    """The sum over the rows, with the factors that are the same in each outside it."""
    for index, first, last in limits:
        fixed, moving = partition(sp.Mul.make_args(refine(as_fraction(entry), NO_FACTS)), involves([index]))
        entry = (
            sp.Mul(*fixed) * make_sum(sp.Mul(*moving), (index, first, last))
            if moving
            else entry * (last - first + 1)
        )
    return entry


def _interior(facts: Facts, unknown: Any) -> Facts:
    """Derivatives are taken inside the parameters' range."""
    return facts.assume(*(Condition(fact.gap) for fact in facts.known if unknown(fact.gap)))


def _require_regular(row: Law, structure: Structure) -> None:
    supports = [axis.support for law in row.walk() for axis in law.axes]
    bounds = [
        *(end for support in supports for end in support.expressions),
        *row.log_density.atoms(LogIndicator),
    ]
    if moving := [axis.variable for axis in structure.axes if axis.key in free_in(bounds)]:
        raise IrregularModelError(
            f"The support of {listing(axis.variable for axis in row.axes)} moves with {listing(moving)}, "
            "so the score does not have mean 0, and its variance and minus its mean slope disagree. There "
            "is no Fisher information; use the exact posterior."
        )
    whole = free_in(row.integers)
    if stepped := [axis.variable for axis in structure.axes if axis.support.discrete or axis.key in whole]:
        raise IrregularModelError(f"{listing(stepped)} is a whole number, so there is no score to take.")


def _of_row(row: Law, symbols: tuple[sp.Symbol, ...], facts: Facts) -> sp.ImmutableMatrix:
    """For a family, the information in its own keywords, carried to the parameters by the chain rule."""
    with silently():
        named = normalised(row, facts).law
    if type(named) is not Member:
        law = named if is_named(named) or len(row.axes) > 1 else row
        if isinstance(law, Formula) or (isinstance(law, Mix) and not law.finite):
            law = Formula(row.axes, row.log_density, normalised=True)
        return _expected(law, refine(row.log_density, facts | row.facts), symbols, facts)
    member, values = _in_keywords(named, symbols)
    inner = tuple(values)
    record(*(Definition(symbol, value) for symbol, value in values.items() if symbol != value))
    inside = _interior(member.assumed(facts), involves(inner))
    own = _expected(member, member.log_density, inner, inside)
    back = binder({symbol: value for symbol, value in values.items() if symbol != value})
    slopes = sp.Matrix([[derivative(values[symbol], each) for each in symbols] for symbol in inner])
    if tuple(values.values()) == inner == symbols:
        return own
    if recording():
        record(
            Equation(
                Label("I", inner), None, own[0] if len(own) == 1 else own, "in the family's own terms", inside
            )
        )
        record(
            Remark(
                "By the chain rule, this is multiplied on each side by its parameters' derivatives, {0}.",
                (slopes[0] if len(slopes) == 1 else sp.ImmutableMatrix(slopes),),
            )
        )
    own = own.applyfunc(back)
    pairs = [(j, k) for j in range(len(inner)) for k in range(len(inner))]
    return _symmetric(
        len(symbols),
        lambda a, b: simplified(sp.Add(*(slopes[j, a] * own[j, k] * slopes[k, b] for j, k in pairs)), facts),
    )


def _in_keywords(member: Member, symbols: tuple[sp.Symbol, ...]) -> tuple[Member, dict[sp.Expr, sp.Expr]]:
    """The member with a symbol for each keyword that holds a parameter, and what those stand for."""
    taken, shown = free_in(member.expressions), []
    values: dict[sp.Expr, sp.Expr] = {}
    for keyword, value in member.parameters.items():
        if involves(symbols)(value):
            alone = value.is_Symbol and sum(value in free(other) for other in member.values) == 1
            symbol = value if alone else sp.Symbol(fresh_name([keyword[0], keyword], taken | values.keys()))
            values[symbol], value = value, symbol
        shown.append(value)
    return replace(member, values=tuple(shown), stated=()), values


def _symmetric(length: int, entry: Any) -> sp.ImmutableMatrix:
    upper = {pair: entry(*pair) for pair in combinations_with_replacement(range(length), 2)}
    return sp.ImmutableMatrix(length, length, lambda a, b: upper[min(a, b), max(a, b)])


def _expected(law: Law, log: sp.Expr, symbols: tuple[sp.Symbol, ...], facts: Facts) -> sp.ImmutableMatrix:
    """Minus the mean second derivatives of `log`, or else the mean products of its scores."""
    inside, variables = facts | law.facts, tuple(axis.variable for axis in law.axes)
    scores = [derivative(log, symbol) for symbol in symbols]
    by_scores = any(involves(symbols)(node) for node in log.atoms(*_BY_SCORES))
    if recording():
        record(Equation(Label("log p", variables, symbols), None, log, "the log density", inside))
        for symbol, score in zip(symbols, scores, strict=True):
            reason = "its derivative in {0}"
            record(
                Equation(
                    Label("score", (symbol,)), None, shortened(score, inside), reason, inside, terms=(symbol,)
                )
            )
    values, units = standard_form(law, symbols, facts)
    if values:
        words = "Shifting and scaling {0} takes {1} to {2}, where the expectations are simplest."
        record(Remark(words, (*variables, sp.Tuple(*values), sp.Tuple(*values.values()))))
    standard = binder(values)
    law = law.map(standard)

    def mean(quantity: sp.Expr) -> sp.Expr:
        with silently():
            found = expectation(law, standard(quantity), facts)
        if not found.conditions:
            return simplified(found.value, facts)
        # The whole may converge where a term of it does not, so there it is left to quadrature.
        whole = as_integral(standard(quantity), standard(log), law, inside)
        closed = found.value if NEVER in found.conditions else simplified(found.value, facts)
        return replace(found, value=closed, beyond=whole).as_expression()

    def entry(a: int, b: int) -> sp.Expr:
        quantity = scores[a] * scores[b] if by_scores else -derivative(scores[a], symbols[b])
        value = mean(quantity) / (units.get(symbols[a], 1) * units.get(symbols[b], 1))
        if recording():
            label = Label("I", (symbols[a], symbols[b]))
            reason = "the mean product of the scores" if by_scores else "minus the mean second derivative"
            written = None if value == 0 else as_integral(quantity, log, law, inside)
            record(Equation(label, written, value, reason, facts))
        return value

    if log.has(sp.Piecewise, sp.Heaviside, sp.sign) and not law.axes[0].support.discrete:
        _require_no_jump(scores, mean, facts)
    return _symmetric(len(symbols), entry)


def as_integral(quantity: sp.Expr, log: sp.Expr, law: Law, facts: Facts) -> sp.Expr:
    """The expectation written out, for the reader and for the check of this step."""
    total = shortened(quantity, facts) * exponentiate(log)
    for axis in law.axes:
        total = numeric_integral(total, axis)
    return total


def _require_no_jump(scores: list[sp.Expr], mean: Any, facts: Facts) -> None:
    for value in map(mean, scores):
        points = probes(leaves([value]), facts, 3, scale=2)
        if any(abs(evaluate(substitute(value + 1, point)) - 1) > 1e-8 for point in points):
            raise IrregularModelError(
                "The density jumps at a point that moves with a parameter, so the score does not have mean 0 "
                "and there is no Fisher information. Use the exact posterior."
            )
