"""The outcome of integrating a kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import sympy as sp

from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.logs import is_impossible, plain_log
from symbayes.algebra.results import evaluated, exponentiate, merge_logs
from symbayes.algebra.special import LogSumExp
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free
from symbayes.derivation.steps import Remark
from symbayes.errors import ImproperError, LimitError
from symbayes.integration.family import Rule
from symbayes.integration.kernel import Kernel
from symbayes.integration.laws import Change, Formula, Law, Mix

MAX_COMPONENTS = 10_000
# Past this, exact weights would each carry a copy of a long sum.
_MAX_EXACT_COMPONENTS = 130


@dataclass(frozen=True)
class Solved:
    """kernel = exp(log_mass) * density of `law`. The integral is finite just where the `conditions` hold.

    `obstacle` says why there is no closed form, if there is none; `route` names the rewrites taken.
    """

    law: Law
    log_mass: sp.Expr
    conditions: tuple[Condition, ...] = ()
    route: tuple[Remark, ...] = ()
    obstacle: str | None = None

    def __post_init__(self) -> None:
        if is_impossible(self.log_mass):
            object.__setattr__(self, "log_mass", -sp.oo)

    @property
    def empty(self) -> bool:
        return self.log_mass == -sp.oo

    def times(self, log_factor: sp.Expr) -> Solved:
        return self if log_factor == 0 or self.empty else replace(self, log_mass=self.log_mass + log_factor)

    def after(self, text: str, *terms: sp.Basic) -> Solved:
        return replace(self, route=(Remark(text, terms), *self.route))

    def map(self, change: Change) -> Solved:
        return Solved(
            self.law.map(change),
            change(self.log_mass),
            tuple(Condition(change(each.gap), each.strict) for each in self.conditions),
            tuple(Remark(remark.text, tuple(map(change, remark.terms))) for remark in self.route),
            self.obstacle,
        )


Solver = Callable[[sp.Expr, Axis, Facts, Rule | None], Solved | None]


def unnamed(kernel: Kernel, log_mass: sp.Expr, conditions: Iterable[Condition] = ()) -> Solved:
    """A kernel in no family, whose statistics' part has the integral exp(log_mass)."""
    law = Formula((kernel.axis,), kernel.statistics_part - log_mass, normalised=True)
    return Solved(law, log_mass + kernel.constant, undecided(conditions, kernel.facts, kernel.variable))


def undecided(
    conditions: Iterable[Condition], facts: Facts, variable: sp.Expr, form: str = ""
) -> tuple[Condition, ...]:
    """The conditions for convergence that cannot be proved. One that is disproved means divergence."""
    answers = {condition: facts.holds(condition) for condition in conditions}
    for condition, holds in answers.items():
        if holds is False or (holds is None and not free(condition.gap)):
            cause = f"the kernel is that of {form}" if form else "the kernel does not fall off at an end"
            raise ImproperError(f"The integral over {variable} diverges: {cause}.")
    return tuple(condition for condition, holds in answers.items() if holds is None)


def mixture(log_masses: list[sp.Expr], components: list[Law]) -> tuple[Mix, sp.Expr]:
    """The mixture with weights in proportion to the masses, and the log of their total."""
    if len(components) > MAX_COMPONENTS:
        raise LimitError(
            f"A mixture may have {MAX_COMPONENTS:,} components, and this has {len(components):,}."
        )
    if (
        len(log_masses) > _MAX_EXACT_COMPONENTS
        and len(set(log_masses)) > 1
        and not any(map(free, log_masses))
    ):
        log_masses = [mass.evalf(30) for mass in log_masses]
    merged = [merge_logs(mass) for mass in log_masses]
    terms = [set(sp.Add.make_args(mass)) for mass in merged if mass != -sp.oo]
    common = sp.Add(*set.intersection(*terms)) if len(terms) > 1 else sp.S.Zero
    masses = [mass if mass == -sp.oo or common == 0 else mass - common for mass in merged]
    total = log_sum(masses)
    return Mix(tuple(masses), total, tuple(components)), total + common


def log_sum(logs: list[sp.Expr]) -> sp.Expr:
    """The log of the sum of the exponentials; of one exact number if they are all short ones."""
    values = (
        [] if any(free(term) or term.is_Float for term in logs) else [exponentiate(term) for term in logs]
    )
    if values and all(value.is_Rational for value in values):
        return plain_log(sp.Add(*values))
    return evaluated(LogSumExp(*logs))


def mixed(parts: list[Solved]) -> Solved:
    """The sum of several kernels: a mixture in which each is weighted by its own mass."""
    laws, log_masses = [], []
    for part in parts:
        inner = (
            zip(part.law.log_weights, part.law.components, strict=True) if isinstance(part.law, Mix) else ()
        )
        for log_weight, law in inner or [(sp.S.Zero, part.law)]:
            laws.append(law)
            log_masses.append(-sp.oo if -sp.oo in (log_weight, part.log_mass) else log_weight + part.log_mass)
    law, log_total = mixture(log_masses, laws)
    conditions = tuple(dict.fromkeys(each for part in parts if not part.empty for each in part.conditions))
    obstacle = next((part.obstacle for part in parts if part.obstacle), None)
    return Solved(law, log_total, conditions, obstacle=obstacle)


def summed(parts: list[Solved]) -> Solved:
    """As `mixed`, for the pieces of one kernel: those with no mass are left out, and equal ones joined."""
    groups: dict[Law, list[Solved]] = {}
    for part in [part for part in parts if not part.empty] or parts[:1]:
        groups.setdefault(part.law, []).append(part)
    kept = [replace(mixed(group), law=law) if len(group) > 1 else group[0] for law, group in groups.items()]
    return kept[0] if len(kept) == 1 else mixed(kept)
