"""Naming a kernel by its statistics and its support, whole or truncated."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import tidy
from symbayes.algebra.logs import refine
from symbayes.algebra.results import present
from symbayes.algebra.support import Support
from symbayes.integration.binding import broken
from symbayes.integration.family import Rule, families
from symbayes.integration.family_tails import log_mass_between
from symbayes.integration.kernel import Kernel
from symbayes.integration.laws import Cut, Member
from symbayes.integration.solved import Solved, undecided


def _fits(kernel: Kernel, prefer: Rule | None) -> Iterator[tuple[Member, sp.Expr]]:
    """Each family that has the kernel's statistics: the preferred one first, then the simplest."""
    if kernel.support.points:
        return
    for rule in sorted(families(), key=lambda rule: rule is not prefer):
        if rule.discrete == kernel.support.discrete and (fit := rule.fit(kernel)) is not None:
            values = (tidy(refine(sp.S(fit.values[keyword]), kernel.facts)) for keyword in rule.keywords)
            yield Member(kernel.variable, rule, tuple(values)), fit.log_mass + kernel.constant


def within(inner: Support, outer: Support, facts: Facts) -> bool:
    """Whether one support provably lies inside another."""
    return all(
        near == far
        or far == side * sp.oo
        or (near.is_finite is not False and facts.nonnegative(side * (far - near)))
        for near, far, side in zip(inner.ends, outer.ends, (-1, 1), strict=True)
    )


def _in_words(member: Member) -> str:
    values = ", ".join(f"{keyword}={present(value)}" for keyword, value in member.parameters.items())
    return f"{member.rule.__name__}({values}), which has infinite mass"


def recognise(kernel: Kernel, prefer: Rule | None) -> Solved | None:
    """The kernel as a member of a family; else as one that is truncated."""
    wider = []
    for member, log_mass in _fits(kernel, prefer):
        natural, facts = member.axis.support, kernel.facts
        if not within(kernel.support, natural, facts):
            continue
        if within(natural, kernel.support, facts):
            # A closed end of a domain, such as p <= 1, is never what makes an integral converge.
            needs = [each for each in member.requirements if each.strict]
            form = _in_words(member) if broken(needs, facts) else ""
            return Solved(member, log_mass, undecided(needs, facts, kernel.variable, form))
        wider.append((member, log_mass))
    for member, log_mass in wider:
        if member.rule.log_lower and all(map(kernel.facts.holds, member.requirements)):
            log_share = log_mass_between(member, *kernel.support.ends, kernel.outer)
            return Solved(Cut(member, kernel.support, log_share), log_mass + log_share)
    return None
