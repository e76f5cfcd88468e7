"""The integral of a kernel over a vector or a matrix, and the density that it normalises."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import linear_terms, tidy
from symbayes.algebra.logs import refine
from symbayes.algebra.matrix.nodes import opened
from symbayes.algebra.matrix.support import MatrixSupport
from symbayes.algebra.results import present
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free, free_in, listing
from symbayes.derivation.recorder import record
from symbayes.derivation.steps import Equation, Label, Recognition
from symbayes.errors import ImproperError, NoClosedFormError
from symbayes.integration.laws import Law
from symbayes.integration.matrix.kernel import MatrixKernel
from symbayes.integration.matrix.laws import MatrixMember, as_point, matrix_families
from symbayes.integration.solved import Solved, undecided


@dataclass(frozen=True)
class Blocks:
    """The vectors and matrices among the variables of some laws, each of which is integrated whole.

    `given` are the observed variables. Unless the laws are `kept`, masses stay in matrix form.
    """

    laws: Sequence[Law]
    given: tuple[sp.Basic, ...]
    kept: bool

    def _variable(self, axis: Axis) -> sp.Basic:
        owners = (law for law in self.laws if isinstance(law, MatrixMember))
        return next((law.variable for law in owners if law.variable.has(axis.variable)), axis.variable)

    def _kernel(self, log_kernel: sp.Expr, axis: Axis, facts: Facts) -> MatrixKernel:
        assert isinstance(axis.support, MatrixSupport)
        return MatrixKernel(
            log_kernel, as_point(self._variable(axis)), axis.support, facts, free_in(self.given)
        )

    def integral(
        self, log_kernel: sp.Expr, axis: Axis, waiting: Iterable[Axis], facts: Facts
    ) -> Solved | None:
        """Over the whole vector that the axis is part of, if that has a closed form."""
        variable = self._variable(axis)
        whole = free(variable) <= {each.key for each in waiting}
        if not isinstance(axis.support, MatrixSupport) or not whole or variable.is_Symbol:
            return None
        kernel = self._kernel(log_kernel, axis, facts)
        if not kernel.terms and axis.support.total is None:
            raise ImproperError(f"The integral over {variable} diverges: the kernel is flat in it.")
        solved = _recognised(kernel, variable)
        if solved is not None and self.kept and axis.support.kind == "simplex":
            return replace(solved, log_mass=opened(solved.log_mass, symbols=False))
        return solved

    def refusal(self, log_kernel: sp.Expr, axis: Axis, facts: Facts) -> NoClosedFormError:
        terms = listing(present(part) for _, part in self._kernel(log_kernel, axis, facts).terms)
        return NoClosedFormError(
            f"The log kernel in {self._variable(axis)} has the terms {terms}, which fit no family on "
            f"{axis.support}. Use a conjugate prior, or the full conditionals."
        )


def as_scalar_axis(axis: Axis) -> Axis | None:
    """The axis by itself; None for a matrix, or for an entry that is tied to others."""
    if not isinstance(axis.support, MatrixSupport):
        return axis
    return Axis(axis.variable) if axis.support.kind == "real" and not axis.variable.is_Matrix else None


def _recognised(kernel: MatrixKernel, variable: sp.Basic, labelled: bool = False) -> Solved | None:
    for rule in matrix_families():
        if (rule.kind, rule.labelled) == (kernel.support.kind, labelled) and (fit := rule.fit_matrix(kernel)):
            values = (fit.values[keyword] for keyword in rule.keywords)
            law = MatrixMember(
                variable, rule, tuple(each if each.is_Matrix else tidy(each) for each in values)
            )
            facts = kernel.facts.assume(*fit.proved)
            conditions = undecided(law.requirements, facts, variable)
            log_mass = refine(fit.log_mass + kernel.constant, facts.assume(*conditions))
            return Solved(law, log_mass, conditions)
    return None


def named_like(log_density: sp.Expr, future: Law, facts: Facts) -> Law | None:
    """The family of a log density that has mass 1 on the support of `future`, if that is a vector's."""
    if not isinstance(future, MatrixMember):
        return None
    kernel = MatrixKernel(log_density, future.point, future.support, facts)
    solved = _recognised(kernel, future.variable, future.rule.labelled)
    if solved is None and not (future.is_explicit and (future.rule.labelled or future.rule.kind == "real")):
        raise NoClosedFormError(
            f"The law of {future.variable} has the terms {listing(part for _, part in kernel.terms)}, "
            "which fit no family. Predict one entry of it."
        )
    return solved.law if solved else None


def record_block(label: Label, log_kernel: sp.Expr, facts: Facts, solved: Solved) -> None:
    """The steps by which `Blocks.integral` got `solved`."""
    law, variables = solved.law, tuple(axis.variable for axis in solved.law.axes)
    assert isinstance(law, MatrixMember)
    facts = law.assumed(facts.assume(*solved.conditions))
    kernel = MatrixKernel(log_kernel, law.point, law.support, facts)
    final = sp.Add(*(c * part for c, part in linear_terms(law.log_form, kernel.moves) if part != 1))
    steps = [
        (log_kernel, kernel.varying, "collect the factors in {0}"),
        (kernel.varying, final, law.rule.method),
    ]
    for before, after, reason in steps:
        if before != after:
            record(Equation(label, before, after, reason, facts, True, variables, (law.variable,)))
    record(Recognition(label, log_kernel, law, solved.log_mass, facts))
