"""Whether a posterior stays in its prior's family, and the prior for which it would."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp

from symbayes.algebra.forms import linear_terms, partition
from symbayes.algebra.matrix.products import core, scale
from symbayes.algebra.results import present
from symbayes.algebra.symbols import fresh_name, involves, listing
from symbayes.derivation.recorder import silently
from symbayes.distributions import Density, Flat
from symbayes.errors import ImproperError, ModelError
from symbayes.inference.joint import JointDensity
from symbayes.inference.posterior import checked_answer, derive_posterior
from symbayes.inference.state import State
from symbayes.inference.structure import Structure, read_structure
from symbayes.integration.elimination import factors_in
from symbayes.integration.integral import in_plain_symbol
from symbayes.integration.kernel import collect
from symbayes.integration.laws import Atom, Chain, Cut, Formula, Law, Mapped, Member, Mix, Plate, chain
from symbayes.integration.solved import Solved
from symbayes.printing.objects import Typeset


@dataclass(frozen=True)
class Conjugacy(Typeset):
    """True if the posterior stays in the prior's family.

    `updates` holds the posterior's parameters by the family's keywords; where two factors share a
    keyword, by variable and then keyword. Otherwise `reason` says what is in the way.

    >>> sb.Model("x ~ Poisson(rate=r)", "r ~ Gamma(shape=a, rate=b)").conjugacy().updates["rate"]
    b + n
    """

    updates: Mapping[Any, Any] = field(default_factory=dict)
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.reason is None

    def __repr__(self) -> str:
        if self.reason is not None:
            return f"Not conjugate: {self.reason}."
        return "Conjugate" + "".join(f"\n  {keyword} -> {value}" for keyword, value in self.updates.items())


def _core(law: Law) -> Law:
    return _core(law.base) if isinstance(law, Cut | Mapped | Plate) else law


def _kind(law: Law) -> Any:
    """What a law keeps under a conjugate update."""
    if isinstance(law, Mix):
        return frozenset(map(_kind, law.components))
    if isinstance(law, Chain):
        return frozenset((factor.axes[0].variable, _kind(factor)) for factor in law.factors)
    if isinstance(law, Mapped):
        return tuple(step.kind for step in law.chart.steps), _kind(law.base)
    if isinstance(law, Cut | Plate):
        return _kind(law.base)
    return law.rule if isinstance(law, Member) else type(law)


def _name(law: Law) -> str:
    core = _core(law)
    return (
        core.rule.__name__ if isinstance(core, Member) else "mixture" if isinstance(core, Mix) else "unnamed"
    )


def _closed_under_updating(joint: JointDensity) -> Conjugacy | None:
    """A prior in no family is conjugate if the likelihood has no statistic that it lacks."""
    (prior, *others), (likelihood, *rows) = joint.priors, joint.likelihood
    if others or rows or not isinstance(prior, Formula) or len(prior.axes) > 1:
        return None
    plain, there, back = in_plain_symbol(prior.axis, joint.facts, likelihood.log)
    before, added = (
        collect(there(log), plain, joint.facts).terms for log in (prior.log_density, likelihood.log)
    )
    if not added.keys() <= before.keys():
        return None
    return Conjugacy(
        {present(back(statistic)): present(c + added.get(statistic, 0)) for statistic, c in before.items()}
    )


def conjugacy(state: State) -> Conjugacy:
    with silently():
        general = state.joint()
        if (closed := _closed_under_updating(general)) is not None:
            return Conjugacy({statistic: present(state.bind(c)) for statistic, c in closed.updates.items()})
        solved = derive_posterior(general)
    if solved.obstacle:
        return Conjugacy(reason=solved.obstacle)
    prior = chain(list(general.priors))
    if Formula in (_kind(part) for part in prior.walk()) or _kind(solved.law) != _kind(prior):
        return Conjugacy(reason=_difference(general, solved))
    posterior = checked_answer(state, derive_posterior)[0].law
    members = {
        law.axes[0].variable: core for law in factors_in(posterior) if isinstance(core := _core(law), Member)
    }
    updates = {
        variable: {k: present(v) for k, v in member.parameters.items()}
        for variable, member in members.items()
    }
    merged = {keyword: value for each in updates.values() for keyword, value in each.items()}
    return Conjugacy(merged if len(merged) == sum(map(len, updates.values())) else updates)


def _difference(joint: JointDensity, solved: Solved) -> str:
    before, after = (" times ".join(map(_name, laws)) for laws in (joint.priors, factors_in(solved.law)))
    reason = f"the prior is {before} and the posterior is {after}"
    prior = joint.priors[0]
    if len(joint.priors) > 1 or len(prior.axes) > 1 or isinstance(prior, Plate | Mix | Atom):
        return reason
    plain, there, back = in_plain_symbol(prior.axis, joint.facts, joint.likelihood[-1].log)
    own, added = (
        collect(there(log), plain, joint.facts).terms for log in (prior.log_density, joint.likelihood[-1].log)
    )
    new = [present(back(statistic)) for statistic in added if statistic not in own]
    return f"the likelihood brings the term {listing(new)}, so {reason}" if new else reason


def flat_structure(likelihood: Any, parameters: tuple[Any, ...], n: Any = None) -> Structure:
    """A likelihood with flat priors on `parameters`, each a symbol, a name, or a range such as (p, 0, 1)."""
    if not parameters:
        raise ModelError("Name the parameters after the likelihood.")
    return read_structure([likelihood], [Flat(parameter) for parameter in parameters], n)[0]


def conjugate_prior(likelihood: Any, *parameters: Any) -> Density:
    """A prior with fresh hyperparameters whose family is closed under updating by this likelihood.

    It has the likelihood's own form in the parameters, with a hyperparameter for each coefficient.

    >>> sb.conjugate_prior(sb.Poisson("x", rate="r"), "r")
    r ~ Gamma(shape=shape_0, rate=rate_0)
    """
    structure = flat_structure(likelihood, parameters)
    joint = State(structure).joint()
    fresh = _Hyperparameters(structure)
    try:
        law = derive_posterior(joint).law
    except ImproperError:
        law = None
    if law is not None and all(isinstance(part, Member | Chain | Mapped) for part in law.walk()):
        return Density.of(fresh.for_family(law))
    terms = linear_terms(joint.likelihood[-1].log, structure.unknown)
    if len(structure.axes) == 1:
        plain, there, back = in_plain_symbol(structure.axes[0], joint.facts, joint.likelihood[-1].log)
        terms = [
            (c, back(part))
            for part, c in collect(there(joint.likelihood[-1].log), plain, joint.facts).terms.items()
        ]
    observed = involves(axis.key for axis in structure.samples[0].row.axes)
    if tangled := [part for _, part in terms if observed(part)]:
        raise ModelError(
            f"No family of fixed size is conjugate: {present(tangled[0])} ties data to parameters."
        )
    signs = [-1 if joint.facts.sign(c) == -1 else 1 for c, _ in terms]
    log_kernel = sp.Add(
        *(sign * fresh.symbol("eta") * part for sign, (_, part) in zip(signs, terms, strict=True))
    )
    return Density.of(Formula(structure.axes, log_kernel))


class _Hyperparameters:
    """Fresh symbols, named after the keywords that they stand for."""

    def __init__(self, structure: Structure) -> None:
        self._unknown = structure.unknown
        self._taken = set(structure.symbols)

    def symbol(self, keyword: str) -> sp.Symbol:
        symbol = sp.Symbol(fresh_name([f"{keyword}_{k}" for k in range(100)], self._taken))
        self._taken.add(symbol)
        return symbol

    def for_family(self, law: Law) -> Law:
        if isinstance(law, Chain):
            return Chain(tuple(map(self.for_family, law.factors)))
        if isinstance(law, Mapped):
            return replace(law, base=self.for_family(law.base))
        assert isinstance(law, Member)
        return replace(law, values=tuple(self._value(*pair) for pair in law.parameters.items()))

    def _value(self, keyword: str, value: sp.Expr) -> sp.Expr:
        if value.is_Matrix:
            scalar, inner = core(value)
            if self._unknown(inner):
                return scale(1 / self.symbol("kappa"), inner)
            moving = sp.Mul(*partition(sp.Mul.make_args(scalar), self._unknown)[1])
            return scale(moving, sp.MatrixSymbol(self.symbol(keyword).name, *value.shape))
        if not self._unknown(value):
            return self.symbol(keyword)
        _, moving = partition(sp.Mul.make_args(value), self._unknown)
        return sp.Mul(*moving) / self.symbol("kappa")
