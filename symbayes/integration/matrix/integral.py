"""The integral of a kernel over a vector or a matrix, and the density that it normalises."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import linear_terms, tidy
from symbayes.algebra.logs import refine
from symbayes.algebra.matrix.nodes import opened
from symbayes.algebra.matrix.support import MatrixSupport
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free_in, listing
from symbayes.derivation.recorder import record, recording
from symbayes.derivation.steps import Equation, Label, Recognition
from symbayes.errors import ImproperError, NoClosedFormError
from symbayes.integration.laws import Law
from symbayes.integration.matrix.kernel import MatrixKernel
from symbayes.integration.matrix.laws import MatrixMember, as_point, matrix_families
from symbayes.integration.solved import Solved, undecided


class Block(NamedTuple):
    """Axes that are integrated together: a `MatrixSymbol`, or the symbols of one vector."""

    variable: sp.Basic
    axes: tuple[Axis, ...]

    @property
    def support(self) -> MatrixSupport:
        assert isinstance(support := self.axes[0].support, MatrixSupport)
        return support

    @property
    def separable(self) -> bool:
        """Whether the axes may be taken one at a time instead."""
        return isinstance(self.variable, sp.Tuple) and self.support.kind == "real"


def block_of(axis: Axis, laws: Sequence[Law]) -> Block | None:
    if not isinstance(axis.support, MatrixSupport):
        return None
    law = next(law for law in laws if axis.variable in (each.variable for each in law.axes))
    if isinstance(law, MatrixMember):
        return Block(law.variable, law.axes)
    return Block(axis.variable, (axis,)) if axis.variable.is_Matrix else None


def _recognised(kernel: MatrixKernel, variable: sp.Basic, labelled: bool = False) -> Solved | None:
    for rule in matrix_families():
        if (rule.kind, rule.labelled) == (kernel.support.kind, labelled) and (fit := rule.fit(kernel)):
            values = (fit.values[keyword] for keyword in rule.keywords)
            law = MatrixMember(
                variable, rule, tuple(each if each.is_Matrix else tidy(each) for each in values)
            )
            facts = kernel.facts.assume(*fit.proved)
            conditions = undecided(law.requirements, facts, variable)
            log_mass = refine(fit.log_mass + kernel.constant, facts.assume(*conditions))
            return Solved(law, log_mass, conditions)
    return None


def block_integral(
    log_kernel: sp.Expr, block: Block, facts: Facts, given: tuple[sp.Basic, ...], *, kept: bool
) -> Solved | None:
    """The integral, if it has a closed form. Unless the law is `kept`, the mass stays in matrix form."""
    kernel = MatrixKernel(log_kernel, as_point(block.variable), block.support, facts, free_in(given))
    if not kernel.terms and block.support.total is None:
        raise ImproperError(f"The integral over {block.variable} diverges: the kernel is flat in it.")
    solved = _recognised(kernel, block.variable)
    if solved is not None and kept and block.support.kind == "simplex":
        return Solved(solved.law, opened(solved.log_mass, symbols=False), solved.conditions)
    return solved


def no_family(log_kernel: sp.Expr, block: Block, facts: Facts) -> NoClosedFormError:
    kernel = MatrixKernel(log_kernel, as_point(block.variable), block.support, facts)
    return NoClosedFormError(
        f"The log kernel in {block.variable} has the terms {listing(part for _, part in kernel.terms)}, which "
        f"fit no family on {block.support}. Use a conjugate prior, or the full conditionals."
    )


def named_like(log_density: sp.Expr, future: Law, facts: Facts) -> Law | None:
    """The family of a log density that has mass 1 on the support of `future`, if that is a vector's."""
    if not isinstance(future, MatrixMember):
        return None
    kernel = MatrixKernel(log_density, future.point, future.support, facts)
    solved = _recognised(kernel, future.variable, future.rule.labelled)
    if solved is None and not (future.is_explicit and (future.rule.labelled or future.rule.kind == "real")):
        raise NoClosedFormError(
            f"The log density of {future.variable} has the terms {listing(part for _, part in kernel.terms)}, "
            "which fit no family. Predict one entry of it."
        )
    return solved and solved.law


def record_block(label: Label, log_kernel: sp.Expr, block: Block, facts: Facts, solved: Solved) -> None:
    """The steps by which `block_integral` got `solved`."""
    if not recording():
        return
    law, variables = solved.law, tuple(axis.variable for axis in block.axes)
    assert isinstance(law, MatrixMember)
    facts = law.assumed(facts.assume(*solved.conditions))
    kernel = MatrixKernel(log_kernel, law.point, block.support, facts)
    final = sp.Add(*(c * part for c, part in linear_terms(law.log_form, kernel.moves) if part != 1))
    steps = [
        (log_kernel, kernel.varying, "collect the factors in {0}"),
        (kernel.varying, final, law.rule.method),
    ]
    for before, after, reason in steps:
        if before != after:
            record(Equation(label, before, after, reason, facts, True, variables, (block.variable,)))
    record(Recognition(label, log_kernel, law, solved.log_mass, facts))
