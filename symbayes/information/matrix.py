"""Fisher information and Jeffreys' prior where a parameter is a whole vector."""

from __future__ import annotations

from typing import Any, NamedTuple

import sympy as sp

from symbayes.algebra.calculus import derivative
from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import linear_terms, reduced
from symbayes.algebra.logs import log_of, refine
from symbayes.algebra.matrix.entries import sized_entries
from symbayes.algebra.matrix.entrywise import LogDot
from symbayes.algebra.matrix.nodes import LogDet, Quadratic
from symbayes.algebra.matrix.products import Matrix, canonical, core, inverse, scale
from symbayes.algebra.matrix.support import MatrixSupport
from symbayes.algebra.results import present
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free, involves, listing
from symbayes.derivation.recorder import record
from symbayes.derivation.steps import Equation, Given, Heading, Label
from symbayes.distributions import Density, Flat
from symbayes.distributions.families import Dirichlet
from symbayes.errors import ModelError, NoClosedFormError
from symbayes.inference.structure import Sample, on_allowed_range
from symbayes.integration.integral import in_plain_symbol
from symbayes.integration.laws import Formula, Law, chain
from symbayes.integration.matrix.integral import Blocks
from symbayes.integration.matrix.laws import MatrixMember, as_point
from symbayes.integration.matrix.squares import complete_square


class _Block(NamedTuple):
    """The information in one parameter, which is orthogonal to the others; and the log of its determinant."""

    variable: sp.Basic
    support: Any
    information: Matrix
    log_determinant: sp.Expr


def _blocks(likelihood: Any, parameters: tuple[Any, ...]) -> tuple[list[_Block], Facts] | None:
    law = getattr(likelihood, "law", None)
    if not isinstance(law, MatrixMember):
        return None
    own = {symbol.name: symbol for symbol in law.symbols}
    if "p" in law.parameters:
        p, names = law.parameters["p"], [str(part) for each in parameters for part in _parts(each)]
        if names == [str(each) for each in _parts(p)]:
            return _of_counts(law, p if isinstance(p, sp.MatrixSymbol) else sp.Tuple(*p))
    wanted = [own.get(str(each), each) for each in parameters]
    if law.is_explicit or (law.size.is_Integer and not any(each.is_Matrix for each in law.symbols)):
        return None
    if list(law.parameters) != ["mean", "covariance"]:
        raise NoClosedFormError(
            f"Write {law.rule.__name__}'s parameters as scalars to get their information."
        )
    return _of_normal(law, wanted)


def _parts(value: Any) -> list[Any]:
    return list(value) if isinstance(value, tuple | list | sp.Tuple | sp.MatrixBase) else [value]


def _of_counts(law: MatrixMember, variable: sp.Basic) -> tuple[list[_Block], Facts]:
    """The log density is linear in the counts, so its mean second derivative is -E[x[k]]/p[k]**2."""
    p, trials = as_point(variable), sp.S(law.parameters.get("trials", 1))
    diagonal = sp.diag(*sized_entries(p)).as_immutable() if law.size.is_Integer else sp.DiagMatrix(p)
    information = scale(trials, inverse(canonical(diagonal)))
    # Along the simplex, the determinant is trials**(K - 1) over the product of all K probabilities.
    log_determinant = -LogDot.of(sp.OneMatrix(law.size, 1), p)
    return [_Block(variable, MatrixSupport.of("simplex", sp.S.One), information, log_determinant)], law.facts


