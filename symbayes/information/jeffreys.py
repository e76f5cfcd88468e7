"""Jeffreys' prior: the root of the determinant of the information."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import as_fraction, linear_terms, size
from symbayes.algebra.logs import log_of
from symbayes.algebra.probing import leaves, probes
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free, involves, listing
from symbayes.derivation.recorder import record, silently
from symbayes.derivation.steps import Equation, Heading, Label, Recognition, Remark
from symbayes.distributions import Density
from symbayes.errors import ImproperError, LimitError, ModelError, NoClosedFormError
from symbayes.inference.structure import Structure, check_domains
from symbayes.information.fisher import Information, information
from symbayes.information.identities import simplified
from symbayes.information.likelihood import read_likelihood
from symbayes.information.matrix import matrix_jeffreys
from symbayes.integration.elimination import update
from symbayes.integration.laws import Chain, Formula, Law, chain
from symbayes.integration.operations import require_finite
from symbayes.integration.solved import Solved
from symbayes.numeric.compiler import compile_expression, evaluate
from symbayes.numeric.opaque import Opaque

_MAX_PARAMETERS = 6
_MAX_INTEGRATED = 300
_FAR = 1e5
_DIVERGES = Solved(Chain(()), sp.oo)


def jeffreys_prior(likelihood: Any, *parameters: Any, independent: bool = False) -> Density:
    """The prior in proportion to sqrt(det I), normalised and named if it can be.

    If `independent`, it is the product of each parameter's own prior, with the others held fixed.

    >>> sb.jeffreys_prior(sb.Bernoulli("x", p="p"), "p")
    p ~ Beta(alpha=1/2, beta=1/2)
    >>> normal = sb.Normal("x", mean="m", sd="s")
    >>> sb.jeffreys_prior(normal, "m", "s").expr, sb.jeffreys_prior(normal, "m", "s", independent=True).expr
    (s**(-2), 1/s)
    """
    if (prior := matrix_jeffreys(likelihood, parameters, independent)) is not None:
        return prior
    structure = read_likelihood(likelihood, parameters)
    found = information(structure)
    _require_ranges(structure)
    record(Heading("Jeffreys' prior"))
    axes = structure.axes
    if independent:
        if any(found.total[k, k] == 0 for k in range(len(axes))):
            raise _not_identified(structure)
        record(Remark("Each parameter takes the root of its own information, with the others held fixed."))
        logs = [_log_root(found.total[k, k], (axis,), found.facts) for k, axis in enumerate(axes)]
        log_kernel = sp.Add(*logs)
    else:
        log_kernel = _log_root(_determinant(found, structure), axes, found.facts)
    known = found.facts.without(structure.unknown)
    law = _named(log_kernel, axes, known)
    return Density.of(law, known if law.symbols else Facts())


def _require_ranges(structure: Structure) -> None:
    try:
        check_domains(structure)
    except ModelError as error:
        needs = str(error).partition(", but")[0]
        raise ModelError(f"{needs}. Give each parameter a range where that holds, as in (p, 0, 1).") from None


def _not_identified(structure: Structure) -> ModelError:
    return ModelError(
        f"The Fisher information is singular, so the model is not identified: different values of "
        f"{listing(axis.variable for axis in structure.axes)} give the same density. Drop or fix a parameter."
    )


def _determinant(found: Information, structure: Structure) -> sp.Expr:
    if found.total.rows > _MAX_PARAMETERS:
        raise LimitError(f"The joint prior is derived for at most {_MAX_PARAMETERS} parameters.")
    determinant = simplified(as_fraction(_by_cofactors(found.total.tolist())), found.facts)
    if determinant == 0 or _is_singular(found, structure):
        raise _not_identified(structure)
    if found.total.rows > 1:
        record(Equation(Label("det I"), None, determinant, "by cofactors", found.facts))
    return determinant


def _by_cofactors(rows: list[list[sp.Expr]]) -> sp.Expr:
    if not rows:
        return sp.S.One
    entries = [(k, entry) for k, entry in enumerate(rows[0]) if entry != 0]
    minors = ([row[:k] + row[k + 1 :] for row in rows[1:]] for k, _ in entries)
    return sp.Add(
        *((-1) ** k * entry * _by_cofactors(m) for (k, entry), m in zip(entries, minors, strict=True))
    )


def _is_singular(found: Information, structure: Structure) -> bool:
    """Whether it is singular at a test point, with a few different rows. Algebra can miss that."""
    length, indices = found.row.rows, {limit[0] for limit in structure.limits}
    if length == 1 or found.row.is_diagonal():
        return False
    points = list(probes(leaves([found.row]), found.facts, 3 * length if indices else 1, scale=1))
    shared = {
        key: value
        for point in points[:1]
        for key, value in point.items()
        if key.is_Symbol and key not in indices
    }
    values = [evaluate(substitute(entry, point | shared)) for point in points for entry in found.row]
    total = np.nansum(np.reshape(values, (-1, length, length)), axis=0)
    scales = np.sqrt(np.abs(np.diag(total)))
    return bool((scales > 0).all() and np.linalg.eigvalsh(total / np.outer(scales, scales))[0] < 1e-11)


def _log_root(determinant: sp.Expr, axes: tuple[Axis, ...], facts: Facts) -> sp.Expr:
    """Half the log, less the terms that are free of these parameters."""
    whole, variables = log_of(determinant, facts) / 2, tuple(axis.variable for axis in axes)
    terms = linear_terms(whole, involves(axis.key for axis in axes))
    log = sp.Add(*(coefficient * part for coefficient, part in terms if part != 1))
    reason = "the square root, less its constant factors"
    record(Equation(Label("p", variables), whole, log, reason, facts, logged=True, up_to=variables))
    return log


def _named(log_kernel: sp.Expr, axes: tuple[Axis, ...], facts: Facts) -> Law:
    """Normalised if its mass is finite and can be written down; as separate factors where it is a product."""
    unknown = involves(axis.key for axis in axes)
    terms = [c * part for c, part in linear_terms(log_kernel, unknown) if part != 1]
    own = [[term for term in terms if axis.key in free(term)] for axis in axes]
    apart = sum(map(len, own)) == len(terms) and not any(unknown(e) for a in axes for e in a.support.ends)
    whole = Formula(axes, log_kernel)
    kernels = [Formula((a,), sp.Add(*part)) for a, part in zip(axes, own, strict=True)] if apart else [whole]
    masses = [_mass(kernel, facts) for kernel in kernels]
    if improper := [kernel for kernel, mass in zip(kernels, masses, strict=True) if mass is _DIVERGES]:
        over = sp.Tuple(*(axis.variable for axis in improper[0].axes))
        record(
            Remark(
                "Its integral over {0} diverges, so it is improper.", (over[0] if len(over) == 1 else over,)
            )
        )
        if any(mass is None or mass.obstacle for mass in masses):
            return replace(whole, infinite=not improper[0].symbols)
    return chain([_factor(kernel, mass, facts) for kernel, mass in zip(kernels, masses, strict=True)])


def _mass(kernel: Formula, facts: Facts) -> Solved | None:
    """Its integral, with no quadrature run yet; None where the formula is too involved to try."""
    if size(kernel.log_density) > _MAX_INTEGRATED or kernel.log_density.atoms(Opaque):
        return None
    try:
        with silently():
            solved = update((kernel,), (), facts)
    except ImproperError:
        return _DIVERGES
    return _DIVERGES if solved.obstacle and not kernel.symbols and _has_heavy_tail(kernel) else solved


def _factor(kernel: Formula, mass: Solved | None, facts: Facts) -> Law:
    if mass is _DIVERGES:
        return replace(kernel, infinite=not kernel.symbols)
    if mass is None or mass.conditions or (mass.obstacle and (kernel.symbols or len(kernel.axes) > 1)):
        return kernel
    try:
        require_finite(mass)
    except (ImproperError, NoClosedFormError) as error:
        return replace(kernel, infinite=isinstance(error, ImproperError))
    label = Label("p", tuple(axis.variable for axis in kernel.axes))
    record(Recognition(label, kernel.log_density, mass.law, mass.log_mass, facts))
    return mass.law


def _has_heavy_tail(kernel: Formula) -> bool:
    """A kernel that falls no faster than 1/t diverges. Far out, quadrature loses it to rounding."""
    for point in probes([axis.symbol for axis in kernel.axes], kernel.facts, 1, scale=2):
        for axis in (axis for axis in kernel.axes if axis.variable == axis.symbol):
            others = {symbol: value for symbol, value in point.items() if symbol != axis.symbol}
            log = compile_expression([axis.symbol], substitute(kernel.log_density, others))
            for side in (int(sp.sign(end)) for end in axis.support.ends if end.is_infinite):
                if log(side * _FAR) > log(side * 1.0) - 6 * np.log(_FAR):  # else exponentials would overflow
                    masses = [log(side * t) + np.log(t) for t in (_FAR**2, _FAR**3)]
                    if masses[1] > masses[0] - 1e-6:
                        return True
    return False