def _of_normal(law: MatrixMember, wanted: list[Any]) -> tuple[list[_Block], Facts]:
    """For a mean that is linear in one vector, and a covariance that is known but for one scalar."""
    (mean, covariance), facts, blocks = law.values, law.facts, []
    factor, shape = core(covariance)
    vectors = [each for each in wanted if getattr(each, "is_Matrix", False)]
    flats = {id(each): Flat(each).law for each in wanted if each not in vectors}
    keys = [*vectors, *(flat.axis.key for flat in flats.values())]
    if absent := [key for key in keys if key not in law.symbols]:
        raise ModelError(
            f"{listing(absent)} is not a parameter of this likelihood; it has {listing(law.symbols)}."
        )
    in_mean, in_factor = (set(keys) & free(each) for each in (mean, factor))
    if (
        len(vectors) > 1
        or len(flats) > 1
        or in_mean != set(vectors)
        or len(in_factor) != len(flats)
        or involves(keys)(shape)
    ):
        raise NoClosedFormError(
            "The information is derived for one vector in the mean and one scalar factor of the covariance. "
            "Write other parameters as scalars."
        )
    for each in wanted:
        if each in vectors:
            if (square := complete_square(-2 * law.log_form, each, facts)) is None:
                raise NoClosedFormError(f"The mean is not linear in {each}.")
            blocks.append(_Block(each, MatrixSupport(), square.precision, LogDet.of(square.precision)))
            continue
        flat = flats[id(each)]
        axis = (flat if isinstance(each, tuple) else _positive(flat, law)).axis
        plain, there, back = in_plain_symbol(axis, facts, law.log_form)
        facts |= axis.facts
        # The squared distance from the mean, in the covariance's own metric, has the mean d.
        log = refine(there(refine(law.log_form, facts)), facts | plain.facts)
        means = {node: law.size * there(factor) for node in log.atoms(Quadratic)}
        curvature = derivative(derivative(log, plain.variable), plain.variable).xreplace(means)
        value = back(reduced(-curvature, facts))
        blocks.append(_Block(axis.variable, axis.support, sp.ImmutableMatrix([value]), log_of(value, facts)))
    return blocks, facts


def _positive(flat: Law, law: MatrixMember) -> Law:
    """The range that the covariance allows; a standard deviation is positive."""
    allowed = on_allowed_range(flat, [Sample(law, (), law)], []).axis
    whole = allowed.support.ends == (-sp.oo, sp.oo)
    return Formula((allowed.on(allowed.support.between(sp.S.Zero, sp.oo)) if whole else allowed,), sp.S.Zero)


def _recorded(likelihood: Any, blocks: list[_Block], facts: Facts) -> None:
    record(Heading("Model"), Given("likelihood", likelihood.law), Heading("Fisher information"))
    for block in blocks:
        reason = "minus the mean second derivative"
        record(Equation(Label("I", (block.variable,)), None, block.information, reason, facts))


def matrix_information(likelihood: Any, parameters: tuple[Any, ...]) -> sp.MatrixExpr | None:
    """None where the parameters are scalars that are free of each other.

    For all K probabilities it is trials*diag(1/p), which measures changes that keep their sum.
    """
    if (found := _blocks(likelihood, parameters)) is None:
        return None
    _recorded(likelihood, *found)
    parts = [present(block.information) for block in found[0]]
    if len(parts) == 1:
        return parts[0]
    written = all(isinstance(part, sp.MatrixBase) for part in parts)
    return sp.diag(*parts).as_immutable() if written else sp.BlockDiagMatrix(*parts)


def matrix_jeffreys(likelihood: Any, parameters: tuple[Any, ...], independent: bool) -> Density | None:
    if (found := _blocks(likelihood, parameters)) is None:
        return None
    blocks, facts = found
    _recorded(likelihood, blocks, facts)
    record(Heading("Jeffreys' prior"))
    laws = []
    for block in blocks:
        whole = refine(
            sp.Add(*(each.log_determinant for each in ([block] if independent else blocks))) / 2, facts
        )
        log = sp.Add(
            *(c * part for c, part in linear_terms(whole, involves(free(block.variable))) if part != 1)
        )
        reason = "the square root of the determinant, less its constant factors"
        record(Equation(Label("p", (block.variable,)), None, log, reason, facts, logged=True))
        laws.append(_law(block, log, likelihood.law, facts))
    return Density.of(chain(laws))


def _law(block: _Block, log: sp.Expr, likelihood: MatrixMember, facts: Facts) -> Law:
    if getattr(block.support, "total", None) is None:
        return Formula((Axis(block.variable, block.support),), log)
    flat = Dirichlet(block.variable, alpha=sp.OneMatrix(likelihood.size, 1)).law
    solved = Blocks([flat], (), True).integral(log, flat.axes[0], flat.axes, flat.facts)
    assert solved is not None
    return solved.law
